//! The first request after a change sees it, whatever was cached.

use std::os::unix::fs::FileExt;
use std::time::Duration;
use std::{fs, thread};

use bide_http::files::{Files, SingleFile};
use bide_http::testing::{Call, Host};
use bide_http::{Handler, Response, handler};

use crate::{LARGE, Site, get_with};

/// A file is cached only once its last change is a clock tick in the past.
fn let_files_settle() {
    thread::sleep(Duration::from_millis(80));
}

/// Caches `/docs/a.txt`, which is all `1`s, under the root link `current`. After `change`, the
/// file must be all of the byte `expected`, or else gone. Small and large files are both tried.
#[track_caller]
fn assert_seen(expected: Option<u8>, change: impl Fn(&Site, &[u8])) {
    for length in [10, LARGE] {
        let site = Site::new();
        site.write("docs/a.txt", vec![b'1'; length]);
        site.link("../current", "public");
        let host = Host::new(Files::open(site.path("../current")).unwrap());
        let_files_settle();
        let before = host.get("/docs/a.txt");
        assert!(host.get("/docs/a.txt").body() == vec![b'1'; length]);

        change(&site, &vec![b'2'; length]);
        let held = [("if-none-match", before.header("etag").unwrap())];
        let after = get_with(&host, "/docs/a.txt", &held);
        match expected {
            Some(byte) => assert!(after.body() == vec![byte; length], "{after:?}"),
            None => assert_eq!(after.status(), 404),
        }
    }
}

#[test]
fn a_rewrite_that_keeps_the_size_and_the_time_is_seen() {
    assert_seen(Some(b'2'), |site, new| {
        let modified = site.path("docs/a.txt").metadata().unwrap().modified();
        site.write("docs/a.txt", new);
        site.set_modified("docs/a.txt", modified.unwrap());
    });
}

#[test]
fn a_replacement_is_seen() {
    assert_seen(Some(b'2'), |site, new| {
        site.write("new", new);
        site.rename("new", "docs/a.txt");
    });
}

#[test]
fn a_deletion_is_seen() {
    assert_seen(None, |site, _| {
        fs::remove_file(site.path("docs/a.txt")).unwrap()
    });
    assert_seen(None, |site, _| site.rename("docs", "old"));
    assert_seen(None, |site, _| {
        fs::remove_file(site.path("../current")).unwrap()
    });
}

#[test]
fn a_replaced_folder_or_root_is_seen() {
    assert_seen(Some(b'2'), |site, new| {
        site.rename("docs", "old");
        site.write("docs/a.txt", new);
    });
    assert_seen(Some(b'2'), |site, new| {
        site.rename("../public", "../old");
        site.write("docs/a.txt", new);
    });
}

#[test]
fn a_root_link_that_a_deploy_switches_is_followed() {
    assert_seen(Some(b'2'), |site, new| {
        site.write("../next/docs/a.txt", new);
        site.link("../current", "next");
    });
}

#[test]
fn a_cached_file_that_has_moved_outside_is_not_reached_by_a_link() {
    assert_seen(None, |site, _| {
        site.rename("docs", "../docs");
        site.link("docs", "../docs");
    });
    assert_seen(None, |site, _| {
        site.write("../next/docs/other", "");
        site.link("../next/docs/a.txt", site.path("docs/a.txt"));
        site.link("../current", "next");
    });
}

#[test]
fn a_switched_link_on_the_way_is_seen() {
    let site = Site::new();
    site.write("v1/a.txt", "one");
    site.write("v2/a.txt", "two");
    site.link("latest", "v1");
    let_files_settle();
    let host = site.host();
    assert_eq!(host.get("/latest/a.txt").text(), "one");
    site.link("latest", "v2");
    assert_eq!(host.get("/latest/a.txt").text(), "two");
}

#[test]
fn a_single_files_switched_link_is_seen() {
    let site = Site::new();
    site.write("v1.txt", "one");
    site.write("v2.txt", "two");
    site.link("latest", "v1.txt");
    let_files_settle();
    let host = Host::new(SingleFile::open(site.path("latest")).unwrap());
    assert_eq!(host.get("/").text(), "one");
    site.link("latest", "v2.txt");
    assert_eq!(host.get("/").text(), "two");
}

#[test]
fn rewrites_in_quick_succession_are_each_seen() {
    let site = Site::new();
    let file = fs::File::create(site.path("a.txt")).unwrap();
    let host = site.host();
    let mut held = "\"none\"".to_owned();
    for round in 100..400 {
        file.write_all_at(round.to_string().as_bytes(), 0).unwrap();
        let reply = get_with(&host, "/a.txt", &[("if-none-match", &held)]);
        assert_eq!(reply.text(), round.to_string());
        held = reply.header("etag").unwrap().to_owned();
    }
}

#[test]
fn a_change_by_one_request_is_seen_by_the_one_pipelined_behind_it() {
    let site = Site::new();
    site.write("a.txt", "old");
    let_files_settle();
    let files = site.files();
    let host = Host::new(handler(move |req| match req.path() {
        "/change" => {
            site.write("a.txt", "new");
            Response::text("changed").into()
        }
        _ => files.handle(req),
    }));
    assert_eq!(host.get("/a.txt").text(), "old");
    let client = host.connect();
    let calls = ["/a.txt", "/change", "/a.txt"].map(Call::get);
    client.send(calls.each_ref().map(AsRef::<[u8]>::as_ref).concat());
    let replies = calls.map(|_| client.reply().text().to_owned());
    assert_eq!(replies, ["old", "changed", "new"]);
}

#[test]
fn a_clone_with_other_settings_shares_no_headers() {
    let site = Site::new();
    site.write("a.txt", "");
    let_files_settle();
    let files = site.files();
    assert_eq!(Host::new(files.clone()).get("/a.txt").status(), 200);
    let changed = Host::new(files.clone().content_type("txt", "text/csv"));
    assert_eq!(
        changed.get("/a.txt").header("content-type"),
        Some("text/csv")
    );
}
