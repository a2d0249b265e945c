//! The kinds of socket that a server can listen on.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use bide_http::testing::Call;
use bide_http::{Handler, Listener, Response, Server, handler};
use bide_tests::{Client, TestServer};
use socket2::SockRef;

fn addresses() -> impl Handler {
    handler(|req| Response::text(format!("{:?} {:?}", req.peer_addr(), req.local_addr())))
}

#[track_caller]
fn assert_sees_both_ends(mut client: Client) {
    let ends = (
        client.stream.local_addr().ok(),
        client.stream.peer_addr().ok(),
    );
    assert_eq!(client.get("/").text(), format!("{:?} {:?}", ends.0, ends.1));
}

#[test]
fn one_server_serves_ipv4_and_a_unix_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bide.sock");
    let settings = Server::new().listen(Listener::tcp("127.0.0.1:0").unwrap());
    let server = TestServer::with_settings(
        settings.listen(Listener::unix(&path).unwrap()),
        1,
        addresses,
    );

    assert_sees_both_ends(server.connect());
    assert_eq!(
        Client::over(UnixStream::connect(&path).unwrap())
            .get("/")
            .text(),
        "None None"
    );
    assert_eq!(server.events("listening").len(), 2);
}

#[test]
fn the_ipv6_wildcard_takes_both_families_and_tells_the_address_that_was_reached() {
    if TcpListener::bind("[::1]:0").is_err() {
        return eprintln!("not run: this machine has no IPv6 loopback");
    }
    let server = TestServer::with_settings(Server::new().host("::"), 1, addresses);
    for host in ["127.0.0.1", "[::1]", "127.0.0.1"] {
        assert_sees_both_ends(Client::connect(
            format!("{host}:{}", server.address.port()).parse().unwrap(),
        ));
    }
}

#[test]
fn a_request_from_a_unix_client_that_has_already_closed_is_handled() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bide.sock");
    let settings = Server::new()
        .listen(Listener::tcp("127.0.0.1:0").unwrap())
        .listen(Listener::unix(&path).unwrap());
    Client::over(UnixStream::connect(&path).unwrap()).send(Call::get("/"));
    let server = TestServer::with_settings(settings, 1, addresses);
    server.until("it is handled", |counters| {
        (counters.requests, counters.connections) == (1, 0)
    });
}

#[test]
fn a_dead_servers_unix_socket_is_replaced_and_nothing_else_is() {
    let folder = tempfile::tempdir().unwrap();
    let (socket, file) = (folder.path().join("socket"), folder.path().join("file"));
    let live = UnixListener::bind(&socket).unwrap();
    assert!(Listener::unix(&socket).is_err());
    drop(live);
    assert!(Listener::unix(&socket).is_ok());

    fs::write(&file, "precious").unwrap();
    assert!(
        Listener::unix(&file)
            .unwrap_err()
            .to_string()
            .contains(file.to_str().unwrap())
    );
    assert_eq!(fs::read(&file).unwrap(), b"precious");
}

#[test]
fn a_restart_on_an_inherited_listener_drops_no_connection() {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = |name: &'static str| {
        let listener = Listener::inherit(socket.try_clone().unwrap()).unwrap();
        TestServer::with_settings(Server::new().listen(listener), 1, move || {
            handler(move |_| Response::text(name))
        })
    };
    let mut old = start("old");
    assert_eq!(old.connect().get("/").text(), "old");
    old.stop();

    let mut between = old.connect();
    between.send(Call::get("/"));
    let _new = start("new");
    assert_eq!(between.reply().text(), "new");
}

#[test]
fn a_descriptor_that_cannot_listen_is_an_error() {
    let error = Listener::inherit(UdpSocket::bind("127.0.0.1:0").unwrap()).unwrap_err();
    assert!(error.to_string().contains("not a stream socket"), "{error}");
}

#[test]
fn a_port_in_use_is_an_error_that_names_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let error = Server::new()
        .port(address.port())
        .bind()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains(&address.to_string()) && error.contains("in use"),
        "{error}"
    );
}

#[test]
fn a_bad_builder_setting_fails_before_listening_and_is_named() {
    let error = Server::new().port(0).max_headers(0).bind().unwrap_err();
    assert_eq!(
        error.to_string(),
        "max_headers is 0, and must be more than zero"
    );
}

#[test]
fn accepted_connections_probe_for_a_client_that_has_vanished() {
    let inherited = Listener::inherit(TcpListener::bind("127.0.0.1:0").unwrap());
    for listener in [Listener::tcp("127.0.0.1:0").unwrap(), inherited.unwrap()] {
        let _client = Client::connect(listener.address().socket_addr().unwrap());
        let listener = TcpListener::from(listener.as_fd().try_clone_to_owned().unwrap());
        listener.set_nonblocking(false).unwrap();
        let (accepted, _) = listener.accept().unwrap();
        let accepted = SockRef::from(&accepted);
        assert!(accepted.keepalive().unwrap() && accepted.tcp_nodelay().unwrap());
        assert_eq!(
            accepted.tcp_keepalive_time().unwrap(),
            Duration::from_secs(120)
        );
    }
}

#[test]
fn a_socket_that_was_never_bound_is_not_opened_to_the_world() {
    let unbound = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None);
    let error = Listener::inherit(unbound.unwrap()).unwrap_err().to_string();
    assert!(error.contains("not bound"), "{error}");
}

#[test]
fn the_largest_value_of_every_limit_serves_and_drains() {
    let settings = Server::new()
        .max_head_bytes(1 << 30)
        .max_target_bytes(usize::MAX)
        .max_headers(usize::MAX)
        .max_body_bytes(u64::MAX)
        .head_timeout(Duration::MAX)
        .idle_timeout(Duration::MAX)
        .stall_timeout(Duration::MAX)
        .min_transfer_rate(u64::MAX)
        .linger_timeout(Duration::MAX)
        .drain_timeout(Duration::MAX)
        .loop_stall_warning(Duration::MAX)
        .max_connections(usize::MAX)
        .max_waiters(usize::MAX)
        .resolver_threads(usize::MAX)
        .blocking_threads(usize::MAX)
        .blocking_queue(usize::MAX);
    let mut server = TestServer::with_settings(settings, 2, crate::app);
    let mut client = server.connect();
    client.send(Call::post("/count").body(crate::pattern(500_000)));
    assert_eq!(client.reply().text(), "500000");
    assert_eq!(client.get("/sleep/1").text(), "slept");
    server.stop();
    assert_eq!(client.read_to_end().unwrap(), b"");
}
