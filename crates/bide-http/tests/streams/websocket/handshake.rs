use bide_http::testing::Reply;

use super::*;

/// The reply to the good handshake with `from` replaced by `to`.
fn reply_to_edited(from: &str, to: &str) -> Reply {
    let call = String::from_utf8(opening().as_ref().to_vec()).unwrap();
    assert!(call.contains(from));
    let client = hosting(Acceptor::new(), echo).connect();
    client.send(call.replace(from, to));
    client.reply()
}

fn status_from(acceptor: &Acceptor, host: &str, origin: &str) -> u16 {
    let call = opening().header("host", host).header("origin", origin);
    hosting(acceptor.clone(), echo)
        .fetch(call)
        .status()
        .as_u16()
}

#[test]
fn the_rfcs_key_gets_the_rfcs_answer_and_no_extension() {
    let call = opening().header("sec-websocket-extensions", "permessage-deflate");
    let reply = hosting(Acceptor::new(), echo).fetch(call);
    assert_eq!(reply.status(), 101);
    assert_eq!(
        reply.header("sec-websocket-accept"),
        Some("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
    );
    assert_eq!(reply.header("upgrade"), Some("websocket"));
    assert_eq!(reply.header("connection"), Some("upgrade"));
    assert_eq!(reply.header("sec-websocket-extensions"), None);
}

#[test]
fn tokens_match_in_any_case_and_in_lists() {
    assert_eq!(
        reply_to_edited(": Upgrade", ": keep-alive, upgrade").status(),
        101
    );
    assert_eq!(reply_to_edited(": websocket", ": WebSocket").status(), 101);
}

#[test]
fn a_request_for_no_upgrade_or_another_version_is_told_what_to_ask_for() {
    for (from, to, reason) in [
        ("upgrade: websocket\r\n", "", "Upgrade: websocket"),
        (": websocket", ": h2c", "Upgrade: websocket"),
        (": Upgrade", ": keep-alive", "Connection: upgrade"),
        ("HTTP/1.1", "HTTP/1.0", "HTTP/1.1"),
        (": 13", ": 8", "must be 13"),
        ("sec-websocket-version: 13\r\n", "", "must be 13"),
    ] {
        let reply = reply_to_edited(from, to);
        assert_eq!(reply.status(), 426, "{from}");
        assert_eq!(reply.header("upgrade"), Some("websocket"));
        assert_eq!(reply.header("sec-websocket-version"), Some("13"));
        assert!(reply.text().contains(reason), "{reply:?}");
    }
}

#[test]
fn a_bad_key_or_a_body_is_a_400() {
    let twice = format!("{KEY}\r\nsec-websocket-key: {KEY}");
    for key in [
        "",
        "c2hvcnQ=",
        "dGhlIHNhbXBsZSBub25jZSE=",
        "dGhlIHNhbXBsZSBub25j*Q==",
        &twice,
    ] {
        let reply = reply_to_edited(KEY, key);
        assert_eq!(reply.status(), 400, "{key}");
        assert!(reply.text().contains("Sec-WebSocket-Key"));
    }
    let reply = hosting(Acceptor::new(), echo).fetch(opening().body("x"));
    assert_eq!(reply.status(), 400);
    assert!(reply.text().contains("no body"));
}

#[test]
fn another_method_is_a_405() {
    let reply = reply_to_edited("GET", "POST");
    assert_eq!(
        (reply.status().as_u16(), reply.header("allow")),
        (405, Some("GET"))
    );
}

#[test]
fn the_servers_best_subprotocol_among_those_offered_is_chosen() {
    let host = hosting(Acceptor::new().protocols(["v2", "v1"]), |socket| {
        let agreed = socket.protocol().unwrap_or("none").to_owned();
        Ok(socket.send_text(&agreed)?)
    });
    for (offer, chosen) in [
        ("v1, v2", Some("v2")),
        ("v0,v1", Some("v1")),
        ("V1, v22", None),
    ] {
        let client = host.connect();
        client.send(opening().header("sec-websocket-protocol", offer));
        assert_eq!(client.reply().header("sec-websocket-protocol"), chosen);
        expect(&client, TEXT, chosen.unwrap_or("none"));
    }
}

#[test]
fn only_the_servers_own_pages_may_connect_by_default() {
    for (host, origin, status) in [
        ("example.com", "https://example.com", 101),
        ("Example.com:443", "https://example.com", 101),
        ("localhost:8080", "http://localhost:8080", 101),
        ("[::1]:8080", "http://[::1]:8080", 101),
        ("example.com", "https://example.org", 403),
        ("example.com", "https://example.com.example.org", 403),
        ("example.com", "https://sub.example.com", 403),
        ("example.com", "https://example.com:8443", 403),
        ("example.com:443", "http://example.com", 403),
        ("localhost:8080", "http://localhost:3000", 403),
        ("example.com", "null", 403),
        ("example.com", "", 403),
    ] {
        assert_eq!(
            status_from(&Acceptor::new(), host, origin),
            status,
            "{origin} to {host}"
        );
    }
}

#[test]
fn other_origins_can_be_allowed_as_people_write_them() {
    let acceptor = Acceptor::new().allow_origin("https://App.example.org:443/");
    assert_eq!(
        status_from(&acceptor, "example.com", "https://app.example.org"),
        101
    );
    assert_eq!(
        status_from(&acceptor, "example.com", "https://example.com"),
        101
    );
    assert_eq!(
        status_from(&acceptor, "example.com", "http://app.example.org"),
        403
    );
    assert_eq!(
        status_from(&acceptor.allow_any_origin(), "example.com", "null"),
        101
    );
}

#[test]
#[should_panic = "is not an origin"]
fn an_origin_that_could_never_match_is_refused() {
    let _ = Acceptor::new().allow_origin("app.example.org");
}

#[test]
#[should_panic = "is not an origin"]
fn an_origin_that_browsers_would_send_in_punycode_is_refused() {
    let _ = Acceptor::new().allow_origin("https://café.example");
}

#[test]
fn a_handshake_during_a_drain_is_a_503() {
    let host = hosting(Acceptor::new(), echo);
    let (client, call) = (host.connect(), opening());
    let (start, end) = call.as_ref().split_at(10);
    client.send(start);
    host.drain();
    client.send(end);
    assert_eq!(client.reply().status(), 503);
}
