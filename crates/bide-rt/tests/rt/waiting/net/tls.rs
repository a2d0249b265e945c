use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::thread;

use bide_rt::net::connect;
use bide_rt::sync::channel;
use bide_rt::with_deadline;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};

use super::{STACK, listen};
use crate::host::{Host, ms};

fn tls_ends() -> (ClientConnection, ServerConnection) {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let client = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let server = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.into()], made.signing_key.into());
    (
        ClientConnection::new(Arc::new(client), "localhost".try_into().unwrap()).unwrap(),
        ServerConnection::new(Arc::new(server.unwrap())).unwrap(),
    )
}

#[test]
fn rustls_runs_over_a_stream_unchanged_and_survives_a_deadline() {
    const LENGTH: usize = 1 << 20;
    let (host, (listener, port), (client, server)) = (Host::new(STACK), listen(), tls_ends());
    let (may_answer, permission) = channel(1);
    let upstream = thread::spawn(move || {
        let mut tls = StreamOwned::new(server, listener.accept()?.0);
        let mut request = vec![0; LENGTH];
        tls.read_exact(&mut request)?;
        permission.recv_blocking()?;
        tls.write_all(&request.to_ascii_uppercase())?;
        tls.conn.send_close_notify();
        tls.flush()
    });

    let asking = host.start(move || {
        let mut tls = StreamOwned::new(client, connect("127.0.0.1", port)?);
        tls.write_all(&vec![b'a'; LENGTH])?;
        tls.flush().map(|()| tls)
    });
    let mut tls = host.finish(&asking).unwrap();
    let listening = host.start(move || {
        let too_soon = with_deadline(ms(1), || tls.read(&mut [0]));
        assert_eq!(too_soon.unwrap_err().kind(), ErrorKind::TimedOut);
        may_answer.send(())?;
        io::read_to_string(tls)
    });
    host.advance(ms(1));
    assert!(host.finish(&listening).unwrap() == "A".repeat(LENGTH));
    upstream.join().unwrap().unwrap();
}
