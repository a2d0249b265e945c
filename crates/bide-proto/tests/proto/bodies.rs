//! Request bodies, their trailers, and `100 Continue`.

use bide_proto::Refusal::{self, *};
use bide_proto::{Event, Limits};

use crate::support::{CHUNKED, Driver, GET, assert_refused, every_way, post, served};

#[track_caller]
fn assert_chunks_refused(chunks: &str, refusal: Refusal) {
    assert_refused(format!("{CHUNKED}{chunks}"), refusal);
}

#[test]
fn a_sized_body_ends_at_its_length() {
    let request = served(post("Content-Length: 005") + "hello");
    assert_eq!(
        (request.body_length, &*request.body),
        (Some(5), &b"hello"[..])
    );
}

#[test]
fn a_request_with_no_framing_has_no_body_and_no_end_event() {
    for request in [post("A: b"), post("Content-Length: 0")] {
        let mut driver = Driver::new();
        let received = driver
            .connection
            .receive(request.as_bytes(), 0, &driver.limits);
        assert!(matches!(received, Ok((_, Event::Head(head))) if head.body_length() == Some(0)));
        assert!(!driver.connection.is_receiving_body() && driver.is_paused());
    }
}

#[test]
fn framing_does_not_depend_on_the_method() {
    let input = format!(
        "GET / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n{GET}",
        GET.len()
    );
    assert_eq!(served(input).body, GET.as_bytes());
}

#[test]
fn chunks_are_joined() {
    let request = served(
        post("transfer-encoding: Chunked") + "2\r\n\r\n\r\n00A\r\n0123456789\r\n000\r\n\r\n",
    );
    assert_eq!(
        (request.body_length, &*request.body),
        (None, &b"\r\n0123456789"[..])
    );
}

#[test]
fn extensions_are_ignored() {
    for extension in [
        ";a",
        ";a=b;c",
        " \t; a = b ;c ;d",
        r#";a="; \" \\ é";b="""#,
        r#";a="b" ;c"#,
    ] {
        let request = served(format!(
            "{CHUNKED}1{extension}\r\nx\r\n0{extension}\r\n\r\n"
        ));
        assert_eq!(request.body, b"x");
    }
}

#[test]
fn a_size_must_be_one_hexadecimal_number() {
    for size in [
        "\r",
        ";a",
        " 1",
        "+1",
        "-1",
        "0x1",
        "1_0",
        "g",
        "10000000000000000",
    ] {
        assert_chunks_refused(size, InvalidChunkSize);
    }
}

#[test]
fn a_malformed_extension_is_refused() {
    let extensions = " \r| 1|;\r|;;|;=b|;a=\r|;a \r|;a b|;a=b c|;a=b \r|;a=b\"|;a=\"b\r|;a=\"b\"c|;a=\"\\\r|;a=\"\0|;\0|;é";
    for extension in extensions.split('|') {
        assert_chunks_refused(&format!("1{extension}"), InvalidChunkExtension);
    }
}

#[test]
fn chunk_lines_need_both_cr_and_lf() {
    for chunks in [
        "1\n",
        "1;a\n",
        "1;a=\"b\n",
        "1;a=\"\\\n",
        "0\r\n\n",
        "0\r\nA: b\n",
    ] {
        assert_chunks_refused(chunks, BareLineFeed);
    }
    assert_chunks_refused("1\rx", BareCarriageReturn);
}

#[test]
fn data_must_end_where_its_size_says() {
    for chunks in ["1\r\nxy", "1\r\nx\n", "1\r\nx\r0", "2\r\nx\r\n"] {
        assert_chunks_refused(chunks, InvalidChunkEnd);
    }
}

#[test]
fn a_length_over_the_limit_is_refused_at_the_head() {
    let limits = Limits {
        max_body_bytes: 4,
        ..Limits::default()
    };
    assert_eq!(
        every_way(post("Content-Length: 4") + "abcd", &limits).refusal,
        None
    );
    let seen = every_way(post("Content-Length: 5"), &limits);
    assert_eq!((seen.requests.len(), seen.refusal), (0, Some(BodyTooLarge)));
}

#[test]
fn chunks_over_the_limit_give_the_good_ones_and_then_fail() {
    let limits = Limits {
        max_body_bytes: 4,
        ..Limits::default()
    };
    for last in ["1", "ffffffffffffffff"] {
        let seen = every_way(
            format!("{CHUNKED}2\r\nab\r\n2\r\ncd\r\n{last}\r\n"),
            &limits,
        );
        assert_eq!(
            (&*seen.requests[0].body, seen.refusal),
            (&b"abcd"[..], Some(BodyTooLarge))
        );
    }
}

