//! Framing, the headers that the server writes, persistence and tunnels.

use std::time::{Duration, UNIX_EPOCH};

use bide_proto::{Date, Event, Framing, ResponseHead};
use http::StatusCode;

use crate::support::{Driver, GET, asking, post};

const GET_10: &str = "GET / HTTP/1.0\r\n\r\n";
const KEEP_ALIVE_10: &str = "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n";
const UPGRADE: &str = "Connection: keep-alive, Upgrade\r\nUpgrade: websocket";

/// What a whole response to `request` looks like, and whether the connection is kept.
fn answer(request: &str, status: u16) -> (String, bool) {
    let mut driver = Driver::after(request);
    driver.send_whole(status, "hi");
    assert_ne!(driver.connection.is_idle(), driver.connection.is_closing());
    (driver.sent(), driver.connection.is_idle())
}

#[test]
fn the_server_writes_date_and_framing() {
    let mut driver = Driver::after(GET);
    driver.fields.append("A", b"b").unwrap();
    assert_eq!(driver.send_whole(200, "hi"), 2);
    let expected = "HTTP/1.1 200 OK\r\nA: b\r\nDate: Thu, 01 Jan 1970 00:00:00 GMT\r\nContent-Length: 2\r\n\r\nhi";
    assert_eq!(driver.out, expected.as_bytes());
}

#[test]
fn the_date_follows_the_clock_and_survives_any_time() {
    let years = |count: u64| Duration::from_secs(count * 365 * 86_400);
    let mut date = Date::new(UNIX_EPOCH);
    for (time, text) in [
        (
            UNIX_EPOCH + Duration::from_millis(784_111_777_999),
            "Sun, 06 Nov 1994 08:49:37",
        ),
        (
            UNIX_EPOCH + Duration::from_secs(784_111_778),
            "Sun, 06 Nov 1994 08:49:38",
        ),
        (UNIX_EPOCH - years(1), "Thu, 01 Jan 1970 00:00:00"),
        (UNIX_EPOCH + years(20_000), "Fri, 31 Dec 9999 23:59:59"),
    ] {
        date.set(time);
        let mut driver = Driver::after(GET);
        let head = ResponseHead::new(StatusCode::NO_CONTENT, &driver.fields);
        driver.connection.send_head(head, &date, &mut driver.out);
        assert!(
            driver
                .out
                .ends_with(format!("\nDate: {text} GMT\r\n\r\n").as_bytes())
        );
    }
}

#[test]
fn a_status_with_no_reason_keeps_its_space() {
    assert!(answer(GET, 599).0.starts_with("HTTP/1.1 599 |"));
}

#[test]
fn http_11_is_kept_unless_the_client_says_close() {
    assert!(answer(&post("Connection: closed"), 200).1);
    for options in [
        "close",
        "TE,CLOSE",
        "keep-alive\r\nConnection: close",
        "\", close",
    ] {
        let (sent, kept) = answer(&post(&format!("Connection: {options}")), 200);
        assert!(
            !kept && sent.ends_with("|Connection: close||hi"),
            "{options}"
        );
    }
}

#[test]
fn http_10_is_kept_only_if_it_asks() {
    let sent = |option| format!("HTTP/1.1 200 OK|Content-Length: 2|Connection: {option}||hi");
    assert_eq!(answer(GET_10, 200), (sent("close"), false));
    assert_eq!(answer(KEEP_ALIVE_10, 200), (sent("keep-alive"), true));
}

#[test]
fn a_response_can_ask_to_close() {
    let mut driver = Driver::after(GET);
    driver.send_head_with(204, |head| head.close = true);
    assert_eq!(driver.sent(), "HTTP/1.1 204 No Content|Connection: close||");
    assert!(!driver.connection.is_closing());
    driver.end();
    assert!(driver.connection.is_closing());
}

#[test]
fn a_response_with_no_request_closes_and_is_not_chunked() {
    let mut driver = Driver::after(GET);
    driver.send_whole(200, "");
    driver.sent();
    assert_eq!(driver.send_head(503, None), Framing::UntilClose);
    assert_eq!(
        driver.sent(),
        "HTTP/1.1 503 Service Unavailable|Connection: close||"
    );
}

