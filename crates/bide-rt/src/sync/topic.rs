//! Broadcast: one ring of messages, and a position in it for each subscriber.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use super::signal::Signal;
use super::{TopicError, locked};
use crate::resume::wait_as;
use crate::{Ready, Resume};

/// Sends each message to every subscriber, on any thread or reactor. Clones publish to the same
/// subscribers, and the topic closes when the last is dropped.
///
/// The topic keeps its latest messages. A subscriber that falls further behind is told how many it
/// missed, and delays nobody. Each subscriber clones each message under the topic's mutex, so use a
/// type that is cheap to clone, such as `Bytes` or `Arc<str>`.
///
/// ```
/// use bide_http::sync::{Topic, TopicError};
///
/// # bide_rt::embed::Runtime::new(Default::default(), |_| {}).unwrap().block_on(|| {
/// let prices = Topic::new(2);
/// let ticker = prices.subscribe();
/// for price in [10, 11, 12] {
///     prices.publish(price);
/// }
/// assert_eq!(ticker.recv(), Err(TopicError::Lagged(1)));
/// assert_eq!(ticker.recv(), Ok(11));
/// # });
/// ```
pub struct Topic<T>(Arc<Publisher<T>>);

/// What all the clones of a topic share. Every other reference to the ring is a subscriber's.
struct Publisher<T>(Arc<Mutex<Ring<T>>>);

struct Ring<T> {
    messages: VecDeque<T>,
    capacity: usize,
    /// The position of `messages[0]` among all that were ever published.
    start: u64,
    is_closed: bool,
    signal: Signal,
}

impl<T> Topic<T> {
    /// Makes a topic whose subscribers can fall `capacity` messages behind and miss none.
    ///
    /// # Panics
    /// If `capacity` is zero.
    #[must_use]
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(capacity > 0, "a topic's capacity must be at least 1");
        let ring = Ring {
            messages: VecDeque::new(),
            capacity,
            start: 0,
            is_closed: false,
            signal: Signal::default(),
        };
        Self(Arc::new(Publisher(Arc::new(Mutex::new(ring)))))
    }

    /// Sends `message` to the present subscribers, and returns how many there are. It never waits.
    pub fn publish(&self, message: T) -> usize {
        let mut ring = locked(&self.0.0);
        let subscribers = self.subscriber_count();
        let evicted = ring.push(message);
        let signal = mem::take(&mut ring.signal);
        // Neither a crowd's wake-up nor a message's destructor may hold up other threads.
        drop(ring);
        drop((signal, evicted));
        subscribers
    }

    /// Subscribes to the messages published from now on.
    #[must_use]
    pub fn subscribe(&self) -> Subscriber<T> {
        let ring = locked(&self.0.0);
        Subscriber {
            ring: self.0.0.clone(),
            position: Cell::new(ring.end()),
        }
    }

    /// How many subscribers there are.
    #[must_use]
    pub fn subscriber_count(&self) -> usize {
        Arc::strong_count(&self.0.0) - 1
    }
}

impl<T> Drop for Publisher<T> {
    fn drop(&mut self) {
        let mut ring = locked(&self.0);
        ring.is_closed = true;
        ring.signal = Signal::default();
    }
}

impl<T> Ring<T> {
    /// Returns the message that had to make room.
    fn push(&mut self, message: T) -> Option<T> {
        let is_full = self.messages.len() == self.capacity;
        let evicted = self.messages.pop_front_if(|_| is_full);
        self.start += u64::from(is_full);
        self.messages.push_back(message);
        evicted
    }

    fn end(&self) -> u64 {
        self.start + self.messages.len() as u64
    }

    fn has_news(&self, position: u64) -> bool {
        position < self.end() || self.is_closed
    }
}

/// Receives a [`Topic`]'s messages, in order. A clone goes on from the same message, by itself.
///
/// It is [`Ready`] when it has a message, has lagged or is closed.
pub struct Subscriber<T> {
    ring: Arc<Mutex<Ring<T>>>,
    position: Cell<u64>,
}

impl<T: Clone> Subscriber<T> {
    /// Waits for the next message.
    ///
    /// # Errors
    /// [`Lagged`](TopicError::Lagged) if messages were missed; the next call goes on with the oldest
    /// that is left. Also if the wait fails, or the topic is closed and has nothing more.
    pub fn recv(&self) -> Result<T, TopicError> {
        loop {
            wait_as("topic", |resume| self.notify(resume))?;
            if let Some(message) = self.try_recv()? {
                return Ok(message);
            }
        }
    }

    /// Takes the next message, or `None` if there is none yet.
    ///
    /// # Errors
    /// [`Lagged`](TopicError::Lagged) or [`Closed`](TopicError::Closed), as for [`recv`](Self::recv).
    pub fn try_recv(&self) -> Result<Option<T>, TopicError> {
        let (ring, position) = (locked(&self.ring), self.position.get());
        let Some(index) = position.checked_sub(ring.start) else {
            self.position.set(ring.start);
            return Err(TopicError::Lagged(ring.start - position));
        };
        match ring.messages.get(index as usize).cloned() {
            Some(message) => {
                self.position.set(position + 1);
                Ok(Some(message))
            }
            None if ring.is_closed => Err(TopicError::Closed),
            None => Ok(None),
        }
    }
}

impl<T> Ready for Subscriber<T> {
    fn is_ready(&self) -> bool {
        locked(&self.ring).has_news(self.position.get())
    }

    fn notify(&self, resume: Resume<()>) {
        let mut ring = locked(&self.ring);
        if ring.has_news(self.position.get()) {
            let _ = resume.try_resume(());
        } else {
            ring.signal.watch(resume);
        }
    }
}

impl<T> Clone for Topic<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for Subscriber<T> {
    fn clone(&self) -> Self {
        Self {
            ring: self.ring.clone(),
            position: self.position.clone(),
        }
    }
}

impl<T> fmt::Debug for Topic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topic")
            .field("subscribers", &self.subscriber_count())
            .finish()
    }
}

impl<T> fmt::Debug for Subscriber<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber")
            .field("position", &self.position.get())
            .finish()
    }
}
