use bide_http::testing::Host;
use bide_http::{Method, RouteError, Router};

use crate::support::{Log, Mortal, Via, matched, router};

fn mistake(build: impl FnOnce(&mut Router)) -> String {
    let mut app = Router::new();
    build(&mut app);
    app.freeze().unwrap_err().to_string()
}

#[test]
fn a_bad_pattern_is_named_with_the_way_to_write_it() {
    for (pattern, advice) in [
        ("users", "write `/users`"),
        ("", "write `/`"),
        ("/users/:id", "write `{id}`"),
        ("/users/<id>", "write `{id}`"),
        ("/users/<int:id>", "write `{id}`"),
        ("/users/<path:rest>", "write `{*rest}`"),
        ("/users/{id:[0-9]+}", "write `{id}`"),
        ("/files/*path", "write `{*path}`"),
        ("/files/*", "write `{*rest}`"),
        ("/files/{path...}", "write `{*path}`"),
        ("/files/{path:.*}", "write `{*path}`"),
        ("/{*path}/edit", "must come last"),
        ("/{id}/{id}", "two captures are called `id`"),
        ("/{}", "needs a name"),
        ("/{ id }", "needs a name"),
        ("/{id", "a whole segment"),
        ("/{id}.json", "a whole segment"),
        ("/{a}-{b}", "a whole segment"),
        ("/search?q={q}", "read the query"),
        ("/a//b", "one slash"),
        ("/a/../b", "never matches"),
        (&"/a".repeat(65), "at most 64"),
    ] {
        let message = mistake(|app| _ = app.get(pattern, matched));
        assert!(
            message.starts_with(&format!("bad pattern `{pattern}`: ")),
            "{message}"
        );
        assert!(message.contains(advice), "{message}");
    }
    assert!(mistake(|app| _ = app.mount("/a/{*rest}", matched)).contains("leave the tail out"));
}

#[test]
fn a_conflict_names_both_routes() {
    assert_eq!(
        mistake(|app| _ = app
            .get("/users/{id}", matched)
            .get("/users/{name}", matched)),
        "`GET /users/{name}` would take the same requests as `GET /users/{id}`"
    );
    let inner = router(|app| _ = app.get("/{id}", matched));
    assert_eq!(
        mistake(|app| _ = app.mount("/a", matched).mount("/a/", inner.clone())),
        "`MOUNT /a` would take the same requests as `MOUNT /a`"
    );
    assert!(mistake(|app| _ = app.mount("/{id}", inner)).starts_with("bad pattern `/{id}/{id}`"));
}

#[test]
fn freeze_reports_the_first_mistake() {
    assert!(
        mistake(|app| _ = app.get("first", matched).get("second", matched)).contains("`first`")
    );
}

#[test]
fn routes_and_layers_can_be_counted_and_listed() {
    let api = router(|app| {
        _ = app
            .layer(Via("api"))
            .get("/", matched)
            .put("/{id}", matched)
    });
    let mut app = Router::new();
    app.any("/echo", matched)
        .mount("/api", api)
        .mount("/static", matched)
        .layer(Via("app"));
    assert_eq!((app.route_count(), app.layer_count()), (4, 2));
    let app = app.freeze().unwrap();
    assert_eq!((app.route_count(), app.layer_count()), (4, 2));
    let listing: Vec<_> = app.routes().map(|route| route.to_string()).collect();
    assert_eq!(
        listing,
        ["ANY /echo", "GET /api", "PUT /api/{id}", "MOUNT /static"]
    );
}

#[test]
fn routes_and_layers_are_each_bounded_by_4096() {
    let mut app = Router::new();
    for n in 0..4096 {
        app.get(&format!("/{n}"), matched).layer(Via("layer"));
    }
    let error = app
        .try_route(Method::GET, "/more", matched)
        .unwrap_err()
        .error;
    assert_eq!(
        error,
        RouteError::TooManyRoutes {
            route: "GET /more".into(),
            max: 4096
        }
    );
    assert_eq!(
        app.try_layer(Via("more")).unwrap_err().error,
        RouteError::TooManyLayers { max: 4096 }
    );
    app.max_routes(4097).get("/more", matched);
    assert_eq!(app.freeze().unwrap().route_count(), 4097);
}

#[test]
fn a_limit_that_is_lowered_late_is_still_kept() {
    assert!(
        mistake(|app| _ = app.get("/a", matched).get("/b", matched).max_routes(1))
            .contains("`GET /b`")
    );
    assert!(mistake(|app| _ = app.layer(Via("a")).max_routes(0)).contains("more than 0 layers"));
}

#[test]
fn a_refused_addition_changes_nothing_and_is_handed_back() {
    let mut app = Router::new();
    app.max_routes(3).get("/a/taken", matched);
    let inner = router(|app| {
        _ = app
            .layer(Via("inner"))
            .get("/free", matched)
            .get("/taken", matched)
    });
    let inner = app.try_mount("/a", inner).unwrap_err().value;
    let handler = app
        .try_route(Method::GET, "/a/taken", matched)
        .unwrap_err()
        .value;
    assert_eq!((app.route_count(), app.layer_count()), (1, 0));

    app.try_mount("/b", inner.clone()).unwrap();
    assert!(matches!(
        app.try_mount("/c", inner).unwrap_err().error,
        RouteError::TooManyRoutes { .. }
    ));
    assert!(app.try_mount("/c", handler).is_err());
    assert_eq!((app.route_count(), app.layer_count()), (3, 1));

    let host = Host::new(app.freeze().unwrap());
    assert_eq!(host.get("/a/free").status(), 404);
    assert_eq!(host.get("/b/free").status(), 200);
}

#[test]
fn a_refused_layer_is_handed_back_alive() {
    let drops = Log::new();
    let rejected = Router::new()
        .max_routes(0)
        .try_layer(Mortal("layer", drops.clone()))
        .unwrap_err();
    assert!(drops.take().is_empty());
    assert_eq!(rejected.value.0, "layer");
}
