//! TLS, against rustls's own client.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bide_http::rustls::crypto::aws_lc_rs::default_provider;
use bide_http::rustls::pki_types::PrivateKeyDer;
use bide_http::rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};
use bide_http::testing::Call;
use bide_http::{
    Body, BodySegment, Handler, Listener, Response, Server, Tls, handler, net, waits, with_deadline,
};
use bide_tests::{Client, TestServer};
use rcgen::{CertifiedKey, KeyPair};
use socket2::{Domain, SockRef, Socket, Type};

use crate::{FOR_EVER, app, pattern};

struct Identity(CertifiedKey<KeyPair>);

impl Identity {
    fn new() -> Self {
        Self(rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap())
    }

    fn pem_files(&self, key: &str) -> Result<Tls, bide_http::TlsError> {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["chain.pem", "key.pem"].map(|name| folder.path().join(name));
        fs::write(&paths[0], self.0.cert.pem()).unwrap();
        fs::write(&paths[1], key).unwrap();
        Tls::from_pem_files(&paths[0], &paths[1])
    }

    fn tls(&self) -> Tls {
        self.pem_files(&self.0.signing_key.serialize_pem()).unwrap()
    }

    fn serve<H: Handler>(&self, factory: impl Fn() -> H + Send + Sync + 'static) -> TestServer {
        TestServer::with_settings(Server::new().tls(self.tls()), 1, factory)
    }

    fn server_config(&self) -> ServerConfig {
        let key = PrivateKeyDer::try_from(self.0.signing_key.serialize_der()).unwrap();
        ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![self.0.cert.der().clone()], key)
            .unwrap()
    }

    fn client_config(&self) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.cert.der().clone()).unwrap();
        ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth()
    }

    fn connect(&self, server: &TestServer) -> Client<StreamOwned<ClientConnection, TcpStream>> {
        Client::over(secured(self.client_config(), server.connect().stream))
    }
}

fn secured<S: Read + Write>(config: ClientConfig, stream: S) -> StreamOwned<ClientConnection, S> {
    let session = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
    StreamOwned::new(session.unwrap(), stream)
}

#[test]
fn large_bodies_pass_both_ways_on_one_connection() {
    let identity = Identity::new();
    let server = identity.serve(app);
    let mut client = identity.connect(&server);
    client.send(Call::post("/count").body(pattern(5_000_000)));
    assert_eq!(client.reply().text(), "5000000");
    assert!(client.get("/bytes/10000000").body() == pattern(10_000_000));
    assert_eq!(client.get("/sleep/1").text(), "slept");
}

#[test]
fn a_callers_own_config_serves_one_listener_beside_a_plain_one() {
    let identity = Identity::new();
    let [secure, plain] = [(); 2].map(|()| Listener::tcp("127.0.0.1:0").unwrap());
    let plain_address = plain.address().socket_addr().unwrap();
    let settings = Server::new()
        .listen(secure.tls(identity.server_config().into()))
        .listen(plain);
    let server = TestServer::with_settings(settings, 1, || {
        handler(|req| Response::text(req.is_tls().to_string()))
    });
    assert_eq!(identity.connect(&server).get("/").text(), "true");
    assert_eq!(Client::connect(plain_address).get("/").text(), "false");
}

#[test]
fn a_close_after_a_response_and_an_idle_close_send_close_notify() {
    let identity = Identity::new();
    let server = identity.serve(app);
    let (mut closing, mut idle) = (identity.connect(&server), identity.connect(&server));
    // Without close_notify, rustls fails these reads.
    closing.send("GET /old HTTP/1.0\r\n\r\n");
    assert!(closing.read_to_end().unwrap().ends_with(b"/old"));
    idle.get("/");
    server.handle.drain();
    assert_eq!(idle.read_to_end().unwrap(), b"");
}

#[test]
fn a_handshake_that_stalls_meets_the_head_timeout() {
    let settings = Server::new()
        .tls(Identity::new().tls())
        .head_timeout(Duration::from_millis(100));
    let server = TestServer::with_settings(settings, 1, app);
    let mut client = server.connect();
    client.send([22, 3, 1, 2, 0]);
    server.until("it is closed", |counters| {
        (counters.accepted, counters.connections) == (1, 0)
    });
}

