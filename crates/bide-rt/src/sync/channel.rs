//! A bounded queue between tasks, threads, or one and the other.

use std::fmt;
use std::sync::Arc;

use super::exchange::{Exchange, Side};
use super::{RecvError, SendError};
use crate::{Ready, Resume, WaitError};

/// Makes a channel that holds up to `capacity` values. With a capacity of zero, each send waits for
/// a receiver.
///
/// Both ends can be cloned, and each value goes to one receiver. The channel closes when either end
/// has no handle left. A burst of values from other threads wakes the loop once.
///
/// ```
/// use bide_http::sync::{RecvError, channel};
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let (jobs, queue) = channel(1);
/// bide_http::spawn(move || ["resize", "upload"].map(|job| jobs.send(job)));
/// assert_eq!(queue.recv(), Ok("resize"));
/// assert_eq!(queue.recv(), Ok("upload"));
/// assert_eq!(queue.recv(), Err(RecvError::Closed));
/// # });
/// ```
#[must_use]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let exchange = Arc::new(Exchange::new(capacity, Vec::new()));
    let end = |side| {
        let exchange = exchange.clone();
        Arc::new(End { exchange, side })
    };
    (Sender(end(Side::Give)), Receiver(end(Side::Take)))
}

/// What all the handles to one end share.
struct End<T> {
    exchange: Arc<Exchange<T>>,
    side: Side,
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        self.exchange.close();
        if let Side::Take = self.side {
            // Someone may be waiting on a handle inside a value that nobody will now receive.
            drop(self.exchange.clear());
        }
    }
}

/// [`Exchange::wait`] or [`Exchange::block`].
type Way<T> = fn(&Exchange<T>, &'static str, Side, &mut Option<T>) -> Result<(), WaitError>;

/// The sending end of a [`channel`].
pub struct Sender<T>(Arc<End<T>>);

impl<T> Sender<T> {
    /// Sends `value`, waiting for room.
    ///
    /// # Errors
    /// Hands `value` back if every receiver has gone or the wait fails.
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.send_by(Exchange::wait, value)
    }

    /// Sends `value` from another thread, blocking it until there is room. On a loop's thread,
    /// which must not block, this is [`send`](Self::send).
    ///
    /// # Errors
    /// As for [`send`](Self::send).
    pub fn send_blocking(&self, value: T) -> Result<(), SendError<T>> {
        self.send_by(Exchange::block, value)
    }

    /// Sends `value` if there is room now.
    ///
    /// # Errors
    /// Hands `value` back if the channel is full or every receiver has gone.
    pub fn try_send(&self, value: T) -> Result<(), SendError<T>> {
        let mut hand = Some(value);
        let is_settled = self.0.exchange.attempt(Side::Give, &mut hand);
        match hand {
            None => Ok(()),
            Some(value) if is_settled => Err(SendError::Closed(value)),
            Some(value) => Err(SendError::Full(value)),
        }
    }

    /// Whether every receiver has gone.
    #[must_use]
    pub fn is_closed(&self) -> bool {
        self.0.exchange.is_closed()
    }

    fn send_by(&self, way: Way<T>, value: T) -> Result<(), SendError<T>> {
        let mut hand = Some(value);
        let outcome = way(&self.0.exchange, "send", Side::Give, &mut hand);
        match (hand, outcome) {
            (None, _) => Ok(()),
            (Some(value), Ok(())) => Err(SendError::Closed(value)),
            (Some(value), Err(error)) => Err(SendError::Wait(value, error)),
        }
    }
}

/// The receiving end of a [`channel`]. It is [`Ready`] when it has a value or is closed.
pub struct Receiver<T>(Arc<End<T>>);

impl<T> Receiver<T> {
    /// Waits for the next value.
    ///
    /// # Errors
    /// If the wait fails, or once every sender has gone and their values have been received.
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_by(Exchange::wait)
    }

    /// Receives on another thread, blocking it until there is a value. On a loop's thread, which
    /// must not block, this is [`recv`](Self::recv).
    ///
    /// # Errors
    /// As for [`recv`](Self::recv).
    pub fn recv_blocking(&self) -> Result<T, RecvError> {
        self.recv_by(Exchange::block)
    }

    /// Takes the next value, or `None` if there is none yet.
    ///
    /// # Errors
    /// [`Closed`](RecvError::Closed) if there will be no more.
    pub fn try_recv(&self) -> Result<Option<T>, RecvError> {
        let mut hand = None;
        if self.0.exchange.attempt(Side::Take, &mut hand) && hand.is_none() {
            return Err(RecvError::Closed);
        }
        Ok(hand)
    }

    /// How many values the channel holds.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.exchange.len()
    }

    /// Whether [`len`](Self::len) is zero.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn recv_by(&self, way: Way<T>) -> Result<T, RecvError> {
        let mut hand = None;
        way(&self.0.exchange, "recv", Side::Take, &mut hand)?;
        hand.ok_or(RecvError::Closed)
    }
}

impl<T> Ready for Receiver<T> {
    fn is_ready(&self) -> bool {
        self.0.exchange.can_take()
    }

    fn notify(&self, resume: Resume<()>) {
        self.0.exchange.watch(resume);
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("len", &self.len())
            .finish()
    }
}
