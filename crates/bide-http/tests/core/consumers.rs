//! Answers that come from a callback on the body.

use bide_http::testing::{Call, Closed, Host};
use bide_http::{
    Answer, Response, StatusCode, consume, consume_up_to, consume_whole, handler, sleep,
};

use crate::support::*;

/// A host for each way to run a consumer: on the loop, and returned by either kind of thunk.
fn hosts(consumer: impl Fn() -> Answer + Copy + 'static) -> impl Iterator<Item = Host> {
    let thunks = Stack::each().map(move |stack| stack.host(move |_| consumer()));
    [Host::new(handler(move |_| consumer()))]
        .into_iter()
        .chain(thunks)
}

fn echo() -> Answer {
    consume_whole(|_, body| Response::bytes(body))
}

fn noting(notes: Notes) -> Answer {
    let guard = notes.guard();
    consume(move |_, piece| {
        let _ = &guard;
        notes.show(&piece);
        Ok(piece.is_none().then(|| Response::text("")))
    })
}

#[test]
fn a_consumer_gets_each_piece_as_it_arrives_and_then_the_end() {
    let notes = Notes::new();
    for host in hosts(move || noting(notes)) {
        let client = send(&host, format!("{CHUNKED}3\r\none\r\n"));
        assert_eq!(notes.take(), [r#"Some(b"one")"#]);
        client.send("3\r\ntwo\r\n0\r\n\r\n");
        assert_eq!(notes.take(), [r#"Some(b"two")"#, "None", "dropped"]);
        assert_eq!(
            (client.reply().status().as_u16(), client.closed()),
            (200, None)
        );
    }
}

#[test]
fn a_whole_body_is_capped_at_1_mib_unless_told() {
    for host in hosts(echo) {
        assert_eq!(host.get("/").text(), "");
        assert_eq!(
            host.fetch(Call::post("/").body(pattern(1 << 20))).body(),
            pattern(1 << 20)
        );
        assert_eq!(host.fetch(upload((1 << 20) + 1)).status(), 413);
        assert_eq!(
            host.events(),
            ["request-refused body-too-large (413) from 127.0.0.1:50000"]
        );
    }
    for host in hosts(|| consume_up_to(2 << 20, |_, body| Response::text(body.len().to_string()))) {
        assert_eq!(
            host.fetch(Call::post("/").body(vec![0; 2 << 20])).text(),
            "2097152"
        );
    }
}

#[test]
fn a_chunked_body_is_refused_as_it_passes_the_cap() {
    for host in hosts(|| consume_up_to(3, |_, body| Response::bytes(body))) {
        let client = send(&host, format!("{CHUNKED}3\r\none\r\n"));
        assert!(client.try_reply().is_none());
        client.send("1\r\n!");
        assert_eq!(
            (client.reply().status().as_u16(), client.closed()),
            (413, Some(Closed::Half))
        );
    }
}

#[test]
fn a_consumer_may_answer_before_the_end() {
    for host in hosts(|| consume(|_, _| Ok(Some(Response::new(StatusCode::FORBIDDEN))))) {
        let client = send(&host, upload(100));
        client.send("first");
        assert_eq!(
            (client.reply().status().as_u16(), client.closed()),
            (403, Some(Closed::Half))
        );
    }
}

#[test]
fn a_consumer_that_gives_no_answer_at_the_end_has_failed() {
    for host in hosts(|| consume(|_, _| Ok(None::<Response>))) {
        assert_eq!(
            (host.get("/").status().as_u16(), host.events().len()),
            (500, 1)
        );
    }
}

#[test]
fn answering_with_a_consumer_sends_100_continue_unless_the_body_is_too_large() {
    for host in hosts(echo) {
        let client = send(&host, expecting(4));
        assert_eq!(client.reply().status(), 100);
        client.send("body");
        assert_eq!(client.reply().text(), "body");
        assert_eq!(host.fetch(expecting(2 << 20)).status(), 413);
    }
}

#[test]
fn a_consumer_sees_no_end_of_a_body_that_is_malformed_or_cut_off() {
    let notes = Notes::new();
    for host in hosts(move || noting(notes)) {
        let malformed = send(&host, format!("{CHUNKED}3\r\none\r\nzz\r\n"));
        assert_eq!(
            (malformed.reply().status().as_u16(), host.events().len()),
            (400, 1)
        );
        let cut = send(&host, upload(4));
        cut.send_and_half_close("one");
        assert_eq!((cut.read_all(), host.events()), (vec![], vec![]));
        assert_eq!(notes.take(), [r#"Some(b"one")"#, "dropped"].repeat(2));
    }
}

#[test]
fn a_whole_body_with_a_fin_behind_it_is_answered() {
    for host in hosts(echo) {
        let client = host.connect();
        client.send_and_half_close(Call::post("/").body(pattern(200_000)));
        assert_eq!(client.reply().body(), pattern(200_000));
    }
}

fn sleepy() -> Answer {
    consume(|_, piece| {
        sleep(secs(1))?;
        Ok(piece.is_none().then(|| Response::text("")))
    })
}

#[test]
fn a_consumer_that_a_thunk_returned_waits_on_one_coroutine_and_holds_the_client_back() {
    for stack in Stack::each() {
        let host = stack.host(|_| sleepy());
        let client = send(&host, upload(2));
        client.send("a");
        client.send("b");
        assert_eq!((host.counters().waiting, client.unread_by_server()), (1, 1));
        host.advance(secs(3));
        assert_eq!(client.reply().status(), 200);
    }
}

#[test]
fn any_other_consumer_takes_no_coroutine_and_cannot_wait() {
    let host = Host::new(handler(|_| sleepy()));
    let client = send(&host, upload(2));
    assert_eq!(host.counters().waiting, 0);
    client.send("a");
    assert_eq!(client.reply().status(), 500);
}

#[test]
fn discarding_answers_at_the_end_or_at_once_when_the_body_fails() {
    for host in hosts(|| bide_http::discard_body(2, |_| Response::text("gone"))) {
        let client = host.connect();
        client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nx");
        assert!(client.try_reply().is_none());
        client.send("x");
        assert_eq!((client.reply().text(), client.closed()), ("gone", None));

        client.send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\n");
        assert_eq!(client.reply().text(), "gone");
        assert_eq!(client.closed(), Some(Closed::Half));
    }
}
