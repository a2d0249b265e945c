//! A long poll. `GET /wait` waits for the next `POST /wake`, and answers with its body.

use std::time::Duration;

use bide_http::{Bytes, Error, Response, Server, WaitList, waits, with_deadline};

fn main() -> Result<(), Error> {
    let pollers = WaitList::<Bytes>::new();
    let app = waits(move |req| {
        if req.path() == "/wake" {
            pollers.wake_all(req.body().read_whole(64 * 1024)?);
            return Ok(Response::text("woke them\n"));
        }
        Ok(Response::bytes(with_deadline(
            Duration::from_secs(30),
            || pollers.wait(),
        )?))
    });
    Ok(Server::from_env()?
        .drain_on_signals()
        .on_event(|event| eprintln!("{event}"))
        .serve(app)?)
}
