//! What the peers share: their options, their payloads and hyper's accept loop.

pub mod hyper_host;
mod options;

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use serde::{Deserialize, Serialize};

pub use options::Options;

pub const HELLO: &str = "Hello, World!";
pub const TEXT: &str = "text/plain; charset=utf-8";
/// Bide's default. The peers' own would close connections while their memory is being read.
pub const KEEP_ALIVE: Duration = Duration::from_secs(75);
/// Room for the largest JSON row.
pub const JSON_LIMIT: usize = 32 << 20;

/// One element of the array that `POST /json` parses and answers.
#[derive(Deserialize, Serialize)]
pub struct Item {
    id: u64,
    name: String,
    tags: Vec<String>,
}

/// The body of `GET /stream/{len}`, in pieces that need no copy and no allocation.
pub fn filler(len: usize) -> impl Stream<Item = Result<Bytes, Infallible>> {
    static PIECE: [u8; 64 << 10] = [b'x'; 64 << 10];
    let starts = (0..len).step_by(PIECE.len());
    stream::iter(starts.map(move |at| Ok(Bytes::from_static(&PIECE[..PIECE.len().min(len - at)]))))
}
