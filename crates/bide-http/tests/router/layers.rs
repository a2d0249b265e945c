use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use bide_http::testing::{Call, Host};
use bide_http::{
    Answer, AnswerState, Error, Layer, Layered, Next, Request, Response, Router, StatusCode,
    WaitError, consume_whole, hold, sleep, waits,
};

use crate::support::{Log, Mortal, Via, matched, router, serve, via};

/// A route for each way of answering, all of which end in `outcome`.
pub(crate) fn add_each_kind(app: &mut Router, outcome: fn() -> Result<Response, Error>) {
    app.post("/ready", move |_| outcome());
    app.post(
        "/awaiting",
        waits(move |req| req.body().read_whole(9).map(|_| outcome())?),
    );
    app.post("/consuming", move |_| consume_whole(move |_, _| outcome()));
    app.post("/held", move |_| {
        hold(move |_, responder| responder.respond(outcome()))
    });
}

pub(crate) fn call_each_kind() -> [Call; 4] {
    ["/ready", "/awaiting", "/consuming", "/held"].map(|path| Call::post(path).body("body"))
}

#[test]
fn the_first_layer_is_outermost_and_all_wrap_every_route() {
    let steps = Log::<String>::new();
    let step = |name: &'static str| {
        let steps = steps.clone();
        move |req: &Request<'_>, next: Next<'_>| {
            steps.push(format!("{name} in"));
            let answer = next.run(req);
            steps.push(format!("{name} out"));
            answer
        }
    };
    let host = serve(|app| _ = app.wrap(step("a")).get("/", matched).wrap(step("b")));
    host.get("/");
    assert_eq!(steps.take(), ["a in", "b in", "b out", "a out"]);
}

#[test]
fn layers_go_round_a_handler_without_a_router() {
    let inner = Layered::new(matched).layer(Via("a"));
    let host = Host::new(inner.clone().layer(Via("b")));
    assert_eq!(via(&host.get("/")), ["b", "a"]);
    assert_eq!(via(&Host::new(inner).get("/")), ["a"]);
}

#[test]
fn a_layer_that_does_not_go_on_answers_in_place_of_the_rest() {
    let host = serve(|app| {
        app.layer(Via("outer"))
            .wrap(|_, _| Response::text("stopped"))
            .layer(Via("inner"));
        app.get("/", matched);
    });
    let reply = host.get("/");
    assert_eq!((reply.text(), via(&reply)), ("stopped", vec!["outer"]));
}

#[test]
fn a_layers_data_can_be_shared_with_the_caller() {
    struct Count(Cell<u32>);
    impl Layer for Count {
        fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
            self.0.update(|count| count + 1);
            next.run(req)
        }
    }
    let count = Rc::new(Count(Cell::new(0)));
    serve(|app| _ = app.layer(count.clone())).get("/");
    assert_eq!((count.0.get(), Rc::strong_count(&count)), (1, 1));
}

#[test]
fn owned_layers_are_dropped_in_reverse_with_the_last_reference() {
    let drops = Log::new();
    let mortal = |name| Mortal(name, drops.clone());
    let app = router(|app| {
        let inner = router(|app| _ = app.layer(mortal("c")).get("/", matched).layer(mortal("d")));
        app.layer(mortal("a"))
            .get("/", matched)
            .layer(mortal("b"))
            .mount("/inner", inner);
    });
    drop(app.clone());
    assert!(drops.take().is_empty());
    drop(app);
    assert_eq!(drops.take(), ["d", "c", "b", "a"]);

    Router::new().layer(mortal("a")).layer(mortal("b"));
    assert_eq!(drops.take(), ["b", "a"]);
}

#[test]
fn a_layer_sees_the_state_of_the_answer_before_anything_is_written() {
    let (states, done) = (Log::<AnswerState>::new(), Rc::new(Cell::new(0)));
    let (log, written) = (states.clone(), done.clone());
    let host = serve(|app| {
        add_each_kind(app, || Ok(Response::text("")));
        app.wrap(move |req, next| {
            let (before, hook) = (written.get(), written.clone());
            req.on_done(move |_| hook.update(|count| count + 1));
            let answer = next.run(req);
            assert_eq!(written.get(), before);
            log.push(answer.state());
            answer
        });
    });
    call_each_kind()
        .into_iter()
        .for_each(|call| assert_eq!(host.fetch(call).status(), 200));
    use AnswerState::*;
    assert_eq!(
        (states.take(), done.get()),
        (vec![Ready, Awaiting, Consuming, Held], 4)
    );
}

