//! Heads that are refused. An input that stops short shows that the refusal does not wait for more.

use bide_proto::Limits;
use bide_proto::Refusal::{self, *};

use crate::support::{Driver, GET, asking, assert_refused, every_way, post};

#[test]
fn a_tls_hello_is_refused_at_its_first_byte() {
    assert_refused(b"\x16", TlsHandshake);
}

#[test]
fn a_bare_line_feed_is_refused_wherever_it_is() {
    let valid = "\r\nGET / HTTP/1.1\r\nHost: a\r\nEmpty:\r\nBlank: b \r\nLast: c\r\n\r\n";
    for start in [0, 2] {
        let valid = &valid[start..];
        for (at, _) in valid.match_indices('\r') {
            assert_refused(
                format!("{}{}", &valid[..at], &valid[at + 1..]),
                BareLineFeed,
            );
            assert_refused(format!("{}\n", &valid[..at]), BareLineFeed);
        }
    }
}

#[test]
fn a_bare_carriage_return_is_refused() {
    assert_refused("\rG", BareCarriageReturn);
    assert_refused("GET / HTTP/1.1\rH", BareCarriageReturn);
    assert_refused(post("A: b\rContent-Length: 1"), BareCarriageReturn);
    assert_refused("GET / HTTP/1.0\r\n\r\r", BareCarriageReturn);
}

#[test]
fn endless_blank_lines_are_refused() {
    assert_refused("\r\n".repeat(9) + GET, TooManyBlankLines);
}

#[test]
fn a_method_must_be_a_token() {
    for start in [" GET", "GET\t", "G(", "\0", "GET\r", "é"] {
        assert_refused(start, InvalidMethod);
    }
}

#[test]
fn an_overlong_method_is_not_implemented() {
    assert_refused("A".repeat(65), MethodTooLong);
    assert_refused(asking(&("A".repeat(65) + " /")), MethodTooLong);
}

#[test]
fn a_target_must_have_one_of_the_four_forms() {
    let targets =
        "x ?x b:80 *x ftp://b/ http:/b http:// http:///x http://u@b/ http://b:x/ http://b\\c/";
    for target in targets.split(' ') {
        assert_refused(asking(&format!("GET {target}")), InvalidTarget);
    }
    assert_refused("GET  ", InvalidTarget);
}

#[test]
fn connect_must_name_a_host_and_a_port() {
    for target in [
        "/",
        "b",
        "b:",
        ":80",
        "b:65536",
        "b:80/",
        "u@b:80",
        "http://b:80",
    ] {
        assert_refused(asking(&format!("CONNECT {target}")), InvalidTarget);
    }
}

#[test]
fn a_target_has_no_fragment_control_byte_or_broken_utf8() {
    for target in [
        "/#",
        "/?a#b",
        "/a-rather-long-path#b",
        "http://b#c",
        "/\0",
        "/\t",
        "/\x7f",
    ] {
        assert_refused(asking(&format!("GET {target}")), InvalidTarget);
    }
    assert_refused(b"GET /\xff HTTP/1.0\r\n\r\n", InvalidTarget);
}

#[test]
fn an_asterisk_needs_options() {
    assert_refused(asking("GET *"), AsteriskWithoutOptions);
}

#[test]
fn a_malformed_version_is_a_bad_request() {
    for rest in [
        "\r",
        " b H",
        "  ",
        " http",
        " HTTP/1\r",
        " HTTP/1.10",
        " HTTP/1.1 ",
        " HTTP/#",
        " HTTP/2\r",
    ] {
        assert_refused(format!("GET /a{rest}"), InvalidVersion);
    }
}

#[test]
fn another_major_version_is_not_supported() {
    assert_refused("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", UnsupportedVersion);
    assert_refused("GET / HTTP/0.9\r", UnsupportedVersion);
    assert_refused("GET / HTTP/3.0\r\nHost: a\r\n\r\n", UnsupportedVersion);
}

#[test]
fn a_name_must_be_a_token_right_before_its_colon() {
    for line in ["A : b", "A\t: b", ": b", "A", "A(: b", "Ä: b", "A\0: b"] {
        assert_refused(post(line), InvalidFieldName);
    }
}

#[test]
fn a_control_byte_is_refused_at_any_place_in_a_value() {
    for byte in (0..0x20)
        .chain([0x7f])
        .map(char::from)
        .filter(|c| !"\t\r\n".contains(*c))
    {
        for at in [0, 1, 17, 40] {
            let (before, after) = ("x".repeat(at), "x".repeat(40 - at));
            assert_refused(
                post(&format!("A: {before}{byte}{after}")),
                InvalidFieldValue,
            );
        }
    }
}

#[test]
fn a_folded_line_is_refused() {
    assert_refused(post("A: b\r\n c"), FoldedLine);
    assert_refused(post("A: b\r\n\tc"), FoldedLine);
    assert_refused("GET / HTTP/1.1\r\n Host: a\r\n\r\n", FoldedLine);
}

#[test]
fn http_11_needs_a_host_even_with_an_absolute_target() {
    assert_refused("GET / HTTP/1.1\r\n\r\n", MissingHost);
    assert_refused("GET http://a/ HTTP/1.1\r\n\r\n", MissingHost);
}

#[test]
fn a_repeated_host_is_refused_even_if_it_agrees() {
    assert_refused(post("host: a"), RepeatedHost);
}

