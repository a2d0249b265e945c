//! The four forms of request target (RFC 9112, section 3.2), and hosts (RFC 3986, section 3.2).
//!
//! A path or query may hold any visible character, because browsers and curl leave many unescaped
//! that the grammar forbids. The exception is `#`: no client sends it, and proxies disagree on it.

use std::net::Ipv6Addr;

use memchr::{memchr, memchr2};

use crate::Refusal;
use crate::head::Verb;
use crate::syntax::{ByteSet, decimal};

/// Where a target's path lies. Any scheme and authority come before it, and any query after.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    path_start: u32,
    path_end: u32,
}

impl Parts {
    /// Checks that `target` has a form that `verb` takes, and finds its path.
    #[inline(always)]
    pub(crate) fn parse(verb: Verb, target: &str) -> Result<Self, Refusal> {
        let target = target.as_bytes();
        let path_start = match target {
            [b'/', ..] if verb != Verb::Connect => 0,
            _ => path_start_in_other_forms(verb, target)?,
        };
        let path_end = match find_end_of_path(target) {
            None => target.len(),
            Some(at) if memchr(b'#', &target[at..]).is_none() => at,
            Some(_) => return Err(Refusal::InvalidTarget),
        };
        Ok(Self {
            path_start: path_start as u32,
            path_end: path_end as u32,
        })
    }

    #[inline]
    pub(crate) fn authority(self, target: &str) -> Option<&str> {
        match &target[..self.path_start as usize] {
            "" => None,
            before_path => before_path.rsplit('/').next(),
        }
    }

    #[inline]
    pub(crate) fn path(self, target: &str) -> &str {
        &target[self.path_start as usize..self.path_end as usize]
    }

    #[inline]
    pub(crate) fn query(self, target: &str) -> Option<&str> {
        target[self.path_end as usize..].strip_prefix('?')
    }
}

#[inline(always)]
fn find_end_of_path(target: &[u8]) -> Option<usize> {
    // Below the width of a vector, memchr is a plain loop behind an indirect call.
    match target.len() {
        ..16 => target.iter().position(|&byte| matches!(byte, b'?' | b'#')),
        _ => memchr2(b'?', b'#', target),
    }
}

#[cold]
fn path_start_in_other_forms(verb: Verb, target: &[u8]) -> Result<usize, Refusal> {
    match (verb, target) {
        (Verb::Options, b"*") => Ok(0),
        (_, b"*") => Err(Refusal::AsteriskWithoutOptions),
        (Verb::Connect, _) => match after_host(target) {
            Some([b':', port @ ..]) if is_port(port) => Ok(target.len()),
            _ => Err(Refusal::InvalidTarget),
        },
        _ => absolute_path_start(target).ok_or(Refusal::InvalidTarget),
    }
}

fn absolute_path_start(target: &[u8]) -> Option<usize> {
    let (scheme, rest) = target.split_at(memchr(b':', target)?);
    let rest = rest.strip_prefix(b"://")?;
    let (authority, path) = rest.split_at(memchr2(b'/', b'?', rest).unwrap_or(rest.len()));
    let is_http = scheme.eq_ignore_ascii_case(b"http") || scheme.eq_ignore_ascii_case(b"https");
    (is_http && is_authority(authority)).then_some(target.len() - path.len())
}

/// Whether `text` is a host with an optional port, and no user name.
#[inline(always)]
pub(crate) fn is_authority(text: &[u8]) -> bool {
    match after_host(text) {
        Some([] | [b':']) => true,
        Some([b':', port @ ..]) => is_port(port),
        _ => false,
    }
}

#[inline]
fn is_port(digits: &[u8]) -> bool {
    match digits.len() {
        1..=4 => digits.iter().all(u8::is_ascii_digit),
        _ => decimal(digits).is_some_and(|port| port <= u16::MAX.into()),
    }
}

/// What follows the host that `text` starts with, if it starts with one.
#[inline(always)]
fn after_host(text: &[u8]) -> Option<&[u8]> {
    // The grammar also allows a comma, which is how a proxy joins two Host headers into one.
    static NAME: ByteSet = ByteSet::alphanumeric_and(b"-._~!$&'()*+;=");

    let mut rest = text;
    loop {
        while let [byte, after @ ..] = rest
            && NAME.has(*byte)
        {
            rest = after;
        }
        match rest {
            [b'%', a, b, after @ ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => {
                rest = after
            }
            _ if rest.len() < text.len() => return Some(rest),
            _ => return after_ipv6_literal(text),
        }
    }
}

#[cold]
fn after_ipv6_literal(text: &[u8]) -> Option<&[u8]> {
    let (address, rest) = str::from_utf8(text.strip_prefix(b"[")?)
        .ok()?
        .split_once(']')?;
    address.parse::<Ipv6Addr>().ok().map(|_| rest.as_bytes())
}
