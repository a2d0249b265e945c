//! Limits on a request's time and body. The server keeps both, so neither takes a coroutine.

use std::time::Duration;

use crate::{Answer, BodyError, Error, IntoAnswer, Layer, Next, Refusal, Request};

/// Answers with a 504 when the layers and route inside it have no response in time.
///
/// It ends waits, holds and reads of the body. It does not interrupt running code, nor a response
/// that has begun. Of several timeouts, the earliest applies.
#[derive(Debug, Clone, Copy)]
#[must_use = "a layer does nothing until it is registered"]
pub struct Timeout(Duration);

impl Timeout {
    /// Gives each request `limit`, from when it reaches this layer.
    pub fn new(limit: Duration) -> Self {
        Self(limit)
    }
}

impl Layer for Timeout {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        req.limit_time(self.0);
        next.run(req)
    }
}

/// Answers with a 413 when a request's body is too large.
///
/// A body that declares its length is refused at once, with no `100 Continue`. A chunked one fails
/// when a read passes the cap. Of this cap, the route's and the server's, the lowest applies.
#[derive(Debug, Clone, Copy)]
#[must_use = "a layer does nothing until it is registered"]
pub struct BodyCap(u64);

impl BodyCap {
    /// Lets each request bring at most `max_bytes`.
    pub fn new(max_bytes: u64) -> Self {
        Self(max_bytes)
    }
}

impl Layer for BodyCap {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        if req.body_length().is_some_and(|length| length > self.0) {
            return Error::from(BodyError::BodyFailed(Refusal::BodyTooLarge)).into_answer();
        }
        req.limit_body(self.0);
        next.run(req)
    }
}
