//! Listening sockets.

use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, io};

use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use crate::ServeError;

/// The kernel lowers this to its own limit (`somaxconn`). The usual 128 drops bursts.
const BACKLOG: i32 = 65535;

/// The silence after which TCP asks whether a client is still there. One that vanished without a
/// close would otherwise keep a wait with no deadline for good. Idle connections close sooner.
const KEEPALIVE: Duration = Duration::from_secs(120);

/// A socket for a server to [listen](crate::Server::listen) on.
///
/// ```no_run
/// use bide_http::{Listener, Server};
///
/// let server = Server::new()
///     .listen(Listener::tcp("[::]:8080")?)
///     .listen(Listener::unix("/run/app.sock")?);
/// # Ok::<(), bide_http::ServeError>(())
/// ```
#[derive(Debug)]
pub struct Listener {
    pub(super) socket: Socket,
    address: Address,
    /// Another process may hold it too, and serve whoever is still queued when this one drains.
    pub(super) inherited: bool,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<crate::Tls>,
}

/// Where a [`Listener`] listens.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// An IPv4 or IPv6 address and port.
    Tcp(SocketAddr),
    /// A Unix socket. The path is empty if it has none.
    Unix(PathBuf),
}

impl Listener {
    /// Listens on `address`, such as `"0.0.0.0:80"` or `"[::]:80"`, which takes IPv4 as well. Of a
    /// name's addresses it takes the first that works, IPv4 before IPv6.
    ///
    /// # Errors
    ///
    /// If the address is taken, forbidden or not this machine's.
    pub fn tcp(address: impl ToSocketAddrs + fmt::Debug) -> Result<Self, ServeError> {
        Self::bind_tcp(&address).map_err(cannot_listen(format!("{address:?}")))
    }

    pub(crate) fn on_host(host: &str, port: u16) -> Result<Self, ServeError> {
        let shown = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.to_owned()
        };
        let address =
            format!("{shown}:{port} (set by BIDE_HTTP_HOST and BIDE_HTTP_PORT, or the builder)");
        Self::bind_tcp(&(host, port)).map_err(cannot_listen(address))
    }

    fn bind_tcp(address: &impl ToSocketAddrs) -> io::Result<Self> {
        let bind = |address: SocketAddr| {
            let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            socket.set_reuse_address(true)?;
            if address.is_ipv6() && address.ip().is_unspecified() {
                socket.set_only_v6(false)?;
            }
            Self::bind(socket, &address.into())
        };
        let mut addresses: Vec<_> = address.to_socket_addrs()?.collect();
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in addresses {
            outcome = bind(address);
            // Moving on from a port in use would put two servers behind one name.
            if !outcome
                .as_ref()
                .is_err_and(|error| error.kind() != io::ErrorKind::AddrInUse)
            {
                break;
            }
        }
        outcome
    }

    /// Listens on a Unix socket at `path`, in place of any that a dead server left there.
    ///
    /// # Errors
    ///
    /// If the path is too long, is some other file, or has a live server.
    pub fn unix(path: impl AsRef<Path>) -> Result<Self, ServeError> {
        let path = path.as_ref();
        let bind = || {
            let is_socket =
                fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
            let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
            if is_socket && UnixStream::connect(path).is_err_and(refused) {
                fs::remove_file(path)?;
            }
            Self::bind(
                Socket::new(Domain::UNIX, Type::STREAM, None)?,
                &SockAddr::unix(path)?,
            )
        };
        bind().map_err(cannot_listen(path.display().to_string()))
    }

    /// Takes a socket that is already listening: a `TcpListener`, a `UnixListener`, or a descriptor
    /// from socket activation or from the process that this one replaces.
    ///
    /// A drain leaves its queue to whoever else holds it, so a restart drops no connection.
    ///
    /// # Errors
    ///
    /// If the descriptor is not a bound stream socket.
    pub fn inherit(socket: impl Into<OwnedFd>) -> Result<Self, ServeError> {
        let socket = Socket::from(socket.into());
        let adopt = || {
            if socket.r#type()? != Type::STREAM {
                return Err(io::Error::other("it is not a stream socket"));
            }
            socket.set_cloexec(true)?;
            Ok(Self {
                inherited: true,
                ..Self::prepare(socket)?
            })
        };
        adopt().map_err(cannot_listen("the inherited descriptor".to_owned()))
    }

    fn bind(socket: Socket, address: &SockAddr) -> io::Result<Self> {
        socket.bind(address)?;
        Self::prepare(socket)
    }

    fn prepare(socket: Socket) -> io::Result<Self> {
        let local = socket.local_addr()?;
        let address = match local.as_socket() {
            // `listen` would bind it itself, to every interface.
            Some(address) if address.port() == 0 => {
                return Err(io::Error::other("it is not bound to an address"));
            }
            Some(address) => {
                // Accepted sockets inherit these, which saves each of them the calls.
                socket.set_tcp_nodelay(true)?;
                socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
                Address::Tcp(address)
            }
            None => Address::Unix(local.as_pathname().map(Path::to_owned).unwrap_or_default()),
        };
        socket.listen(BACKLOG)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            address,
            inherited: false,
            #[cfg(feature = "tls")]
            tls: None,
        })
    }

    /// Speaks TLS on this listener.
    ///
    /// Needs the `tls` feature.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, tls: crate::Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Where it listens.
    #[must_use]
    pub fn address(&self) -> &Address {
        &self.address
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn cannot_listen(address: String) -> impl FnOnce(io::Error) -> ServeError {
    |source| ServeError::Listen { address, source }
}

impl Address {
    /// The address and port, unless it is a Unix socket.
    #[must_use]
    pub fn socket_addr(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}
