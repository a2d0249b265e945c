//! HTTP/1.1 from a client's bytes to a handler, and back.

use std::time::Instant;

use bide_http::testing::{Call, Closed, Host};
use bide_http::{Method, Response, Server, StatusCode, handler, sleep};

use crate::support::*;

#[test]
fn a_connection_serves_one_request_after_another() {
    let host = plain_host();
    let client = host.connect();
    for path in ["/one", "/two"] {
        client.send(Call::get(path));
        let reply = client.reply();
        assert_eq!((reply.text(), reply.header("connection")), (path, None));
        assert_eq!(reply.header("content-length"), Some("4"));
        assert!(reply.header("date").unwrap().ends_with(" GMT"));
    }
    assert_eq!(client.closed(), None);
}

#[test]
fn either_side_can_ask_to_close() {
    let host = Host::new(handler(|req| match req.path() {
        "/last" => Response::text("").closing(),
        _ => Response::text(""),
    }));
    for call in [
        Call::get("/").header("connection", "close"),
        Call::get("/last"),
    ] {
        let client = send(&host, [call.as_ref(), &pipeline(&["/unheard"])].concat());
        assert_eq!(client.reply().header("connection"), Some("close"));
        assert_eq!(client.read_all(), b"");
        assert_eq!(client.closed(), Some(Closed::Half));
    }
    assert_eq!(host.counters().requests, 2);
}

#[test]
fn http_1_0_closes_unless_it_asks_for_keep_alive() {
    let client = send(
        &plain_host(),
        "GET / HTTP/1.0\r\nconnection: keep-alive\r\n\r\n",
    );
    assert_eq!(client.reply().header("connection"), Some("keep-alive"));
    client.send("GET / HTTP/1.0\r\n\r\n");
    assert_eq!(client.reply().status(), 200);
    assert_eq!(client.closed(), Some(Closed::Half));
}

#[test]
fn pipelined_requests_are_answered_in_order_whatever_they_wait_for() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| match req.path()[1..].parse() {
            Err(_) => Response::text(req.path()).into(),
            Ok(delay) => stack.awaiting(move |req| {
                sleep(ms(delay))?;
                Ok(Response::text(req.path()))
            }),
        }));
        let paths = ["/a", "/30", "/b", "/1", "/20", "/c"];
        let client = send(&host, pipeline(&paths));
        host.advance(ms(51));
        assert_eq!(paths.map(|_| client.reply().text().to_owned()), paths);
    }
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    for stack in Stack::each() {
        let host = stack.host(|req| Ok(Response::bytes(req.body().read_whole(9)?)));
        let client = host.connect();
        let request = format!("{CHUNKED}2;a=\"b\"\r\nhe\r\n3\r\nllo\r\n0\r\nx: y\r\n\r\n");
        for byte in request.repeat(2).bytes() {
            client.send([byte]);
        }
        assert_eq!([client.reply().text(), client.reply().text()], ["hello"; 2]);
    }
}

#[test]
fn a_pipeline_longer_than_any_buffer_is_answered_whole() {
    let paths: Vec<_> = (0..5000).map(|n| format!("/{n}")).collect();
    let client = plain_host().connect();
    client.set_window(1000);
    client.send(pipeline(
        &paths.iter().map(String::as_str).collect::<Vec<_>>(),
    ));
    assert!(
        client.unread_by_server() > 0,
        "an unread client is not read"
    );
    for path in &paths {
        assert_eq!(client.reply().text(), path);
    }
}

#[test]
fn all_four_target_forms_reach_the_handler_and_an_absolute_one_wins_over_host() {
    let notes = Notes::new();
    let host = Host::new(handler(move |req| {
        notes.say(format!("{} {}", req.target(), req.host().unwrap()));
        Response::new(StatusCode::FORBIDDEN)
    }));
    for (method, target, seen) in [
        (Method::GET, "/a?b", "/a?b localhost"),
        (
            Method::GET,
            "http://other:81/a",
            "http://other:81/a other:81",
        ),
        (Method::OPTIONS, "*", "* localhost"),
        (Method::CONNECT, "other:443", "other:443 other:443"),
    ] {
        assert_eq!(host.fetch(Call::new(method, target)).status(), 403);
        assert_eq!(notes.take(), [seen]);
    }
}

