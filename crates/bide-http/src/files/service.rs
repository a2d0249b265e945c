//! How a file handler answers: at once if it can, and else from a coroutine.

use std::rc::Rc;

use super::miss::Miss;
use super::negotiation::is_read;
use super::origin::Patience;
use super::respond::method_not_allowed;
use crate::{Answer, Error, IntoAnswer, Request, Response, awaiting};

pub(super) trait Service: 'static {
    /// Answers a GET or a HEAD. After [`Miss::Cold`] it is asked again, where it can wait.
    fn serve(&self, req: &Request<'_>, patience: Patience) -> Result<Response, Miss>;

    fn answer(self: &Rc<Self>, req: &Request<'_>) -> Answer {
        if !is_read(&req.method()) {
            return method_not_allowed().into();
        }
        match self.serve(req, Patience::CannotWait) {
            Err(Miss::Cold) => {
                let service = self.clone();
                awaiting(move |req| service.serve(req, Patience::Waits).map_err(Error::from))
            }
            outcome => outcome.map_err(Error::from).into_answer(),
        }
    }
}

/// With no Cache-Control, browsers guess a lifetime from a file's age, and go on using an old
/// script for days after a deploy. This has them ask, which costs a 304.
pub(super) const ALWAYS_ASK: &str = "no-cache";

/// Adds Cache-Control, unless the response is a refusal, which must not be kept as long as the file.
pub(super) fn with_cache_control(mut response: Response, value: &str) -> Response {
    if response.status().as_u16() < 400 {
        response.append_header("cache-control", value);
    }
    response
}
