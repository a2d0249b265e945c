//! From the bytes of a head to what they mean: its target, its framing, its connection's fate.
//!
//! There are two ways in. [`head_at_once`] takes the common case, a whole and ordinary head, in one
//! pass of httparse, and declines all else without saying why. What it declines goes through the
//! [`Scanner`](crate::scan::Scanner), which defines the syntax, and then [`scanned_head`]. Both
//! leave meaning to [`Notes`].

use std::mem::MaybeUninit;

use crate::fields::{NameFilter, split_fields};
use crate::head::{Flags, Summary, Verb, field_lines};
use crate::scan::MAX_METHOD_BYTES;
use crate::syntax::{checked_str, decimal, is_word, members};
use crate::target::{Parts, is_authority};
use crate::{Fields, Head, Limits, Refusal};

/// Heads with more headers than this take the scanner's path. The slots fit one page of stack.
const HEADER_SLOTS: usize = 100;

/// The head that `input` starts with, if it is whole and acceptable.
#[inline(always)]
pub(crate) fn head_at_once<'b>(input: &'b [u8], limits: &Limits) -> Option<Head<'b>> {
    let window = limits.head_window(input);
    let mut slots = [const { MaybeUninit::uninit() }; HEADER_SLOTS];
    let slots = &mut slots[..limits.max_headers.min(HEADER_SLOTS)];
    let mut request = httparse::Request::new(&mut []);
    let Ok(httparse::Status::Complete(len)) = request.parse_with_uninit_headers(window, slots)
    else {
        return None;
    };
    let (bytes, method, target) = (window.get(..len)?, request.method?, request.path?);
    let offset = |text: &str| text.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());

    // httparse skips blank lines and lets a bare LF end a line. Each line ends just before a
    // header's name or at the end of the head, so those are the only places to look.
    if offset(method) != 0
        || !bytes.ends_with(b"\r\n\r\n")
        || method.len() > MAX_METHOD_BYTES
        || target.len() > limits.max_target_bytes
    {
        return None;
    }
    let mut notes = Notes::default();
    for header in &*request.headers {
        if bytes.get(offset(header.name).wrapping_sub(2)) != Some(&b'\r') {
            return None;
        }
        notes.note(header.name.as_bytes(), header.value).ok()?;
    }
    notes
        .conclude(bytes, method, target, request.version? > 0, limits)
        .ok()
}

/// The meaning of a head whose syntax the scanner has passed.
pub(crate) fn scanned_head<'b>(bytes: &'b [u8], limits: &Limits) -> Result<Head<'b>, Refusal> {
    let mut words = bytes.splitn(3, |&byte| byte == b' ');
    let mut word = || words.next().unwrap_or_default();
    let method = checked_str(word());
    let target = str::from_utf8(word()).map_err(|_| Refusal::InvalidTarget)?;
    let http_11 = !word().starts_with(b"HTTP/1.0");

    let mut notes = Notes::default();
    for (name, value) in split_fields(field_lines(bytes, method.len(), target.len())) {
        notes.note(name, value)?;
    }
    notes.conclude(bytes, method, target, http_11, limits)
}

/// The fields of a trailer section whose syntax the scanner has passed.
pub(crate) fn scanned_trailers(bytes: &[u8]) -> Result<Fields<'_>, Refusal> {
    let trailers = Fields::index(&bytes[..bytes.len() - "\r\n".len()]);
    // They mean nothing here, but would to a later hop that merged trailers into headers.
    let forbidden = ["content-length", "transfer-encoding", "host"];
    match forbidden.iter().any(|name| trailers.contains(name)) {
        true => Err(Refusal::ForbiddenTrailer),
        false => Ok(trailers),
    }
}

/// What the headers seen so far say to the server.
#[derive(Default)]
struct Notes<'b> {
    names: NameFilter,
    host: Option<&'b [u8]>,
    content_length: Option<&'b [u8]>,
    has_transfer_encoding: bool,
    has_expect: bool,
    options: ConnectionOptions,
}

