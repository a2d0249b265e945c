//! One event, in the form in which it is sent.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

/// An event. It is encoded as it is built, so a clone for each subscriber costs no copy.
///
/// ```
/// use bide_http::sse::Event;
///
/// let event = Event::new("first line\nsecond line").with_name("note")?.with_id(42)?;
/// # Ok::<(), bide_http::sse::InvalidEvent>(())
/// ```
#[derive(Debug, Clone)]
#[must_use = "an event does nothing until it is sent"]
pub struct Event {
    /// The lines that come before the data.
    pub(super) fields: Bytes,
    /// The data lines, and the empty line that ends the event.
    pub(super) data: Bytes,
}

impl Event {
    /// An event with any text as its data. The format has one kind of line break, so CR and CRLF
    /// reach the client as LF.
    pub fn new(data: impl AsRef<str>) -> Self {
        let data = data.as_ref();
        let mut lines = String::with_capacity("data: \n\n".len() + data.len());
        for line in data.split("\r\n").flat_map(|part| part.split(['\r', '\n'])) {
            lines.extend(["data: ", line, "\n"]);
        }
        lines.push('\n');
        Self {
            fields: Bytes::new(),
            data: lines.into(),
        }
    }

    /// Sets the name that a page listens for, in place of `message`.
    ///
    /// # Errors
    ///
    /// If it has a line break or another control character.
    pub fn with_name(self, name: &str) -> Result<Self, InvalidEvent> {
        if name.contains(char::is_control) {
            return Err(InvalidEvent::Name);
        }
        Ok(self.with_field("event", name))
    }

    /// Sets the id that a client which reconnects sends back as its
    /// [last event id](super::last_event_id). An empty one clears that.
    ///
    /// # Errors
    ///
    /// If it could not come back unchanged in a header: it has a line break or another control
    /// character, or a space at either end.
    pub fn with_id(self, id: impl fmt::Display) -> Result<Self, InvalidEvent> {
        let id = id.to_string();
        if id.contains(char::is_control) || id.trim_ascii() != id {
            return Err(InvalidEvent::Id);
        }
        Ok(self.with_field("id", id))
    }

    /// Tells the client how long to wait before it reconnects, from now on.
    pub fn with_retry(self, delay: Duration) -> Self {
        self.with_field("retry", delay.as_millis())
    }

    /// Of two lines for one field, a client takes the later.
    pub(super) fn with_field(mut self, name: &str, value: impl fmt::Display) -> Self {
        let line = format!("{name}: {value}\n");
        self.fields = [&self.fields, line.as_bytes()].concat().into();
        self
    }
}

impl From<&str> for Event {
    fn from(data: &str) -> Self {
        Self::new(data)
    }
}

impl From<String> for Event {
    fn from(data: String) -> Self {
        Self::new(data)
    }
}

impl From<Arc<str>> for Event {
    fn from(data: Arc<str>) -> Self {
        Self::new(data)
    }
}

/// An event stream is UTF-8. Bytes that are not become U+FFFD, as they would in the client.
impl From<Bytes> for Event {
    fn from(data: Bytes) -> Self {
        Self::new(String::from_utf8_lossy(&data))
    }
}

/// Text that an [`Event`] has no way to carry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidEvent {
    /// The name has a control character.
    Name,
    /// The id has a control character, or a space at either end.
    Id,
}

impl fmt::Display for InvalidEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Name => "an event's name cannot have a line break or other control character",
            Self::Id => {
                "an event's id cannot have a line break or other control character, \
                 or start or end with a space"
            }
        })
    }
}

impl Error for InvalidEvent {}
