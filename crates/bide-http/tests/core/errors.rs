//! What becomes of panics, and of errors that a handler lets out.

use std::io::{self, Read};

use bide_http::testing::{Call, Closed, Host};
use bide_http::{
    Answer, BodyError, Error, Refusal, Response, Server, StatusCode, WaitError, consume,
    consume_whole, handler, hold, sleep, with_deadline,
};

use crate::support::*;

fn boom() -> Response {
    panic!("boom")
}

/// Shows that `failing` costs its request a 500, and the next on the connection nothing.
#[track_caller]
fn assert_contained(failing: impl Fn() -> Answer + 'static) {
    let host = Host::new(handler(move |req| match req.path() {
        "/bad" => failing(),
        _ => Response::text("fine").into(),
    }));
    let client = send(&host, pipeline(&["/bad?secret", "/good"]));
    host.advance(ms(1));
    assert_eq!(client.reply().text(), "500 Internal Server Error\n");
    assert_eq!(client.reply().text(), "fine");
    assert_eq!(host.events(), ["handler-failed GET /bad: panicked: boom"]);
    assert_eq!(host.counters().waiting, 0);
}

#[test]
fn a_panic_on_the_loop_is_a_500_and_nothing_else_suffers() {
    assert_contained(|| boom().into());
    assert_contained(|| consume_whole(|_, _| boom()));
    assert_contained(|| hold(|_, _responder| drop(boom())));
    assert_contained(|| hold(|_, responder| responder.respond_with(|_| boom())));
}

#[test]
fn a_panic_on_a_coroutine_is_a_500_and_drops_its_values() {
    for stack in Stack::each() {
        let notes = Notes::new();
        assert_contained(move || stack.awaiting(|_| consume_whole(|_, _| boom())));
        assert_contained(move || {
            stack.awaiting(move |_| {
                let _guard = notes.guard();
                sleep(ms(1))?;
                Ok(boom())
            })
        });
        assert_eq!(notes.take(), ["dropped"]);
    }
}

#[test]
fn a_panic_in_the_drop_of_a_waiting_consumer_is_a_500() {
    for stack in Stack::each() {
        assert_contained(move || {
            stack.awaiting(|_| {
                let bomb = OnDrop(|| drop(boom()));
                consume(move |_, _| Ok(Some(Response::text(size_of_val(&bomb).to_string()))))
            })
        });
    }
}

#[test]
fn a_panic_in_a_drop_on_the_loop_costs_only_its_connection() {
    let host = Host::new(handler(|req| {
        if req.path() == "/bad" {
            req.attach(OnDrop(|| drop(boom())));
        }
        Response::text("fine")
    }));
    let other = host.connect();
    assert_eq!(send(&host, Call::get("/bad")).closed(), Some(Closed::Reset));
    assert_eq!(host.events().len(), 1);
    other.send(Call::get("/"));
    assert_eq!((other.reply().text(), other.read_all()), ("fine", vec![]));
}

#[test]
fn a_destructor_that_waits_during_a_panic_gets_an_error() {
    for stack in Stack::each() {
        let notes = Notes::new();
        assert_contained(move || {
            stack.awaiting(move |_| {
                let _guard = OnDrop(|| notes.show(sleep(secs(1))));
                boom()
            })
        });
        assert_eq!(notes.take(), ["Err(CannotWait)"]);
    }
}

#[test]
fn an_unknown_error_is_a_500_that_tells_only_the_operator() {
    let host = Host::new(handler(|_| {
        Err::<Response, Error>(io::Error::other("disk").into())
    }));
    assert_eq!(host.get("/").text(), "500 Internal Server Error\n");
    assert_eq!(host.events(), ["handler-failed GET /: disk"]);
}

