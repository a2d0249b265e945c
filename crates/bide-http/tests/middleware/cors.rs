use std::time::Duration;

use bide_http::middleware::{Auth, Cors};
use bide_http::testing::{Call, Host, Reply};
use bide_http::{Body, Error, Layered, Method, Response};

use crate::support::{WAYS, every_way, host, host_without_coroutines, ok};

const APP: &str = "https://app.example";

fn for_app() -> Cors {
    Cors::origins([APP]).unwrap()
}

fn from(origin: &str, path: &str) -> Call {
    Call::get(path).header("origin", origin)
}

fn preflight(origin: &str) -> Call {
    Call::new(Method::OPTIONS, "/")
        .header("origin", origin)
        .header("access-control-request-method", "PATCH")
        .header("access-control-request-headers", "authorization,x-mine")
}

/// The CORS headers, in order of name and without their common prefix.
fn granted(reply: &Reply) -> Vec<String> {
    let short = |(name, value): (&str, &str)| {
        Some(format!(
            "{}: {value}",
            name.strip_prefix("access-control-")?
        ))
    };
    let mut headers: Vec<_> = reply.headers().filter_map(short).collect();
    headers.sort();
    headers
}

#[test]
fn a_listed_origin_is_repeated_however_the_route_answers() {
    let cors = for_app().allow_credentials().unwrap();
    let host = host(cors.expose_headers(["ETag", "x-page"]).unwrap(), ok);
    for path in WAYS {
        assert_eq!(
            granted(&host.fetch(from(APP, path))),
            [
                "allow-credentials: true",
                "allow-origin: https://app.example",
                "expose-headers: etag, x-page"
            ]
        );
    }
}

#[test]
fn other_origins_get_nothing_but_vary() {
    let host = host(for_app(), |req| ok(req).with_header("vary", "Cookie"));
    let others = ["http://app.example", "https://app.example.net", "null"];
    for call in others
        .map(|o| from(o, "/"))
        .into_iter()
        .chain([Call::get("/")])
    {
        let reply = host.fetch(call);
        assert_eq!(granted(&reply), [""; 0]);
        assert_eq!(reply.header("vary"), Some("Cookie, Origin"));
    }
}

#[test]
fn the_wildcard_is_the_same_for_everyone_and_never_has_credentials() {
    let host = host(Cors::any_origin(), |req| {
        ok(req).with_header("access-control-allow-credentials", "true")
    });
    for reply in [host.fetch(from(APP, "/")), host.get("/")] {
        assert_eq!(granted(&reply), ["allow-origin: *"]);
        assert_eq!(reply.header("vary"), None);
    }
    assert!(Cors::any_origin().allow_credentials().is_err());
}

#[test]
fn a_predicate_is_never_asked_about_null() {
    let host = host(Cors::origins_where(|_| true), ok);
    assert_eq!(granted(&host.fetch(from(APP, "/"))).len(), 1);
    assert_eq!(granted(&host.fetch(from("null", "/"))).len(), 0);
}

#[test]
fn errors_and_panics_are_marked_too() {
    let failing = host(for_app(), |_req| Error::other("broken").into());
    for host in [failing, host(for_app(), |_req| panic!("broken"))] {
        for reply in WAYS.map(|path| host.fetch(from(APP, path))) {
            assert_eq!(reply.status(), 500);
            assert_eq!(granted(&reply), ["allow-origin: https://app.example"]);
        }
    }
}

#[test]
fn a_preflight_is_answered_ahead_of_authorization() {
    let app = Layered::new(every_way(ok)).layer(for_app());
    let host = Host::new(app.layer(Auth::bearer_token("api", "secret").unwrap()));
    let reply = host.fetch(preflight(APP));
    assert_eq!(reply.status(), 204);
    assert_eq!(
        granted(&reply),
        [
            "allow-headers: authorization,x-mine",
            "allow-methods: PATCH",
            "allow-origin: https://app.example",
            "max-age: 600"
        ]
    );
    assert_eq!(
        reply.header("vary"),
        Some("Access-Control-Request-Method, Access-Control-Request-Headers, Origin")
    );
    let plain_options = host.fetch(Call::new(Method::OPTIONS, "/").header("origin", APP));
    assert_eq!(plain_options.status(), 401);
    assert_eq!(granted(&plain_options).len(), 1);
}

#[test]
fn a_preflight_grants_only_what_is_listed() {
    let cors = for_app().allow_methods([Method::PUT, Method::DELETE]);
    let cors = cors.allow_headers(["Content-Type"]).unwrap();
    let host = host(cors.max_age(Duration::from_secs(5)), ok);
    assert_eq!(
        granted(&host.fetch(preflight(APP))),
        [
            "allow-headers: content-type",
            "allow-methods: PUT, DELETE",
            "allow-origin: https://app.example",
            "max-age: 5"
        ]
    );
    let refused = host.fetch(preflight("https://other.example"));
    assert_eq!(refused.status(), 403);
    assert_eq!(granted(&refused), [""; 0]);
    assert_eq!(refused.header("vary"), Some("Origin"));
}

#[test]
fn origins_work_as_people_type_them_or_are_refused_by_name() {
    for (typed, sent) in [
        (" HTTPS://App.Example:443/", APP),
        ("http://[::1]:8080", "http://[::1]:8080"),
        ("capacitor://localhost", "capacitor://localhost"),
    ] {
        let reply = host(Cors::origins([typed]).unwrap(), ok).fetch(from(sent, "/"));
        assert_eq!(reply.header("access-control-allow-origin"), Some(sent));
    }
    for bad in [
        "*",
        "null",
        "app.example",
        "https://",
        "https://*.example",
        "https://app.example/login",
        "https://me@app.example",
        "https://app.example:99999",
        "https://a.example,b.example",
        "https://a.example,https://b.example",
    ] {
        let error = Cors::origins([bad]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("bad origin {bad:?}")), "{error}");
    }
    assert!(for_app().expose_headers(["*"]).is_err());
}

#[test]
fn a_stream_or_upgrade_that_the_server_refuses_keeps_the_layers_headers_and_not_its_own() {
    let app = Layered::new(every_way(|req| match req.path() {
        "/upgrade" => Response::upgrade("chat", |_| Ok(())),
        _ => Response::bytes(Body::writer(|_| Ok(())))
            .with_header("Content-Encoding", "gzip")
            .with_header("cache-control", "max-age=3600")
            .with_header("etag", "\"v1\""),
    }));
    let host = host_without_coroutines(app.layer(for_app()));
    for (path, status) in [("/upgrade", 400), ("/stream", 503)] {
        let reply = host.fetch(from(APP, path));
        assert_eq!(reply.status(), status);
        assert_eq!(granted(&reply), [format!("allow-origin: {APP}")]);
        assert_eq!(reply.header("vary"), Some("Origin"));
        let types = reply.headers().filter(|(name, _)| *name == "content-type");
        assert_eq!(types.count(), 1);
        for name in ["upgrade", "content-encoding", "cache-control", "etag"] {
            assert_eq!(reply.header(name), None, "{name}");
        }
    }
}
