//! What arrives, whatever the file, the page cache and the client do meanwhile.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bide_http::testing::Call;
use bide_http::{Body, BodySegment, Response, handler};
use bide_tests::TestServer;

use crate::{HUGE, Site, pattern};

fn assert_all_sizes_arrive(site: &Site) {
    let lengths = [0, 1, 32 << 10, (32 << 10) + 1, 300_000, (5 << 20) + 3, 7];
    let mut client = site.server.connect();
    for length in lengths {
        site.write(&length.to_string(), length);
        client.send(Call::get(&format!("/{length}")).as_ref().repeat(2));
    }
    for length in lengths.into_iter().flat_map(|length| [length; 2]) {
        assert!(client.reply().body() == pattern(length), "{length}");
    }
}

#[test]
fn pipelined_files_of_all_sizes_arrive_in_order() {
    assert_all_sizes_arrive(&Site::new());
}

#[cfg(target_os = "linux")]
#[test]
fn files_in_tmpfs_arrive() {
    assert_all_sizes_arrive(&Site::within("/dev/shm"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_cold_or_partly_cached_arrives() {
    use rustix::fs::{Advice, fadvise};

    let site = Site::new();
    for (offset, length) in [(0, 0), (2 << 20, 2 << 20)] {
        let file = site.write("a", 7 << 20);
        file.sync_all().unwrap();
        fadvise(
            &file,
            offset,
            std::num::NonZero::new(length),
            Advice::DontNeed,
        )
        .unwrap();
        assert!(site.server.connect().get("/a").body() == pattern(7 << 20));
    }
}

#[test]
fn parts_of_a_large_file_arrive_between_their_heads() {
    let site = Site::new();
    site.write("a", 3 << 20);
    let mut client = site.server.connect();
    client.send(Call::get("/a").header("range", "bytes=1000000-2999999,5-9,100-99999"));
    let (reply, whole) = (client.reply(), pattern(3 << 20));
    let mut rest = reply.body();
    for part in [1_000_000..3_000_000, 5..10, 100..100_000] {
        let head = rest.windows(4).position(|end| end == b"\r\n\r\n").unwrap();
        rest = rest[head + 4..]
            .strip_prefix(&whole[part])
            .expect("the part's bytes");
    }
    assert!(rest.starts_with(b"\r\n--") && rest.ends_with(b"--\r\n"));
}

#[test]
fn a_sparse_file_over_4_gib_is_served_by_range() {
    const LENGTH: u64 = 5 << 30;
    let site = Site::new();
    let file = site.write("a", 0);
    file.write_all_at(&pattern(200_000), (4 << 30) - 100_000)
        .unwrap();
    file.write_all_at(b"end", LENGTH - 3).unwrap();
    let mut client = site.server.connect();
    let mut ranged = |range| {
        client.send(Call::get("/a").header("range", range));
        client.reply()
    };
    let across = ranged("bytes=4294867296-4295067295");
    assert!(across.body() == pattern(200_000));
    assert!(ranged("bytes=4294967296-4295067295").body() == &across.body()[100_000..]);
    let end = ranged("bytes=-4");
    assert_eq!(end.body(), b"\0end");
    assert_eq!(
        end.header("content-range"),
        Some("bytes 5368709116-5368709119/5368709120")
    );
}

#[test]
fn a_file_that_shrinks_in_flight_closes_the_connection() {
    let site = Site::new();
    let file = site.write("a", HUGE);
    let mut client = site.begin("/a");
    file.set_len(HUGE as u64 - 100).unwrap();
    assert!(client.read_to_end().unwrap().len() < HUGE);
    let events = site.server.events("send-failed");
    assert!(events[0].contains("shorter"), "{events:?}");
}

#[test]
fn a_file_that_grows_in_flight_sends_what_was_declared() {
    let site = Site::new();
    let file = site.write("a", HUGE);
    site.write("next", 5);
    let mut client = site.begin("/a");
    file.write_all_at(b"more", HUGE as u64).unwrap();
    let mut body = vec![0; HUGE];
    client.stream.read_exact(&mut body).unwrap();
    assert!(body == pattern(HUGE));
    assert_eq!(client.get("/next").body(), pattern(5));
}

#[test]
fn a_stalled_download_holds_up_nobody_and_outlives_its_file() {
    let site = Site::new();
    site.write("a", HUGE);
    let mut stalled = site.begin("/a");
    fs::remove_file(site.path("a")).unwrap();
    assert_eq!(site.server.connect().get("/a").status(), 404);
    stalled.half_close();
    assert!(stalled.read_to_end().unwrap() == pattern(HUGE));
}

#[test]
fn a_client_that_half_closed_gets_a_cold_file() {
    let site = Site::new();
    site.write("a", 0).set_len(HUGE as u64).unwrap();
    let mut client = site.server.connect();
    client.send(Call::get("/a"));
    client.half_close();
    assert_eq!(client.reply().body().len(), HUGE);
}

#[test]
fn a_clients_reset_is_not_the_servers_failure() {
    let site = Site::new();
    site.write("a", HUGE);
    site.begin("/a").reset();
    site.server.until("the connection has gone", |counters| {
        counters.connections == 0
    });
    assert_eq!(site.server.events("send-failed"), [""; 0]);
}

#[test]
fn a_read_error_under_sendfile_is_the_servers_failure() {
    let site = Site::new();
    let write_only: Arc<File> = site.write("a", 1 << 20).into();
    let server = TestServer::new(move || {
        let content = BodySegment::File(write_only.clone(), 0..1 << 20);
        handler(move |_| Response::bytes(Body::segments([content.clone()])))
    });
    let mut client = server.connect();
    client.send(Call::get("/"));
    assert!(client.try_reply().is_err());
    assert_eq!(server.events("send-failed").len(), 1);
}