#[test]
fn plain_http_on_a_tls_port_is_closed_and_harms_nobody() {
    let identity = Identity::new();
    let server = identity.serve(app);
    let mut confused = server.connect();
    confused.send(Call::get("/"));
    server.until("it is closed", |counters| {
        (counters.accepted, counters.connections) == (1, 0)
    });
    assert_eq!(server.handle.counters().requests, 0);
    assert_eq!(identity.connect(&server).get("/fine").text(), "/fine");
}

#[test]
fn a_client_that_leaves_ends_its_wait() {
    let identity = Identity::new();
    let server = identity.serve(app);
    let mut client = identity.connect(&server);
    client.send(Call::get(FOR_EVER));
    server.until("it waits", |counters| counters.waiting == 1);
    drop(client);
    server.until("nothing is left", |counters| {
        (counters.waiting, counters.connections) == (0, 0)
    });
}

#[test]
fn files_are_sent() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&pattern(3_000_000)).unwrap();
    let file: Arc<File> = file.into();
    let identity = Identity::new();
    let server = identity.serve(move || {
        let file = file.clone();
        handler(move |_| {
            Response::bytes(Body::segments([BodySegment::File(
                file.clone(),
                7..3_000_000,
            )]))
        })
    });
    assert!(identity.connect(&server).get("/").body() == &pattern(3_000_000)[7..]);
}

#[test]
fn upgrades_work() {
    let identity = Identity::new();
    let server = identity.serve(|| {
        handler(|_| {
            Response::upgrade("echo", |mut stream| {
                let mut word = [0; 4];
                stream.read_exact(&mut word)?;
                io::copy(&mut &word[..], &mut stream)?;
                Ok(())
            })
        })
    });
    let mut client = identity.connect(&server);
    client.send(
        Call::get("/")
            .header("connection", "upgrade")
            .header("upgrade", "echo"),
    );
    assert_eq!(client.reply().status(), 101);
    client.send("ping");
    assert_eq!(client.read_to_end().unwrap(), b"ping");
}

#[test]
fn a_missing_or_foreign_key_is_an_error_that_names_the_file() {
    let identity = Identity::new();
    for key in [
        "not a key".to_owned(),
        Identity::new().0.signing_key.serialize_pem(),
    ] {
        let error = identity.pem_files(&key).unwrap_err().to_string();
        assert!(
            error.contains("key.pem") && error.contains("private key"),
            "{error}"
        );
    }
}

#[test]
fn a_callers_config_that_offers_h2_does_not_negotiate_it() {
    let identity = Identity::new();
    let (mut ours, mut theirs) = (identity.server_config(), identity.client_config());
    ours.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    theirs.alpn_protocols.clone_from(&ours.alpn_protocols);
    let server = TestServer::with_settings(Server::new().tls(ours.into()), 1, app);
    let mut client = Client::over(secured(theirs, server.connect().stream));
    client.get("/");
    assert_eq!(client.stream.conn.alpn_protocol(), Some(&b"http/1.1"[..]));
}

#[test]
fn a_callers_config_does_not_invite_early_data_that_nothing_would_read() {
    let identity = Identity::new();
    let (mut ours, mut theirs) = (identity.server_config(), identity.client_config());
    ours.max_early_data_size = 1024;
    theirs.enable_early_data = true;
    let server = TestServer::with_settings(Server::new().tls(ours.into()), 1, app);
    Client::over(secured(theirs.clone(), server.connect().stream)).get("/");
    let mut resuming = secured(theirs, server.connect().stream);
    assert!(resuming.conn.early_data().is_none());
}

#[test]
fn a_close_notify_right_behind_the_data_is_its_end_with_no_fin() {
    let identity = Identity::new();
    let settings = Server::new()
        .tls(identity.tls())
        .idle_timeout(Duration::MAX);
    let server = TestServer::with_settings(settings, 1, app);
    let mut client = identity.connect(&server);
    client.get("/");
    let StreamOwned { conn, sock } = &mut client.stream;
    conn.writer()
        .write_all(Call::get("/last").as_ref())
        .unwrap();
    conn.send_close_notify();
    conn.write_tls(sock).unwrap();
    assert!(client.read_to_end().unwrap().ends_with(b"/last"));
}

