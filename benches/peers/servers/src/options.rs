use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::{env, io};

use socket2::{Domain, Socket, Type};

/// The reference server's settings, and two hints that only the peers get.
#[derive(Default)]
pub struct Options {
    port: u16,
    pub root: Option<PathBuf>,
    pub gzip: bool,
    /// The certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Requests will come in batches.
    pub pipelined: bool,
    /// The length of each request, by which the floor counts them.
    pub request_len: usize,
}

impl Options {
    /// Panics on a mistake: only `compare` starts these programs.
    pub fn from_env() -> Self {
        let port = env::var("BIDE_HTTP_PORT").expect("BIDE_HTTP_PORT");
        let mut options = Self {
            port: port.parse().expect("a port number"),
            ..Self::default()
        };
        let mut args = env::args().skip(1);
        while let Some(flag) = args.next() {
            let mut value = || args.next().expect("a value after the flag");
            match flag.as_str() {
                "--root" => options.root = Some(value().into()),
                "--gzip" => options.gzip = true,
                "--tls" => options.tls = Some((value().into(), value().into())),
                "--pipelined" => options.pipelined = true,
                "--request-len" => options.request_len = value().parse().expect("a length"),
                // Bide under its layers is held to the peers' bare routes.
                "--layers" => {}
                _ => panic!("unknown flag {flag}"),
            }
        }
        options
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// A non-blocking listener whose connections inherit `TCP_NODELAY`, which saves a call each.
    pub fn listen(&self) -> io::Result<TcpListener> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.set_tcp_nodelay(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&self.address().into())?;
        socket.listen(4096)?;
        Ok(socket.into())
    }
}