#[test]
fn an_empty_or_malformed_host_is_refused() {
    for host in
        "|a b|a,b|a/b|u@a|a:b|:80|a:1:2|a:-1|a:65536|a?|a#|a%|a%zz|é|::1|[::1|[x]|[::1]x|<a>"
            .split('|')
    {
        for version in ["1.0", "1.1"] {
            assert_refused(
                format!("GET / HTTP/{version}\r\nHost: {host}\r\n\r\n"),
                InvalidHost,
            );
        }
    }
}

#[test]
fn a_length_must_be_one_plain_number() {
    for length in [
        "",
        "+1",
        "-1",
        "0x1",
        "1.0",
        "1 1",
        "1,1",
        "1,",
        "1_0",
        "١",
        "18446744073709551616",
    ] {
        assert_refused(
            post(&format!("Content-Length: {length}")),
            InvalidContentLength,
        );
    }
}

#[test]
fn a_repeated_length_is_refused_even_if_it_agrees() {
    assert_refused(
        post("Content-Length: 1\r\ncontent-length: 1"),
        RepeatedContentLength,
    );
}

#[test]
fn a_length_with_a_transfer_encoding_is_refused() {
    assert_refused(
        post("Content-Length: 0\r\nTransfer-Encoding: chunked"),
        ConflictingFraming,
    );
    assert_refused(
        post("Transfer-Encoding: identity\r\nContent-Length: 1"),
        ConflictingFraming,
    );
}

#[test]
fn a_transfer_encoding_that_leaves_the_end_in_doubt_is_a_bad_request() {
    let codings = "|gzip|identity|xchunked|\"chunked\"|chunked;a=b|chunked,|,chunked|chunked, gzip|\
        chunked, chunked|chunked\r\nTransfer-Encoding: chunked|chunked\r\nTransfer-Encoding:";
    for coding in codings.split('|') {
        assert_refused(
            post(&format!("Transfer-Encoding: {coding}")),
            InvalidTransferEncoding,
        );
    }
}

#[test]
fn another_coding_under_chunked_is_not_implemented() {
    for coding in ["gzip, chunked", "gzip\r\nTransfer-Encoding: chunked"] {
        assert_refused(
            post(&format!("Transfer-Encoding: {coding}")),
            UnsupportedTransferEncoding,
        );
    }
}

#[test]
fn http_10_has_no_transfer_encoding() {
    assert_refused(
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        TransferEncodingInHttp10,
    );
}

#[test]
fn connect_has_no_body() {
    for line in ["Content-Length: 1", "Transfer-Encoding: chunked"] {
        assert_refused(
            format!("CONNECT a:1 HTTP/1.1\r\nHost: a\r\n{line}\r\n\r\n"),
            ConnectWithBody,
        );
    }
}

#[test]
fn an_unknown_expectation_fails() {
    assert_refused(post("Expect: 200-ok"), UnsupportedExpectation);
    assert_refused(post("Expect: 100-continue, more"), UnsupportedExpectation);
}

#[test]
fn limits_do_not_wait_for_the_end_of_the_head() {
    assert_refused(format!("GET {}", "/".repeat(8 * 1024 + 1)), TargetTooLong);
    assert_refused(
        format!("GET / HTTP/1.1\r\n{}A", "A: b\r\n".repeat(100)),
        TooManyHeaders,
    );
    assert_refused(format!("{:b<16384}", "GET / HTTP/1.1\r\nA: "), HeadTooLarge);
}

#[test]
fn a_target_that_fills_a_small_head_is_named_as_the_cause() {
    let limits = Limits {
        max_head_bytes: 32,
        ..Limits::default()
    };
    let seen = every_way(asking(&format!("GET {}", "/".repeat(40))), &limits);
    assert_eq!(seen.refusal, Some(TargetTooLong));
}

#[test]
fn a_refusal_stops_reading_and_its_answer_closes() {
    let mut driver = Driver::new();
    assert_eq!(driver.feed("GET / HTTP/1.1\r\n\r\n"), Err(MissingHost));
    assert!(driver.is_paused() && !driver.connection.is_closing());
    driver.send_whole(400, "no");
    assert_eq!(
        driver.sent(),
        "HTTP/1.1 400 Bad Request|Content-Length: 2|Connection: close||no"
    );
    assert!(driver.is_paused() && driver.connection.is_closing());
}

#[test]
fn a_refused_head_request_gets_no_body() {
    let mut driver = Driver::new();
    assert_eq!(driver.feed("HEAD / HTTP/1.1\r\n\r\n"), Err(MissingHost));
    assert_eq!(driver.send_whole(400, "no"), 0);
}

#[test]
fn refusals_have_their_statuses_and_names() {
    let expected: [(Refusal, u16, &str); 12] = [
        (ConflictingFraming, 400, "conflicting-framing"),
        (InvalidTransferEncoding, 400, "invalid-transfer-encoding"),
        (HeadTimeout, 408, "head-timeout"),
        (BodyStalled, 408, "body-stalled"),
        (BodyTooLarge, 413, "body-too-large"),
        (TargetTooLong, 414, "target-too-long"),
        (UnsupportedExpectation, 417, "unsupported-expectation"),
        (HeadTooLarge, 431, "head-too-large"),
        (TooManyTrailers, 431, "too-many-trailers"),
        (MethodTooLong, 501, "method-too-long"),
        (
            UnsupportedTransferEncoding,
            501,
            "unsupported-transfer-encoding",
        ),
        (UnsupportedVersion, 505, "unsupported-version"),
    ];
    for (refusal, status, name) in expected {
        assert_eq!((refusal.status().as_u16(), refusal.name()), (status, name));
    }
}
