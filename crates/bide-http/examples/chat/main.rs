//! A chat room that pages join by WebSocket, or by server-sent events and POST.
//!
//! ```sh
//! cargo run --example chat --features websocket
//! ```

#[cfg(test)]
mod tests;

use std::sync::Arc;

use bide_http::sync::{Topic, TopicError};
use bide_http::websocket::{Acceptor, Arrival, Message, WebSocket};
use bide_http::{
    Error, Handler, Response, Router, ServeError, Server, StatusCode, consume_up_to, forever, sse,
};

const MAX_LINE_BYTES: usize = 4096;
/// How many lines a slow member may fall behind before it misses some.
const BACKLOG: usize = 256;

type Room = Topic<Arc<str>>;

fn main() -> Result<(), ServeError> {
    let server = Server::from_env()?.drain_on_signals();
    server
        .on_event(|event| eprintln!("{event}"))
        .serve(app(forever(Room::new(BACKLOG)))?)
}

fn app(room: &'static Room) -> Result<impl Handler, Error> {
    let mut app = Router::new();
    app.get("/", |_req| Response::html(include_str!("page.html")));

    app.get("/events", move |_req| sse::topic(room));

    app.post("/say", move |_req| {
        consume_up_to(MAX_LINE_BYTES as u64, move |_req, line| {
            let line = str::from_utf8(&line)
                .map_err(|_| Error::new(StatusCode::BAD_REQUEST, "a line must be UTF-8"))?;
            room.publish(line.into());
            Ok(Response::new(StatusCode::NO_CONTENT))
        })
    });

    let acceptor = Acceptor::new().max_message_bytes(MAX_LINE_BYTES);
    app.get("/socket", move |req| {
        acceptor.accept(req, move |socket| converse(socket, room))
    });
    Ok(app.freeze()?)
}

fn converse(socket: &mut WebSocket, room: &Room) -> Result<(), Error> {
    let lines = room.subscribe();
    while let Some(arrival) = socket.recv_or(&[&lines])? {
        match arrival {
            Arrival::Message(Message::Text(line)) => _ = room.publish(line.into()),
            Arrival::Message(Message::Binary(_)) => socket.close(1003, "this room is for text")?,
            Arrival::Ready(_) => match lines.try_recv() {
                Ok(Some(line)) => socket.send_text(&line)?,
                Err(TopicError::Lagged(missed)) => {
                    socket.send_text(&format!("({missed} lines missed)"))?;
                }
                Ok(None) => {}
                Err(error) => return Err(error.into()),
            },
        }
    }
    Ok(())
}
