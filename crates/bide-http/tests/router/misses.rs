use bide_http::testing::{Call, Closed, Host};
use bide_http::{Response, StatusCode, consume_whole, waits};

use crate::support::{Log, Via, describe, fetch, matched, serve, serve_routes, via};

const DISCARD_LIMIT: usize = 256 * 1024;

fn layered() -> Host {
    serve(|app| _ = app.layer(Via("layer")).get("/a", matched))
}

fn upload(headers: &str) -> String {
    format!("POST /nowhere HTTP/1.1\r\nHost: a\r\n{headers}\r\n\r\n")
}

#[test]
fn an_unknown_path_is_a_404_for_every_method() {
    let host = serve_routes(&["GET /a"]);
    for method in ["GET", "OPTIONS", "PURGE"] {
        let reply = fetch(&host, method, "/b");
        assert_eq!(
            (reply.status().as_u16(), reply.header("allow")),
            (404, None)
        );
    }
}

#[test]
fn a_405_and_options_list_the_methods_of_every_matching_route() {
    let host = serve_routes(&["GET /a/b", "PURGE /a/{x}", "DELETE /{*all}", "PUT /c"]);
    for (method, status) in [("POST", 405), ("OPTIONS", 204)] {
        let reply = fetch(&host, method, "/a/b");
        assert_eq!(reply.status(), status);
        assert_eq!(
            reply.header("allow"),
            Some("DELETE, GET, HEAD, OPTIONS, PURGE")
        );
    }
    assert_eq!(
        fetch(&host, "HEAD", "/c").header("allow"),
        Some("DELETE, OPTIONS, PUT")
    );
}

#[test]
fn an_options_route_replaces_the_automatic_answer() {
    assert_eq!(
        fetch(
            &serve_routes(&["GET /a", "OPTIONS /{*all}"]),
            "OPTIONS",
            "/a"
        )
        .text(),
        "/{*all} all=a"
    );
}

#[test]
fn options_star_lists_every_method() {
    let reply = fetch(&serve_routes(&["PUT /a", "GET /{*all}"]), "OPTIONS", "*");
    assert_eq!(reply.status(), 204);
    assert_eq!(reply.header("allow"), Some("GET, HEAD, OPTIONS, PUT"));
}

#[test]
fn connect_names_no_path_and_is_a_404() {
    let host = serve(|app| _ = app.mount("/", matched).any("/", matched));
    assert_eq!(fetch(&host, "CONNECT", "example.com:443").status(), 404);
}

#[test]
fn a_fallback_replaces_the_404_and_gets_the_body() {
    let host = serve(|app| {
        app.layer(Via("layer")).get("/a", matched);
        app.fallback(|_| consume_whole(|_, body| Response::bytes(body)));
    });
    let reply = host.fetch(Call::post("/b").body("kept"));
    assert_eq!((reply.text(), via(&reply)), ("kept", vec!["layer"]));
    assert_eq!(fetch(&host, "POST", "/a").status(), 405);
}

#[test]
fn a_method_fallback_replaces_the_405_and_options_and_is_given_allow() {
    let host = serve(|app| {
        app.put("/a", matched);
        app.method_fallback(waits(|_| {
            Response::text("no").with_status(StatusCode::METHOD_NOT_ALLOWED)
        }));
    });
    for method in ["GET", "OPTIONS"] {
        let reply = fetch(&host, method, "/a");
        assert_eq!(
            (reply.text(), reply.header("allow")),
            ("no", Some("OPTIONS, PUT"))
        );
    }
    assert_eq!(host.get("/b").status(), 404);
}

#[test]
fn misses_and_refusals_pass_through_the_layers_with_no_route() {
    let seen = Log::<String>::new();
    let log = seen.clone();
    let host = serve(|app| {
        app.get("/{id}", matched)
            .layer(Via("outer"))
            .wrap(move |req, next| {
                log.push(describe(req));
                next.run(req)
            });
    });
    for (method, target, status) in [
        ("GET", "/a/b", 404),
        ("PUT", "/a", 405),
        ("OPTIONS", "/a", 204),
        ("OPTIONS", "*", 204),
        ("GET", "/..", 404),
        ("GET", "/%FF", 400),
    ] {
        let reply = fetch(&host, method, target);
        assert_eq!(
            (reply.status().as_u16(), via(&reply)),
            (status, vec!["outer"])
        );
        assert_eq!(seen.take(), ["no route"]);
    }
}

#[test]
fn with_a_layer_the_body_is_discarded_first_and_the_connection_kept() {
    let client = layered().connect();
    client.send(upload(&format!("Content-Length: {DISCARD_LIMIT}")));
    client.send("x".repeat(DISCARD_LIMIT - 1));
    assert!(client.try_reply().is_none());
    client.send("x");
    assert_eq!(via(&client.reply()), ["layer"]);

    client.send(upload("Transfer-Encoding: chunked") + "1\r\nx\r\n");
    assert!(client.try_reply().is_none());
    client.send("0\r\n\r\n");
    assert_eq!(client.reply().status(), 404);

    client.send(Call::get("/a"));
    assert_eq!(client.reply().status(), 200);
}

#[test]
fn a_large_or_held_back_body_is_not_waited_for() {
    let over = DISCARD_LIMIT + 1;
    for request in [
        upload(&format!("Content-Length: {over}")),
        upload("Content-Length: 1\r\nExpect: 100-continue"),
        upload("Transfer-Encoding: chunked") + &format!("{over:x}\r\n") + &"x".repeat(over),
    ] {
        let client = layered().connect();
        client.send(request);
        let reply = client.reply();
        assert_eq!((reply.status().as_u16(), via(&reply)), (404, vec!["layer"]));
        assert_eq!(client.closed(), Some(Closed::Half));
    }
}

#[test]
fn with_no_layer_a_miss_is_answered_at_the_head() {
    let client = serve_routes(&["GET /a"]).connect();
    client.send(Call::get("/b"));
    assert_eq!(
        (client.reply().status().as_u16(), client.closed()),
        (404, None)
    );
    client.send(upload("Content-Length: 5"));
    assert_eq!(client.reply().header("connection"), Some("close"));
    assert_eq!(client.closed(), Some(Closed::Half));
}

#[test]
fn a_miss_whose_body_never_comes_whole_still_passes_through_the_layers() {
    let host = layered();
    let (broken, stalled) = (host.connect(), host.connect());
    broken.send(upload("Transfer-Encoding: chunked"));
    broken.send("not a size\r\n");
    stalled.send(upload("Content-Length: 5"));
    host.advance(std::time::Duration::from_secs(600));
    for client in [broken, stalled] {
        let reply = client.reply();
        assert_eq!((reply.status().as_u16(), via(&reply)), (404, vec!["layer"]));
        assert_eq!(reply.header("connection"), Some("close"));
    }
}