#[test]
fn trailers_are_kept_apart_from_headers() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            req.body().read_whole(9)?;
            let seen = (req.header("sum"), req.trailers().get_str("sum"));
            Ok(Response::text(format!("{seen:?}")))
        });
        let client = send(&host, format!("{CHUNKED}1\r\na\r\n0\r\nsum: 7\r\n\r\n"));
        assert_eq!(client.reply().text(), r#"(None, Some("7"))"#);
    }
}

#[test]
fn an_unread_body_is_skipped_and_never_taken_for_a_request() {
    let inner = Call::get("/inner");
    let outer = Call::post("/outer").body(inner.as_ref());
    let client = send(
        &plain_host(),
        [outer.as_ref(), &pipeline(&["/next"])].concat(),
    );
    assert_eq!(
        [client.reply().text(), client.reply().text()],
        ["/outer", "/next"]
    );
    assert_eq!(client.read_all(), b"");
}

#[test]
fn each_refusal_has_its_status_is_logged_and_closes() {
    let with = |lines: &str| format!("POST / HTTP/1.1\r\nhost: a\r\n{lines}\r\n\r\n");
    let line = |line: &str| format!("{line}\r\nhost: a\r\n\r\n");
    let table = [
        (
            with("content-length: 1\r\ntransfer-encoding: chunked"),
            400,
            "conflicting-framing",
        ),
        (
            with("content-length: 1\r\ncontent-length: 1"),
            400,
            "repeated-content-length",
        ),
        (with("content-length: +1"), 400, "invalid-content-length"),
        (
            with("transfer-encoding: gzip, chunked"),
            501,
            "unsupported-transfer-encoding",
        ),
        (with("a: b\nc: d"), 400, "bare-line-feed"),
        (with("a: b\r\n c"), 400, "folded-line"),
        (with("a: b\0"), 400, "invalid-field-value"),
        (with("a : b"), 400, "invalid-field-name"),
        (line("GET https:///x HTTP/1.1"), 400, "invalid-target"),
        (
            line("POST / HTTP/1.0\r\ncontent-length: 1\r\ntransfer-encoding: chunked"),
            400,
            "transfer-encoding-in-http10",
        ),
        (with("host: a"), 400, "repeated-host"),
        (with("expect: miracles"), 417, "unsupported-expectation"),
        (with("content-length: 33554433"), 413, "body-too-large"),
        (
            with(&format!("a: {}", "b".repeat(16 << 10))),
            431,
            "head-too-large",
        ),
        (with(&["a: b"; 100].join("\r\n")), 431, "too-many-headers"),
        ("GET / HTTP/1.1\r\n\r\n".to_owned(), 400, "missing-host"),
        (
            "GET / HTTP/1.1\r\nhost:\r\n\r\n".to_owned(),
            400,
            "invalid-host",
        ),
        (line("GET * HTTP/1.1"), 400, "asterisk-without-options"),
        (line("GET / HTTP/2.0"), 505, "unsupported-version"),
        (
            line(&format!("GET /{} HTTP/1.1", "a".repeat(8 << 10))),
            414,
            "target-too-long",
        ),
    ];
    let host = plain_host();
    for (request, status, name) in table {
        let around = pipeline(&["/good"]);
        let client = send(&host, [&around, request.as_bytes(), &around].concat());
        assert_eq!(client.reply().text(), "/good");
        let reply = client.reply();
        assert_eq!(reply.status(), status, "{name}");
        assert_eq!(reply.header("connection"), Some("close"), "{name}");
        assert!(reply.header("date").is_some(), "{name}");
        assert_eq!(
            (client.read_all(), client.closed()),
            (vec![], Some(Closed::Half))
        );
        let event = format!("request-refused {name} ({status}) from 127.0.0.1:50000");
        assert_eq!(host.events(), [event]);
    }
}

