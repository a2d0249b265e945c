//! Requests that are held with no coroutine.

use std::cell::Cell;

use bide_http::testing::{Call, Client, Closed, Host};
use bide_http::{
    HoldList, Request, Responder, Response, handler, hold, sleep, spawn, waiters, waits,
};

use crate::support::*;

/// A held request, for each way to hold one: from a handler, returned by a thunk, and settled.
fn held(call: Call) -> impl Iterator<Item = (Host, Client, Responder)> {
    let slot = shared(Cell::new(None));
    let keep = move |_: &Request<'_>| hold(move |_, responder| slot.set(Some(responder)));
    let hosts = [
        Host::new(keep),
        Host::new(waits(move |req| keep(req).settle(req))),
    ];
    let thunks = Stack::each().map(move |stack| stack.host(keep));
    hosts.into_iter().chain(thunks).map(move |host| {
        let client = send(&host, &call);
        (host, client, slot.take().unwrap())
    })
}

#[test]
fn a_responder_answers_whenever_it_likes() {
    for (host, client, responder) in held(Call::get("/")) {
        host.advance(secs(86_400));
        assert!(responder.is_waiting() && client.try_reply().is_none());
        responder.respond(Response::text("now"));
        assert_eq!((client.reply().text(), client.closed()), ("now", None));
        assert_eq!((host.counters().waiting, host.events()), (0, vec![]));
    }
}

#[test]
fn a_hold_keeps_no_stack_even_if_a_thunk_returned_it() {
    for stack in Stack::each() {
        let host = stack.host(|_| hold(|req, responder| req.attach(responder)));
        let _client = send(&host, Call::get("/"));
        assert_eq!(
            (host.counters().waiting, host.counters().stack_bytes),
            (1, 0)
        );
    }
}

#[test]
fn a_responder_can_answer_with_code_that_sees_the_request_and_pulls_its_body() {
    for stack in Stack::each() {
        for (_host, client, responder) in held(Call::post("/path").body("body")) {
            responder.respond_with(move |req| {
                let path = req.path().to_owned();
                stack.awaiting(|req| {
                    Ok(Response::bytes(req.body().read_whole(9)?).with_header("path", path))
                })
            });
            let reply = client.reply();
            assert_eq!(
                (reply.text(), reply.header("path")),
                ("body", Some("/path"))
            );
        }
    }
}

#[test]
fn a_responder_dropped_unanswered_is_a_500() {
    for (host, client, responder) in held(Call::get("/")) {
        drop(responder);
        assert_eq!(client.reply().status(), 500);
        assert_eq!(
            host.events(),
            ["handler-failed GET /: the responder was dropped without an answer"]
        );
    }
}

#[test]
fn a_holds_deadline_is_a_504_and_an_answer_after_it_is_only_logged() {
    for (host, client, responder) in held(Call::get("/")) {
        responder.set_deadline(secs(1));
        responder.set_deadline(secs(5));
        host.advance(secs(5) - ms(1));
        assert!(responder.is_waiting());
        host.advance(ms(1));
        assert_eq!(
            (client.reply().status().as_u16(), responder.is_waiting()),
            (504, false)
        );
        responder.respond(Response::text("late"));
        assert_eq!(
            (client.read_all(), host.events()),
            (vec![], vec!["late-resume hold".to_owned()])
        );
    }
}

#[test]
fn an_old_responder_cannot_answer_the_next_request() {
    for (host, client, responder) in held(Call::get("/")) {
        responder.set_deadline(ms(1));
        host.advance(ms(1));
        client.reply();
        client.send(Call::get("/"));
        responder.respond(Response::text("late"));
        assert!(client.try_reply().is_none());
    }
}

#[test]
fn a_responder_learns_once_that_the_client_left() {
    for leave in [Client::half_close, Client::reset] {
        for (host, client, responder) in held(Call::get("/")) {
            let notes = Notes::new();
            responder.on_client_closed(move || notes.show(sleep(ms(1))));
            leave(&client);
            assert_eq!(
                (responder.is_waiting(), host.counters().connections),
                (false, 0)
            );
            drop((client, responder));
            assert_eq!(notes.take(), ["Err(CannotWait)"]);
            assert_eq!((host.counters().waiting, host.events()), (0, vec![]));
        }
    }
}

#[test]
fn a_responder_is_not_told_of_a_close_that_a_thunk_has_caught() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = stack.host(move |_| {
            notes.show(sleep(secs(1)));
            hold(move |req, responder| {
                responder.on_client_closed(move || notes.say("again"));
                req.attach(responder);
            })
        });
        let client = send(&host, Call::get("/"));
        client.half_close();
        client.reset();
        assert_eq!(notes.take(), ["Err(ClientClosed)"]);
        assert_eq!(host.counters().waiting, 0);
    }
}

#[test]
fn told_of_a_half_close_a_responder_may_still_answer() {
    for (_host, client, responder) in held(Call::get("/")) {
        let slot = shared(Cell::new(None::<Responder>));
        responder.on_client_closed(|| slot.take().unwrap().respond(Response::text("bye")));
        slot.set(Some(responder));
        client.half_close();
        assert_eq!(
            (client.reply().text(), client.closed()),
            ("bye", Some(Closed::Fully))
        );
    }
}

#[test]
fn a_hold_sends_no_100_continue() {
    let host = Host::new(handler(|_| hold(|req, responder| req.attach(responder))));
    assert_eq!(send(&host, expecting(1)).read_all(), b"");
}

#[test]
fn a_held_request_is_listed_once_among_the_waiters() {
    for (host, _client, _responder) in held(Call::get("/turn")) {
        host.advance(secs(2));
        let listing = shared(Cell::new(Vec::new()));
        spawn(move || listing.set(waiters().iter().map(ToString::to_string).collect()));
        host.run();
        assert_eq!(listing.take(), ["GET /turn: hold for 2000 ms"]);
    }
}

#[test]
fn a_responder_whose_client_left_cannot_answer_a_later_request() {
    let kept = shared(Cell::new(None));
    let host = Host::new(handler(move |_| {
        hold(move |_, responder| kept.set(Some(responder)))
    }));
    let first = send(&host, Call::get("/"));
    let stale = kept.take().unwrap();
    first.reset();
    let second = send(&host, Call::get("/"));
    stale.respond(Response::text("stale"));
    kept.take().unwrap().respond(Response::text("fresh"));
    assert_eq!(second.reply().text(), "fresh");
}

#[test]
fn a_hold_list_answers_the_oldest_first_and_passes_over_leavers() {
    let list = shared(HoldList::new());
    let host = Host::new(handler(move |_| hold(move |_, one| list.push(one))));
    let [gone, oldest, also_gone, second, third] = [(); 5].map(|()| send(&host, Call::get("/")));
    gone.reset();
    also_gone.reset();

    list.pop().unwrap().respond(Response::text("one"));
    assert_eq!(list.respond_all(|| Response::text("all")), 2);
    let heard = [oldest, second, third].map(|client| client.reply().text().to_owned());
    assert_eq!(heard, ["one", "all", "all"]);
    assert!(list.pop().is_none() && host.events().is_empty());
}
