//! What middleware is built from.

use bide_http::testing::{Call, Host};
use bide_http::{
    Answer, AnswerState, Body, Request, Response, Route, Server, awaiting, consume_whole, handler,
    hold, sleep, waits, with_deadline,
};

use crate::support::*;

const KINDS: [&str; 5] = ["/ready", "/thunk", "/consumer", "/hold", "/chain"];

/// The kind of answer that the path names. Each comes to `done`, at once or after a second.
fn answer(req: &Request<'_>, stack: Stack) -> Answer {
    let done = || Response::text("done");
    let held = move || hold(move |_, responder| responder.respond(done()));
    match req.path() {
        "/ready" => done().into(),
        "/thunk" => stack.awaiting(move |_| Ok(sleep(secs(1)).map(|()| done())?)),
        "/consumer" => consume_whole(move |_, _| done()),
        "/hold" => held(),
        "/chain" => {
            stack.awaiting(move |_| stack.awaiting(move |_| consume_whole(move |_, _| held())))
        }
        "/forgotten" => hold(|req, responder| req.attach(responder)),
        _ => stack.awaiting(|_| -> Response { panic!("boom") }),
    }
}

fn stamp(answer: Answer, req: &Request<'_>, name: &'static str) -> Answer {
    answer.map(req, move |_, response| {
        let stamps = format!("{}{name}", response.header("stamps").unwrap_or_default());
        response.set_header("stamps", stamps);
    })
}

#[test]
fn attached_values_and_the_route_follow_the_request_through_every_answer() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = Host::new(handler(move |req| {
            req.attach(notes.guard());
            req.attach(1_u8);
            req.set_route(Some(Route::new("/pattern", Vec::new(), 0)));
            stack.awaiting(move |req| {
                let older = req.attached::<u8>();
                req.attach(2_u8);
                sleep(secs(1))?;
                notes.show((older, req.attached::<u8>(), req.attached::<u16>()));
                Ok(consume_whole(|req, _| {
                    Response::text(req.route().unwrap().pattern())
                }))
            })
        }));
        let client = send(&host, Call::get("/"));
        host.advance(secs(1));
        assert_eq!(client.reply().text(), "/pattern");
        assert_eq!(notes.take(), ["(Some(1), Some(2), None)", "dropped"]);
    }
}

#[test]
fn a_request_starts_with_nothing_of_the_one_before() {
    let host = Host::new(handler(|req| {
        let seen = req.attached::<u8>().is_some();
        req.attach(1_u8);
        req.limit_body(0);
        Response::text(seen.to_string())
    }));
    let client = send(&host, pipeline(&["/", "/"]));
    assert_eq!([client.reply().text(), client.reply().text()], ["false"; 2]);
}

#[test]
fn an_answer_tells_its_state() {
    let notes = Notes::new();
    let host = Host::new(handler(move |req| {
        notes.show(answer(req, Stack::Private).state());
        Response::text("")
    }));
    KINDS[..4].iter().for_each(|path| drop(host.get(path)));
    use AnswerState::{Awaiting, Consuming, Held, Ready};
    assert_eq!(
        notes.take(),
        [Ready, Awaiting, Consuming, Held].map(|state| format!("{state:?}"))
    );
}

#[test]
fn maps_run_innermost_first_on_every_kind_of_answer() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| {
            let inner = stack.awaiting(move |req| stamp(answer(req, stack), req, "a"));
            stamp(stamp(inner, req, "b"), req, "c")
        }));
        for path in KINDS {
            let client = send(&host, Call::get(path));
            host.advance(secs(1));
            let reply = client.reply();
            assert_eq!(
                (reply.text(), reply.header("stamps")),
                ("done", Some("abc")),
                "{path}"
            );
        }
    }
}

#[test]
fn a_map_sees_every_failure_as_a_response() {
    for stack in Stack::each() {
        let host = Host::with_settings(
            Server::new().max_waiters(1),
            handler(move |req| {
                req.limit_time(ms(5));
                req.limit_body(1);
                answer(req, stack).map(req, |_, response| {
                    response.set_header("failed", response.error().is_some().to_string());
                })
            }),
        );
        let table = [
            (Call::get("/panic"), 500),
            (Call::get("/thunk"), 504),
            (Call::get("/thunk"), 503),
            (Call::get("/forgotten"), 504),
            (Call::post("/consumer").body("ab"), 413),
        ];
        let clients = table.map(|(call, status)| (send(&host, call), status));
        host.advance(ms(5));
        for (client, status) in clients {
            let reply = client.reply();
            assert_eq!(
                (reply.status().as_u16(), reply.header("failed")),
                (status, Some("true"))
            );
        }
    }
}

#[test]
fn a_failure_is_logged_once_even_if_a_map_replaces_its_response() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| {
            stamp(answer(req, stack), req, "a")
                .map(req, |_, response| *response = Response::text("sorry"))
        }));
        assert_eq!(host.get("/panic").text(), "sorry");
        assert_eq!(host.events(), ["handler-failed GET /panic: panicked: boom"]);
    }
}

