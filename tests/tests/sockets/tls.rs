//! TLS, against rustls's own client.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use bide_http::rustls::crypto::aws_lc_rs::default_provider;
use bide_http::rustls::pki_types::PrivateKeyDer;
use bide_http::rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, StreamOwned};
use bide_http::testing::Call;
use bide_http::{Body, Handler, Listener, Response, Segment, Server, Tls, handler};
use bide_tests::{Client, TestServer};
use rcgen::{CertifiedKey, KeyPair};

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

    fn connect(&self, server: &TestServer) -> Client<StreamOwned<ClientConnection, TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.cert.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let session =
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
        Client::over(StreamOwned::new(session, server.connect().stream))
    }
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
    let key = PrivateKeyDer::try_from(identity.0.signing_key.serialize_der()).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.0.cert.der().clone()], key);
    let [secure, plain] = [(); 2].map(|()| Listener::tcp("127.0.0.1:0").unwrap());
    let plain_address = plain.address().socket_addr().unwrap();
    let settings = Server::new()
        .listen(secure.with_tls(config.unwrap().into()))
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
            Response::bytes(Body::segments([Segment::File(file.clone(), 7..3_000_000)]))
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
