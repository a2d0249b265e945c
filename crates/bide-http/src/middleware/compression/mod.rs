//! Compressing responses.

#[cfg(feature = "brotli")]
mod brotli;
mod encoder;
#[cfg(feature = "gzip")]
mod gzip;
mod stream;
mod validators;
#[cfg(feature = "zstd")]
mod zstd;

use std::rc::Rc;

pub use self::encoder::Effort;
use self::encoder::{Coding, Encoders};
use super::vary::vary_on;
use crate::accept_encoding::preferred;
use crate::{Answer, Layer, Next, Request, Response, StatusCode};

/// The codings on offer, in the order that breaks a tie.
const CODINGS: &[Coding] = &[
    #[cfg(feature = "zstd")]
    zstd::CODING,
    #[cfg(feature = "brotli")]
    brotli::CODING,
    #[cfg(feature = "gzip")]
    gzip::CODING,
];

/// The most that is compressed in one go on the loop. Anything larger is streamed, in turns.
const MAX_AT_ONCE_BYTES: usize = 64 * 1024;

/// The subtypes, and the suffixes after `+`, that compress well beside `text/*`.
const COMPRESSIBLE_SUBTYPES: &[&str] = &[
    "json",
    "javascript",
    "xml",
    "wasm",
    "yaml",
    "toml",
    "jsonl",
    "x-ndjson",
    "x-javascript",
    "x-yaml",
    "ttf",
    "otf",
    "font-sfnt",
    "bmp",
    "x-icon",
    "vnd.microsoft.icon",
];

/// Headers that describe the body's very bytes, which compression would make untrue.
const BOUND_TO_THE_BYTES: &[&str] = &[
    "content-encoding",
    "content-digest",
    "repr-digest",
    "digest",
    "content-md5",
];

/// Compresses responses, in the coding that the client weighs highest among those of the cargo
/// features `zstd`, `brotli` and `gzip`.
///
/// It compresses text, JSON, XML, SVG, scripts and the like. It leaves alone event streams, tiny
/// bodies, partial content, and whatever is already encoded or marked `no-transform`. A compressed
/// response has a weak ETag and offers no ranges.
///
/// A large body or a stream is compressed on a coroutine, in turns with other connections. A
/// stream's flushes reach the client.
///
/// **The compressed size of a page can give away a secret in it**, if the page also repeats text
/// that another site chose (BREACH). Mark such a response `Cache-Control: no-transform`.
///
/// ```
/// use bide_http::middleware::{Compression, Effort};
///
/// let layer = Compression::new().effort(Effort::Fast).also_type("application/x-protobuf");
/// ```
#[derive(Debug, Clone)]
#[must_use = "a layer does nothing until it is registered"]
pub struct Compression {
    rules: Rc<Rules>,
    encoders: Rc<Encoders>,
}

#[derive(Debug, Clone)]
struct Rules {
    min_bytes: u64,
    max_streams: usize,
    other_types: Vec<String>,
}

impl Compression {
    /// The layer, with its defaults.
    pub fn new() -> Self {
        Self {
            rules: Rc::new(Rules {
                min_bytes: 512,
                max_streams: 128,
                other_types: Vec::new(),
            }),
            encoders: Encoders::new(Effort::default()),
        }
    }

    /// Trades time against size.
    pub fn effort(mut self, effort: Effort) -> Self {
        self.encoders = Encoders::new(effort);
        self
    }

    /// Leaves alone a body that is known to be shorter than this: 512 bytes unless set.
    pub fn min_bytes(mut self, min_bytes: u64) -> Self {
        Rc::make_mut(&mut self.rules).min_bytes = min_bytes;
        self
    }

    /// How many large or streamed bodies are compressed at a time: 128 unless set. Further ones go
    /// out as they are. Each holds an encoder until its client has read it all, so this bounds the
    /// memory that slow clients can take.
    pub fn max_streams(mut self, max_streams: usize) -> Self {
        Rc::make_mut(&mut self.rules).max_streams = max_streams;
        self
    }

