//! Bodies that a coroutine writes.

use std::cell::Cell;
use std::io::{BufWriter, Write};

use bide_http::testing::{Call, Closed, Host};
use bide_http::{Body, Error, Method, Response, Server, handler, sleep, with_deadline};

use crate::support::*;

fn writing(write: impl Fn(&mut dyn Write) -> Result<(), Error> + Copy + 'static) -> Host {
    serving(move || Body::writer(write))
}

#[test]
fn what_is_written_reaches_the_client_while_the_writer_waits() {
    let host = writing(|out| {
        write!(out, "one")?;
        sleep(secs(1))?;
        Ok(write!(out, "two")?)
    });
    let client = send(&host, Call::get("/"));
    assert_eq!(client.peek_reply().unwrap().text(), "one");
    host.advance(secs(1));
    assert_eq!((client.reply().text(), client.closed()), ("onetwo", None));
}

#[test]
fn flush_returns_only_when_the_connection_has_taken_everything() {
    let notes = Notes::new();
    let host = writing(move |out| {
        out.write_all(&[0; 2000])?;
        notes.say("written");
        out.flush()?;
        notes.say("flushed");
        Ok(())
    });
    let client = host.connect();
    client.set_window(1000);
    client.send(Call::get("/"));
    drop(client.read(1000));
    assert_eq!(notes.take(), ["written"]);
    drop(client.read(1000));
    assert_eq!(notes.take(), ["flushed"]);
}

#[test]
fn a_writer_stays_only_a_little_ahead_of_a_slow_client() {
    let written = shared(Cell::new(0));
    let host = writing(move |out| {
        for piece in pattern(1 << 20).chunks(999) {
            out.write_all(piece)?;
            written.set(written.get() + piece.len());
        }
        Ok(())
    });
    let client = host.connect();
    client.set_window(1000);
    client.send(Call::get("/"));
    assert!(written.get() < 200_000, "{written:?}");
    assert_eq!(client.reply().body(), pattern(1 << 20));
}

#[test]
fn an_error_or_a_panic_never_makes_the_body_look_complete() {
    let endings: [fn() -> Result<(), Error>; 2] =
        [|| Err(Error::other("it broke")), || panic!("boom")];
    for ending in endings {
        for length in [None, Some(4)] {
            let host = serving(move || {
                let body = Body::writer(move |out| {
                    let mut out = BufWriter::new(out);
                    out.write_all(b"four")?;
                    ending()
                });
                length.into_iter().fold(body, Body::with_length)
            });
            let client = send(&host, Call::get("/"));
            assert!(!client.peek_reply().unwrap().is_complete());
            assert_eq!(
                (client.closed(), host.events().len()),
                (Some(Closed::Half), 1)
            );
        }
    }
}

#[test]
fn a_writer_that_exceeds_its_length_is_stopped() {
    let host = serving(|| {
        Body::writer(|out| {
            loop {
                out.write_all(b"more")?;
            }
        })
        .with_length(8)
    });
    let client = send(&host, Call::get("/"));
    assert!(!client.peek_reply().unwrap().is_complete());
    assert_eq!((host.counters().waiting, host.events().len()), (0, 1));
}

#[test]
fn a_writer_ends_quietly_when_its_client_resets_or_stops_reading() {
    let host = writing(|out| {
        loop {
            out.write_all(&[0; 1000])?;
        }
    });
    let (resetting, _stalling) = (send(&host, Call::get("/")), send(&host, Call::get("/")));
    resetting.reset();
    assert_eq!(host.counters().waiting, 1);
    host.advance(secs(60));
    assert_eq!((host.counters().waiting, host.events()), (0, vec![]));
}

#[test]
fn a_client_that_only_shut_its_sending_side_gets_all_that_is_written() {
    let client = writing(|out| Ok(out.write_all(&pattern(3 << 20))?)).connect();
    client.send_and_half_close(Call::get("/"));
    assert_eq!(client.reply().body(), pattern(3 << 20));
}

#[test]
fn a_deadline_ends_a_flush_and_loses_nothing() {
    let host = writing(|out| {
        out.write_all(&pattern(2000))?;
        with_deadline(secs(1), || out.flush()).unwrap_err();
        Ok(out.write_all(b"end")?)
    });
    let client = host.connect();
    client.set_window(1000);
    client.send(Call::get("/"));
    host.advance(secs(1));
    assert_eq!(
        client.reply().body(),
        [&pattern(2000), &b"end"[..]].concat()
    );
}

#[test]
fn head_runs_no_writer() {
    let host = writing(|_| panic!("it ran"));
    assert_eq!(host.fetch(Call::new(Method::HEAD, "/")).status(), 200);
    assert_eq!(host.events(), NONE);
}

#[test]
fn past_the_waiter_cap_a_writers_response_is_a_503() {
    let sleepy = handler(|_| Response::bytes(Body::writer(|_| Ok(sleep(secs(1))?))));
    let host = Host::with_settings(Server::new().max_waiters(1), sleepy);
    let (_first, second) = (send(&host, Call::get("/")), send(&host, Call::get("/")));
    assert_eq!(
        (second.reply().status().as_u16(), second.read_all()),
        (503, vec![])
    );
}

#[test]
fn a_writer_can_pass_another_body_on_and_holds_it_to_its_length() {
    let host = writing(|out| {
        Body::from("one ").write_to(out)?;
        produced(&["two ", "three"]).write_to(out)
    });
    assert_eq!(host.get("/").text(), "one two three");
    let host = writing(|out| produced(&["one"]).with_length(4).write_to(out));
    assert!(send(&host, Call::get("/")).try_reply().is_none());
}
