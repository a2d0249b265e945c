//! Files that were served a moment ago.
//!
//! An entry is used only if a check that began after the request arrived has confirmed that the path
//! still leads to the same version. Requests that arrive together share that check.
//!
//! The whole cache is emptied soon after its first entry, which is all the eviction that it needs.
//! That also keeps the check among names that the kernel has just used, frees a deleted file's
//! space, and leaves an idle server holding nothing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use super::OpenFile;
use super::miss::Miss;
use super::origin::{Origin, Patience, Snapshot, Trail};
use super::stamp::Stamp;
use crate::BodySegment;

const LIFETIME: Duration = Duration::from_secs(2);
const DEFAULT_MAX_BYTES: usize = 32 << 20;
/// Large files are kept as open descriptors, which connections need too.
const MAX_DESCRIPTORS: usize = 16;
/// An entry's headers, its slot in the table and its allocations' overhead, rounded up.
const ENTRY_BYTES: usize = 512;

#[derive(Clone)]
pub(super) struct Cache {
    table: Arc<Mutex<Table>>,
    pub(super) max_bytes: usize,
}

#[derive(Default)]
struct Table {
    entries: HashMap<Box<OsStr>, Entry>,
    /// Outdated entries that hold a descriptor, which may be the last one of a deleted file.
    retired: Vec<Entry>,
    bytes: usize,
    descriptors: usize,
    /// A thread will empty the table.
    expiring: bool,
}

struct Entry {
    file: Arc<OpenFile>,
    trail: Trail,
    stamp: Stamp,
    /// When the last check began, if there has been one.
    checked: Option<Instant>,
}

impl Cache {
    pub(super) fn new() -> Self {
        Self {
            table: Arc::default(),
            max_bytes: DEFAULT_MAX_BYTES,
        }
    }

    /// A cache of the same size for a handler whose settings, and so headers, are about to change.
    pub(super) fn emptied(&self) -> Self {
        Self {
            table: Arc::default(),
            ..*self
        }
    }

    /// The file that `path` has led to at some time after `since`. One that has to be loaded is
    /// completed by `describe`.
    pub(super) fn fetch(
        &self,
        origin: &Origin,
        path: &Path,
        since: Instant,
        patience: Patience,
        describe: impl FnOnce(Snapshot) -> OpenFile,
    ) -> Result<Arc<OpenFile>, Miss> {
        if let Some(file) = lock(&self.table).current(path.as_os_str(), since) {
            return Ok(file);
        }
        let snapshot = origin.load(path, patience)?;
        let (stamp, cacheable) = (snapshot.stamp, snapshot.cacheable);
        let file = Arc::new(describe(snapshot));
        if cacheable {
            let entry = Entry {
                file: file.clone(),
                trail: origin.trail(path),
                stamp,
                checked: None,
            };
            self.keep(path.as_os_str(), entry);
        }
        Ok(file)
    }

    fn keep(&self, path: &OsStr, entry: Entry) {
        let mut table = lock(&self.table);
        table.remove(path);
        let bytes = table.bytes + entry.bytes();
        let descriptors = table.descriptors + entry.descriptors();
        if bytes > self.max_bytes || descriptors > MAX_DESCRIPTORS {
            return;
        }
        // A path through a link fails every check, and would retire a descriptor for each request.
        if entry.descriptors() > 0 && !entry.is_current() {
            return;
        }
        table.expiring = table.expiring || self.start_expiry();
        if table.expiring {
            (table.bytes, table.descriptors) = (bytes, descriptors);
            table.entries.insert(path.into(), entry);
        }
    }

    /// It takes a thread and not a task, because closing a deleted file can wait for the disk.
    fn start_expiry(&self) -> bool {
        let table = Arc::downgrade(&self.table);
        let expire = move || {
            thread::sleep(LIFETIME);
            // The entries are dropped after the lock is.
            drop(table.upgrade().map(|table| mem::take(&mut *lock(&table))));
        };
        let builder = thread::Builder::new().name("bide-file-cache".to_owned());
        builder.spawn(expire).is_ok()
    }
}