    /// Compresses bodies of `media_type` too.
    pub fn also_type(mut self, media_type: &str) -> Self {
        let rules = Rc::make_mut(&mut self.rules);
        rules.other_types.push(essence(media_type).to_owned());
        self
    }

    fn transform(&self, req: &Request<'_>, response: &mut Response) {
        let coding = || preferred(req.headers(), CODINGS);
        match response.status().as_u16() {
            ..200 | 204 | 205 => {}
            // A 304 need not say what its body would have been, so it may have been compressed.
            304 => {
                vary_on(response, "Accept-Encoding");
                if coding().is_some() {
                    validators::fit_not_modified(req, response);
                }
            }
            // The parts' own type does not show, so the whole may have been compressed.
            206 if is_multipart(response) => vary_on(response, "Accept-Encoding"),
            _ if !self.rules.suit(response) => {}
            status => {
                vary_on(response, "Accept-Encoding");
                if let Some(coding) = coding()
                    && status != 206
                    && !response.headers().contains("content-range")
                {
                    self.compress(req, response, coding);
                }
            }
        }
    }

    fn compress(&self, req: &Request<'_>, response: &mut Response, coding: &'static Coding) {
        if validators::client_has_compressed_copy(req, response) {
            response.set_status(StatusCode::NOT_MODIFIED);
            response.set_body("");
        } else if self.encode_body(response, coding) {
            response.append_header("content-encoding", coding.name);
        } else {
            return;
        }
        validators::fit_compressed(response);
    }

    /// Replaces the body with its compressed form, and says whether it did.
    fn encode_body(&self, response: &mut Response, coding: &'static Coding) -> bool {
        let at_hand = response.body_bytes();
        let body = match at_hand.filter(|bytes| bytes.len() <= MAX_AT_ONCE_BYTES) {
            Some(bytes) => self.encoders.shrink(coding, bytes).map(Into::into),
            None => self
                .encoders
                .admit_stream(self.rules.max_streams)
                .map(|ticket| stream::compressed(response.take_body(), coding, ticket)),
        };
        body.map(|body| response.set_body(body)).is_some()
    }
}

impl Default for Compression {
    fn default() -> Self {
        Self::new()
    }
}

impl Layer for Compression {
    fn call(&self, req: &Request<'_>, next: Next<'_>) -> Answer {
        let layer = self.clone();
        next.run(req)
            .map(req, move |req, response| layer.transform(req, response))
    }
}

impl Rules {
    /// Whether this resource is one that is compressed for a client that accepts it.
    fn suit(&self, response: &Response) -> bool {
        let headers = response.headers();
        let tiny = response.body_length().is_some_and(|n| n < self.min_bytes);
        (!tiny || response.status() == StatusCode::PARTIAL_CONTENT)
            && (headers.get_str("content-type")).is_some_and(|value| self.cover(essence(value)))
            && !BOUND_TO_THE_BYTES.iter().any(|name| headers.contains(name))
            && !headers.has_token("cache-control", "no-transform")
    }

    fn cover(&self, media_type: &str) -> bool {
        let (kind, subtype) = media_type.split_once('/').unwrap_or_default();
        if kind.eq_ignore_ascii_case("text") {
            return !subtype.eq_ignore_ascii_case("event-stream");
        }
        let syntax = subtype.rsplit('+').next().unwrap_or_default();
        (COMPRESSIBLE_SUBTYPES.iter()).any(|known| known.eq_ignore_ascii_case(syntax))
            || (self.other_types.iter()).any(|other| other.eq_ignore_ascii_case(media_type))
    }
}

fn is_multipart(response: &Response) -> bool {
    let media_type = response.header("content-type").map(essence);
    media_type.is_some_and(|media_type| media_type.eq_ignore_ascii_case("multipart/byteranges"))
}

/// A media type without its parameters.
fn essence(media_type: &str) -> &str {
    let essence = media_type.split(';').next();
    essence.unwrap_or_default().trim_ascii()
}
