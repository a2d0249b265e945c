//! Files over real sockets, where they go out by `sendfile`.

mod processes;
mod sending;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use bide_http::files::Files;
use bide_http::testing::Call;
use bide_tests::{Client, TestServer};
use tempfile::TempDir;

/// More than the kernel buffers for a client that does not read.
const HUGE: usize = 32 << 20;

/// A folder, and a server for it.
struct Site {
    server: TestServer,
    folder: TempDir,
}

impl Site {
    fn new() -> Self {
        Self::within(env!("CARGO_TARGET_TMPDIR"))
    }

    fn within(parent: impl AsRef<Path>) -> Self {
        let folder = TempDir::new_in(parent).unwrap();
        let root = folder.path().to_owned();
        let server = TestServer::new(move || Files::open(&root).unwrap());
        Self { server, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file of `length` bytes, and gives it open for changes.
    fn write(&self, name: &str, length: usize) -> File {
        fs::write(self.path(name), pattern(length)).unwrap();
        File::options().write(true).open(self.path(name)).unwrap()
    }

    /// Asks for `target`, and reads just the head.
    fn begin(&self, target: &str) -> Client {
        let mut client = self.server.connect();
        client.send(Call::get(target));
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            client.stream.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        assert!(head.starts_with(b"HTTP/1.1 200"));
        client
    }
}

/// Bytes in which a shift by any power of two shows.
fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}
