//! Runs a hyper service on one thread. axum uses it too: `axum::serve` has no pipeline flush.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::HttpService;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio::runtime;
use tokio_rustls::TlsAcceptor;

use crate::Options;

pub type BoxError = Box<dyn Error + Send + Sync>;

/// Serves until the process is killed. The service gets no timer, so no timeout costs it anything.
pub fn serve<S>(options: &Options, service: S) -> Result<(), BoxError>
where
    S: HttpService<Incoming, Future: Send, Error: Into<BoxError>> + Clone + Send + 'static,
    S::ResBody: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    let tls = options.tls.as_ref();
    let tls = tls.map(|(cert, key)| acceptor(cert, key)).transpose()?;
    let mut http = http1::Builder::new();
    // It makes hyper copy bodies into one buffer, so it is on only where it helps.
    http.pipeline_flush(options.pipelined);
    let http: &'static _ = Box::leak(Box::new(http));

    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let listener = TcpListener::from_std(options.listen()?)?;
        loop {
            let (stream, _) = listener.accept().await?;
            let service = service.clone();
            // Separate tasks, so that a plain connection is not as large as an encrypted one.
            if let Some(tls) = &tls {
                let handshake = tls.accept(stream);
                tokio::spawn(async move {
                    let io = TokioIo::new(handshake.await.ok()?);
                    http.serve_connection(io, service).await.ok()
                });
            } else {
                let connection = http.serve_connection(TokioIo::new(stream), service);
                tokio::spawn(connection.with_upgrades());
            }
        }
    })
}

fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor, BoxError> {
    let chain = vec![CertificateDer::from_pem_file(cert)?];
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?;
    Ok(Arc::new(config).into())
}
