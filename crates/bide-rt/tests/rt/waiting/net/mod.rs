//! Every socket here is on loopback, and the test's own.

use std::net::{Ipv4Addr, TcpListener};

use bide_rt::net::{TcpStream, connect};

use super::STACK;
use super::sync::wait_error_in;
use crate::host::Host;

mod connecting;
mod descriptors;
mod streams;

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// A waiting stream, and its blocking peer.
fn pair(host: &Host) -> (TcpStream, std::net::TcpStream) {
    let (listener, port) = listen();
    let near = host.finish(&host.start(move || connect("127.0.0.1", port)));
    (near.unwrap(), listener.accept().unwrap().0)
}
