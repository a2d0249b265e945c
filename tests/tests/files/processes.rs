//! Tests that change or measure the whole process, and so run in a child.

use std::fs::File;
use std::io::{self, Read};
use std::process::Command;
use std::{env, iter, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{HUGE, Site};

/// Runs `test` in a child process, which runs only the calling test.
fn in_a_child(test: impl FnOnce()) {
    const MARK: &str = "BIDE_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(MARK, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{}\n{report}", output.status);
}

#[test]
fn a_reset_raises_no_sigpipe_where_that_would_kill() {
    in_a_child(|| {
        // SAFETY: the default action runs none of the program's code.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let site = Site::new();
        site.write("a", HUGE);
        for round in 0..200 {
            // A reset that follows a FIN makes the very next write an EPIPE. It has to land while
            // the server is in its turn, so the client keeps it busy first.
            let client = site.begin("/a");
            client.half_close();
            let mut some = (&client.stream).take(round * 20_000);
            io::copy(&mut some, &mut io::sink()).unwrap();
            client.reset();
        }
        site.server
            .until("all have gone", |counters| counters.connections == 0);
        assert_eq!(site.server.events("send-failed"), [""; 0]);
    });
}

#[test]
fn running_out_of_descriptors_is_a_500_and_not_a_404() {
    in_a_child(|| {
        let site = Site::new();
        site.write("a", 10);
        let mut client = site.server.connect();
        assert_eq!(client.get("/missing").status(), 404);
        let limit = Rlimit {
            current: Some(64),
            ..getrlimit(Resource::Nofile)
        };
        setrlimit(Resource::Nofile, limit).unwrap();
        let all: Vec<_> = iter::from_fn(|| File::open("/dev/null").ok()).collect();
        assert_eq!(client.get("/a").status(), 500);
        assert_eq!(site.server.events("handler-failed").len(), 1);
        drop(all);
        assert_eq!(client.get("/a").status(), 200);
    });
}

#[cfg(target_os = "linux")]
mod counted {
    use std::fs;

    use super::*;

    /// The number after `name` in a file of `/proc/self`.
    fn figure(file: &str, name: &str) -> usize {
        let text = fs::read_to_string(format!("/proc/self/{file}")).unwrap();
        let mut words = text.split_whitespace().skip_while(|word| *word != name);
        words.nth(1).unwrap().parse().unwrap()
    }

    #[test]
    fn memory_does_not_depend_on_the_files_size() {
        in_a_child(|| {
            const LENGTH: u64 = 256 << 20;
            let site = Site::new();
            site.write("a", 0).set_len(LENGTH).unwrap();
            let peak_kib = figure("status", "VmHWM:");
            let mut body = site.begin("/a").stream.take(LENGTH);
            assert_eq!(io::copy(&mut body, &mut io::sink()).unwrap(), LENGTH);
            assert!(figure("status", "VmHWM:") - peak_kib < 32 << 10);
        });
    }

    /// `sendfile` counts towards the bytes that a process has written, and `send` does not.
    #[cfg(not(bide_portable))]
    #[test]
    fn a_file_in_memory_goes_out_by_sendfile() {
        in_a_child(|| {
            let site = Site::within("/dev/shm");
            site.write("a", 4 << 20);
            let before = figure("io", "wchar:");
            let mut client = site.server.connect();
            assert_eq!(client.get("/a").body().len(), 4 << 20);
            assert_eq!(client.get("/missing").status(), 404);
            assert!(figure("io", "wchar:") - before >= 4 << 20);
        });
    }
}
