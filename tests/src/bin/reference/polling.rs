//! Every way to wait for `POST /wake`, and the WebSocket echo.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bide_http::sync::Topic;
use bide_http::{
    Bytes, Responder, Response, Resume, Router, consume_whole, hold, sse, wait, waits, websocket,
    with_deadline,
};

#[derive(Default)]
struct Pollers {
    /// Ended waits stay here until the next wake, to show `late-resume`. A real service would use a
    /// `WaitList`, which forgets them.
    waiting: RefCell<Vec<Resume<Bytes>>>,
    held: RefCell<Vec<Responder>>,
}

pub(crate) fn add_routes(app: &mut Router) {
    let pollers = Rc::<Pollers>::default();

    let list = pollers.clone();
    app.get(
        "/wait",
        waits(move |req| {
            let patience = Duration::from_millis(req.parse_query("ms")?.unwrap_or(30_000));
            let news = with_deadline(patience, || {
                wait(|resume| list.waiting.borrow_mut().push(resume))
            })?;
            Ok(Response::bytes(news))
        }),
    );

    let list = pollers.clone();
    app.get("/hold", move |_| {
        let list = list.clone();
        hold(move |_, responder| {
            responder.set_deadline(Duration::from_secs(60));
            let mut held = list.held.borrow_mut();
            // Pruning only when the vector would grow keeps the cost of each hold constant.
            if held.len() == held.capacity() {
                held.retain(Responder::is_waiting);
                let still_held = held.len();
                held.reserve(still_held);
            }
            held.push(responder);
        })
    });

    let events = Topic::<sse::Event>::new(64);
    let topic = events.clone();
    app.get("/events", move |_| sse::topic(&topic));

    app.get("/ws", |req| {
        websocket::accept(req, |socket| {
            while let Some(message) = socket.recv()? {
                socket.send(&message)?;
            }
            Ok(())
        })
    });

    app.post("/wake", move |_| {
        let (pollers, events) = (pollers.clone(), events.clone());
        consume_whole(move |_, news| {
            for resume in pollers.waiting.take() {
                resume.resume(news.clone());
            }
            for responder in pollers
                .held
                .take()
                .into_iter()
                .filter(Responder::is_waiting)
            {
                responder.respond(Response::bytes(news.clone()));
            }
            events.publish(sse::Event::new(String::from_utf8_lossy(&news)));
            Response::text("woke them\n")
        })
    });
}
