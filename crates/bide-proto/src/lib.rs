//! HTTP/1.1 as a state machine with no I/O, for the Bide server.
//!
//! A [`Connection`] takes bytes and the time, and gives [`Event`]s, bytes and one next deadline.
//! It owns no buffer, reads no clock and never allocates. It follows RFC 9110 and RFC 9112, and
//! answers with a named [`Refusal`] wherever two parsers could disagree.
//!
//! ```
//! use bide_proto::{Connection, Date, Event, FieldBuf, Limits, ResponseHead};
//! use http::StatusCode;
//! use std::time::SystemTime;
//!
//! let (limits, date, now) = (Limits::default(), Date::new(SystemTime::now()), 0);
//! let mut connection = Connection::new(now);
//!
//! let input = b"GET /greet?loudly HTTP/1.1\r\nHost: example.com\r\n\r\n";
//! let (consumed, Event::Head(head)) = connection.receive(input, now, &limits)? else {
//!     unreachable!("the head is whole");
//! };
//! assert_eq!((consumed, head.path()), (input.len(), "/greet"));
//!
//! let mut fields = FieldBuf::default();
//! fields.append("Content-Type", b"text/plain")?;
//! let mut out = Vec::new();
//! connection.send_whole(ResponseHead::new(StatusCode::OK, &fields), b"Hi", &date, now, &mut out);
//!
//! assert!(out.ends_with(b"Content-Length: 2\r\n\r\nHi"));
//! assert_eq!(connection.deadline(&limits), Some(now + limits.idle_timeout));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod chunked;
mod clock;
mod connection;
mod date;
mod event;
mod field_buf;
mod fields;
mod head;
mod limits;
mod parse;
mod refusal;
mod response;
mod scan;
mod syntax;
mod target;

pub use connection::Connection;
pub use date::Date;
pub use event::{Event, Timeout};
pub use field_buf::{FieldBuf, InvalidField, StaticField};
pub use fields::{Fields, OwnedFields};
pub use head::{Head, OwnedHead};
pub use limits::{Limits, Millis};
pub use refusal::Refusal;
pub use response::{Framing, LengthMismatch, ResponseHead};
