//! Files and bytes that a handler picks, and how they travel.

use std::fs::{self, File};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use bide_http::files::{OpenFile, Representation, Root, SingleFile};
use bide_http::testing::{Call, Host};
use bide_http::{
    Answer, Body, BodySegment, Bytes, Response, Server, awaiting, blocking, handler, sleep, waits,
};

use crate::{LARGE, Site, etag, get_with, pattern, second};

#[test]
fn a_single_file_answers_any_path_and_follows_its_changes() {
    let site = Site::new();
    site.link("robots.txt", "../secret.txt");
    let file = SingleFile::open(site.path("robots.txt")).unwrap();
    let host = Host::new(file.content_type("text/x-robots").cache_control("no-store"));
    let reply = host.get("/anything");
    assert_eq!(reply.text(), "secret");
    assert_eq!(reply.header("content-type"), Some("text/x-robots"));
    assert_eq!(reply.header("cache-control"), Some("no-store"));
    assert_eq!(get_with(&host, "/", &[("range", "bytes=-3")]).text(), "ret");
    assert_eq!(host.fetch(Call::post("/")).status(), 405);

    site.write("robots.txt", "public");
    assert_eq!(host.get("/").text(), "public");
    fs::remove_file(site.path("robots.txt")).unwrap();
    assert_eq!(host.get("/").status(), 404);
}

#[test]
fn a_single_file_that_is_missing_or_a_folder_fails_at_start_up_by_name() {
    let site = Site::new();
    for path in [site.path("favicon.ico"), site.path("")] {
        let message = SingleFile::open(&path).unwrap_err().to_string();
        assert!(message.contains(path.to_str().unwrap()), "{message}");
    }
}

#[test]
fn a_handler_opens_names_under_a_root_and_no_others() {
    let site = Site::new();
    site.write("sub/a.csv", "a,b");
    site.write(".env", "secret");
    site.set_modified("sub/a.csv", second(1_000_000));
    let root = Root::open(site.path("")).unwrap();
    let host = Host::new(waits(move |req| {
        let file = root.file(&*req.query("name").unwrap())?;
        let about = file.representation();
        assert_eq!(
            (about.length(), about.modified()),
            (3, Some(second(1_000_000)))
        );
        assert_eq!(about.content_type(), "text/csv; charset=utf-8");
        Ok(file.respond(req))
    }));
    assert_eq!(
        etag(&host, "/?name=sub/a.csv"),
        etag(&site.host(), "/sub/a.csv")
    );
    let secret = site.path("../secret.txt");
    for name in [
        "../secret.txt",
        secret.to_str().unwrap(),
        ".env",
        "sub",
        "",
        "a%00",
    ] {
        assert_eq!(host.get(&format!("/?name={name}")).status(), 404, "{name}");
    }
}

#[test]
fn a_handler_sends_a_whole_file_or_any_range_of_it() {
    for length in [100, LARGE] {
        let site = Site::new();
        site.write("a.png", pattern(length));
        let path = site.path("a.png");
        let host = Host::new(waits(move |req| {
            let file = OpenFile::open(&path)?;
            Ok(match req.path() {
                "/middle" => Response::bytes(file.body(10..=19)),
                "/tail" => Response::bytes(file.body(90..u64::MAX)),
                "/past" => Response::bytes(file.body(1 << 40..)),
                _ => file.into(),
            })
        }));
        assert_eq!(host.get("/middle").body(), &pattern(length)[10..20]);
        assert!(host.get("/tail").body() == &pattern(length)[90..]);
        assert_eq!(host.get("/past").header("content-length"), Some("0"));
        assert!(host.get("/").body() == pattern(length));
        assert_eq!(host.get("/").header("content-type"), Some("image/png"));
    }
}

fn embedded(about: Representation) -> Host {
    let content = BodySegment::Bytes(Bytes::from_static(b"embedded"));
    Host::new(handler(move |req| about.respond(req, &content)))
}

#[test]
fn embedded_bytes_with_a_callers_etag_get_304_and_206() {
    let host = embedded(Representation::new(8, "text/plain").with_etag("v1"));
    assert_eq!(
        get_with(&host, "/", &[("if-none-match", "\"v1\"")]).status(),
        304
    );
    let resumed = [("range", "bytes=2-4"), ("if-range", "\"v1\"")];
    assert_eq!(get_with(&host, "/", &resumed).text(), "bed");
}