#[test]
fn changes_apply_alike_however_the_route_answered() {
    let host = serve(|app| {
        add_each_kind(app, || Err(io::Error::from(io::ErrorKind::NotFound).into()));
        app.layer(Via("outer")).wrap(|req, next| {
            next.run(req).map(req, |_, response| {
                if response
                    .error()
                    .and_then(Error::find::<io::Error>)
                    .is_some()
                {
                    *response = Response::status_page(StatusCode::GONE);
                }
            })
        });
    });
    for call in call_each_kind() {
        let reply = host.fetch(call);
        assert_eq!((reply.status().as_u16(), via(&reply)), (410, vec!["outer"]));
    }
}

#[test]
fn a_routes_panic_is_a_500_that_the_layers_see() {
    let host = serve(|app| add_each_kind(app.layer(Via("outer")), || panic!("secret")));
    for call in call_each_kind() {
        let reply = host.fetch(call);
        assert_eq!(
            (reply.text(), via(&reply)),
            ("500 Internal Server Error\n", vec!["outer"])
        );
        assert_eq!(host.events().len(), 1);
    }
}

#[test]
fn a_layers_error_is_treated_as_a_handlers() {
    let host = serve(|app| {
        app.layer(Via("outer")).wrap(|req, next| {
            match req.path() {
                "/late" => Err(WaitError::DeadlinePassed)?,
                "/io" => Err(io::Error::other("secret"))?,
                "/wait" => sleep(Duration::from_secs(1))?,
                _ => panic!("secret"),
            }
            Ok(next.run(req))
        });
    });
    assert_eq!(host.get("/late").status(), 504);
    assert!(host.events().is_empty());
    for path in ["/io", "/wait", "/panic"] {
        let reply = host.get(path);
        assert_eq!(
            (reply.text(), via(&reply)),
            ("500 Internal Server Error\n", vec!["outer"])
        );
        assert!(matches!(&host.events()[..], [event] if event.contains("handler-failed")));
    }
}

#[test]
fn parameters_and_attached_values_survive_waits() {
    struct User(String);
    let host = serve(|app| {
        app.wrap(|req, next| {
            req.attach(User(req.param("id").to_uppercase()));
            next.run(req)
        });
        app.get(
            "/{id}",
            waits(|req| {
                let (id, user) = (req.param("id"), req.attached::<User>().unwrap());
                sleep(Duration::from_secs(1))?;
                Ok(Response::text(format!("{id} {}", user.0)))
            }),
        );
    });
    let clients = ["/a%20b", "/c%20d"].map(|path| {
        let client = host.connect();
        client.send(Call::get(path));
        client
    });
    host.advance(Duration::from_secs(1));
    assert_eq!(
        clients.map(|client| client.reply().text().to_owned()),
        ["a b A B", "c d C D"]
    );
}

fn run_chain(depth: u32, first: fn(&Request<'_>, Next<'_>) -> Answer) {
    let passed = Rc::new(Cell::new(0));
    let host = serve(|app| {
        add_each_kind(app.wrap(first), || Ok(Response::text("")));
        for _ in 1..depth {
            let passed = passed.clone();
            app.wrap(move |req, next| {
                let passed = passed.clone();
                next.run(req)
                    .map(req, move |_, _| passed.update(|count| count + 1))
            });
        }
    });
    for call in call_each_kind() {
        assert_eq!(
            (host.fetch(call).status().as_u16(), passed.take()),
            (200, depth - 1)
        );
    }
}

#[test]
fn the_deepest_chain_fits_the_stack_of_a_main_thread() {
    let main = std::thread::Builder::new().stack_size(8 << 20);
    main.spawn(|| run_chain(4096, |req, next| next.run(req)))
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_deep_chain_fits_under_a_waiting_layer() {
    run_chain(1000, |_, next| next.awaiting(|req, next| next.run(req)));
}
