//! Server-sent events: the `text/event-stream` that a page reads with `EventSource`.
//!
//! [`topic`] streams what is published to a [`Topic`], and [`stream`] runs any code.
//!
//! ```
//! use bide_http::sync::Topic;
//! use bide_http::{handler, sse};
//!
//! let prices = Topic::<String>::new(64);
//! let app = handler(move |_req| sse::topic(&prices));
//! ```

mod event;
mod sender;

pub use self::event::{Event, InvalidEvent};
pub use self::sender::Sender;
use crate::streaming::wait_error;
use crate::sync::Topic;
use crate::{Body, Error, Request, Response, StatusCode, WaitError};

/// An event stream that `write` fills from a coroutine. The head is sent at once.
///
/// The stream ends in good order when `write` returns `Ok`, or lets out the error that tells it of
/// a drain. A browser then reconnects; answering it with a 204 stops that.
///
/// ```
/// use std::time::Duration;
/// use bide_http::sse::{self, Event};
/// use bide_http::handler;
///
/// let counter = handler(|req| {
///     let seen: u32 = sse::last_event_id(req).and_then(|id| id.parse().ok()).unwrap_or(0);
///     sse::stream(move |events| {
///         for count in u64::from(seen) + 1.. {
///             events.send(Event::new(count.to_string()).with_id(count)?)?;
///             events.sleep(Duration::from_secs(1))?;
///         }
///         Ok(())
///     })
/// });
/// ```
pub fn stream(write: impl FnOnce(&mut Sender<'_>) -> Result<(), Error> + 'static) -> Response {
    let body = Body::writer(|out| {
        let mut sender = Sender::new(out);
        match write(&mut sender) {
            Err(error) if wait_error(&error) != Some(WaitError::Drained) => Err(error),
            _ => sender.finish(),
        }
    });
    Response::new(StatusCode::OK)
        .with_header("content-type", "text/event-stream")
        // Caches must not keep the stream, nor compressors and nginx hold its events back.
        .with_header("cache-control", "no-store, no-transform")
        .with_header("x-accel-buffering", "no")
        .with_body(body)
}

/// An event stream of what is published to `topic` from now on. See [`Sender::forward`].
pub fn topic<T: Clone + Into<Event> + 'static>(topic: &Topic<T>) -> Response {
    let subscriber = topic.subscribe();
    stream(move |events| events.forward(&subscriber))
}

/// The id of the last event that a reconnecting client saw. Like any header, it may be made up.
#[must_use]
pub fn last_event_id<'a>(req: &Request<'a>) -> Option<&'a str> {
    req.header("last-event-id").filter(|id| !id.is_empty())
}
