use bide_http::{Layered, Method, Request, Response, StatusCode, handler};

use crate::support::{Log, Via, describe, fetch, matched, router, serve, via};

fn below(req: &Request<'_>) -> Response {
    let segments: Vec<_> = req
        .mounted_segments()
        .map(String::from_utf8_lossy)
        .collect();
    Response::text(format!("{segments:?}"))
}

#[test]
fn a_mounted_handler_gets_its_prefix_and_all_below() {
    for prefix in ["/static", "/static/"] {
        let host = serve(|app| _ = app.mount(prefix, below));
        assert_eq!(host.get("/static").text(), "[]");
        assert_eq!(host.get("/static/").text(), r#"[""]"#);
        assert_eq!(
            fetch(&host, "PUT", "/st%61tic/a%2Fb/%FF").text(),
            "[\"a/b\", \"\u{FFFD}\"]"
        );
        assert_eq!(host.get("/statics").status(), 404);
    }
}

#[test]
fn a_tail_is_its_handlers_mounted_path() {
    let host = serve(|app| _ = app.route(Method::GET, "/{user}/files/{*path}", below));
    assert_eq!(host.get("/ada/files/a/b").text(), r#"["a", "b"]"#);
}

#[test]
fn a_route_beats_a_mount_and_a_longer_mount_a_shorter() {
    let host = serve(|app| {
        _ = app
            .mount("/", matched)
            .mount("/a", matched)
            .get("/a/{x}", matched)
    });
    assert_eq!(host.get("/a/1").text(), "/a/{x} x=1");
    assert_eq!(host.get("/a/1/2").text(), "/a");
    assert_eq!(host.get("/b").text(), "/");
}

#[test]
fn outer_layers_see_the_final_route_and_inner_layers_run() {
    let seen = Log::<String>::new();
    let log = seen.clone();
    let issues = router(|app| _ = app.layer(Via("issues")).get("/{issue}", matched));
    let repo = router(|app| _ = app.mount("/issues", issues).layer(Via("repo")));
    let host = serve(|app| {
        app.mount("/repos/{repo}", repo)
            .layer(Via("app"))
            .wrap(move |req, next| {
                log.push(describe(req));
                next.run(req)
            });
    });
    let reply = host.get("/repos/bide/issues/7");
    assert_eq!(
        reply.text(),
        "/repos/{repo}/issues/{issue} repo=bide issue=7"
    );
    assert_eq!(seen.take(), [reply.text()]);
    assert_eq!(via(&reply), ["issues", "repo", "app"]);

    assert_eq!(via(&host.get("/repos/bide/wiki")), ["repo", "app"]);
    assert_eq!(via(&host.get("/other")), ["app"]);
    assert_eq!(seen.take(), ["no route", "no route"]);
}

#[test]
fn a_mounted_routers_root_is_served_with_and_without_the_slash() {
    let host = serve(|app| _ = app.mount("/api", router(|api| _ = api.get("/", matched))));
    assert_eq!(host.get("/api").text(), "/api");
    assert_eq!(host.get("/api/").text(), "/api");
}

#[test]
fn a_mounted_literal_beats_an_outer_capture() {
    let pages = router(|app| _ = app.get("/about", matched));
    let host = serve(|app| _ = app.get("/{slug}", matched).mount("/", pages));
    assert_eq!(host.get("/about").text(), "/about");
    assert_eq!(host.get("/news").text(), "/{slug} slug=news");
}

#[test]
fn a_mounted_router_keeps_its_misses_and_inherits_fallbacks() {
    let plain = router(|app| _ = app.layer(Via("plain")).put("/a", matched));
    let own = router(|app| _ = app.fallback(|_| Response::text("own")));
    let host = serve(|app| {
        app.mount("/plain", plain)
            .mount("/own", own)
            .get("/{*all}", matched);
        app.fallback(|_| Response::text("outer"));
    });
    let reply = host.get("/plain/b");
    assert_eq!((reply.text(), via(&reply)), ("outer", vec!["plain"]));
    assert_eq!(host.get("/plain/a").header("allow"), Some("OPTIONS, PUT"));
    assert_eq!(host.get("/own/b").text(), "own");
}

#[test]
fn no_spelling_of_a_path_gets_round_a_mounted_routers_layer() {
    let admin = router(|app| _ = app.wrap(|_, _| Response::new(StatusCode::UNAUTHORIZED)));
    let host = serve(|app| {
        _ = app
            .mount("/site/admin", admin)
            .get("/{*file}", matched)
            .mount("/", below)
    });
    assert_eq!(host.get("/site/public").status(), 200);
    for (path, status) in [
        ("/site/admin", 401),
        ("/site/%61dmin/key", 401),
        ("/site/admin//key", 401),
        ("/site//admin/key", 404),
        ("//site/admin/key", 404),
        ("/site/./admin/key", 404),
        ("/x/%2E%2E/site/admin/key", 404),
        ("/site/admin%2Fkey", 400),
        ("/site%2F/admin/key", 400),
    ] {
        assert_eq!(host.get(path).status(), status, "{path}");
    }
}

#[test]
fn a_router_behind_another_handler_matches_below_its_prefix() {
    let inner = router(|app| {
        _ = app
            .get("/", matched)
            .get("/{id}", matched)
            .mount("/raw", below)
    });
    let hidden = Layered::new(inner.clone()).layer(Via("hidden"));
    let host = serve(|app| _ = app.mount("/a/{org}", hidden.clone()).mount("/b", hidden));
    for _ in 0..2 {
        assert_eq!(host.get("/a/x/7").text(), "/a/{org}/{id} org=x id=7");
        assert_eq!(host.get("/b/7").text(), "/b/{id} id=7");
    }
    assert_eq!(host.get("/b").text(), "/b");
    assert_eq!(host.get("/a/x/raw/1").text(), r#"["1"]"#);
    assert_eq!(
        fetch(&host, "PUT", "/b/7").header("allow"),
        Some("GET, HEAD, OPTIONS")
    );
    assert_eq!(host.get("/b/%FF").status(), 400);
}

#[test]
fn a_router_that_a_route_hands_over_to_leaves_no_stale_parameters_on_a_miss() {
    let inner = router(|app| _ = app.fallback(matched));
    let host = serve(|app| {
        _ = app.route(
            Method::GET,
            "/{id}",
            handler(move |req| bide_http::Handler::handle(&inner, req)),
        )
    });
    assert_eq!(host.get("/7").text(), "no route");
}
