//! The reference server in a process of its own, for tests of signals, limits and settings.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Client, eventually};

/// A running reference server. Dropping it kills it.
#[derive(Debug)]
pub struct Process {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
    reader: Option<JoinHandle<()>>,
}

impl Process {
    /// Starts `program` on a free port. `setup` is run first by the shell that becomes it, and so
    /// can export variables and set limits.
    #[must_use]
    pub fn start(program: impl AsRef<Path>, setup: &str, arguments: &[&str]) -> Self {
        let mut child = Command::new("sh")
            .args(["-ec", &format!("{setup}\nexec \"$0\" \"$@\"")])
            .arg(program.as_ref())
            .args(arguments)
            .env("BIDE_HTTP_PORT", "0")
            .env("RUST_BACKTRACE", "0")
            .stderr(Stdio::piped())
            .spawn()
            .expect("the shell starts");
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let (log, stderr) = (lines.clone(), BufReader::new(child.stderr.take().unwrap()));
        let reader = thread::spawn(move || {
            stderr
                .lines()
                .map_while(Result::ok)
                .for_each(|line| log.lock().unwrap().push(line));
        });
        Self {
            child,
            lines,
            reader: Some(reader),
        }
    }

    /// The process's id.
    #[must_use]
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until it listens, and says where.
    #[must_use]
    pub fn address(&self) -> SocketAddr {
        self.await_line("listening ")
            .rsplit(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    /// Opens a connection.
    #[must_use]
    pub fn connect(&self) -> Client {
        Client::connect(self.address())
    }

    /// The lines of its standard error so far that contain `text`.
    #[must_use]
    pub fn lines(&self, text: &str) -> Vec<String> {
        self.lines
            .lock()
            .unwrap()
            .iter()
            .filter(|line| line.contains(text))
            .cloned()
            .collect()
    }

    /// Waits for a line that contains `text`.
    #[track_caller]
    pub fn await_line(&self, text: &str) -> String {
        eventually(&format!("`{text}` is logged"), || {
            !self.lines(text).is_empty()
        });
        self.lines(text).swap_remove(0)
    }

    /// One of the counters at `/stats`. The asking is itself a connection.
    #[must_use]
    pub fn counter(&self, name: &str) -> u64 {
        let [value] = self.counters([name]);
        value
    }

    /// Several counters, as they stood at one moment.
    #[must_use]
    pub fn counters<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        let stats: serde_json::Value =
            serde_json::from_slice(self.connect().get("/stats").body()).unwrap();
        names.map(|name| stats[name].as_u64().expect("there is such a counter"))
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process exists");
    }

    /// Waits until it has ended, and all that it logged has been read.
    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the process ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.reader.take().map(JoinHandle::join);
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