#[test]
fn an_unknown_length_is_chunked_and_an_empty_piece_does_not_end_it() {
    let mut driver = Driver::after(GET);
    assert_eq!(driver.send_head(200, None), Framing::Chunked);
    for piece in ["a", "", "0123456789abcdef0123456789"] {
        driver.send_piece(piece);
    }
    driver.end();
    let expected =
        "HTTP/1.1 200 OK|Transfer-Encoding: chunked||1|a|1a|0123456789abcdef0123456789|0||";
    assert_eq!(driver.sent(), expected);
    assert!(driver.connection.is_idle());
}

#[test]
fn http_10_is_never_sent_chunks() {
    let mut driver = Driver::after(KEEP_ALIVE_10);
    assert_eq!(driver.send_head(200, None), Framing::UntilClose);
    driver.send_piece("hi");
    driver.end();
    assert_eq!(driver.sent(), "HTTP/1.1 200 OK|Connection: close||hi");
    assert!(driver.connection.is_closing());
}

#[test]
fn a_sized_body_counts_down() {
    let mut driver = Driver::after(GET);
    assert_eq!(driver.send_head(200, Some(3)), Framing::Sized);
    driver.send_piece("ab");
    assert_eq!(driver.connection.unsent(), Some(1));
    driver.send_piece("c");
    driver.end();
    assert_eq!(driver.sent(), "HTTP/1.1 200 OK|Content-Length: 3||abc");
    assert!(driver.connection.is_idle());
}

#[test]
fn a_body_that_disagrees_with_its_length_closes() {
    let mut long = Driver::after(GET);
    long.send_head(200, Some(3));
    assert!(long.connection.begin_piece(4, &mut long.out).is_err());
    assert!(long.connection.is_closing());

    let mut short = Driver::after(GET);
    short.send_head(200, Some(3));
    short.send_piece("ab");
    assert!(short.connection.end_response(0, &mut short.out).is_err());
    assert!(short.connection.is_closing());
}

#[test]
fn after_close_nothing_is_framed_not_even_a_last_chunk() {
    let mut driver = Driver::after(GET);
    driver.send_head(200, None);
    driver.send_piece("a");
    driver.sent();
    driver.connection.close();
    assert!(driver.connection.begin_piece(1, &mut driver.out).is_err());
    driver.end();
    assert_eq!(driver.send_whole(500, "oops"), 0);
    assert_eq!(driver.sent(), "");
    assert!(driver.connection.is_closing() && driver.is_paused());
}

#[test]
fn a_second_head_never_lands_inside_a_body() {
    let mut driver = Driver::after(GET);
    driver.send_head(200, Some(100));
    driver.sent();
    assert_eq!(driver.send_head(500, Some(0)), Framing::NoBody);
    assert!(driver.sent().is_empty() && driver.connection.is_closing());
}

#[test]
fn head_gets_the_length_of_get_or_none_and_no_body() {
    let head = asking("HEAD /");
    assert_eq!(
        answer(&head, 200),
        ("HTTP/1.1 200 OK|Content-Length: 2||".into(), true)
    );

    let mut driver = Driver::after(&head);
    assert_eq!(driver.send_head(200, None), Framing::NoBody);
    driver.end();
    assert_eq!(driver.sent(), "HTTP/1.1 200 OK||");
    driver.feed(GET).unwrap();
    assert_eq!(driver.send_whole(200, "hi"), 2);
}

#[test]
fn statuses_that_have_no_body_get_none() {
    assert_eq!(answer(GET, 204), ("HTTP/1.1 204 No Content||".into(), true));
    assert_eq!(
        answer(GET, 304),
        ("HTTP/1.1 304 Not Modified||".into(), true)
    );
    assert_eq!(
        answer(GET, 205),
        (
            "HTTP/1.1 205 Reset Content|Content-Length: 0||".into(),
            true
        )
    );

    let mut driver = Driver::after(GET);
    assert_eq!(driver.send_head(204, None), Framing::NoBody);
    assert!(driver.connection.begin_piece(1, &mut driver.out).is_err());
}

