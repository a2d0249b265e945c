//! What `Files` does when asked to.

use std::collections::HashSet;
use std::fs;

use bide_http::testing::Host;

use crate::{Site, etag, get_with, second};

#[test]
fn the_index_can_be_renamed_or_turned_off() {
    let site = Site::new();
    site.write("index.html", "usual");
    site.write("home.htm", "home");
    assert_eq!(
        Host::new(site.files().index("home.htm")).get("/").text(),
        "home"
    );
    assert_eq!(
        Host::new(site.files().without_index()).get("/").status(),
        404
    );
}

#[test]
fn a_type_can_be_overridden() {
    let site = Site::new();
    site.write("a.TXT", "");
    site.write("LICENSE", "");
    let files = site
        .files()
        .content_type(".txt", "text/plain; charset=latin1");
    let host = Host::new(files.content_type("", "text/plain"));
    assert_eq!(
        host.get("/a.TXT").header("content-type"),
        Some("text/plain; charset=latin1")
    );
    assert_eq!(
        host.get("/LICENSE").header("content-type"),
        Some("text/plain")
    );
}

#[test]
fn the_fallback_stands_in_for_pages_and_not_for_assets_or_refusals() {
    let site = Site::new();
    site.write("index.html", "app");
    site.write("app.js", "script");
    site.write(".env", "secret");
    let host = Host::new(site.files().fallback("/index.html"));
    let navigate = |target| get_with(&host, target, &[("accept", "text/html,*/*;q=0.8")]);
    assert_eq!(host.get("/users/7").text(), "app");
    assert_eq!(navigate("/app.js").text(), "script");
    assert_eq!(navigate("/users/j.doe").text(), "app");
    assert_eq!(navigate("/users/j.doe").header("vary"), Some("accept"));
    assert_eq!(host.get("/gone.js").status(), 404);
    assert_eq!(host.get("/gone.js").header("vary"), Some("accept"));
    assert_eq!(navigate("/.env").status(), 404);
    assert_eq!(navigate("/../secret.txt").status(), 404);
}

#[test]
fn cache_control_follows_the_file_that_is_sent_and_skips_refusals() {
    let site = Site::new();
    site.write("index.html", "app");
    site.write("assets/a.js", "script");
    let host = Host::new(
        site.files()
            .fallback("index.html")
            .cache_control(|path| path.starts_with("assets").then_some("immutable")),
    );
    let control = |target, headers| {
        get_with(&host, target, headers)
            .header("cache-control")
            .map(str::to_owned)
    };
    assert_eq!(control("/assets/a.js", &[]).unwrap(), "immutable");
    assert_eq!(
        control("/assets/a.js", &[("if-none-match", "*")]).unwrap(),
        "immutable"
    );
    assert_eq!(control("/assets/a.js", &[("range", "bytes=99-")]), None);
    assert_eq!(control("/assets/gone.js", &[]), None);
    assert_eq!(control("/assets/page", &[]).unwrap(), "no-cache");
}

fn with_siblings() -> (Site, Host) {
    let site = Site::new();
    for (name, content) in [
        ("", "none"),
        (".br", "brot"),
        (".zst", "zstd"),
        (".gz", "gzip"),
    ] {
        site.write(format!("a.js{name}"), content);
        site.set_modified(&format!("a.js{name}"), second(1_000_000));
    }
    let files = site
        .files()
        .etag_form(bide_http::files::EtagForm::Replicated);
    (site, Host::new(files.precompressed()))
}

#[test]
fn the_best_accepted_sibling_is_sent_under_an_etag_of_its_own() {
    let (_site, host) = with_siblings();
    let mut tags = HashSet::new();
    for (accepted, coding, body) in [
        ("gzip, zstd, br", Some("br"), "brot"),
        ("gzip, zstd, br;q=0", Some("zstd"), "zstd"),
        ("gzip, br;q=0.5", Some("gzip"), "gzip"),
        ("deflate", None, "none"),
    ] {
        let reply = get_with(&host, "/a.js", &[("accept-encoding", accepted)]);
        assert_eq!(
            (reply.header("content-encoding"), reply.text()),
            (coding, body)
        );
        assert_eq!(
            reply.header("content-type"),
            Some("text/javascript; charset=utf-8")
        );
        let tag = reply.header("etag").unwrap();
        let again = get_with(
            &host,
            "/a.js",
            &[("accept-encoding", accepted), ("if-none-match", tag)],
        );
        assert_eq!(again.status(), 304);
        for reply in [&reply, &again] {
            assert_eq!(reply.header("vary"), Some("accept-encoding"));
        }
        assert!(tags.insert(tag.to_owned()));
    }
}

#[test]
fn a_sibling_that_is_missing_stale_outside_or_orphaned_is_passed_over() {
    let (site, host) = with_siblings();
    let best = || get_with(&host, "/a.js", &[("accept-encoding", "*")]);
    site.link("a.js.br", "../secret.txt");
    assert_eq!(best().text(), "zstd");
    fs::remove_file(site.path("a.js.zst")).unwrap();
    assert_eq!(best().text(), "gzip");
    site.write("a.js", "edited");
    assert_eq!(best().text(), "edited");
    fs::remove_file(site.path("a.js")).unwrap();
    assert_eq!(best().status(), 404);
}

#[test]
fn a_sibling_is_a_plain_file_by_its_own_name_and_unused_by_default() {
    let (site, host) = with_siblings();
    let gzip = [("accept-encoding", "gzip")];
    assert_eq!(
        get_with(&host, "/a.js.gz", &gzip).header("content-encoding"),
        None
    );
    assert_eq!(get_with(&site.host(), "/a.js", &gzip).text(), "none");
}

#[test]
fn one_range_is_of_the_compressed_bytes_and_several_get_all_of_them() {
    let (_site, host) = with_siblings();
    let ranged = |range| {
        get_with(
            &host,
            "/a.js",
            &[("accept-encoding", "gzip"), ("range", range)],
        )
    };
    assert_eq!(ranged("bytes=1-").text(), "zip");
    assert_eq!(ranged("bytes=0-0,2-2").text(), "gzip");
    let plain = etag(&host, "/a.js");
    let resumed = [
        ("accept-encoding", "gzip"),
        ("range", "bytes=1-"),
        ("if-range", &plain),
    ];
    assert_eq!(get_with(&host, "/a.js", &resumed).status(), 200);
}
