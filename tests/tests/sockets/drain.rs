//! Draining by a handle.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use bide_http::testing::Call;
use bide_http::{Response, Server, handler, wait_for_drain, waits};
use bide_tests::{TestServer, eventually};

use crate::{FOR_EVER, app};

#[test]
fn a_drain_closes_idle_and_unused_connections_and_lets_the_rest_finish() {
    let mut server = TestServer::with_settings(Server::new().drain_timeout(Duration::MAX), 1, app);
    let [mut idle, mut unused, mut busy] = [(); 3].map(|()| server.connect());
    idle.get("/");
    busy.send(Call::post("/count").header("content-length", "4"));
    server.until("all are there", |counters| {
        (counters.connections, counters.waiting) == (3, 1)
    });

    server.handle.drain();
    assert_eq!(idle.read_to_end().unwrap(), b"");
    assert_eq!(unused.read_to_end().unwrap(), b"");
    busy.send("body");
    let reply = busy.reply();
    assert_eq!(
        (reply.text(), reply.header("connection")),
        ("4", Some("close"))
    );
    drop(busy);
    server.stop();
    assert_eq!(server.events("drain-finished").len(), 1);
}

#[test]
fn the_port_is_released_while_requests_are_still_finishing() {
    let server = TestServer::with_settings(Server::new().drain_timeout(Duration::MAX), 2, app);
    let mut busy = server.connect();
    busy.send(Call::get(FOR_EVER));
    server.until("it waits", |counters| counters.waiting == 1);
    server.handle.drain();
    eventually("the port can be taken", || {
        TcpListener::bind(server.address).is_ok()
    });
    assert_eq!(server.handle.counters().waiting, 1);
}

#[test]
fn a_handler_can_wait_for_the_start_of_a_drain() {
    let server =
        TestServer::new(|| waits(|_| Ok(wait_for_drain().map(|()| Response::text("closing"))?)));
    let mut client = server.connect();
    client.send(Call::get("/"));
    server.until("it waits", |counters| counters.waiting == 1);
    server.handle.drain();
    assert_eq!(client.reply().text(), "closing");
}

#[test]
fn waits_left_at_the_drains_deadline_are_503() {
    let mut server = TestServer::with_settings(
        Server::new().drain_timeout(Duration::from_millis(20)),
        1,
        app,
    );
    let mut clients = [FOR_EVER, "/hold"].map(|target| {
        let mut client = server.connect();
        client.send(Call::get(target));
        client
    });
    server.until("both wait", |counters| counters.waiting == 2);
    server.stop();
    clients
        .iter_mut()
        .for_each(|client| assert_eq!(client.reply().status(), 503));
    assert_eq!(server.events("drain-expired").len(), 1);
}

#[test]
fn a_request_still_in_the_kernels_queue_is_answered() {
    let bound = Server::new().port(0).bind().unwrap();
    let mut client = bide_tests::Client::connect(bound.local_addr().unwrap());
    client.send(Call::get("/queued"));
    client.half_close();
    let address = bound.local_addr().unwrap();
    bound.handle().drain();
    bound
        .serve(handler(|req| Response::text(req.path())))
        .unwrap();
    assert_eq!(client.reply().text(), "/queued");
    eventually("nobody listens", || TcpStream::connect(address).is_err());
}
