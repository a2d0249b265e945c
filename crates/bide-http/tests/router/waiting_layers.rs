use std::time::Duration;

use bide_http::testing::{Call, Client, Host};
use bide_http::{HeldNext, Responder, Response, StatusCode, hold, sleep, waits, with_deadline};

use crate::layers::{add_each_kind, call_each_kind};
use crate::support::{Log, Via, matched, serve, via};

const SECOND: Duration = Duration::from_secs(1);

fn send(host: &Host, call: Call) -> Client {
    let client = host.connect();
    client.send(call);
    client
}

/// A host whose middle layer holds every request.
fn gate() -> (Host, Log<HeldNext>) {
    let queue = Log::new();
    let kept = queue.clone();
    let host = serve(|app| {
        app.layer(Via("outer")).wrap(move |_, next| {
            let kept = kept.clone();
            next.hold(move |_, held| kept.push(held))
        });
        add_each_kind(app.layer(Via("inner")).get("/{id}", matched), || {
            Ok(Response::text("route"))
        });
    });
    (host, queue)
}

#[test]
fn a_waiting_layer_gets_the_real_response_however_the_route_answered() {
    let host = serve(|app| {
        app.layer(Via("outer")).wrap(|_, next| {
            next.awaiting(|req, next| {
                sleep(SECOND)?;
                let response = next.run(req);
                sleep(SECOND)?;
                Ok(response.with_status(StatusCode::ACCEPTED))
            })
        });
        add_each_kind(app.layer(Via("inner")), || Ok(Response::text("route")));
    });
    for call in call_each_kind() {
        let client = send(&host, call);
        host.advance(SECOND);
        assert!(client.try_reply().is_none());
        host.advance(SECOND);
        let reply = client.reply();
        assert_eq!(
            (reply.status().as_u16(), reply.text(), via(&reply)),
            (202, "route", vec!["inner", "outer"])
        );
    }
}

#[test]
fn a_plain_handler_under_a_waiting_layer_cannot_wait() {
    let host = serve(|app| {
        app.wrap(|_, next| next.awaiting(|req, next| next.run(req)));
        app.get("/", |_| Response::text(format!("{:?}", sleep(SECOND))));
    });
    assert_eq!(host.get("/").text(), "Err(CannotWait)");
}

#[test]
fn a_waiting_layers_deadline_covers_the_route() {
    let host = serve(|app| {
        app.wrap(|_, next| next.awaiting(|req, next| with_deadline(SECOND, || next.run(req))));
        app.get(
            "/",
            waits(|_| Ok(sleep(SECOND * 9).map(|()| Response::text(""))?)),
        );
    });
    let client = send(&host, Call::get("/"));
    host.advance(SECOND);
    assert_eq!(client.reply().status(), 504);
}

#[test]
fn a_waiting_layers_body_error_keeps_its_status() {
    let host = serve(|app| {
        app.post("/", matched).wrap(|_, next| {
            next.awaiting(|req, next| {
                req.body().read_whole(1)?;
                Ok(next.run(req))
            })
        });
    });
    assert_eq!(host.fetch(Call::post("/").body("long")).status(), 413);
}

#[test]
fn passing_on_frees_the_coroutine() {
    let responders = Log::<Responder>::new();
    let kept = responders.clone();
    let host = serve(|app| {
        app.wrap(|_, next| next.awaiting(|req, next| next.pass(req)));
        app.get("/", move |_| {
            let kept = kept.clone();
            hold(move |_, responder| kept.push(responder))
        });
    });
    let client = send(&host, Call::get("/"));
    assert_eq!(
        (host.counters().waiting, host.counters().stack_bytes),
        (1, 0)
    );
    responders.take().remove(0).respond(Response::text("late"));
    assert_eq!(client.reply().text(), "late");
}

#[test]
fn a_held_request_goes_on_through_every_remaining_layer() {
    let (host, queue) = gate();
    let calls = call_each_kind().map(|call| (call, "route"));
    for (call, text) in calls.into_iter().chain([(Call::get("/7"), "/{id} id=7")]) {
        let client = send(&host, call);
        assert!(client.try_reply().is_none());
        queue.take().remove(0).run();
        let reply = client.reply();
        assert_eq!((reply.text(), via(&reply)), (text, vec!["inner", "outer"]));
    }
}

#[test]
fn a_held_request_can_be_answered_dropped_or_timed_out() {
    let (host, queue) = gate();
    let clients = [(); 3].map(|()| send(&host, Call::get("/7")));
    let [answered, dropped, late] = queue.take().try_into().unwrap();
    answered.respond(Response::new(StatusCode::TOO_MANY_REQUESTS));
    drop(dropped);
    late.set_deadline(SECOND);
    host.advance(SECOND);
    for (client, status) in clients.iter().zip([429, 500, 504]) {
        let reply = client.reply();
        assert_eq!(
            (reply.status().as_u16(), via(&reply)),
            (status, vec!["outer"])
        );
    }
}

#[test]
fn a_held_request_whose_client_left_goes_no_further() {
    let (host, queue) = gate();
    drop(send(&host, Call::get("/7")));
    let held = queue.take().remove(0);
    assert!(!held.is_waiting());
    held.run_with(|_, _| -> Response { panic!("it went on") });
    host.run();
    assert!(matches!(&host.events()[..], [event] if event.contains("late-resume")));
}
