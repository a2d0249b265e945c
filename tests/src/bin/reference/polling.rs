//! Every way to wait for `POST /wake`, and the WebSocket echo.

use std::cell::RefCell;
use std::time::Duration;

use bide_http::sync::Topic;
use bide_http::{
    Bytes, HoldList, Response, Resume, Router, consume_whole, forever, hold, sse, wait, waits,
    websocket, with_deadline,
};

pub(crate) fn add_routes(app: &mut Router) {
    // Ended waits stay here until the next wake, to show `late-resume`. A real service would use a
    // `WaitList`, which forgets them.
    let waiting = forever(RefCell::new(Vec::<Resume<Bytes>>::new()));
    let held = forever(HoldList::new());
    let events = forever(Topic::<sse::Event>::new(64));

    app.get(
        "/wait",
        waits(move |req| {
            let patience = Duration::from_millis(req.parse_query("ms")?.unwrap_or(30_000));
            let news = with_deadline(patience, || {
                wait(|resume| waiting.borrow_mut().push(resume))
            })?;
            Ok(Response::bytes(news))
        }),
    );

    app.get("/hold", move |_| {
        hold(move |_, responder| {
            responder.set_deadline(Duration::from_secs(60));
            held.push(responder);
        })
    });

    app.get("/events", move |_| sse::topic(events));

    app.get("/ws", |req| {
        websocket::accept(req, |socket| {
            while let Some(message) = socket.recv()? {
                socket.send(&message)?;
            }
            Ok(())
        })
    });

    app.post("/wake", move |_| {
        consume_whole(move |_, news| {
            for resume in waiting.take() {
                resume.resume(news.clone());
            }
            held.respond_all(|| Response::bytes(news.clone()));
            events.publish(sse::Event::new(String::from_utf8_lossy(&news)));
            Response::text("woke them")
        })
    });
}
