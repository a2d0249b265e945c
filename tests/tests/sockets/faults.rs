//! Clients that are slow, deaf or gone, and limits that are reached.

use std::io::Write;
use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use bide_http::testing::Call;
use bide_http::{Response, Server, blocking, handler, waits};
use bide_tests::{Client, TestServer, eventually};

use crate::{FOR_EVER, app};

const SOON: Duration = Duration::from_millis(100);

/// Sends a byte now and then, until the server has had enough.
fn trickle(server: &TestServer, start: impl AsRef<[u8]>) -> u16 {
    let mut client = server.connect();
    client.send(start);
    let mut sender = client.stream.try_clone().unwrap();
    let (_reading, done) = mpsc::channel::<()>();
    thread::spawn(move || {
        while done.recv_timeout(SOON / 5) == Err(mpsc::RecvTimeoutError::Timeout)
            && sender.write_all(b"x").is_ok()
        {}
    });
    client.reply().status().as_u16()
}

#[test]
fn a_trickled_head_is_a_408() {
    // The first head's clock starts at the accept, which a busy machine may leave far behind.
    let server = TestServer::with_settings(Server::new().head_timeout(SOON * 20), 1, app);
    assert_eq!(trickle(&server, "GET / HTTP/1.1\r\nx-slow: "), 408);
    assert_eq!(server.events("request-refused head-timeout").len(), 1);
}

#[test]
fn a_body_below_the_minimum_rate_is_a_408() {
    let server = TestServer::with_settings(Server::new().stall_timeout(SOON), 1, app);
    assert_eq!(
        trickle(
            &server,
            Call::post("/count").header("content-length", "1000000")
        ),
        408
    );
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let server = TestServer::with_settings(Server::new().stall_timeout(SOON), 1, app);
    let mut client = server.connect();
    client.send(Call::get("/endless"));
    server.until("it is cut off", |counters| {
        (counters.requests, counters.connections) == (1, 0)
    });
    assert_eq!(
        client.read_to_end().unwrap_err().kind(),
        std::io::ErrorKind::ConnectionReset
    );
}

#[test]
fn a_connection_that_says_nothing_is_closed_quietly() {
    let server = TestServer::with_settings(Server::new().head_timeout(SOON), 1, app);
    assert_eq!(server.connect().read_to_end().unwrap(), b"");
    assert_eq!(server.events("request-refused"), [""; 0]);
}

#[test]
fn a_reset_at_any_stage_leaves_nothing_behind() {
    let server = TestServer::new(app);
    let upload = |target| {
        Call::post(target)
            .header("content-length", "1000")
            .as_ref()
            .to_vec()
    };
    let get = |target| Call::get(target).as_ref().to_vec();
    let stages = [
        (vec![], 0),
        (b"GET /half".to_vec(), 0),
        (get("/idle"), 1),
        (upload("/count"), 1),
        (upload("/refuse"), 1),
        (get(FOR_EVER), 1),
        (get("/hold"), 1),
        (get("/bytes/30000000"), 1),
        (get("/endless"), 1),
    ];
    for (bytes, requests) in stages {
        let before = server.handle.counters();
        let mut client = server.connect();
        client.send(bytes);
        server.until("the stage is reached", |now| {
            now.accepted > before.accepted && now.requests == before.requests + requests
        });
        client.reset();
        server.until("nothing is left", |now| {
            (now.connections, now.waiting, now.stack_bytes) == (0, 0, 0)
        });
    }
    assert_eq!(server.connect().get("/after").text(), "/after");
    assert_eq!(server.events("handler-failed"), [""; 0]);
}

#[test]
fn past_the_connection_cap_clients_queue_until_there_is_room() {
    let server = TestServer::with_settings(Server::new().max_connections(2), 1, app);
    let mut clients: Vec<Client> = (0..3).map(|_| server.connect()).collect();
    clients[2].send(Call::get("/third"));
    eventually("accepting pauses", || {
        !server.events("accept-paused").is_empty()
    });
    assert_eq!(clients[1].get("/second").text(), "/second");
    assert_eq!(server.handle.counters().connections, 2);

    clients.remove(0);
    assert_eq!(clients[1].reply().text(), "/third");
    assert!(server.events("accept-paused")[0].contains("max_connections"));
}

#[test]
fn past_the_waiter_cap_the_answer_is_503_and_plain_routes_go_on() {
    let server = TestServer::with_settings(Server::new().max_waiters(1), 1, app);
    let (mut first, mut second) = (server.connect(), server.connect());
    first.send(Call::get(FOR_EVER));
    server.until("it waits", |counters| counters.waiting == 1);
    assert_eq!(second.get("/sleep/1").status(), 503);
    assert_eq!(second.get("/plain").status(), 200);

    drop(first);
    server.until("it has gone", |counters| counters.waiting == 0);
    assert_eq!(second.get("/sleep/1").text(), "slept");
}

#[test]
fn a_full_blocking_pool_makes_callers_wait_and_the_loop_goes_on() {
    let gate = Arc::new(Mutex::new(()));
    let shut = gate.lock().unwrap();
    let server =
        TestServer::with_settings(Server::new().blocking_threads(1).blocking_queue(1), 1, {
            let gate = gate.clone();
            move || {
                let gate = gate.clone();
                waits(move |req| {
                    let gate = gate.clone();
                    if req.path() == "/job" {
                        blocking(move || drop(gate.lock()))?;
                    }
                    Ok(Response::text("done"))
                })
            }
        });
    let mut callers: Vec<Client> = (0..5).map(|_| server.connect()).collect();
    callers
        .iter_mut()
        .for_each(|caller| caller.send(Call::get("/job")));
    server.until("all wait", |counters| counters.waiting == 5);
    assert_eq!(server.connect().get("/other").text(), "done");

    drop(shut);
    callers
        .iter_mut()
        .for_each(|caller| assert_eq!(caller.reply().text(), "done"));
}

#[test]
fn a_deadlocked_loop_logs_loop_stalled() {
    let gate = Arc::new(Mutex::new(()));
    let shut = gate.lock().unwrap();
    let server = TestServer::with_settings(Server::new().loop_stall_warning(SOON), 1, {
        let gate = gate.clone();
        move || {
            let gate = gate.clone();
            handler(move |_| Response::text(format!("{:?}", gate.lock().unwrap())))
        }
    });
    let mut client = server.connect();
    client.send(Call::get("/"));
    server.until("the handler is called", |counters| counters.requests == 1);
    eventually("the stall is logged", || {
        !server.events("loop-stalled for 100 ms").is_empty()
    });
    drop(shut);
    assert_eq!(client.reply().status(), 200);
}
