//! The ranges of files that were in the page cache a moment ago.
//!
//! The kernel will not say what it has cached of a file that the server does not own, or of one on
//! overlayfs. But what has just been read is there, and is the last thing that it would evict. So
//! a popular file goes out by `sendfile` wherever it lies, and with no probe before each call.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const TRUSTED_FOR: Duration = Duration::from_secs(1);
const MAX_SIGHTINGS: usize = 32;

thread_local! {
    /// Oldest first.
    static SIGHTINGS: RefCell<VecDeque<Sighting>> = const { RefCell::new(VecDeque::new()) };
}

struct Sighting {
    /// It keeps the address from being reused, and does not keep the file open.
    file: Weak<File>,
    range: Range<u64>,
    began: Instant,
}

impl Sighting {
    fn reaches(&self, file: &Arc<File>, offset: u64) -> bool {
        self.file.as_ptr() == Arc::as_ptr(file)
            && (self.range.start..=self.range.end).contains(&offset)
    }
}

/// The start of `range` that is known to be cached. It may be empty.
pub(super) fn known(file: &Arc<File>, range: &Range<u64>) -> Range<u64> {
    with_fresh(|sightings, _| {
        let ends = sightings
            .iter()
            .filter(|sighting| sighting.reaches(file, range.start))
            .map(|sighting| sighting.range.end);
        range.start..ends.max().unwrap_or(range.start).min(range.end)
    })
}

/// Notes that `range` is cached now.
pub(super) fn note(file: &Arc<File>, range: Range<u64>) {
    with_fresh(|sightings, now| {
        let mut earlier = sightings.iter_mut();
        if let Some(earlier) = earlier.rfind(|sighting| sighting.reaches(file, range.start)) {
            earlier.range.end = earlier.range.end.max(range.end);
            return;
        }
        if sightings.len() == MAX_SIGHTINGS {
            sightings.pop_front();
        }
        sightings.push_back(Sighting {
            file: Arc::downgrade(file),
            range,
            began: now,
        });
    });
}

fn with_fresh<T>(code: impl FnOnce(&mut VecDeque<Sighting>, Instant) -> T) -> T {
    SIGHTINGS.with_borrow_mut(|sightings| {
        let now = Instant::now();
        let stale = sightings.partition_point(|sighting| now - sighting.began > TRUSTED_FOR);
        sightings.drain(..stale);
        code(sightings, now)
    })
}
