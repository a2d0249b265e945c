//! The server's end of an event stream.

use std::fmt;
use std::io::Write;
use std::time::{Duration, Instant};

use super::Event;
use crate::streaming::{Records, ready_within};
use crate::sync::{Subscriber, TopicError};
use crate::{Drain, Error, Ready, WaitError, is_draining, now};

/// What the HTML standard suggests, against proxies that drop a quiet connection.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// The most messages from a topic that share a flush.
const BATCH: usize = 256;

/// Sends the events of one [`stream`](super::stream).
///
/// Its own waits send heartbeats and end with a drain. Other waits work too, but do neither. Every
/// wait ends when the client leaves.
pub struct Sender<'a> {
    records: Records<&'a mut dyn Write>,
    heartbeat: Duration,
    last_sent: Instant,
}

impl<'a> Sender<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self {
            records: Records::new(out),
            heartbeat: HEARTBEAT,
            last_sent: now(),
        }
    }

    /// Sends an event, and waits until the kernel has it.
    ///
    /// # Errors
    ///
    /// If the client has left or a deadline passes, which never tears an event. During a drain the
    /// event is sent, and the error is [`Drained`](WaitError::Drained).
    pub fn send(&mut self, event: impl Into<Event>) -> Result<(), Error> {
        self.write(&event.into())?;
        self.flush()?;
        check_drain()
    }

    /// Waits until one of `sources` is ready, and returns its index.
    ///
    /// # Errors
    ///
    /// [`Drained`](WaitError::Drained) once a drain has begun, and as for any wait.
    pub fn wait_for(&mut self, sources: &[&dyn Ready]) -> Result<usize, Error> {
        loop {
            if let Some(index) = self.wait_a_beat(Duration::MAX, sources)? {
                return Ok(index);
            }
        }
    }

    /// Waits for `duration`.
    ///
    /// # Errors
    ///
    /// As for [`wait_for`](Self::wait_for).
    pub fn sleep(&mut self, duration: Duration) -> Result<(), Error> {
        let start = now();
        loop {
            self.wait_a_beat(duration.saturating_sub(now() - start), &[])?;
            if now() - start >= duration {
                return Ok(());
            }
        }
    }

    /// Sends each of a subscriber's messages as an event, until its topic closes.
    ///
    /// A client that falls too far behind gets an event named `lagged`, whose data is the number of
    /// messages that it missed, and then the rest.
    ///
    /// # Errors
    ///
    /// As for [`wait_for`](Self::wait_for).
    pub fn forward<T: Clone + Into<Event>>(&mut self, from: &Subscriber<T>) -> Result<(), Error> {
        loop {
            // What was published just before a drain, such as a farewell, still goes out.
            let waited = self.wait_for(&[from]);
            let is_open = (waited.is_ok() || is_draining()) && self.send_batch(from)?;
            waited?;
            if !is_open {
                return Ok(());
            }
        }
    }

    /// Sets how long a waiting stream may be silent before it sends a comment, which is 15 s at
    /// first. `Duration::MAX` is for ever.
    ///
    /// # Panics
    ///
    /// If `interval` is zero.
    #[track_caller]
    pub fn set_heartbeat(&mut self, interval: Duration) {
        assert!(!interval.is_zero(), "for no heartbeat, use Duration::MAX");
        self.heartbeat = interval;
    }

    pub(super) fn finish(mut self) -> Result<(), Error> {
        Ok(self.records.catch_up()?)
    }

    /// Sends messages that are at hand. False if the topic has closed.
    fn send_batch<T: Clone + Into<Event>>(&mut self, from: &Subscriber<T>) -> Result<bool, Error> {
        let mut is_open = true;
        for _ in 0..BATCH {
            // A message is taken from the topic only when no deadline can lose it.
            self.records.catch_up()?;
            let event = match from.try_recv() {
                Ok(Some(message)) => message.into(),
                Err(TopicError::Lagged(missed)) => {
                    Event::new(missed.to_string()).with_field("event", "lagged")
                }
                end => {
                    is_open = end.is_ok();
                    break;
                }
            };
            self.write(&event)?;
        }
        self.flush()?;
        Ok(is_open)
    }

    /// Waits for a source, but no longer than `limit` or the next heartbeat, which it sends.
    fn wait_a_beat(
        &mut self,
        limit: Duration,
        sources: &[&dyn Ready],
    ) -> Result<Option<usize>, Error> {
        self.records.catch_up()?;
        let patience = self.until_heartbeat().min(limit);
        let ready = ready_within(patience, &[sources, &[&Drain]].concat())?;
        check_drain()?;
        if self.until_heartbeat().is_zero() {
            self.records.write(b":\n\n", &[])?;
            self.flush()?;
        }
        Ok(ready)
    }

    fn until_heartbeat(&self) -> Duration {
        self.heartbeat.saturating_sub(now() - self.last_sent)
    }

    fn write(&mut self, event: &Event) -> Result<(), Error> {
        Ok(self.records.write(&event.fields, &event.data)?)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.last_sent = now();
        self.records.catch_up()?;
        Ok(self.records.stream.flush()?)
    }
}

fn check_drain() -> Result<(), Error> {
    if is_draining() {
        return Err(WaitError::Drained.into());
    }
    Ok(())
}

impl fmt::Debug for Sender<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("heartbeat", &self.heartbeat)
            .finish_non_exhaustive()
    }
}
