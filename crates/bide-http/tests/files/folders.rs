//! Names, types, indexes and redirects.

use bide_http::files::Files;
use bide_http::testing::Host;
use bide_http::{Handler, Route, handler};

use crate::{Site, mounted};

#[test]
fn a_prefix_is_mapped_onto_the_folder() {
    let site = Site::new();
    site.write("css/site.css", "p {}");
    let host = mounted("/v1/static", site.files());
    assert_eq!(host.get("/v1/static/css/site.css?v=3").text(), "p {}");
    assert_eq!(host.get("/css/site.css").status(), 404);
    assert_eq!(host.get("/v1/static/css/site.css/").status(), 404);
}

#[test]
fn types_are_those_of_todays_web_in_any_letter_case() {
    let site = Site::new();
    let host = site.host();
    for (name, expected) in [
        ("a.HTML", "text/html; charset=utf-8"),
        ("a.css", "text/css; charset=utf-8"),
        ("a.js", "text/javascript; charset=utf-8"),
        ("a.Mjs", "text/javascript; charset=utf-8"),
        ("a.json", "application/json"),
        ("a.wasm", "application/wasm"),
        ("a.webmanifest", "application/manifest+json"),
        ("a.avif", "image/avif"),
        ("a.svg", "image/svg+xml"),
        ("a.woff2", "font/woff2"),
        ("a.tar.gz", "application/gzip"),
        ("a.unheard-of", "application/octet-stream"),
        ("html", "application/octet-stream"),
    ] {
        site.write(name, "");
        let reply = host.get(&format!("/{name}"));
        assert_eq!(reply.header("content-type"), Some(expected), "{name}");
        assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    }
}

#[test]
fn files_as_people_name_them_are_served() {
    let site = Site::new();
    let host = site.host();
    for (name, target) in [
        ("my file.txt", "/my%20file.txt"),
        ("c++.txt", "/c++.txt"),
        ("#1?.txt", "/%231%3F.txt"),
        ("100%.txt", "/100%25.txt"),
        ("50%.txt", "/50%.txt"),
        ("%41.txt", "/%2541.txt"),
        ("a..b", "/a..b"),
        (
            "año/日本語.txt",
            "/a%C3%B1o/%e6%97%a5%e6%9c%ac%e8%aa%9e.txt",
        ),
    ] {
        site.write(name, name);
        assert_eq!(host.get(target).text(), name);
    }
}

/// Apple's file systems cannot hold such a name.
#[cfg(not(target_vendor = "apple"))]
#[test]
fn a_name_that_is_not_utf_8_is_served() {
    use std::os::unix::ffi::OsStrExt;

    let site = Site::new();
    site.write(std::ffi::OsStr::from_bytes(b"caf\xe9.txt"), "latin");
    let reply = mounted("/static", site.files()).get("/static/caf%E9.txt");
    assert_eq!(reply.text(), "latin");
    assert_eq!(
        reply.header("content-type"),
        Some("text/plain; charset=utf-8")
    );
}

#[test]
fn a_folder_is_its_index_and_is_never_listed() {
    let site = Site::new();
    site.write("index.html", "top");
    site.write("docs/index.html", "docs");
    site.write("bare/a.txt", "");
    site.write("odd/index.html/a.txt", "");
    let host = site.host();
    assert_eq!(host.get("/").text(), "top");
    assert_eq!(host.get("/docs/").text(), "docs");
    for target in ["/bare", "/bare/", "/odd", "/odd/"] {
        assert_eq!(host.get(target).status(), 404, "{target}");
    }
}

#[test]
fn the_redirect_to_the_slash_keeps_the_prefix_and_the_query() {
    let site = Site::new();
    site.write("index.html", "");
    site.write("my docs/index.html", "");
    let host = mounted("/static", site.files());
    for (target, location) in [
        ("/static", "/static/"),
        (
            "/static/my%20docs?a=1&b=%2F",
            "/static/my%20docs/?a=1&b=%2F",
        ),
        ("/static?a={b}é", "/static/?a=%7Bb%7D%C3%A9"),
        ("http://elsewhere.example/static", "/static/"),
    ] {
        let reply = host.get(target);
        assert_eq!(
            (reply.status().as_u16(), reply.header("location")),
            (301, Some(location))
        );
    }
}

#[test]
fn the_redirect_never_leaves_the_site() {
    let site = Site::new();
    site.write("index.html", "");
    site.write("evil.example/index.html", "");
    for target in ["//evil.example", "/%2Fevil.example", "/%5Cevil.example"] {
        assert_eq!(site.host().get(target).status(), 404, "{target}");
    }

    // A router may let anything through in the prefix.
    let files = site.files();
    let host = Host::new(handler(move |req| {
        req.set_route(Some(Route::new("/{a}/{b}", Vec::new(), 2)));
        files.handle(req)
    }));
    let location = |target| host.get(target).header("location").map(str::to_owned);
    assert_eq!(location("//evil.example").unwrap(), "/.//evil.example/");
    assert!(location("/\\evil.example/x").is_none_or(|to| to == "/%5Cevil.example/x/"));
}

#[test]
fn a_root_that_is_missing_or_no_folder_fails_at_start_up_by_name() {
    let site = Site::new();
    for path in [site.path("nowhere"), site.path("../secret.txt")] {
        let message = Files::open(&path).unwrap_err().to_string();
        assert!(message.contains(path.to_str().unwrap()), "{message}");
    }
}
