//! One route for each wait that needs no other request.

use std::thread;
use std::time::Duration;

use bide_http::{
    Error, Request, ResolveError, Response, Router, StatusCode, awaiting, awaiting_packed,
    blocking, resolve, sleep,
};

use crate::basics::hello;

const MOMENT: Duration = Duration::from_millis(1);

pub(crate) fn add_routes(app: &mut Router) {
    app.get("/sleep/{ms}", |_| awaiting(sleep_then_greet));
    // SAFETY: the thunk shares none of its locals.
    app.get("/packed/sleep/{ms}", |_| unsafe {
        awaiting_packed(sleep_then_greet)
    });
    app.get("/blocking/{ms}", |_| {
        awaiting(|req| {
            let time = Duration::from_millis(req.parse_param("ms")?);
            blocking(move || thread::sleep(time))?;
            Ok(hello())
        })
    });
    app.get("/resolve/{host}", |_| awaiting(list_addresses));
    app.get("/awaiting/panic", |_| {
        awaiting(|_| -> Result<Response, Error> {
            sleep(MOMENT)?;
            panic!("this route panics after a wait")
        })
    });
    app.get("/misuse", |_| {
        sleep(MOMENT)?;
        Ok(hello())
    });
}

fn sleep_then_greet(req: &Request<'_>) -> Result<Response, Error> {
    sleep(Duration::from_millis(req.parse_param("ms")?))?;
    Ok(hello())
}

fn list_addresses(req: &Request<'_>) -> Result<Response, Error> {
    match resolve(req.param("host")) {
        Ok(addresses) => Ok(Response::text(
            addresses
                .iter()
                .map(|address| format!("{address}\n"))
                .collect::<String>(),
        )),
        Err(ResolveError::Wait(error)) => Err(error.into()),
        Err(error) => Ok(Response::text(error.reason()).with_status(StatusCode::BAD_GATEWAY)),
    }
}
