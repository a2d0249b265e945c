//! Setting a server up and running it.

use std::error::Error as StdError;
use std::net::SocketAddr;
use std::{env, fmt, io, thread};

use crate::config::Config;
use crate::event::Observer;
use crate::reactor::Reactor;
use crate::reactor::team::Team;
use crate::{Address, Error, Event, Handler, Listener, ServerHandle};

/// A server's settings, and the way to start it.
///
/// ```no_run
/// use bide_http::{Response, Server, handler};
///
/// Server::from_env()?.serve(handler(|_req| Response::text("Hello\n")))?;
/// # Ok::<(), bide_http::ServeError>(())
/// ```
#[derive(Debug)]
pub struct Server {
    pub(crate) config: Config,
    pub(crate) observer: Observer,
    pub(crate) handle: ServerHandle,
    listeners: Vec<Listener>,
    unknown_variables: Vec<String>,
    #[cfg(feature = "tls")]
    tls: Option<crate::Tls>,
    #[cfg(feature = "signals")]
    drain_on_signals: bool,
}

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}

impl Server {
    /// A server with the default settings.
    #[must_use]
    pub fn new() -> Self {
        Self {
            config: Config::default(),
            observer: Observer::default(),
            handle: ServerHandle::new(),
            listeners: Vec::new(),
            unknown_variables: Vec::new(),
            #[cfg(feature = "tls")]
            tls: None,
            #[cfg(feature = "signals")]
            drain_on_signals: false,
        }
    }

    /// A server with the defaults and, over them, the `BIDE_HTTP_*` variables.
    ///
    /// # Errors
    ///
    /// A bad value, with its variable's name.
    pub fn from_env() -> Result<Self, ServeError> {
        Self::new().with_env()
    }

    /// Puts the `BIDE_HTTP_*` variables over the settings so far, which so become the program's own
    /// defaults.
    ///
    /// # Errors
    ///
    /// A bad value, with its variable's name.
    pub fn with_env(mut self) -> Result<Self, ServeError> {
        self.unknown_variables = self.config.read(env::vars_os())?;
        Ok(self)
    }

    /// Passes each [`Event`] to `observer`, which must not block. Without one they go to the `log`
    /// crate or, if no logger is installed, warnings and errors go to standard error.
    #[must_use]
    pub fn on_event(mut self, observer: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Observer::new(observer);
        self
    }

    /// Serves on `listener`, in place of the host and port. It can be called again for more.
    #[must_use]
    pub fn listen(mut self, listener: Listener) -> Self {
        self.listeners.push(listener);
        self
    }

    /// Speaks TLS on every listener that has no [TLS of its own](Listener::tls).
    ///
    /// Needs the `tls` feature.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(mut self, tls: crate::Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Drains on SIGTERM or SIGINT. A second SIGINT ends the process, as does either signal once
    /// `serve` has returned.
    ///
    /// Needs the `signals` feature, which is on by default.
    #[cfg(feature = "signals")]
    #[must_use]
    pub fn drain_on_signals(mut self) -> Self {
        self.drain_on_signals = true;
        self
    }

    /// A handle by which any thread can drain the server and read its counters.
    #[must_use]
    pub fn handle(&self) -> ServerHandle {
        self.handle.clone()
    }

    /// Checks the settings and starts listening, for a caller that needs the address before it serves.
    ///
    /// # Errors
    ///
    /// A bad setting, or an address that cannot be listened on.
    pub fn bind(mut self) -> Result<BoundServer, ServeError> {
        self.config.check()?;
        if self.listeners.is_empty() {
            self.listeners
                .push(Listener::on_host(&self.config.host, self.config.port)?);
        }
        #[cfg(feature = "tls")]
        for listener in &mut self.listeners {
            listener.tls = listener.tls.take().or_else(|| self.tls.clone());
        }
        Ok(BoundServer(self))
    }

    /// [Binds](Self::bind), and [serves](BoundServer::serve) on this thread until drained.
    ///
    /// # Errors
    ///
    /// Those of either step.
    pub fn serve(self, handler: impl Handler) -> Result<(), ServeError> {
        self.bind()?.serve(handler)
    }

    /// [Binds](Self::bind), and [serves on several threads](BoundServer::serve_on) until drained.
    ///
    /// # Errors
    ///
    /// Those of either step.
    pub fn serve_on<H: Handler>(
        self,
        threads: usize,
        factory: impl Fn() -> Result<H, Error> + Sync,
    ) -> Result<(), ServeError> {
        self.bind()?.serve_on(threads, factory)
    }
}

/// A server that is listening and not yet serving. Clients can connect, and queue in the kernel.
///
/// It can be sent to the thread that is to serve.
#[derive(Debug)]
pub struct BoundServer(Server);

