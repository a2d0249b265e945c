//! Routes that give the same response in each of the ways that there are to answer.

use std::rc::Rc;

use bide_http::testing::Host;
use bide_http::{
    Handler, IntoAnswer, Layer, Layered, Request, Response, Server, awaiting, consume_whole,
    handler, hold, yield_now,
};

/// The paths of [`every_way`].
pub(crate) const WAYS: [&str; 4] = ["/plain", "/wait", "/consume", "/hold"];

/// Answers with `respond` in the way that the path names.
pub(crate) fn every_way(respond: impl Fn(&Request<'_>) -> Response + 'static) -> impl Handler {
    let respond = Rc::new(respond);
    handler(move |req| {
        let respond = respond.clone();
        match req.path() {
            "/wait" => awaiting(move |req| {
                yield_now()?;
                Ok(respond(req))
            }),
            "/consume" => consume_whole(move |req, _body| respond(req)),
            "/hold" => hold(|_req, responder| responder.respond_with(move |req| respond(req))),
            _ => respond(req).into_answer(),
        }
    })
}

/// Hosts [`every_way`] under `layer`.
pub(crate) fn host(
    layer: impl Layer + 'static,
    respond: impl Fn(&Request<'_>) -> Response + 'static,
) -> Host {
    Host::new(Layered::new(every_way(respond)).layer(layer))
}

/// Hosts `app` with its only coroutine taken, so that whatever needs one is a 503.
pub(crate) fn host_without_coroutines(app: Layered) -> Host {
    bide_http::spawn(|| bide_http::sleep(std::time::Duration::from_secs(3600)));
    Host::with_settings(Server::new().max_waiters(1), app)
}

pub(crate) fn ok(_req: &Request<'_>) -> Response {
    Response::text("ok")
}
