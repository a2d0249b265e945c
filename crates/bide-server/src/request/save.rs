//! Writing the request's body where writes block, by way of the blocking pool.

use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bide_rt::{blocking, defer_close, spawn};

use crate::{BodyError, Error, RequestBody};

/// How much is gathered for each job, so that small pieces do not cost a change of thread each.
const BATCH_BYTES: usize = 256 * 1024;

impl RequestBody<'_> {
    /// Stores the rest of the body as the file at `path`, in constant memory, and gives its length.
    ///
    /// The bytes go to a hidden file beside `path`, which is synced and then renamed over it. So
    /// readers see the old file or the whole new one, and an upload that fails leaves nothing. A
    /// file that is replaced passes on its permissions; a symbolic link is replaced, not followed.
    ///
    /// `path` is trusted. Check any part of it that comes from the client.
    ///
    /// ```no_run
    /// use bide_http::{Response, StatusCode, waits};
    ///
    /// let upload = waits(|req| {
    ///     let id: u64 = req.parse_param("id")?;
    ///     req.body().save_as(format!("uploads/{id}"))?;
    ///     Ok(Response::new(StatusCode::CREATED))
    /// });
    /// ```
    ///
    /// # Errors
    ///
    /// A [`BodyError`], or the file system's error with the path. After a deadline or a drain that
    /// comes during the final sync, the whole file may still appear.
    pub fn save_as(self, path: impl Into<PathBuf>) -> Result<u64, Error> {
        let path = path.into();
        let draft = self.copy_to(on_pool(move || Draft::create(path))?)?;
        on_pool(move || draft.publish())
    }

    /// Writes the rest of the body to `writer` on the [`blocking`] pool, in batches of about
    /// 256 KiB, then flushes it and hands it back. For a writer that does not block, use
    /// [`io::copy`].
    ///
    /// # Errors
    ///
    /// A [`BodyError`], or the writer's error. The writer is dropped, with some of the body written.
    pub fn copy_to<W: Write + Send + 'static>(mut self, mut writer: W) -> Result<W, Error> {
        let mut batch = Vec::new();
        loop {
            let more = match self.gather(&mut batch) {
                Ok(more) => more,
                Err(error) => {
                    // Closing or deleting a large file blocks too, and this request's waits may be over.
                    spawn(move || blocking(move || drop(writer)));
                    return Err(error.into());
                }
            };
            (writer, batch) = on_pool(move || {
                writer.write_all(&batch)?;
                if !more {
                    writer.flush()?;
                }
                batch.clear();
                Ok((writer, batch))
            })?;
            if !more {
                return Ok(writer);
            }
        }
    }

    /// Fills `batch`, and tells whether more may follow.
    fn gather(&mut self, batch: &mut Vec<u8>) -> Result<bool, BodyError> {
        while batch.len() < BATCH_BYTES {
            match self.next_piece()? {
                Some(piece) => batch.extend_from_slice(&piece),
                None => return Ok(false),
            }
        }
        Ok(true)
    }
}

/// A client may shut its sending side after a whole body, so only a pull may say that it has left.
fn on_pool<T: Send + 'static>(
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    Ok(defer_close(|| blocking(job))??)
}

/// A file under a temporary name, which is removed unless it is published.
struct Draft {
    file: File,
    length: u64,
    temporary: PathBuf,
    target: PathBuf,
}

impl Draft {
    fn create(target: PathBuf) -> io::Result<Self> {
        let earlier = fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(about(&target)(io::Error::other("it is not a regular file")));
        }
        let random = RandomState::new().hash_one(&target);
        let temporary = target.with_file_name(format!(".upload-{random:016x}"));
        let draft = Self {
            file: File::create_new(&temporary).map_err(about(&target))?,
            length: 0,
            temporary,
            target,
        };
        if let Some(earlier) = earlier {
            // The set-id bits are left out, as a write in place would clear them.
            let mode = earlier.permissions().mode() & 0o777;
            let kept = draft.file.set_permissions(Permissions::from_mode(mode));
            kept.map_err(about(&draft.target))?;
        }
        Ok(draft)
    }

    fn publish(self) -> io::Result<u64> {
        self.file.sync_all().map_err(about(&self.target))?;
        fs::rename(&self.temporary, &self.target).map_err(about(&self.target))?;
        Ok(self.length)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes).map_err(about(&self.target))?;
        self.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // Once published, it has no such name.
        let _ = fs::remove_file(&self.temporary);
    }
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let message = format!("cannot save {}: {error}", path.display());
        io::Error::new(error.kind(), message)
    }
}