impl Table {
    fn current(&mut self, path: &OsStr, since: Instant) -> Option<Arc<OpenFile>> {
        let entry = self.entries.get_mut(path)?;
        if entry.is_current_since(since) {
            return Some(entry.file.clone());
        }
        self.remove(path);
        None
    }

    fn remove(&mut self, path: &OsStr) {
        match self.entries.remove(path) {
            Some(entry) if entry.descriptors() > 0 => self.retired.push(entry),
            Some(entry) => self.bytes -= entry.bytes(),
            None => {}
        }
    }
}

impl Entry {
    fn is_current(&self) -> bool {
        self.trail.leads_to(self.stamp)
    }

    /// The caller drops an entry that fails.
    fn is_current_since(&mut self, since: Instant) -> bool {
        if self.checked > Some(since) {
            return true;
        }
        self.checked = Some(Instant::now());
        self.is_current()
    }

    fn bytes(&self) -> usize {
        let content = match self.file.content() {
            BodySegment::Bytes(bytes) => bytes.len(),
            BodySegment::File(..) => 0,
        };
        ENTRY_BYTES + 2 * self.trail.len() + content
    }

    fn descriptors(&self) -> usize {
        matches!(self.file.content(), BodySegment::File(..)).into()
    }
}

fn lock(table: &Mutex<Table>) -> MutexGuard<'_, Table> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("bytes", &lock(&self.table).bytes)
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs::{self, File};

    use bide_rt::embed::{Runtime, Settings};
    use tempfile::TempDir;

    use super::*;
    use crate::files::EtagForm;

    /// Fetches forty files of `length` bytes twice, and says how many of them were loaded once.
    fn hits(cache: Cache, length: usize) -> (usize, Cache) {
        let folder = TempDir::new().unwrap();
        let names: Vec<_> = (0..40).map(|n| n.to_string()).collect();
        for name in &names {
            fs::write(folder.path().join(name), vec![0; length]).unwrap();
        }
        thread::sleep(Duration::from_millis(80));
        let origin = Origin::beneath(folder.path(), &File::open(&folder).unwrap());
        // However slow the machine is, nothing expires meanwhile.
        lock(&cache.table).expiring = true;
        let runtime = Runtime::new(Settings::default(), |_| {}).unwrap();
        runtime.block_on(move || {
            let loads = Cell::new(0);
            let describe = |snapshot| {
                loads.update(|loads| loads + 1);
                OpenFile::new(snapshot, "".into(), EtagForm::Local)
            };
            for name in names.iter().chain(&names) {
                let fetched = cache.fetch(
                    &origin,
                    name.as_ref(),
                    Instant::now(),
                    Patience::Waits,
                    describe,
                );
                assert!(fetched.is_ok());
            }
            (2 * names.len() - loads.get(), cache)
        })
    }

    #[test]
    fn an_unchanged_file_is_loaded_once() {
        assert_eq!(hits(Cache::new(), 1000).0, 40);
    }

    #[test]
    fn memory_and_descriptors_are_bounded() {
        let sized = |max_bytes| Cache {
            max_bytes,
            ..Cache::new()
        };
        assert_eq!(hits(sized(100_000), 30_000).0, 3);
        assert_eq!(hits(sized(0), 0).0, 0);
        assert_eq!(hits(Cache::new(), 40_000).0, MAX_DESCRIPTORS);
    }

    #[test]
    fn everything_is_let_go_without_a_further_request() {
        let (_, cache) = hits(Cache::new(), 40_000);
        assert!(cache.start_expiry());
        let start = Instant::now();
        while !lock(&cache.table).entries.is_empty() {
            assert!(start.elapsed() < 30 * LIFETIME);
            thread::sleep(Duration::from_millis(20));
        }
    }
}
