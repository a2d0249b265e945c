//! A gateway that streams GET responses from an upstream on loopback, with a deadline and a limit
//! on how many it has under way. Its argument is the upstream's port.
//!
//! ```sh
//! cargo run --example gateway -- 9000
//! ```

#[cfg(test)]
mod tests;
mod upstream;

use std::env;
use std::time::Duration;

use bide_http::sync::Semaphore;
use bide_http::{
    Body, Error, Handler, Request, Response, Router, ServeError, Server, StatusCode, waits,
    with_deadline,
};

use self::upstream::Upstream;

const MAX_UNDER_WAY: usize = 64;
/// How long a request may take to get its turn and the upstream's head, and then each piece.
const PATIENCE: Duration = Duration::from_secs(10);

fn main() -> Result<(), ServeError> {
    let port = env::args().nth(1).and_then(|port| port.parse().ok());
    let port = port.ok_or_else(|| Error::other("usage: gateway UPSTREAM_PORT"))?;
    let server = Server::from_env()?.drain_on_signals();
    server
        .on_event(|event| eprintln!("{event}"))
        .serve(app(port, MAX_UNDER_WAY)?)
}

fn app(port: u16, max_under_way: usize) -> Result<impl Handler, Error> {
    let turns = Semaphore::new(max_under_way);
    let mut app = Router::new();
    app.get(
        "/{*path}",
        waits(move |req| with_deadline(PATIENCE, || forward(req, port, &turns))),
    );
    Ok(app.freeze()?)
}

fn forward(req: &Request<'_>, port: u16, turns: &Semaphore) -> Result<Response, Error> {
    let turn = turns.acquire()?;
    let (response, mut upstream) =
        Upstream::get(port, req).map_err(|error| error.with_status(StatusCode::BAD_GATEWAY))?;
    let length = upstream.length();
    let body = Body::producer(move || {
        // The turn lasts as long as the body does.
        let _turn = &turn;
        with_deadline(PATIENCE, || upstream.next_piece())
    });
    Ok(response.with_body(match length {
        Some(length) => body.with_length(length),
        None => body,
    }))
}