#[test]
fn a_stated_error_is_answered_as_stated_and_logged_if_it_is_the_servers() {
    let host = Host::new(handler(|req| {
        Error::new(req.path()[1..].parse().unwrap(), "why")
    }));
    for status in [404, 502] {
        let reply = host.get(&format!("/{status}"));
        assert_eq!((reply.status().as_u16(), reply.text()), (status, "why\n"));
    }
    assert_eq!(host.events(), ["handler-failed GET /502: why"]);
}

#[test]
fn errors_keep_their_meaning_through_io_error_and_serde_json() {
    let wait = |error: WaitError| (Error::from(error), io::Error::from(error));
    let body = |error: BodyError| (Error::from(error), io::Error::from(error));
    for ((plain, carried), status) in [
        (wait(WaitError::ClientClosed), None),
        (wait(WaitError::DeadlinePassed), Some(504)),
        (wait(WaitError::Drained), Some(503)),
        (wait(WaitError::CannotWait), Some(500)),
        (body(BodyError::Wait(WaitError::ClientClosed)), None),
        (
            body(BodyError::BodyFailed(Refusal::BodyTooLarge)),
            Some(413),
        ),
        (body(BodyError::CapChanged), Some(500)),
    ] {
        assert_ne!(carried.kind(), io::ErrorKind::Interrupted);
        let wrapped = Error::from(io::Error::other(serde_json::Error::io(carried)));
        let status = status.map(|status| StatusCode::from_u16(status).unwrap());
        assert_eq!(
            (plain.status(), wrapped.status()),
            (status, status),
            "{plain}"
        );
    }
}

#[test]
fn a_pull_that_fails_under_serde_json_earns_its_own_answer() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            let parse = || serde_json::from_reader(req.body().with_cap(8));
            let numbers: Vec<u8> = with_deadline(secs(1), parse)?;
            Ok(Response::bytes(numbers))
        });
        assert_eq!(host.fetch(Call::post("/").body("[104]")).text(), "h");
        assert_eq!(host.fetch(Call::post("/").body("[104,105]")).status(), 413);
        let (slow, gone) = (send(&host, upload(5)), send(&host, upload(5)));
        gone.send_and_half_close("[1]");
        host.advance(secs(1));
        assert_eq!(
            (slow.reply().status().as_u16(), gone.read_all()),
            (504, vec![])
        );
        assert_eq!(host.events(), NONE);
    }
}

#[test]
fn read_exact_does_not_retry_a_failed_wait() {
    for stack in Stack::each() {
        let host = stack.host(|req| {
            with_deadline(ms(0), || req.body().read_exact(&mut [0; 4]))?;
            Ok(Response::text(""))
        });
        assert_eq!(host.fetch(upload(4)).status(), 504);
    }
}

#[test]
fn past_the_waiter_cap_the_answer_is_503_until_there_is_room() {
    for stack in Stack::each() {
        let host = stack.host_with(Server::new().max_waiters(2), |_| {
            sleep(secs(1))?;
            Ok(Response::text(""))
        });
        let clients = [(); 3].map(|()| send(&host, Call::get("/")));
        assert_eq!(clients[2].reply().status(), 503);
        assert_eq!(
            host.events(),
            ["handler-failed GET /: the cap on waiters is reached"]
        );
        host.advance(secs(1));
        clients[2].send(Call::get("/"));
        host.advance(secs(1));
        assert!(clients.iter().all(|client| client.reply().status() == 200));
    }
}

#[test]
fn an_error_keeps_its_status_through_a_box() {
    let boxed: Box<dyn std::error::Error + Send + Sync> =
        Error::from_status(StatusCode::GONE).into();
    assert_eq!(format!("{boxed:?}"), "410 Gone");
    assert_eq!(Error::other(boxed).status(), Some(StatusCode::GONE));
}

#[test]
fn a_mistake_at_start_up_is_shown_as_it_is() {
    let error = bide_http::ServeError::from(std::io::Error::other("no such folder"));
    assert_eq!(format!("{error:?}"), "no such folder");
}