#[test]
fn tiny_records_arrive_whole_and_a_few_at_a_time() {
    const RECORDS: usize = 60_000;
    let identity = Identity::new();
    let server = identity.serve(|| {
        waits(|req| {
            let (mut body, mut pieces) = (req.body(), Vec::new());
            while let Some(piece) = body.next_piece()? {
                pieces.push(piece);
            }
            assert!(pieces.concat() == pattern(RECORDS));
            let longest = pieces.iter().map(|piece| piece.len()).max();
            Ok(Response::text(longest.unwrap().to_string()))
        })
    });
    let mut client = identity.connect(&server);
    client.send(Call::post("/").header("content-length", RECORDS.to_string()));
    let StreamOwned { conn, sock } = &mut client.stream;
    let mut records = Vec::new();
    for byte in pattern(RECORDS) {
        conn.writer().write_all(&[byte]).unwrap();
        conn.write_tls(&mut records).unwrap();
    }
    sock.write_all(&records).unwrap();
    // A piece is what one read decrypted while every other connection stood still.
    let longest: usize = client.reply().text().parse().unwrap();
    assert!(longest < RECORDS / 4, "{longest}");
}

#[test]
fn a_slow_reader_is_not_stalled_while_it_takes_what_tls_has_buffered() {
    const STALL: Duration = Duration::from_secs(3);
    let identity = Identity::new();
    let listener = Listener::tcp("127.0.0.1:0").unwrap();
    SockRef::from(&listener).set_send_buffer_size(4096).unwrap();
    let settings = Server::new()
        .listen(listener)
        .tls(identity.tls())
        .stall_timeout(STALL);
    let server = TestServer::with_settings(settings, 1, app);
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_recv_buffer_size(2048).unwrap();
    socket.connect(&server.address.into()).unwrap();
    let mut tls = secured(identity.client_config(), socket);
    tls.write_all(b"GET /bytes/60000 HTTP/1.0\r\n\r\n").unwrap();

    let (start, mut reply) = (Instant::now(), Vec::new());
    while start.elapsed() < STALL * 3 / 2 {
        thread::sleep(Duration::from_millis(100));
        tls.conn.read_tls(&mut (&tls.sock).take(600)).unwrap();
        tls.conn.process_new_packets().unwrap();
        let _would_block = tls.conn.reader().read_to_end(&mut reply);
    }
    tls.read_to_end(&mut reply).unwrap();
    assert!(reply.ends_with(&pattern(60_000)));
}

#[test]
fn a_handler_can_run_rustls_over_a_waiting_stream_and_survive_a_deadline() {
    const LENGTH: usize = 1 << 20;
    let identity = Identity::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let session = ServerConnection::new(identity.server_config().into()).unwrap();
    let upstream = thread::spawn(move || {
        let mut tls = StreamOwned::new(session, listener.accept()?.0);
        let mut request = vec![0; LENGTH];
        tls.read_exact(&mut request)?;
        tls.write_all(&request.to_ascii_uppercase())?;
        tls.conn.send_close_notify();
        tls.flush()
    });

    let config = identity.client_config();
    let server = TestServer::new(move || {
        let config = config.clone();
        waits(move |_| {
            let mut tls = secured(config.clone(), net::connect("127.0.0.1", port)?);
            tls.write_all(&vec![b'a'; LENGTH - 1])?;
            tls.flush()?;
            let too_soon = with_deadline(Duration::from_millis(1), || tls.read(&mut [0]));
            assert_eq!(too_soon.unwrap_err().kind(), ErrorKind::TimedOut);
            tls.write_all(b"a")?;
            Ok(Response::text(io::read_to_string(tls)?))
        })
    });
    assert!(server.connect().get("/").text() == "A".repeat(LENGTH));
    upstream.join().unwrap().unwrap();
}