#[test]
fn a_map_cannot_wait_and_its_panic_is_a_500_that_outer_maps_see() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| {
            let inner = stack.awaiting(|_| Response::text(""));
            stamp(inner.map(req, |_, _| sleep(ms(1)).unwrap()), req, "a")
        }));
        let reply = host.get("/");
        assert_eq!(
            (reply.status().as_u16(), reply.header("stamps")),
            (500, Some("a"))
        );
        assert!(host.events()[0].contains("CannotWait"));
    }
}

#[test]
fn no_map_runs_for_a_client_that_has_left() {
    for stack in Stack::each() {
        let notes = Notes::new();
        let host = Host::new(handler(move |req| {
            answer(req, stack).map(req, move |_, _| notes.say("ran"))
        }));
        send(&host, Call::get("/thunk")).half_close();
        send(&host, Call::get("/forgotten")).half_close();
        assert_eq!(notes.take(), NONE);
    }
}

#[test]
fn a_coroutine_can_settle_any_answer() {
    for stack in Stack::each() {
        let host = Host::new(waits(move |req| {
            let response = stamp(answer(req, stack), req, "a").settle(req);
            let text = str::from_utf8(response.body_bytes().unwrap())?;
            Ok(Response::text(format!(
                "{text} {}",
                response.header("stamps").unwrap()
            )))
        }));
        for path in KINDS {
            let client = send(&host, Call::get(path));
            host.advance(secs(1));
            assert_eq!(client.reply().text(), "done a", "{path}");
        }
    }
}

#[test]
fn what_is_settled_is_inside_the_callers_deadline_and_hears_of_a_close() {
    for stack in Stack::each() {
        let host = Host::new(waits(move |req| {
            with_deadline(ms(5), || answer(req, stack).settle(req))
        }));
        for path in ["/thunk", "/consumer", "/forgotten"] {
            let call = Call::post(path).header("content-length", "1");
            let (stayer, leaver) = (send(&host, &call), send(&host, &call));
            leaver.half_close();
            assert_eq!(
                (leaver.read_all(), host.counters().waiting),
                (vec![], 1),
                "{path}"
            );
            host.advance(ms(5));
            assert_eq!(stayer.reply().status(), 504, "{path}");
        }
    }
}

#[test]
fn on_the_loop_and_on_a_packed_stack_only_a_ready_answer_settles() {
    let settle = |req: &Request<'_>| answer(req, Stack::Private).settle(req);
    for host in [Host::new(settle), Stack::Packed.host(settle)] {
        assert_eq!(host.get("/ready").status(), 200);
        assert_eq!(host.get("/hold").status(), 500);
        assert_eq!(host.events().len(), 1);
    }
}

#[test]
fn a_handler_that_a_thunk_calls_plainly_cannot_wait() {
    for stack in Stack::each() {
        let host =
            stack.host(|_| Answer::plainly(|| Ok(sleep(ms(1)).map(|()| Response::text(""))?)));
        assert_eq!(host.get("/").status(), 500);
    }
}

#[test]
fn a_body_limit_can_only_be_lowered() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| {
            req.limit_body(3);
            req.limit_body(100);
            match req.path() {
                "/pull" => stack.awaiting(|req| Ok(Response::bytes(req.body().read_whole(100)?))),
                _ => consume_whole(|_, body| Response::bytes(body)),
            }
        }));
        for path in ["/pull", "/consume"] {
            assert_eq!(host.fetch(Call::post(path).body("abc")).status(), 200);
            assert_eq!(host.fetch(Call::post(path).body("abcd")).status(), 413);
        }
    }
}

#[test]
fn a_requests_deadline_can_only_be_lowered() {
    for stack in Stack::each() {
        let host = Host::new(handler(move |req| {
            [9, 5, 900]
                .into_iter()
                .for_each(|limit| req.limit_time(ms(limit)));
            answer(req, stack)
        }));
        for path in ["/thunk", "/consumer", "/forgotten"] {
            let client = send(&host, Call::post(path).header("content-length", "1"));
            host.advance(ms(4));
            assert!(client.try_reply().is_none());
            host.advance(ms(1));
            assert_eq!(client.reply().status(), 504, "{path}");
        }
    }
}

#[test]
fn a_requests_deadline_spares_a_response_that_has_begun() {
    let host = Host::new(handler(|req| {
        req.limit_time(ms(5));
        awaiting(|_| Response::bytes(Body::writer(|_| Ok(sleep(secs(1))?))))
    }));
    let client = send(&host, Call::get("/"));
    host.advance(secs(1));
    assert_eq!(client.reply().status(), 200);
}

#[test]
fn any_number_of_changes_fit_a_coroutines_stack() {
    let host = Host::new(handler(|req| {
        let waiting = awaiting(|_| Response::text("done"));
        let changed = (0..100_000).fold(waiting, |answer, _| answer.map(req, |_, _| {}));
        changed.map(req, |_, response| response.set_body("changed"))
    }));
    assert_eq!(host.get("/").text(), "changed");
}
