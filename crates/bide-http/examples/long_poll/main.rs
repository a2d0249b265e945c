//! A long poll: `GET /wait` is answered with the body of the next `POST /wake`, or with a 504.

#[cfg(test)]
mod tests;

use std::time::Duration;

use bide_http::{
    Bytes, Response, Router, ServeError, Server, WaitList, forever, waits, with_deadline,
};

fn app() -> Router {
    let mut app = Router::new();
    let pollers = forever(WaitList::<Bytes>::new());

    app.get(
        "/wait",
        waits(move |_req| {
            // A poller who leaves, or runs out of time, is taken off the list.
            let news = with_deadline(Duration::from_secs(30), || pollers.wait())?;
            Ok(Response::bytes(news))
        }),
    );
    app.post(
        "/wake",
        waits(move |req| {
            let woken = pollers.wake_all(req.body().read_whole(64 * 1024)?);
            Ok(Response::text(format!("woke {woken}\n")))
        }),
    );
    app
}

fn main() -> Result<(), ServeError> {
    let server = Server::from_env()?
        .drain_on_signals()
        .on_event(|event| eprintln!("{event}"));
    server.serve(app().freeze()?)
}