impl<'b> Notes<'b> {
    #[inline(always)]
    fn note(&mut self, name: &[u8], value: &'b [u8]) -> Result<(), Refusal> {
        self.names.add(NameFilter::of(name));
        match name.len() {
            4 if is_word(name, b"host") => once(&mut self.host, value, Refusal::RepeatedHost)?,
            6 if is_word(name, b"expect") => self.has_expect = true,
            10 if is_word(name, b"connection") => self.options = self.options.with(value),
            14 if is_word(name, b"content-length") => {
                once(
                    &mut self.content_length,
                    value,
                    Refusal::RepeatedContentLength,
                )?;
            }
            17 if is_word(name, b"transfer-encoding") => self.has_transfer_encoding = true,
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn conclude(
        self,
        bytes: &'b [u8],
        method: &'b str,
        target: &'b str,
        http_11: bool,
        limits: &Limits,
    ) -> Result<Head<'b>, Refusal> {
        let verb = Verb::new(method);
        let parts = Parts::parse(verb, target)?;
        match self.host {
            Some(host) if !is_authority(host) => return Err(Refusal::InvalidHost),
            None if http_11 => return Err(Refusal::MissingHost),
            _ => {}
        }

        let lines = field_lines(bytes, method.len(), target.len());
        let fields = || Fields {
            lines,
            names: self.names,
        };
        let chunked = self.has_transfer_encoding;
        let length = match self.content_length {
            _ if chunked && !http_11 => return Err(Refusal::TransferEncodingInHttp10),
            Some(_) if chunked => return Err(Refusal::ConflictingFraming),
            Some(digits) => decimal(digits).ok_or(Refusal::InvalidContentLength)?,
            None if chunked => check_transfer_encoding(fields()).map(|()| 0)?,
            None => 0,
        };
        let has_body = chunked || length > 0;
        if has_body && verb == Verb::Connect {
            return Err(Refusal::ConnectWithBody);
        }
        if length > limits.max_body_bytes {
            return Err(Refusal::BodyTooLarge);
        }

        // HTTP/1.0 has neither expectations nor upgrades (RFC 9110, sections 10.1.1 and 7.8).
        let expects = self.has_expect && expects_continue(fields())? && http_11;
        let upgrade = self.options.upgrade && http_11 && names_a_protocol(fields());
        let keep_alive = !self.options.close && (http_11 || self.options.keep_alive);
        let mut flags = Flags::default();
        flags.set(Flags::HTTP_11, http_11);
        flags.set(Flags::KEEP_ALIVE, keep_alive);
        flags.set(Flags::CHUNKED, chunked);
        flags.set(Flags::CONTINUE, expects && (has_body || upgrade));
        flags.set(Flags::UPGRADE, upgrade);
        flags.set(Flags::HEAD, verb == Verb::Head);
        flags.set(Flags::CONNECT, verb == Verb::Connect);

        let summary = Summary {
            names: self.names,
            length,
            parts,
            target_len: target.len() as u32,
            method_len: method.len() as u8,
            verb,
            flags,
        };
        Ok(Head {
            method: method.as_bytes(),
            target,
            lines,
            summary,
        })
    }
}

#[inline]
fn once<T>(slot: &mut Option<T>, value: T, repeated: Refusal) -> Result<(), Refusal> {
    slot.replace(value).map_or(Ok(()), |_| Err(repeated))
}

/// The options of the `Connection` header that the server acts on.
#[derive(Clone, Copy, Default)]
struct ConnectionOptions {
    close: bool,
    keep_alive: bool,
    upgrade: bool,
}

impl ConnectionOptions {
    #[inline(always)]
    fn with(self, value: &[u8]) -> Self {
        match is_word(value, b"keep-alive") {
            true => Self {
                keep_alive: true,
                ..self
            },
            false => self.with_list(value),
        }
    }

    /// Splits at every comma, unlike other lists: an odd quote must not hide a `close`.
    fn with_list(mut self, value: &[u8]) -> Self {
        for option in value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
            self.close |= is_word(option, b"close");
            self.keep_alive |= is_word(option, b"keep-alive");
            self.upgrade |= is_word(option, b"upgrade");
        }
        self
    }
}

/// Accepts a lone `chunked`. Another coding under it is unsupported; with anything else, the body's
/// end cannot be known for sure (RFC 9112, sections 6.1 and 6.3).
fn check_transfer_encoding(fields: Fields<'_>) -> Result<(), Refusal> {
    let is_chunked = |coding: &[u8]| is_word(coding, b"chunked");
    let lines = fields.get_all("transfer-encoding");
    if lines.clone().map(is_chunked).eq([true]) {
        return Ok(());
    }
    let mut codings = lines.flat_map(members);
    match (codings.position(is_chunked), codings.next()) {
        (Some(1..), None) => Err(Refusal::UnsupportedTransferEncoding),
        _ => Err(Refusal::InvalidTransferEncoding),
    }
}

fn expects_continue(fields: Fields<'_>) -> Result<bool, Refusal> {
    fields.list("expect").try_fold(false, |_, expectation| {
        let known = is_word(expectation, b"100-continue");
        known.then_some(true).ok_or(Refusal::UnsupportedExpectation)
    })
}

#[cold]
fn names_a_protocol(fields: Fields<'_>) -> bool {
    fields.list("upgrade").next().is_some()
}
