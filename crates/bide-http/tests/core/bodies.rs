//! Response bodies: bytes, segments and producers.

use std::cell::Cell;
use std::fs::{self, File};
use std::sync::Arc;

use bide_http::testing::{Call, Closed, Host};
use bide_http::{Body, BodySegment, Bytes, Error, Method, Response, sleep};

use crate::support::*;

/// A host for each way to run a producer: on the loop, and returned by either kind of thunk.
fn hosts(body: impl Fn() -> Body + Copy + 'static) -> impl Iterator<Item = Host> {
    let thunks = Stack::each().map(move |stack| stack.host(move |_| Response::bytes(body())));
    [serving(body)].into_iter().chain(thunks)
}

/// A producer of `pieces` that then fails.
fn failing_after(pieces: &'static [&'static str]) -> Body {
    let mut pieces = pieces.iter();
    Body::producer(move || match pieces.next() {
        Some(&piece) => Ok(Some(piece.into())),
        None => Err(Error::other("it broke")),
    })
}

#[track_caller]
fn assert_cut_short(host: &Host) {
    let client = send(host, pipeline(&["/", "/unheard"]));
    assert!(client.peek_reply().is_none_or(|reply| !reply.is_complete()));
    assert_eq!(client.closed(), Some(Closed::Half));
    let [event] = &host.events()[..] else {
        panic!("one event is logged")
    };
    assert!(event.starts_with("handler-failed GET /: "), "{event}");
}

#[test]
fn bytes_of_any_size_arrive_whole_through_a_small_window() {
    for length in [0, 1, 8191, 8192, 65_536, 3 << 20] {
        let client = serving(move || pattern(length).into()).connect();
        client.set_window(4099);
        client.send(pipeline(&["/", "/"]));
        assert!(
            [client.reply(), client.reply()]
                .iter()
                .all(|reply| reply.body() == pattern(length))
        );
    }
}

#[test]
fn segments_of_bytes_and_files_are_sent_in_order() {
    let file = Arc::new(File::open("Cargo.toml").unwrap());
    let text = fs::read("Cargo.toml").unwrap();
    let large = Bytes::from(pattern(10_000));
    let whole = [b"<", &text[2..9], &large, &text[..3], b">"].concat();
    let host = serving(move || {
        Body::segments([
            BodySegment::Bytes("<".into()),
            BodySegment::File(file.clone(), 2..9),
            BodySegment::Bytes(large.clone()),
            BodySegment::File(file.clone(), 4..4),
            BodySegment::File(file.clone(), 0..3),
            BodySegment::Bytes(">".into()),
        ])
    });
    let client = send(&host, pipeline(&["/", "/"]));
    assert_eq!(
        [client.reply().body(), client.reply().body()],
        [whole.as_slice(); 2]
    );
}

#[test]
fn a_producer_is_chunked_and_an_empty_piece_does_not_end_it() {
    for host in hosts(|| produced(&["one", "", "two"])) {
        let client = send(&host, pipeline(&["/", "/"]));
        for reply in [client.reply(), client.reply()] {
            assert_eq!(reply.header("transfer-encoding"), Some("chunked"));
            assert_eq!(reply.text(), "onetwo");
        }
    }
}

#[test]
fn a_producer_can_declare_its_length() {
    for (pieces, length) in [(&["one", "two"][..], 6), (&[], 0)] {
        for host in hosts(move || produced(pieces).with_length(length)) {
            let client = send(&host, pipeline(&["/", "/"]));
            for reply in [client.reply(), client.reply()] {
                assert_eq!(reply.header("content-length"), Some(&*length.to_string()));
                assert_eq!(reply.text(), pieces.concat());
            }
        }
    }
}

#[test]
fn a_producer_is_called_only_as_the_client_reads() {
    for piece in [100, 5000] {
        let made = shared(Cell::new(0));
        let endless = move || {
            Body::producer(move || {
                made.set(made.get() + piece);
                Ok(Some(vec![0; piece].into()))
            })
        };
        for host in hosts(endless) {
            made.set(0);
            let client = host.connect();
            client.set_window(1000);
            client.send(Call::get("/"));
            assert!(made.get() < 200_000, "{made:?}");
            assert_eq!(client.read(500_000).len(), 500_000);
            assert!(made.get() < 700_000, "{made:?}");
        }
    }
}

#[test]
fn head_runs_no_producer() {
    let never = || Body::producer(|| panic!("it ran"));
    for length in [None, Some(7)] {
        for host in hosts(move || length.map_or_else(never, |length| never().with_length(length))) {
            let client = send(&host, Call::new(Method::HEAD, "/"));
            let reply = client.reply_to_head();
            assert_eq!(reply.header("content-length"), length.map(|_| "7"));
            assert_eq!((client.read_all(), client.closed()), (vec![], None));
            assert_eq!(host.events(), NONE);
        }
    }
}

#[test]
fn a_producer_that_fails_or_panics_closes_without_a_last_chunk() {
    hosts(|| failing_after(&["some"])).for_each(|host| assert_cut_short(&host));
    hosts(|| Body::producer(|| panic!("it broke"))).for_each(|host| assert_cut_short(&host));
}

#[test]
fn a_producer_that_disagrees_with_its_length_never_looks_complete() {
    for length in [0, 2, 3, 7] {
        hosts(move || produced(&["one", "two"]).with_length(length))
            .for_each(|host| assert_cut_short(&host));
    }
}

#[test]
fn a_producer_that_fails_after_its_declared_length_never_looks_complete() {
    hosts(|| failing_after(&["one"]).with_length(3)).for_each(|host| assert_cut_short(&host));
    hosts(|| failing_after(&[]).with_length(0)).for_each(|host| assert_cut_short(&host));
}

#[test]
fn for_http_1_0_a_close_ends_a_produced_body_and_a_reset_shows_its_failure() {
    for host in hosts(|| produced(&["one", "two"])) {
        let reply = send(&host, "GET / HTTP/1.0\r\n\r\n").reply();
        assert_eq!(
            (reply.text(), reply.header("transfer-encoding")),
            ("onetwo", None)
        );
    }
    for host in hosts(|| failing_after(&["one"])) {
        assert_eq!(
            send(&host, "GET / HTTP/1.0\r\n\r\n").closed(),
            Some(Closed::Reset)
        );
    }
}

fn sleepy() -> Body {
    let mut pieces = ["one", "two"].into_iter();
    Body::producer(move || {
        sleep(secs(1))?;
        Ok(pieces.next().map(Bytes::from))
    })
}

#[test]
fn a_producer_that_a_thunk_returned_waits_on_one_coroutine() {
    for stack in Stack::each() {
        let host = stack.host(|_| Response::bytes(sleepy()));
        let client = send(&host, Call::get("/"));
        for so_far in ["", "one", "onetwo"] {
            assert_eq!(client.peek_reply().unwrap().text(), so_far);
            assert_eq!(host.counters().waiting, 1);
            host.advance(secs(1));
        }
        assert_eq!(
            (client.reply().text(), host.counters().waiting),
            ("onetwo", 0)
        );
    }
}

#[test]
fn any_other_producer_cannot_wait() {
    assert_cut_short(&serving(sleepy));
}