impl BoundServer {
    /// The address of the first TCP listener.
    #[must_use]
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.addresses().find_map(Address::socket_addr)
    }

    /// The address of each listener.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.0.listeners.iter().map(Listener::address)
    }

    /// A handle by which any thread can drain the server and read its counters.
    #[must_use]
    pub fn handle(&self) -> ServerHandle {
        self.0.handle()
    }

    /// Serves on this thread, until a drain has finished.
    ///
    /// # Errors
    ///
    /// If the system refuses what a loop needs. Nothing that a client does is an error here.
    pub fn serve(self, handler: impl Handler) -> Result<(), ServeError> {
        self.run(1, |mut reactors| reactors.remove(0).run(|| Ok(handler)))
    }

    /// Serves on `threads` independent loops, this thread's among them, until a drain has finished.
    ///
    /// `factory` is called on each thread to make that loop's handler, so handlers need not be
    /// `Send`. A new connection goes to the loop that has the fewest.
    ///
    /// # Errors
    ///
    /// The first error of a factory or a loop, after the other loops have drained.
    pub fn serve_on<H: Handler>(
        self,
        threads: usize,
        factory: impl Fn() -> Result<H, Error> + Sync,
    ) -> Result<(), ServeError> {
        if threads == 0 {
            let (name, value) = ("threads".to_owned(), "0".to_owned());
            return Err(ServeError::BadSetting {
                name,
                value,
                expected: "more than zero",
            });
        }
        self.run(threads, |mut reactors| {
            thread::scope(|scope| {
                let own = reactors.remove(0);
                let others = reactors.into_iter().map(|reactor| {
                    thread::Builder::new()
                        .name("bide-loop".into())
                        .spawn_scoped(scope, || reactor.run(&factory))
                });
                let others = others
                    .collect::<io::Result<Vec<_>>>()
                    .map_err(ServeError::Io)?;
                let outcome = own.run(&factory);
                let join = |other: thread::ScopedJoinHandle<'_, _>| {
                    other
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                };
                others.into_iter().map(join).fold(outcome, Result::and)
            })
        })
    }

    /// Runs `loops` with everything that surrounds them: signals, the watchdog and the first events.
    fn run(
        self,
        threads: usize,
        loops: impl FnOnce(Vec<Reactor<'_>>) -> Result<(), ServeError>,
    ) -> Result<(), ServeError> {
        let server = self.0;
        #[cfg(feature = "signals")]
        let _signals = server
            .drain_on_signals
            .then(|| crate::reactor::signals::Watch::start(server.handle()))
            .transpose()
            .map_err(ServeError::Io)?;
        for variable in &server.unknown_variables {
            server.observer.emit(&Event::SettingUnknown { variable });
        }
        for listener in &server.listeners {
            server.observer.emit(&Event::Listening {
                address: listener.address(),
            });
        }
        let team = Team::new(threads, server.config, server.observer, server.handle)
            .map_err(ServeError::Io)?;
        team.watched(|| loops(Reactor::for_team(&team, server.listeners)))
            .map_err(ServeError::Io)??;
        team.observer.emit(&Event::DrainFinished);
        Ok(())
    }
}

/// Why a server could not start, or could not go on.
///
/// `main` can return it: `?` converts into it the errors of building routers, layers and TLS, an
/// [`io::Error`] and an [`Error`]. A `main` that has other errors too can return [`Error`] itself.
#[non_exhaustive]
pub enum ServeError {
    /// A setting's value is of no use.
    BadSetting {
        /// The variable, or the builder's method.
        name: String,
        /// What it was given.
        value: String,
        /// What it needs.
        expected: &'static str,
    },
    /// An address could not be listened on.
    Listen {
        /// The address.
        address: String,
        /// The system's reason.
        source: io::Error,
    },
    /// Something that the server was to be given could not be made, such as its handler.
    Setup(Error),
    /// The system refused something that a loop needs.
    Io(io::Error),
}

impl fmt::Display for ServeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadSetting {
                name,
                value,
                expected,
            } => write!(f, "{name} is {value}, and must be {expected}"),
            Self::Listen { address, source } => write!(f, "cannot listen on {address}: {source}"),
            Self::Setup(error) => write!(f, "{error}"),
            Self::Io(error) => write!(f, "cannot run the server's loop: {error}"),
        }
    }
}

/// The same as `Display`, because this is what `main` prints when it returns the error.
impl fmt::Debug for ServeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for ServeError {}

impl From<Error> for ServeError {
    fn from(error: Error) -> Self {
        Self::Setup(error)
    }
}

impl From<io::Error> for ServeError {
    fn from(error: io::Error) -> Self {
        Self::Setup(error.into())
    }
}
