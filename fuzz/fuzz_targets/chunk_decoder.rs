//! The chunk decoder undoes an encoder that uses the whole grammar.
//!
//! The input is chunks parted by `|`. The bits of a chunk's first byte choose how it is framed.

#![no_main]

#[path = "../../crates/bide-proto/tests/proto/transcript.rs"]
mod transcript;

use bide_proto::{Limits, Refusal};
use transcript::play;

const HEAD: &[u8] = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut wire, mut body, mut last_style) = (HEAD.to_vec(), Vec::new(), 0);
    for chunk in input.split(|&byte| byte == b'|') {
        if let [style, data @ ..] = chunk
            && !data.is_empty()
        {
            size_line(data, *style, &mut wire);
            wire.extend(data.iter().chain(b"\r\n"));
            body.extend(data);
            last_style = *style;
        }
    }
    size_line(&[], last_style, &mut wire);
    let trailer = text(&body).collect::<Vec<_>>().trim_ascii().to_vec();
    let trailers = vec![("Sum".to_owned(), trailer); usize::from(last_style % 3)];
    for (name, value) in &trailers {
        wire.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
    }
    wire.extend(b"\r\n");
    let end = wire.len();
    wire.extend(b"GET /next HTTP/1.0\r\n\r\n");

    let reads = || input.iter().map(|&byte| usize::from(byte % 32));
    let mut limits = Limits {
        max_body_bytes: body.len() as u64,
        ..Limits::default()
    };
    let seen = play(&wire, reads(), &limits);
    let [request, next] = &seen.requests[..] else {
        panic!("{seen:?}")
    };
    assert_eq!((&request.body, &request.trailers), (&body, &trailers));
    assert_eq!((request.end, &*next.path), (Some(end), "/next"));

    let cut_short = play(&wire[..end - 1], reads(), &limits);
    assert_eq!((cut_short.requests[0].end, cut_short.refusal), (None, None));

    if !body.is_empty() {
        limits.max_body_bytes -= 1;
        let seen = play(&wire, reads(), &limits);
        assert_eq!(seen.refusal, Some(Refusal::BodyTooLarge));
        assert!(body[..body.len() - 1].starts_with(&seen.requests[0].body));
    }
});

fn size_line(data: &[u8], style: u8, wire: &mut Vec<u8>) {
    let bit = |place: u8| style >> place & 1 == 1;
    let width = if bit(0) { 18 } else { 0 };
    let size = format!("{:0width$x}", data.len());
    wire.extend(if bit(1) { size.to_uppercase() } else { size }.bytes());

    let blank = if bit(2) { " \t" } else { "" };
    if bit(3) {
        wire.extend(format!("{blank};{blank}flag").bytes());
    }
    if bit(4) {
        wire.extend(format!("{blank};key{blank}={blank}to.ken").bytes());
    }
    if bit(5) {
        wire.extend(format!("{blank};q={blank}\"").bytes());
        for byte in text(data) {
            if bit(6) || matches!(byte, b'"' | b'\\') {
                wire.push(b'\\');
            }
            wire.push(byte);
        }
        wire.push(b'"');
    }
    wire.extend(b"\r\n");
}

fn text(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes
        .iter()
        .copied()
        .filter(|&byte| byte == b'\t' || !byte.is_ascii_control())
}