#[test]
fn limits_follow_the_settings() {
    let settings = Server::new()
        .max_target_bytes(4)
        .max_headers(2)
        .max_body_bytes(3);
    let host = Host::with_settings(settings, handler(|_| Response::text("")));
    let status = |call| host.fetch(call).status();
    assert_eq!(status(Call::post("/abc").body("abc")), 200);
    assert_eq!(status(Call::post("/abcd")), 414);
    assert_eq!(status(Call::post("/").body("abcd")), 413);
    assert_eq!(status(Call::get("/").header("a", "").header("b", "")), 431);
}

#[test]
fn what_browsers_and_curl_send_is_served() {
    let host = Host::new(handler(|req| {
        Response::text(format!("{} {}", req.target(), req.header("name").unwrap()))
    }));
    let call = Call::get("/?a[]={b}|^`")
        .header("name", "Zoë")
        .header("connection", "upgrade")
        .header("upgrade", "h2c");
    let call = (4..100).fold(call, |call, n| call.header(&format!("x-{n}"), "y"));
    let client = send(&host, call);
    assert_eq!(client.reply().text(), "/?a[]={b}|^` Zoë");
    assert_eq!(client.closed(), None);
}

#[test]
fn head_gets_the_length_of_get_and_no_body() {
    let client = send(&plain_host(), Call::new(Method::HEAD, "/four"));
    assert_eq!(client.reply_to_head().header("content-length"), Some("5"));
    assert_eq!(client.read_all(), b"");
}

#[test]
fn informational_204_and_304_responses_get_no_body() {
    let host = Host::new(handler(|req| {
        let response = Response::text("text").with_status(req.path()[1..].parse().unwrap());
        match req.header("stream") {
            Some(_) => response.with_body(produced(&["text"])),
            None => response,
        }
    }));
    for path in ["/103", "/204", "/304"] {
        for call in [Call::get(path), Call::get(path).header("stream", "yes")] {
            let client = send(&host, call);
            let reply = client.reply();
            assert_eq!(reply.header("content-length"), None);
            assert_eq!(reply.header("transfer-encoding"), None);
            assert_eq!(client.read_all(), b"");
        }
    }
}

#[test]
fn a_response_that_cannot_be_written_safely_is_a_500() {
    for (name, value) in [
        ("x", "a\r\nsecret: b"),
        ("x", "a\nsecret: b"),
        ("secret name", "b"),
        ("content-length", "1"),
        ("Transfer-Encoding", "chunked"),
    ] {
        let spoiled = move || Response::text("secret").with_header(name, value);
        let thunks = Stack::each().map(|stack| stack.host(move |_| spoiled()));
        for host in thunks.chain([Host::new(handler(move |_| spoiled()))]) {
            let wire = String::from_utf8(send(&host, Call::get("/")).read_all()).unwrap();
            assert!(
                wire.starts_with("HTTP/1.1 500 ") && !wire.contains("secret"),
                "{wire}"
            );
            let [event] = &host.events()[..] else {
                panic!("one event is logged")
            };
            assert!(event.starts_with("handler-failed GET /: "));
        }
    }
}

#[test]
fn a_recycled_response_keeps_nothing_of_the_last_one() {
    let host = Host::new(handler(|req| match req.path() {
        "/full" => Response::text("text").with_header("x", "y").closing(),
        _ => Response::new(StatusCode::OK),
    }));
    host.get("/full");
    let reply = host.get("/empty");
    let names: Vec<_> = reply.headers().map(|(name, _)| name).collect();
    assert_eq!((names, reply.text()), (vec!["Date", "Content-Length"], ""));
}

#[test]
fn only_a_request_that_the_poll_found_waiting_is_dated_before_its_handler() {
    let host = Host::new(handler(|req| {
        let called = Instant::now();
        Response::text(if req.arrived_by() < called {
            "before"
        } else {
            "now"
        })
    }));
    let client = send(&host, pipeline(&["/first", "/behind-it"]));
    client.send([b"\r\n", &pipeline(&["/after-a-blank-line"])[..]].concat());
    client.send(Call::get("/alone"));
    let dated = [(); 4].map(|()| client.reply().text().to_owned());
    assert_eq!(dated, ["before", "now", "now", "before"]);
}
