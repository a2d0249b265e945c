//! What happens when the system runs out of something.

use bide_http::testing::Call;
use bide_tests::{Client, eventually};

use crate::reference;

/// A field of the process's `stat`, numbered as in proc_pid_stat(5).
#[cfg(target_os = "linux")]
fn stat_field(server: &bide_tests::Process, number: usize) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.id())).unwrap();
    stat.split(' ').nth(number - 1).unwrap().parse().unwrap()
}

/// The CPU time that the process has had, in hundredths of a second.
#[cfg(target_os = "linux")]
fn cpu_ticks(server: &bide_tests::Process) -> u64 {
    stat_field(server, 14) + stat_field(server, 15)
}

#[test]
fn out_of_descriptors_the_server_rests_and_then_recovers() {
    let server = reference("ulimit -n 40; export BIDE_HTTP_MAX_CONNECTIONS=1000", &[]);
    let mut clients: Vec<Client> = (0..60).map(|_| server.connect()).collect();
    assert!(
        server
            .await_line("accept-paused")
            .contains("Too many open files")
    );
    assert_eq!(clients[0].get("/plaintext").status(), 200);

    #[cfg(target_os = "linux")]
    {
        let before = cpu_ticks(&server);
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert!(cpu_ticks(&server) - before < 10, "it spins");
    }

    let mut last = clients.pop().unwrap();
    drop(clients);
    assert_eq!(last.get("/plaintext").status(), 200);
}

#[test]
fn the_connection_cap_is_derived_from_the_descriptor_limit() {
    let server = reference("ulimit -n 256", &[]);
    let _clients: Vec<Client> = (0..230).map(|_| server.connect()).collect();
    assert!(
        server
            .await_line("accept-paused")
            .contains("cap of 224 connections")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_stack_that_cannot_be_allocated_is_a_503() {
    let setup = "ulimit -v 900000; export BIDE_HTTP_STACK_BYTES=1GiB BIDE_HTTP_MAX_WAITERS=10";
    let server = reference(setup, &[]);
    let mut client = server.connect();
    assert_eq!(client.get("/sleep/1").status(), 503);
    server.await_line("no memory for a coroutine stack");
    assert_eq!(client.get("/plaintext").status(), 200);
}

#[cfg(target_os = "linux")]
#[test]
fn claims_and_floods_past_the_limits_are_refused_under_a_cap_on_memory() {
    let server = reference("ulimit -d 100000; export BIDE_HTTP_STACK_BYTES=256KiB", &[]);
    let flood = "x".repeat(1 << 20);
    let chunked = "POST /count HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n";
    for (request, status) in [
        (format!("GET /{flood}"), 414),
        (format!("GET / HTTP/1.1\r\nx: {flood}"), 431),
        (
            format!("GET / HTTP/1.1\r\n{}", "x: y\r\n".repeat(100_000)),
            431,
        ),
        (
            "POST /count HTTP/1.1\r\nhost: a\r\ncontent-length: 999999999999\r\n\r\n".to_owned(),
            413,
        ),
        (format!("{chunked}ffffffffff\r\n"), 413),
        (format!("{chunked}0\r\nx: {flood}"), 431),
    ] {
        let mut client = server.connect();
        client.send(&request);
        assert_eq!(client.reply().status(), status, "{}", &request[..40]);
    }
    // Each claims the whole limit, which would be 6 GB in all.
    let mut claimants: Vec<Client> = (0..200).map(|_| server.connect()).collect();
    claimants
        .iter_mut()
        .for_each(|client| client.send(Call::post("/").header("content-length", "33554432")));
    eventually("all are reading", || server.counter("requests") > 200);
    assert_eq!(server.connect().get("/plaintext").status(), 200);
}

/// glibc opens the file that `RESOLV_HOST_CONF` names on its first lookup, and a pipe with no
/// writer never opens. So the resolver hangs, without a packet being sent.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_hung_resolver_blocks_neither_the_loop_nor_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("host.conf");
    let setup =
        format!("mkfifo {pipe:?}; export RESOLV_HOST_CONF={pipe:?} BIDE_HTTP_DRAIN_TIMEOUT=300ms");
    let mut server = reference(&setup, &[]);
    let mut stuck = server.connect();
    stuck.send(Call::get("/resolve/localhost"));
    eventually("it waits", || server.counter("waiting") == 1);
    assert_eq!(server.connect().get("/blocking/1").status(), 200);

    server.signal(rustix::process::Signal::TERM);
    assert_eq!(stuck.reply().status(), 503);
    assert!(server.exit_status().success());
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn uploads_at_once_reuse_their_memory() {
    const UPLOADS: usize = 8;
    const LENGTH: usize = 16 << 20;
    let server = reference("", &[]);
    let page_faults = || stat_field(&server, 10) as usize;
    let call = Call::post("/count").body(vec![0; LENGTH]);
    let clients = [(); UPLOADS].map(|()| server.connect());
    let before = page_faults();
    std::thread::scope(|scope| {
        for mut client in clients {
            let call = &call;
            scope.spawn(move || {
                client.send(call);
                assert_eq!(client.reply().text(), LENGTH.to_string());
            });
        }
    });
    let (faults, pages) = (page_faults() - before, UPLOADS * LENGTH / 4096);
    assert!(faults < pages / 16, "{faults} faults for {pages} pages");
}
