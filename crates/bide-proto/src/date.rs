//! The `Date` header, formatted at most once a second.

use std::fmt;
use std::io::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use httpdate::HttpDate;

const LINE_BYTES: usize = "Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n".len();

/// The end of the year 9999. httpdate panics after it, and before 1970.
const LAST_SECOND: u64 = 253_402_300_799;

/// The `Date` line that responses carry.
///
/// A time before 1970 or after 9999 gives the nearest date within those years.
#[derive(Clone)]
pub struct Date {
    second: u64,
    pub(crate) line: [u8; LINE_BYTES],
}

impl Date {
    /// The line for `now`.
    #[must_use]
    pub fn new(now: SystemTime) -> Self {
        let second = second_of(now);
        let date = HttpDate::from(UNIX_EPOCH + Duration::from_secs(second));
        let mut line = [0; LINE_BYTES];
        write!(&mut line[..], "Date: {date}\r\n").expect("an HTTP date has a fixed length");
        Self { second, line }
    }

    /// Moves to `now`, which formats nothing unless the second has changed.
    #[inline]
    pub fn set(&mut self, now: SystemTime) {
        if second_of(now) != self.second {
            *self = Self::new(now);
        }
    }
}

impl fmt::Debug for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.trim_ascii().escape_ascii().to_string().fmt(f)
    }
}

#[inline]
fn second_of(time: SystemTime) -> u64 {
    let since_1970 = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since_1970.as_secs().min(LAST_SECOND)
}
