//! TLS, through rustls.

use std::error::Error as StdError;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};

use super::stream::Wire;

/// Enough to fill the loop's buffer from records of any usual size. Tiny or empty ones fill nothing,
/// and a client could otherwise hold the loop by sending them faster than they are decrypted.
const STEPS_A_READ: usize = 32;

/// The certificate and settings with which a listener speaks TLS.
///
/// Needs the `tls` feature.
///
/// It comes from PEM files, or from a rustls `ServerConfig` by `From`. That turns off what the
/// server does not speak: early data, and `h2` in ALPN.
///
/// ```no_run
/// use bide_http::{Response, Server, Tls, handler};
///
/// let tls = Tls::from_pem_files("fullchain.pem", "privkey.pem")?;
/// Server::new().port(8443).tls(tls).serve(handler(|_req| Response::text("Hello\n")))?;
/// # Ok::<(), bide_http::Error>(())
/// ```
#[derive(Clone)]
pub struct Tls(Arc<ServerConfig>);

impl Tls {
    /// TLS 1.2 and 1.3 with a certificate chain, leaf first, and its private key. The two may be in
    /// one file.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or holds nothing of its kind, or the key is not the certificate's.
    pub fn from_pem_files(
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, TlsError> {
        let (chain_path, key_path) = (chain.as_ref(), key.as_ref());
        let chain = CertificateDer::pem_file_iter(chain_path)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(|chain| {
                if chain.is_empty() {
                    Err(pem::Error::NoItemsFound)
                } else {
                    Ok(chain)
                }
            })
            .map_err(TlsError::about("a PEM certificate", chain_path))?;
        let key = PrivateKeyDer::from_pem_file(key_path)
            .map_err(TlsError::about("an unencrypted PEM private key", key_path))?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(TlsError::about("the certificate's private key", key_path))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"http/1.0".to_vec()];
        Ok(config.into())
    }
}

impl From<ServerConfig> for Tls {
    fn from(config: ServerConfig) -> Self {
        Arc::new(config).into()
    }
}

impl From<Arc<ServerConfig>> for Tls {
    fn from(mut config: Arc<ServerConfig>) -> Self {
        let own = Arc::make_mut(&mut config);
        own.alpn_protocols.retain(|protocol| protocol != b"h2");
        own.max_early_data_size = 0;
        Self(config)
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// A PEM file that is of no use. It names the file and what was expected in it.
///
/// Needs the `tls` feature.
pub struct TlsError {
    expected: &'static str,
    path: PathBuf,
    reason: String,
}

impl TlsError {
    fn about<E: fmt::Display>(expected: &'static str, path: &Path) -> impl FnOnce(E) -> Self {
        move |reason| Self {
            expected,
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }
}

impl fmt::Display for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "expected {} in {}: {}",
            self.expected,
            self.path.display(),
            self.reason
        )
    }
}

/// The same as `Display`, because this is what `main` prints when it returns the error.
impl fmt::Debug for TlsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for TlsError {}

impl From<TlsError> for crate::ServeError {
    fn from(error: TlsError) -> Self {
        Self::Setup(error.into())
    }
}

/// One connection's TLS state. The handshake happens inside its first reads.
pub(super) struct Session {
    tls: ServerConnection,
    /// The last read ended before the socket was dry: for its budget, or at the end of the stream.
    has_more: bool,
    sent: usize,
}

impl Session {
    pub(super) fn new(tls: &Tls) -> io::Result<Box<Self>> {
        Ok(Box::new(Self {
            tls: ServerConnection::new(tls.0.clone()).map_err(io::Error::other)?,
            has_more: false,
            sent: 0,
        }))
    }

    /// Decrypts until `buf` is full, the socket is dry or the budget is spent.
    pub(super) fn read(&mut self, wire: &mut Wire, buf: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        self.has_more = true;
        for _ in 0..STEPS_A_READ {
            match self.tls.reader().read(&mut buf[filled..]) {
                Ok(0) => return Ok(filled),
                Ok(length) => filled += length,
                // HTTP frames its requests itself, so a missing close_notify can hide nothing.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(filled),
                Err(_) => match self.receive(wire) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        self.has_more = false;
                        break;
                    }
                    received => received?,
                },
            }
        }
        match filled {
            0 => Err(ErrorKind::WouldBlock.into()),
            _ => Ok(filled),
        }
    }

    pub(super) fn has_more(&self) -> bool {
        self.has_more
    }

    fn receive(&mut self, wire: &mut Wire) -> io::Result<()> {
        self.tls.read_tls(wire)?;
        if let Err(error) = self.tls.process_new_packets() {
            // The alert tells the client why, if it can be sent at once.
            let _ = self.flush(wire);
            return Err(io::Error::new(ErrorKind::InvalidData, error));
        }
        Ok(())
    }

    pub(super) fn write(&mut self, wire: &mut Wire, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.flush(wire)?;
        self.tls.writer().write_vectored(slices)
    }

    pub(super) fn flush(&mut self, wire: &mut Wire) -> io::Result<()> {
        while self.tls.wants_write() {
            self.sent += self.tls.write_tls(wire)?;
        }
        Ok(())
    }

    pub(super) fn take_sent(&mut self) -> usize {
        mem::take(&mut self.sent)
    }

    pub(super) fn close(&mut self, wire: &mut Wire) -> io::Result<()> {
        self.tls.send_close_notify();
        self.flush(wire)
    }
}
