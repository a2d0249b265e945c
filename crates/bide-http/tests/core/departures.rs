//! A client that goes away while its request waits.

use bide_http::testing::{Call, Client, Closed};
use bide_http::{Body, Bytes, Response, WaitList, consume_whole, defer_close, sleep};

use crate::support::*;

const WAYS: [fn(&Client); 2] = [Client::half_close, Client::reset];
const TOLD_ONCE: [&str; 2] = ["Err(ClientClosed)", "Ok(())"];

fn sleep_twice(notes: Notes) {
    notes.show(sleep(secs(1)));
    notes.show(sleep(secs(1)));
}

#[test]
fn a_close_is_told_once_to_a_thunk_a_consumer_or_a_producer() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |req| {
            let work = move || {
                sleep_twice(notes);
                Response::text("")
            };
            match req.path() {
                "/thunk" => work().into(),
                "/consumer" => consume_whole(move |_, _| work()),
                _ => Response::bytes(Body::producer(move || {
                    Ok(work().error().map(|_| Bytes::new()))
                }))
                .into(),
            }
        });
        for path in ["/thunk", "/consumer", "/producer"] {
            for leave in WAYS {
                let client = send(&host, Call::get(path));
                leave(&client);
                host.advance(ms(1));
                client.reset();
                host.advance(secs(1));
                assert_eq!(notes.take(), TOLD_ONCE, "{path}");
            }
        }
        assert_eq!((host.counters().waiting, host.events()), (0, vec![]));
    }
}

#[test]
fn a_close_is_told_once_to_a_request_however_many_coroutines_it_has() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |_| {
            notes.show(sleep(secs(1)));
            Response::bytes(Body::writer(move |_| {
                notes.show(sleep(secs(1)));
                Ok(())
            }))
        });
        let client = send(&host, Call::get("/"));
        client.half_close();
        host.advance(secs(1));
        assert_eq!(
            (notes.take(), client.reply().status().as_u16()),
            (TOLD_ONCE.map(String::from).to_vec(), 200)
        );
    }
}

#[test]
fn with_no_wait_pending_a_close_is_told_by_the_next() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |_| {
            sleep_twice(notes);
            Response::text("")
        });
        let client = host.connect();
        client.send_and_half_close(Call::get("/"));
        host.advance(secs(1));
        assert_eq!(notes.take(), TOLD_ONCE);
    }
}

#[test]
fn a_close_is_noticed_behind_unread_bytes() {
    for stack in Stack::each() {
        let host = stack.host(|_| Ok(sleep(secs(1)).map(|()| Response::text(""))?));
        for leave in WAYS {
            let client = send(&host, upload(500_000));
            client.send([0; 200_000]);
            assert_eq!(
                (client.unread_by_server(), host.counters().waiting),
                (200_000, 1)
            );
            leave(&client);
            assert_eq!(
                (host.counters().waiting, host.counters().connections),
                (0, 0)
            );
        }
    }
}

#[test]
fn uncaught_it_closes_with_no_response_and_no_event_and_keeps_nothing() {
    for stack in Stack::each() {
        let (notes, list) = (Notes::new(), shared(WaitList::<Bytes>::new()));
        let host = stack.host(move |_| {
            let _guard = notes.guard();
            Ok(Response::bytes(list.wait()?))
        });
        let client = send(&host, Call::get("/"));
        client.half_close();
        assert_eq!(
            (client.read_all(), client.closed()),
            (vec![], Some(Closed::Fully))
        );
        assert_eq!((host.events(), list.len()), (vec![], 0));
        assert_eq!(notes.take(), ["dropped"]);
    }
}

#[test]
fn caught_the_response_reaches_a_client_that_only_shut_its_sending_side() {
    for stack in Stack::each() {
        let host = stack.host(|_| Response::text(sleep(secs(1)).unwrap_err().reason()));
        let client = send(&host, Call::get("/"));
        client.half_close();
        assert_eq!(client.reply().text(), "client-closed");
    }
}

#[test]
fn a_response_for_a_client_that_reset_never_reaches_the_next_in_its_place() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let _ = defer_close(|| sleep(secs(req.path().len() as u64)));
            Response::text(req.path())
        });
        send(&host, Call::get("/")).reset();
        let next = send(&host, Call::get("/mine"));
        host.advance(secs(5));
        assert_eq!((next.reply().text(), next.read_all()), ("/mine", vec![]));
    }
}

#[test]
fn defer_close_holds_the_notice_back_until_its_work_is_done() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |_| {
            defer_close(|| sleep_twice(notes));
            sleep_twice(notes);
            Response::text("")
        });
        for leave in WAYS {
            let client = send(&host, Call::get("/"));
            leave(&client);
            host.advance(secs(3));
            assert_eq!(notes.take(), [["Ok(())"; 2], TOLD_ONCE].concat());
        }
    }
}

#[test]
fn a_failure_after_the_client_has_left_is_still_logged() {
    for stack in Stack::each() {
        let host =
            stack.host(|_| -> Response { panic!("{}", sleep(secs(1)).unwrap_err().reason()) });
        send(&host, Call::get("/")).reset();
        assert_eq!(
            host.events(),
            ["handler-failed GET /: panicked: client-closed"]
        );
    }
}
