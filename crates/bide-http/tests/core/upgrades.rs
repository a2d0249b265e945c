//! Connections that a handler takes over.

use std::io::{self, BufRead, Read, Write};

use bide_http::testing::{Call, Client, Closed, Host};
use bide_http::{
    Drain, Error, Response, Upgraded, first_ready, handler, sleep, spawn, with_deadline,
};

use crate::support::*;

fn asking() -> Call {
    Call::get("/")
        .header("connection", "upgrade")
        .header("upgrade", "test")
}

/// A host for each place that an upgrade can come from.
fn hosts(
    serve: impl Fn(Upgraded) -> Result<(), Error> + Copy + 'static,
) -> impl Iterator<Item = Host> {
    let thunks =
        Stack::each().map(move |stack| stack.host(move |_| Response::upgrade("test", serve)));
    [Host::new(handler(move |_| {
        Response::upgrade("test", serve)
    }))]
    .into_iter()
    .chain(thunks)
}

#[track_caller]
fn upgraded(host: &Host) -> Client {
    let client = send(host, asking());
    let reply = client.reply();
    assert_eq!(
        (reply.status().as_u16(), reply.header("upgrade")),
        (101, Some("test"))
    );
    client
}

fn echo(mut stream: Upgraded) -> Result<(), Error> {
    let mut buffer = [0; 5000];
    loop {
        match stream.read(&mut buffer)? {
            0 => return Ok(stream.write_all(b"bye")?),
            length => stream.write_all(&buffer[..length])?,
        }
    }
}

#[test]
fn bytes_sent_right_behind_the_request_are_read_first() {
    for host in hosts(echo) {
        let client = send(
            &host,
            [asking().body("unread body").as_ref(), b"early"].concat(),
        );
        client.send(" late");
        assert_eq!(client.reply().status(), 101);
        assert_eq!(client.read_all(), b"early late");
    }
}

#[test]
fn a_fin_is_end_of_file_after_all_the_data_and_the_stream_can_still_write() {
    for host in hosts(echo) {
        let client = upgraded(&host);
        client.send_and_half_close(pattern(500_000));
        assert_eq!(client.read_all(), [&pattern(500_000), &b"bye"[..]].concat());
        assert_eq!(
            (client.closed(), host.events()),
            (Some(Closed::Fully), vec![])
        );
    }
}

#[test]
fn a_client_that_does_not_read_is_not_read() {
    for host in hosts(echo) {
        let client = upgraded(&host);
        client.set_window(1000);
        client.send(pattern(1 << 20));
        assert!(client.unread_by_server() > 700_000);
        assert_eq!(client.read_all(), pattern(1 << 20));
    }
}

#[test]
fn a_quiet_stream_has_no_timeout_and_a_reset_ends_it_quietly() {
    for host in hosts(echo) {
        let client = upgraded(&host);
        host.advance(secs(86_400));
        assert_eq!((client.closed(), host.counters().waiting), (None, 1));
        client.reset();
        assert_eq!((host.counters().waiting, host.events()), (0, vec![]));
    }
}

#[test]
fn a_read_that_meets_a_deadline_loses_nothing() {
    for host in hosts(|mut stream| {
        let timed_out = with_deadline(secs(1), || stream.read(&mut [0; 9])).unwrap_err();
        assert_eq!(timed_out.kind(), io::ErrorKind::TimedOut);
        sleep(secs(1))?;
        echo(stream)
    }) {
        let client = upgraded(&host);
        host.advance(secs(1));
        client.send("one");
        client.send("two");
        host.advance(secs(1));
        assert_eq!(client.read_all(), b"onetwo");
    }
}

#[test]
fn a_stream_can_wait_for_its_client_or_a_drain() {
    for host in hosts(|mut stream| {
        while first_ready(&[&stream, &Drain])? == 0 {
            let mut line = String::new();
            stream.read_line(&mut line)?;
            stream.write_all(line.as_bytes())?;
        }
        Ok(stream.write_all(b"closing")?)
    }) {
        let client = upgraded(&host);
        client.send("one\ntwo\n");
        host.drain();
        assert_eq!(client.read_all(), b"one\ntwo\nclosing");
        assert_eq!(client.closed(), Some(Closed::Half));
    }
}

#[test]
fn a_request_that_cannot_be_upgraded_gets_a_400() {
    for host in hosts(|_| panic!("it ran")) {
        assert_eq!(host.get("/").status(), 400);
        assert_eq!(
            host.fetch(asking().header("content-length", "1")).status(),
            400
        );
        assert_eq!(host.events(), NONE);
    }
}

#[test]
fn a_failure_closes_the_stream_and_is_logged() {
    for host in hosts(|_| panic!("boom")) {
        assert_eq!(upgraded(&host).closed(), Some(Closed::Half));
        assert_eq!(host.events(), ["handler-failed GET /: panicked: boom"]);
    }
}

#[test]
fn a_stream_that_outlives_its_handler_fails_and_does_not_hang() {
    let notes = Notes::new();
    for delay in [0, 5] {
        for host in hosts(move |mut stream| {
            spawn(move || {
                notes.show(stream.read(&mut [0]).map_err(|error| error.kind()));
                notes.show(stream.write(&[0]).map_err(|error| error.kind()));
            });
            Ok(sleep(ms(delay))?)
        }) {
            let _client = upgraded(&host);
            host.advance(ms(5));
            assert_eq!(notes.take(), ["Err(ConnectionAborted)"; 2]);
        }
    }
}

#[test]
fn the_switch_is_only_to_a_protocol_that_the_client_named() {
    for host in hosts(echo) {
        for (offer, status) in [("h2c", 400), ("tester", 400), ("h2c, TEST", 101)] {
            let call = Call::get("/")
                .header("connection", "upgrade")
                .header("upgrade", offer);
            assert_eq!(send(&host, call).reply().status(), status, "{offer}");
        }
    }
}
