//! Telling one version of a file from another.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::BodySegment;

/// Longer than a tick of the kernel's coarse clock, which is at most 10 ms.
const FINE_TICK: Duration = Duration::from_millis(50);
/// Longer than a tick of a file system that keeps whole seconds or, like FAT, pairs of them.
const COARSE_TICK: Duration = Duration::from_secs(3);

/// What a file's ETag is made from. Both forms are strong.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EtagForm {
    /// A hash of the inode number, size, times and, for a small file, bytes. It changes when a file
    /// is replaced by one of the same size and modification time, and differs between machines.
    #[default]
    Local,
    /// The size and the second of modification, on which copies that keep their times agree. It
    /// misses a change that keeps both, so it does not suit builds that give all files one time.
    Replicated,
}

/// What `stat` shows of a version. No program can set the change time, and every write moves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    device: u64,
    inode: u64,
    length: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether the tick of the last change was over by `time`. Until it is, a second change could
    /// leave the stamp as it is.
    pub(super) fn had_settled_by(self, time: SystemTime) -> bool {
        let (seconds, nanos) = self.changed;
        let tick = if nanos == 0 { COARSE_TICK } else { FINE_TICK };
        let changed = Duration::new(seconds.max(0) as u64, nanos as u32);
        time.duration_since(UNIX_EPOCH)
            .is_ok_and(|time| time.saturating_sub(changed) > tick)
    }

    pub(super) fn etag(self, form: EtagForm, content: &BodySegment) -> String {
        if form == EtagForm::Replicated {
            return format!("\"{:x}-{:x}\"", self.modified.0, self.length);
        }
        // The device's number is left out, because a reboot may change it.
        let mut hasher = DefaultHasher::new();
        (self.inode, self.length, self.modified, self.changed).hash(&mut hasher);
        if let BodySegment::Bytes(bytes) = content {
            hasher.write(bytes);
        }
        format!("\"{:016x}\"", hasher.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed_at(seconds: i64, nanos: i64) -> Stamp {
        Stamp {
            device: 1,
            inode: 2,
            length: 3,
            modified: (seconds, nanos),
            changed: (seconds, nanos),
        }
    }

    #[test]
    fn a_stamp_is_not_trusted_within_its_tick() {
        let at = |millis| UNIX_EPOCH + Duration::from_millis(millis);
        assert!(!changed_at(100, 1).had_settled_by(at(100_010)));
        assert!(changed_at(100, 1).had_settled_by(at(100_100)));
        assert!(!changed_at(100, 0).had_settled_by(at(102_010)));
        assert!(changed_at(100, 0).had_settled_by(at(104_000)));
        assert!(!changed_at(200, 1).had_settled_by(at(100_000)));
    }

    #[test]
    fn a_small_file_rewritten_within_a_tick_gets_a_new_etag() {
        let etag = |text: &'static str| {
            changed_at(100, 1).etag(EtagForm::Local, &BodySegment::Bytes(text.into()))
        };
        assert_ne!(etag("one"), etag("two"));
    }
}
