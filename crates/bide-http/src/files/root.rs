//! The sandbox: which names may be asked for, and opening them without leaving a folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};

use rustix::fs::{Mode, OFlags, open, openat};

use super::OpenFile;
use super::miss::Miss;
use super::origin::{Origin, cannot_serve};
use super::sys::{self, On, READING};
use crate::Error;

/// A folder beneath which files can be opened by names that are not trusted.
///
/// No name, symbolic link or concurrent rename leads out of it. The folder's own path is followed
/// afresh each time, so a link that a deploy switches takes effect at once.
///
/// ```no_run
/// use bide_http::files::Root;
/// use bide_http::waits;
///
/// let reports = Root::open("reports")?;
/// let download = waits(move |req| {
///     let report = reports.file(&*req.query("name").unwrap_or_default())?;
///     Ok(report.respond(req).with_header("content-disposition", "attachment"))
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Root {
    pub(super) origin: Origin,
    shows_dotfiles: bool,
}

impl Root {
    /// Checks that `path` is a folder. It blocks, so call it at start-up.
    ///
    /// # Errors
    ///
    /// If it is missing, unreadable or not a folder. The message names it.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let absolute = path::absolute(path).map_err(|error| cannot_serve(path, &error))?;
        let folder = open(&absolute, READING | OFlags::DIRECTORY, Mode::empty())
            .map_err(|error| cannot_serve(&absolute, &error.into()))?;
        Ok(Self {
            origin: Origin::beneath(&absolute, &folder.into()),
            shows_dotfiles: false,
        })
    }

    /// Allows names that start with a dot. Of those, only `.well-known` is allowed otherwise.
    #[must_use]
    pub fn show_dotfiles(mut self) -> Self {
        self.shows_dotfiles = true;
        self
    }

    /// Opens the regular file at `path` below the root. It waits for the blocking pool, so call
    /// it from [`waits`](crate::waits) or [`awaiting`](crate::awaiting).
    ///
    /// # Errors
    ///
    /// The same 404 for all that is missing or refused, and a 5xx for the server's own trouble.
    pub fn file(&self, path: impl AsRef<Path>) -> Result<OpenFile, Error> {
        let path = path.as_ref();
        let mut names = path.as_os_str().as_bytes().split(|&byte| byte == b'/');
        if !names.all(|name| self.allows(name)) {
            return Err(Miss::Absent.into());
        }
        OpenFile::open_in(&self.origin, path)
    }

    /// Whether `name` may be one step of a path. Each file has one spelling, so that a rule which
    /// a layer applies to a path cannot be dodged with another.
    pub(super) fn allows(&self, name: &[u8]) -> bool {
        match name {
            b"" | b"." | b".." => false,
            b".well-known" => true,
            [b'.', ..] if !self.shows_dotfiles => false,
            _ => !name.iter().any(|byte| matches!(byte, b'/' | b'\\' | 0)),
        }
    }
}

/// Opens whatever is at `path` beneath `root`. `None` if the loop cannot do that without waiting.
pub(super) fn open_beneath(root: &Path, path: &Path, on: On) -> Option<io::Result<File>> {
    sys::open_beneath(root, path, on).or_else(|| (on == On::Pool).then(|| walk(root, path)))
}

/// The portable form, which also serves the absolute links that Linux's refuses.
///
/// The resolved path is only a proposal, since a rename may have outdated it. Safety comes from
/// taking it one name at a time from the root's descriptor, never up and never through a link.
fn walk(root: &Path, path: &Path) -> io::Result<File> {
    let root = fs::canonicalize(root)?;
    let target = fs::canonicalize(root.join(path))?;
    let below = target.strip_prefix(&root).or(Err(ErrorKind::NotFound))?;
    let mut here = open(&root, READING | OFlags::DIRECTORY, Mode::empty())?;
    for name in below {
        here = openat(&here, name, READING | OFlags::NOFOLLOW, Mode::empty())?;
    }
    Ok(here.into())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::thread;

    use tempfile::TempDir;

    use super::*;

    type Form = fn(&Path, &Path) -> io::Result<File>;

    /// The portable form, and whichever this system prefers.
    const FORMS: [Form; 2] = [walk, |root, path| {
        open_beneath(root, path, On::Pool).unwrap()
    }];

    /// `root/in/file` holds `inside`, and `out/file` holds `outside`.
    fn tree() -> TempDir {
        let top = TempDir::new().unwrap();
        for (folder, content) in [("root/in", "inside"), ("out", "outside")] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
            fs::write(top.path().join(folder).join("file"), content).unwrap();
        }
        top
    }

    fn read(form: Form, top: &TempDir, path: impl AsRef<Path>) -> Option<String> {
        let opened = form(&top.path().join("root"), path.as_ref());
        opened.and_then(io::read_to_string).ok()
    }

    #[test]
    fn both_forms_follow_links_inside_and_nothing_that_leads_out() {
        let top = tree();
        let at = |path| top.path().join(path);
        symlink("in", at("root/near")).unwrap();
        symlink(at("root/in"), at("root/absolute")).unwrap();
        symlink("../out", at("root/away")).unwrap();
        symlink(at("out/file"), at("root/far")).unwrap();
        for form in FORMS {
            for path in ["in/file", "near/file", "absolute/file"] {
                assert_eq!(read(form, &top, path).as_deref(), Some("inside"), "{path}");
            }
            for path in ["away/file", "far", "../out/file", "in/../../out/file"] {
                assert_eq!(read(form, &top, path), None, "{path}");
            }
            assert_eq!(read(form, &top, at("out/file")), None);
        }
    }

    #[test]
    fn in_neither_form_does_a_racing_rename_lead_out() {
        let top = tree();
        let at = |path| top.path().join(path);
        symlink("../out", at("root/link")).unwrap();
        let done = AtomicBool::new(false);
        let escapes = thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    for name in ["root/in", "root/link"] {
                        fs::rename(at(name), at("root/swapped")).unwrap();
                        fs::rename(at("root/swapped"), at(name)).unwrap();
                    }
                }
            });
            let escapes = FORMS.map(|form| {
                let reads = (0..20_000).filter_map(|_| read(form, &top, "swapped/file"));
                reads.filter(|content| content != "inside").count()
            });
            done.store(true, Ordering::Relaxed);
            escapes
        });
        assert_eq!(escapes, [0, 0]);
    }
}
