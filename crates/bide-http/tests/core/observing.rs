//! Events, counters and the listing of waiters.

use std::thread;

use bide_http::testing::{Call, Host};
use bide_http::{Error, Escaped, Response, Server, handler, hold, sleep, waiters};

use crate::support::*;

#[test]
fn a_clients_text_stays_one_harmless_line_in_an_event() {
    let host = Host::new(handler(|req| {
        Error::other(
            req.segments()
                .map(String::from_utf8_lossy)
                .collect::<String>(),
        )
    }));
    host.get("/a%0D%0Ab%1B%E2%80%AE%22%5C?token=secret");
    assert_eq!(
        host.events(),
        [r#"handler-failed GET /a%0D%0Ab%1B%E2%80%AE%22%5C: a\r\nb\u{1b}\u{202e}\"\\"#]
    );
}

#[test]
fn escaping_leaves_ordinary_text_alone() {
    assert_eq!(Escaped("l'été à 東京").to_string(), "l'été à 東京");
}

#[test]
fn ordinary_service_logs_nothing() {
    for stack in Stack::each() {
        let host = stack.host(|_| Ok(sleep(secs(1)).map(|()| Response::text(""))?));
        let clients = [(); 3].map(|()| send(&host, Call::get("/")));
        clients[0].half_close();
        clients[1].reset();
        host.advance(secs(100));
        assert_eq!((host.counters().connections, host.events()), (0, vec![]));
    }
}

#[test]
fn counters_follow_connections_waiters_stacks_and_requests() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| match req.path() {
            "/hold" => hold(|req, responder| req.attach(responder)),
            _ => stack.awaiting(|_| Ok(sleep(secs(1)).map(|()| Response::text(""))?)),
        }));
        let figures = || {
            let now = host.counters();
            (
                now.accepted,
                now.connections,
                now.requests,
                now.waiting,
                now.stack_bytes > 0,
            )
        };
        let clients = (
            host.connect(),
            send(&host, Call::get("/hold")),
            send(&host, Call::get("/")),
        );
        assert_eq!(figures(), (3, 3, 2, 2, true));
        drop(clients);
        assert_eq!(figures(), (3, 0, 2, 0, false));
    }
}

#[test]
fn counters_can_be_read_from_a_handler_and_from_another_thread() {
    let settings = Server::new();
    let handle = settings.handle();
    let count = handler(|req| Response::text(req.counters().requests.to_string()));
    let host = Host::with_settings(settings, count);
    assert_eq!([host.get("/").text(), host.get("/").text()], ["1", "2"]);
    assert_eq!(
        thread::spawn(move || handle.counters().requests)
            .join()
            .unwrap(),
        2
    );
}

#[test]
fn waiters_are_listed_oldest_first_with_their_request_kind_and_age() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            match req.path() {
                "/nap" => sleep(secs(9))?,
                "/" => drop(req.body().next_piece()?),
                _ => {}
            }
            Ok(Response::text(
                waiters()
                    .iter()
                    .map(|one| format!("{one}\n"))
                    .collect::<String>(),
            ))
        });
        let _napping = send(&host, Call::get("/nap?secret"));
        host.advance(secs(1));
        let _uploading = send(&host, upload(1));
        host.advance(ms(5));
        assert_eq!(
            host.get("/list").text(),
            "GET /nap: sleep for 1005 ms\nPOST /: body for 5 ms\n"
        );
    }
}

#[test]
fn a_request_knows_both_ends_of_its_connection() {
    let host = Host::new(handler(|req| {
        Response::text(format!(
            "{:?}",
            (req.peer_addr(), req.local_addr(), req.is_tls())
        ))
    }));
    let client = host.connect_from("192.0.2.1:7".parse().unwrap());
    client.send(Call::get("/"));
    assert_eq!(
        client.reply().text(),
        "(Some(192.0.2.1:7), Some(127.0.0.1:8080), false)"
    );
}