#[test]
fn framing_that_far_outweighs_its_data_is_refused() {
    assert_chunks_refused(&"0".repeat(17_000), ChunkOverhead);
    assert_chunks_refused(&format!("1;{}", "a".repeat(17_000)), ChunkOverhead);
    assert_chunks_refused(
        &format!("1;{}\r\nx\r\n", "a".repeat(1000)).repeat(17),
        ChunkOverhead,
    );
}

#[test]
fn any_number_of_tiny_or_signed_chunks_is_served() {
    let signed = format!(
        "80;chunk-signature={}\r\n{}\r\n",
        "f".repeat(64),
        "x".repeat(128)
    );
    for chunks in ["1\r\nx\r\n".repeat(4000), signed.repeat(250)] {
        served(format!("{CHUNKED}{chunks}0\r\n\r\n"));
    }
}

#[test]
fn trailers_are_kept_apart_from_headers() {
    let request = served(format!("{CHUNKED}0\r\nDigest: x \r\n\r\n"));
    assert_eq!(request.trailers, [("Digest".into(), b"x".into())]);
    assert_eq!(request.headers.len(), 2);
}

#[test]
fn trailers_have_the_strictness_and_limits_of_headers() {
    assert_chunks_refused("0\r\nA : b", InvalidFieldName);
    assert_chunks_refused("0\r\nGET / HTTP/1.1\r\n", InvalidFieldName);
    assert_chunks_refused("0\r\nA: \0", InvalidFieldValue);
    assert_chunks_refused("0\r\nA: b\r\n c", FoldedLine);
    assert_chunks_refused(&format!("0\r\n{}", "A: b\r\n".repeat(101)), TooManyTrailers);
    assert_chunks_refused(
        &format!("0\r\nA: {}", "b".repeat(16 * 1024)),
        TrailersTooLarge,
    );
}

#[test]
fn trailers_cannot_frame_or_route() {
    for line in ["Content-Length: 1", "transfer-encoding: chunked", "HOST: b"] {
        assert_chunks_refused(&format!("0\r\n{line}\r\n\r\n"), ForbiddenTrailer);
    }
}

#[test]
fn a_failed_body_never_ends_and_its_answer_closes() {
    let mut driver = Driver::after(CHUNKED);
    assert_eq!(driver.feed("z"), Err(InvalidChunkSize));
    assert!(!driver.connection.is_receiving_body() && driver.is_paused());
    driver.send_whole(200, "");
    assert!(driver.connection.is_closing());
}

#[test]
fn continue_is_sent_once_and_only_when_asked_for() {
    let request = post("Expect: 100-Continue\r\nContent-Length: 1");
    assert!(served(request.clone() + "x").expects_continue);
    let mut driver = Driver::after(&request);
    driver.connection.send_continue(&mut driver.out);
    driver.connection.send_continue(&mut driver.out);
    assert_eq!(driver.sent(), "HTTP/1.1 100 Continue||");
}

#[test]
fn continue_is_not_sent_unexpected_or_to_http_10_or_for_no_body() {
    for request in [
        post("Content-Length: 1") + "x",
        post("Expect: 100-continue"),
        "POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nx".into(),
    ] {
        assert!(!served(&request).expects_continue);
        let mut driver = Driver::after(&request);
        driver.connection.send_continue(&mut driver.out);
        assert_eq!(driver.sent(), "");
    }
}

#[test]
fn continue_is_not_sent_once_a_response_has_begun() {
    for body in ["", "x"] {
        let mut driver = Driver::after(&(post("Expect: 100-continue\r\nContent-Length: 1") + body));
        driver.send_head(401, Some(0));
        driver.connection.send_continue(&mut driver.out);
        driver.end();
        driver.connection.send_continue(&mut driver.out);
        assert!(!driver.sent().contains("100"));
    }
}

#[test]
fn a_response_before_the_end_of_the_body_closes() {
    for request in [post("Content-Length: 2") + "x", format!("{CHUNKED}0\r\n")] {
        let mut driver = Driver::after(&request);
        driver.send_head(401, Some(0));
        assert!(driver.sent().contains("|Connection: close|"));
        assert!(!driver.connection.is_receiving_body() && driver.is_paused());
        driver.end();
        assert!(driver.connection.is_closing());
    }
}

#[test]
fn a_response_after_the_last_byte_need_not_wait_for_the_end_event() {
    let mut driver = Driver::after(&post("Content-Length: 1"));
    driver.connection.receive(b"x", 0, &driver.limits).unwrap();
    driver.send_whole(200, "");
    assert!(driver.connection.is_idle());
}
