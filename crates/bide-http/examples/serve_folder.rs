//! Serves a folder: `cargo run --example serve_folder -- public`.

use std::env;

use bide_http::files::Files;
use bide_http::{Error, ServeError, Server};

fn main() -> Result<(), ServeError> {
    let folder = env::args_os()
        .nth(1)
        .ok_or_else(|| Error::other("name the folder to serve"))?;
    let files = Files::open(folder)?.precompressed();
    Server::from_env()?
        .drain_on_signals()
        .on_event(|event| eprintln!("{event}"))
        .serve(files)
}
