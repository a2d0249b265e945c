use std::collections::BTreeMap;
use std::time::Duration;

use bide_http::testing::{Call, Host};
use bide_http::{Response, StatusCode, consume_whole, handler, waits, with_deadline};

/// The same echo, as a thunk and as a consumer.
fn hosts() -> [Host; 2] {
    [
        Host::new(waits(|req| Ok(Response::json(&req.json::<Vec<u8>>()?)))),
        Host::new(handler(|_req| {
            consume_whole(|req, body| Ok(Response::json(&req.parse_json::<Vec<u8>>(&body)?)))
        })),
    ]
}

fn typed(content_type: &str) -> Call {
    Call::post("/").header("content-type", content_type)
}

#[test]
fn json_goes_in_and_out_under_any_json_type() {
    for host in hosts() {
        for content_type in [
            "application/json",
            "Application/JSON ; charset=utf-8",
            "application/merge-patch+json",
        ] {
            let reply = host.fetch(typed(content_type).body("\u{feff}[1, 2]"));
            assert_eq!(reply.text(), "[1,2]");
            assert_eq!(reply.header("content-type"), Some("application/json"));
        }
    }
}

#[test]
fn another_type_or_a_coding_is_a_415() {
    for host in hosts() {
        for call in [
            Call::post("/"),
            typed("text/plain; application/json"),
            typed("application/jsonp"),
            typed("application/json").header("content-encoding", "gzip"),
        ] {
            let reply = host.fetch(call.body("[]"));
            assert_eq!(reply.status(), 415);
            assert!(reply.text().starts_with("send the body with"));
        }
    }
}

#[test]
fn a_body_of_another_type_is_not_asked_for() {
    let [host, _] = hosts();
    let call = typed("text/csv").header("expect", "100-continue");
    assert_eq!(host.fetch(call.header("content-length", "9")).status(), 415);
}

#[test]
fn bad_json_is_a_400_that_says_where() {
    for host in hosts() {
        for (body, place) in [("[1,\n 2 x]", "line 2 column 4"), ("[true]", "column 5")] {
            let reply = host.fetch(typed("application/json").body(body));
            assert_eq!(reply.status(), 400);
            assert!(reply.text().contains(place), "{reply:?}");
        }
        assert_eq!(host.events(), [""; 0]);
    }
}

#[test]
fn the_cap_is_a_mebibyte_unless_raised() {
    let padded = |length: usize| typed("application/json").body(" ".repeat(length - 1) + "7");
    let host = Host::new(waits(|req| Ok(Response::json(&req.json::<u8>()?))));
    assert_eq!(host.fetch(padded(1 << 20)).text(), "7");
    assert_eq!(host.fetch(padded((1 << 20) + 1)).status(), 413);
    let host = Host::new(waits(|req| {
        Ok(Response::json(&req.json_up_to::<u8>(2 << 20)?))
    }));
    assert_eq!(host.fetch(padded((1 << 20) + 1)).text(), "7");
}

#[test]
fn a_deadline_on_the_body_stays_a_504() {
    let second = Duration::from_secs(1);
    let host = Host::new(waits(move |req| {
        Ok(Response::json(&with_deadline(second, || req.json::<u8>())?))
    }));
    let client = host.connect();
    client.send(typed("application/json").header("content-length", "1"));
    host.advance(second);
    assert_eq!(client.reply().status(), 504);
}

#[test]
fn a_value_that_is_no_json_is_a_500_whatever_the_status() {
    let host = Host::new(handler(|_req| {
        Response::json(&BTreeMap::from([((1, 2), 3)])).with_status(StatusCode::CREATED)
    }));
    assert_eq!(host.get("/").status(), 500);
    assert_eq!(
        host.events(),
        ["handler-failed GET /: key must be a string"]
    );
}