#[test]
fn a_final_1xx_closes_and_is_a_500_to_http_10() {
    assert_eq!(
        answer(GET, 102),
        ("HTTP/1.1 102 Processing|Connection: close||".into(), false)
    );
    assert_eq!(
        answer(KEEP_ALIVE_10, 102),
        (
            "HTTP/1.1 500 Internal Server Error|Content-Length: 0|Connection: close||".into(),
            false
        )
    );
}

#[test]
fn an_upgrade_that_nobody_takes_is_an_ordinary_request() {
    assert_eq!(answer(&post(UPGRADE), 200), answer(GET, 200));
}

#[test]
fn a_response_that_offers_an_upgrade_says_so_in_connection() {
    for (request, options) in [
        (GET, "upgrade"),
        (GET_10, "upgrade, close"),
        (KEEP_ALIVE_10, "upgrade, keep-alive"),
    ] {
        let mut driver = Driver::after(request);
        driver.fields.append("Upgrade", b"websocket").unwrap();
        driver.send_whole(426, "");
        assert!(
            driver
                .sent()
                .ends_with(&format!("|Connection: {options}||"))
        );
    }
}

#[test]
fn only_a_whole_request_that_asked_can_be_tunnelled() {
    let can = |request: &str, status| {
        let status = StatusCode::from_u16(status).unwrap();
        Driver::after(request).connection.can_tunnel(status)
    };
    let with_body = post(&format!("{UPGRADE}\r\nContent-Length: 1"));
    assert!(can(&post(UPGRADE), 101) && !can(&post(UPGRADE), 200));
    assert!(can(&format!("{with_body}x"), 101) && !can(&with_body, 101));
    assert!(!can(&post("Upgrade: websocket"), 101) && !can(&post("Connection: upgrade"), 101));
    assert!(!can(&format!("GET / HTTP/1.0\r\n{UPGRADE}\r\n\r\n"), 101));
    let connect = asking("CONNECT b:1");
    assert!(can(&connect, 200) && !can(&connect, 101) && !can(&connect, 403));
}

#[test]
fn a_tunnel_passes_bytes_both_ways_with_no_deadline_and_then_closes() {
    for (request, status, sent) in [
        (
            post(UPGRADE),
            101,
            "HTTP/1.1 101 Switching Protocols|Connection: upgrade||hi",
        ),
        (asking("CONNECT b:1"), 200, "HTTP/1.1 200 OK||hi"),
    ] {
        let mut driver = Driver::after(&request);
        assert_eq!(
            driver.send_head_with(status, |head| head.tunnel = true),
            Framing::Tunnel
        );
        let received = driver.connection.receive(b"\0\n", 0, &driver.limits);
        assert!(matches!(received, Ok((2, Event::Data(b"\0\n")))));
        let received = driver.connection.receive(b"", 0, &driver.limits);
        assert!(matches!(received, Ok((0, Event::NeedMore))));
        assert_eq!(driver.connection.deadline(&driver.limits), None);
        driver.send_piece("hi");
        driver.end();
        assert_eq!(driver.sent(), sent);
        assert!(driver.connection.is_closing());
    }
}

#[test]
fn an_expected_continue_comes_before_a_101() {
    let mut driver = Driver::after(&post(&format!("{UPGRADE}\r\nExpect: 100-continue")));
    driver.send_head_with(101, |head| head.tunnel = true);
    assert!(
        driver
            .sent()
            .starts_with("HTTP/1.1 100 Continue||HTTP/1.1 101 ")
    );
}

#[test]
fn a_tunnel_that_was_not_asked_for_closes() {
    let mut driver = Driver::after(GET);
    assert_eq!(
        driver.send_head_with(101, |head| head.tunnel = true),
        Framing::NoBody
    );
    driver.end();
    assert!(driver.connection.is_closing());
}

#[test]
fn bytes_behind_an_untaken_connect_are_never_a_request() {
    let connect = asking("CONNECT b:1");
    assert_eq!(
        answer(&connect, 200),
        ("HTTP/1.1 200 OK|Connection: close||".into(), false)
    );
    assert!(!answer(&connect, 403).1);
}
