//! Signals, asked for and not.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use bide_http::testing::Call;
use bide_tests::{Client, PATIENCE, eventually};
use rustix::process::Signal;

use crate::reference;

#[test]
fn sigterm_and_sigint_drain() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = reference("", &[]);
        let mut client = server.connect();
        client.send(Call::post("/count").header("content-length", "4"));
        eventually("it waits", || server.counter("waiting") == 1);
        server.signal(signal);
        server.await_line("drain-started");
        client.send("body");
        assert_eq!(client.reply().text(), "4");
        drop(client);
        assert!(server.exit_status().success());
    }
}

#[test]
fn a_second_sigint_ends_the_process_and_a_second_sigterm_does_not() {
    let mut server = reference("export BIDE_HTTP_DRAIN_TIMEOUT=1h", &[]);
    let [mut first, mut second] = [(); 2].map(|()| server.connect());
    first.send(Call::post("/count").header("content-length", "4"));
    second.send(Call::get("/hold"));
    eventually("both wait", || server.counter("waiting") == 2);
    server.signal(Signal::INT);
    server.await_line("drain-started");
    server.signal(Signal::TERM);
    first.send("body");
    assert_eq!(first.reply().text(), "4");
    server.signal(Signal::INT);
    assert_eq!(server.exit_status().signal(), Some(Signal::INT.as_raw()));
}

/// Each client keeps a request with the server at all times, so that none is ever idle and the test
/// depends on no timing.
#[test]
fn sigterm_under_load_loses_no_accepted_request() {
    let mut server = reference("export BIDE_HTTP_DRAIN_TIMEOUT=30s", &["--layers"]);
    let answered = AtomicU64::new(0);
    let mut clients: Vec<Client> = (0..8).map(|_| server.connect()).collect();
    thread::scope(|scope| {
        for (client, target) in clients.iter_mut().zip(
            ["/plaintext", "/sleep/2", "/blocking/1", "/packed/sleep/1"]
                .iter()
                .cycle(),
        ) {
            let request = Call::get(target).as_ref().to_vec();
            let (start, rest) = (
                request[..1].to_vec(),
                [&request[1..], &request[..1]].concat(),
            );
            client.send(start);
            let answered = &answered;
            scope.spawn(move || {
                let start = Instant::now();
                loop {
                    assert!(start.elapsed() < PATIENCE, "the connection is never closed");
                    client.send(&rest);
                    let reply = client.reply();
                    assert_eq!(reply.text(), "Hello, World!");
                    answered.fetch_add(1, Relaxed);
                    if reply.header("connection") == Some("close") {
                        return;
                    }
                }
            });
        }
        eventually("there is load", || answered.load(Relaxed) > 200);
        server.signal(Signal::TERM);
    });
    drop(clients);
    assert!(server.exit_status().success());
    assert_eq!(server.lines("drain-expired"), [""; 0]);
}

#[test]
fn signals_in_the_middle_of_calls_disturb_nothing() {
    let server = reference("", &[]);
    let mut client = server.connect();
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            for _ in 0..20 {
                assert_eq!(client.get("/sleep/3").status(), 200);
                assert_eq!(client.get("/stream/1000000").body().len(), 1_000_000);
                assert_eq!(client.get("/blocking/1").status(), 200);
            }
        });
        // Being stopped and continued makes a blocked `epoll_wait` fail with EINTR.
        eventually("the load is through", || {
            server.signal(Signal::STOP);
            server.signal(Signal::CONT);
            load.is_finished()
        });
    });
}