#[test]
fn a_weak_etag_revalidates_and_does_not_resume() {
    let host = embedded(Representation::new(8, "text/plain").with_etag("W/\"v1\""));
    assert_eq!(
        get_with(&host, "/", &[("if-none-match", "\"v1\"")]).status(),
        304
    );
    let resumed = [("range", "bytes=2-4"), ("if-range", "W/\"v1\"")];
    assert_eq!(get_with(&host, "/", &resumed).status(), 200);
}

#[test]
fn any_text_becomes_one_well_formed_etag() {
    let about = Representation::new(8, "text/plain").with_etag("a \"b\"\r\n");
    assert_eq!(about.etag(), Some("\"a%20%22b%22%0D%0A\""));
}

#[test]
fn content_of_another_length_than_declared_is_a_500() {
    let host = embedded(Representation::new(9, "text/plain"));
    assert_eq!(host.get("/").status(), 500);
}

/// A file that the loop leaves to the pool. On Linux that takes tmpfs, which refuses reads that must
/// not wait; a file that is merely cold may be read ahead in time.
fn file_for_the_pool(length: u64) -> BodySegment {
    let file = match cfg!(target_os = "linux") {
        true => tempfile::tempfile_in("/dev/shm").unwrap(),
        false => tempfile::tempfile().unwrap(),
    };
    file.set_len(length).unwrap();
    BodySegment::File(Arc::new(file), 0..length)
}

#[test]
fn a_download_goes_on_at_the_waiter_cap() {
    let content = file_for_the_pool(3 << 20);
    let app = handler(move |req| -> Answer {
        match req.path() {
            "/wait" => awaiting(|_| Ok(sleep(Duration::MAX).map(|()| Response::text(""))?)),
            _ => Response::bytes(Body::segments([content.clone()])).into(),
        }
    });
    let host = Host::with_settings(Server::new().max_waiters(1), app);
    let waiter = host.connect();
    waiter.send(Call::get("/wait"));
    assert_eq!(host.get("/").body().len(), 3 << 20);
    assert_eq!(host.events(), [""; 0]);
    assert_eq!(host.get("/wait").status(), 503);
}

#[test]
fn a_client_is_not_timed_out_for_the_servers_wait_on_its_pool() {
    let content = file_for_the_pool(3 << 20);
    let gate = Arc::new(Barrier::new(2));
    let pools_gate = gate.clone();
    let app = handler(move |req| -> Answer {
        let gate = pools_gate.clone();
        match req.path() {
            "/block" => {
                awaiting(|_| Ok(blocking(move || gate.wait()).map(|_| Response::text(""))?))
            }
            _ => Response::bytes(Body::segments([content.clone()])).into(),
        }
    });
    let host = Host::with_settings(Server::new().blocking_threads(1), app);
    host.await_blocking_jobs(false);
    let (blocker, client) = (host.connect(), host.connect());
    blocker.send(Call::get("/block"));
    client.set_window(usize::MAX);
    client.send(Call::get("/"));
    host.advance(Duration::from_secs(70));
    gate.wait();
    host.await_blocking_jobs(true);
    assert_eq!(client.reply().body().len(), 3 << 20);
}

#[test]
fn a_client_that_half_closed_gets_a_file_that_needs_the_pool() {
    let site = Site::new();
    site.write("a.bin", pattern(3 << 20));
    // An absolute link is always resolved on the pool.
    site.link("linked", site.path("a.bin"));
    let client = site.host().connect();
    client.send_and_half_close(Call::get("/linked"));
    assert_eq!(client.reply().body().len(), 3 << 20);
}

#[test]
fn a_file_that_cannot_be_read_is_the_servers_failure() {
    let site = Site::new();
    site.write("a.bin", pattern(LARGE));
    let write_only = File::options().write(true).open(site.path("a.bin"));
    let content = BodySegment::File(Arc::new(write_only.unwrap()), 0..LARGE as u64);
    let host = Host::new(handler(move |_| {
        Response::bytes(Body::segments([content.clone()]))
    }));
    let client = host.connect();
    client.send(Call::get("/"));
    assert!(client.try_reply().is_none() && client.closed().is_some());
    assert!(host.events()[0].starts_with("send-failed"));
}
