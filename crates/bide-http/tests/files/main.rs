//! Files and folders, on the test host.

#![cfg(all(feature = "file", feature = "static", feature = "router"))]

mod cache;
mod conditions;
mod folders;
mod handlers;
mod options;
mod ranges;
mod sandbox;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bide_http::Router;
use bide_http::files::Files;
use bide_http::testing::{Call, Host, Reply};
use tempfile::TempDir;

/// Past the size at which a file is no longer read whole.
const LARGE: usize = 100_000;

/// A temporary folder that holds the root, `public`, and `secret.txt` beside it.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::create_dir(site.path("")).unwrap();
        site.write("../secret.txt", "secret");
        site
    }

    /// The place of `name`, which is relative to the root.
    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        match name.as_ref().strip_prefix("..") {
            Ok(beside) => self.0.path().join(beside),
            Err(_) => self.0.path().join("public").join(name),
        }
    }

    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Makes `name` a link to `target`, in one step as a deploy does.
    fn link(&self, name: &str, target: impl AsRef<Path>) {
        symlink(target, self.path("../new-link")).unwrap();
        self.rename("../new-link", name);
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    fn set_modified(&self, name: &str, time: SystemTime) {
        let file = File::open(self.path(name)).unwrap();
        file.set_modified(time).unwrap();
    }

    fn files(&self) -> Files {
        Files::open(self.path("")).unwrap()
    }

    fn host(&self) -> Host {
        Host::new(self.files())
    }
}

fn mounted(prefix: &str, files: Files) -> Host {
    let mut app = Router::new();
    app.mount(prefix, files);
    Host::new(app.freeze().unwrap())
}

fn get_with(host: &Host, target: &str, headers: &[(&str, &str)]) -> Reply {
    let add = |call: Call, &(name, value): &(&str, &str)| call.header(name, value);
    host.fetch(headers.iter().fold(Call::get(target), add))
}

fn etag(host: &Host, target: &str) -> String {
    host.get(target).header("etag").unwrap().to_owned()
}

fn second(since_1970: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(since_1970)
}

/// Bytes in which a shift by any power of two shows.
fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}
