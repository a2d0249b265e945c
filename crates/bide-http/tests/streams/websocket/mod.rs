//! WebSocket, against a client that writes and reads frames by hand.

mod closing;
mod handshake;
mod memory;
mod messages;

use std::time::Duration;

use bide_http::testing::{Call, Client, Host};
use bide_http::websocket::{Acceptor, WebSocket};
use bide_http::{Error, handler};

const SECOND: Duration = Duration::from_secs(1);

/// First bytes of frames. A fragment that is not the last lacks `FIN`.
const FIN: u8 = 0x80;
const TEXT: u8 = FIN | 1;
const BINARY: u8 = FIN | 2;
const CLOSE: u8 = FIN | 8;
const PING: u8 = FIN | 9;
const PONG: u8 = FIN | 10;

/// The key from RFC 6455, section 1.3.
const KEY: &str = "dGhlIHNhbXBsZSBub25jZQ==";

fn opening() -> Call {
    Call::get("/")
        .header("upgrade", "websocket")
        .header("connection", "Upgrade")
        .header("sec-websocket-version", "13")
        .header("sec-websocket-key", KEY)
}

fn echo(socket: &mut WebSocket) -> Result<(), Error> {
    while let Some(message) = socket.recv()? {
        socket.send(&message)?;
    }
    Ok(())
}

fn hosting(
    acceptor: Acceptor,
    serve: impl Fn(&mut WebSocket) -> Result<(), Error> + Clone + 'static,
) -> Host {
    Host::new(handler(move |req| acceptor.accept(req, serve.clone())))
}

fn connect(host: &Host) -> Client {
    let client = host.connect();
    client.send(opening());
    assert_eq!(client.reply().status(), 101);
    client
}

fn open(serve: impl Fn(&mut WebSocket) -> Result<(), Error> + Clone + 'static) -> (Host, Client) {
    let host = hosting(Acceptor::new(), serve);
    let client = connect(&host);
    (host, client)
}

/// A masked frame.
fn frame(first: u8, payload: impl AsRef<[u8]>) -> Vec<u8> {
    const MASK: [u8; 4] = [0x37, 0xfa, 0x21, 0x3d];
    let payload = payload.as_ref();
    let mut frame = vec![first];
    match payload.len() {
        short @ ..126 => frame.push(0x80 | short as u8),
        medium @ ..65536 => frame.extend([&[0xfe][..], &(medium as u16).to_be_bytes()].concat()),
        long => frame.extend([&[0xff][..], &(long as u64).to_be_bytes()].concat()),
    }
    frame.extend(MASK);
    frame.extend(
        payload
            .iter()
            .zip(MASK.iter().cycle())
            .map(|(byte, mask)| byte ^ mask),
    );
    frame
}

fn close_payload(code: u16, reason: &str) -> Vec<u8> {
    [&code.to_be_bytes(), reason.as_bytes()].concat()
}

/// The first byte and the payload of the server's next frame.
fn next_frame(client: &Client) -> Option<(u8, Vec<u8>)> {
    let &[first, length] = &client.read(2)[..] else {
        return None;
    };
    let extended = |bytes| {
        client
            .read(bytes)
            .iter()
            .fold(0, |sum, &byte| sum << 8 | byte as usize)
    };
    let length = match length {
        ..126 => length.into(),
        126 => extended(2),
        127 => extended(8),
        _ => panic!("a server does not mask"),
    };
    let payload = client.read(length);
    assert_eq!(payload.len(), length);
    Some((first, payload))
}

#[track_caller]
fn expect(client: &Client, first: u8, payload: impl AsRef<[u8]>) {
    assert_eq!(next_frame(client), Some((first, payload.as_ref().to_vec())));
}

#[track_caller]
fn close_code(client: &Client) -> u16 {
    let (first, payload) = next_frame(client).expect("a frame");
    assert_eq!(first, CLOSE);
    u16::from_be_bytes([payload[0], payload[1]])
}
