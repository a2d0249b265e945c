//! Byte ranges, of small files and of large ones.

use bide_http::Method;
use bide_http::testing::{Call, Host, Reply};

use crate::{LARGE, Site, get_with, pattern};

fn serving(length: usize) -> (Site, Host) {
    let site = Site::new();
    site.write("a.bin", pattern(length));
    let host = site.host();
    (site, host)
}

fn ranged(host: &Host, range: &str) -> Reply {
    get_with(host, "/a.bin", &[("range", range)])
}

/// The body that `reply` must have, if it is the `parts` of a file of `length` bytes.
fn multipart(reply: &Reply, length: usize, parts: &[(usize, usize)]) -> Vec<u8> {
    let content_type = reply.header("content-type").unwrap();
    let boundary = content_type
        .strip_prefix("multipart/byteranges; boundary=")
        .unwrap();
    let mut body = Vec::new();
    for &(first, last) in parts {
        let head = format!(
            "\r\n--{boundary}\r\ncontent-type: application/octet-stream\r\n\
             content-range: bytes {first}-{last}/{length}\r\n\r\n"
        );
        body.extend(head.bytes().chain(pattern(length).drain(first..=last)));
    }
    body.extend(format!("\r\n--{boundary}--\r\n").bytes());
    body
}

#[test]
fn single_open_suffix_and_clamped_ranges_give_their_bytes() {
    for length in [100, LARGE] {
        let (_site, host) = serving(length);
        let end = length - 1;
        for (range, first, last) in [
            ("bytes=0-0", 0, 0),
            ("bytes=10-19", 10, 19),
            ("bytes=90-", 90, end),
            ("bytes=-7", length - 7, end),
            ("bytes=-999999", 0, end),
            ("bytes=5-999999", 5, end),
            ("bytes=5-99999999999999999999999999", 5, end),
            ("Bytes=, 1-2 ,", 1, 2),
            ("bytes=999999-, 3-4", 3, 4),
        ] {
            let reply = ranged(&host, range);
            assert_eq!(reply.status(), 206, "{range}");
            let stated = format!("bytes {first}-{last}/{length}");
            assert_eq!(reply.header("content-range"), Some(&*stated));
            assert!(reply.body() == &pattern(length)[first..=last], "{range}");
        }
    }
}

#[test]
fn several_ranges_are_a_multipart_body_of_exact_length_in_the_order_asked() {
    for length in [100, LARGE] {
        let (_site, host) = serving(length);
        let client = host.connect();
        client.send(Call::get("/a.bin").header("range", "bytes=50-,0-9"));
        let reply = client.reply();
        assert_eq!(
            (reply.status().as_u16(), reply.header("content-range")),
            (206, None)
        );
        assert!(reply.body() == multipart(&reply, length, &[(50, length - 1), (0, 9)]));
        assert_eq!(client.read_all(), b"");
    }
}

#[test]
fn ranges_that_overlap_or_touch_are_merged() {
    let (_site, host) = serving(100);
    let reply = ranged(&host, "bytes=40-49,0-9,10-19,45-59,2-3");
    assert_eq!(reply.body(), multipart(&reply, 100, &[(40, 59), (0, 19)]));
    let repeated = ranged(&host, &format!("bytes={}", "0-,".repeat(500)));
    assert_eq!(repeated.header("content-range"), Some("bytes 0-99/100"));
}

#[test]
fn more_than_sixteen_parts_get_the_whole_file() {
    let (_site, host) = serving(100);
    let apart = |count| {
        (0..count)
            .map(|n| format!("{0}-{0},", n * 2))
            .collect::<String>()
    };
    assert_eq!(ranged(&host, &format!("bytes={}", apart(16))).status(), 206);
    let reply = ranged(&host, &format!("bytes={}", apart(17)));
    assert_eq!(
        (reply.status().as_u16(), reply.body()),
        (200, &*pattern(100))
    );
}

#[test]
fn ranges_past_the_end_are_a_416_with_the_length() {
    let (_site, host) = serving(100);
    for range in [
        "bytes=100-",
        "bytes=100-200,300-",
        "bytes=-0",
        "bytes=99999999999999999999-",
    ] {
        let reply = ranged(&host, range);
        assert_eq!(reply.status(), 416, "{range}");
        assert_eq!(reply.header("content-range"), Some("bytes */100"));
    }
}

#[test]
fn a_malformed_range_is_ignored() {
    let (_site, host) = serving(100);
    for range in [
        "",
        "bytes",
        "bytes=",
        "bytes=-",
        "bytes=5",
        "bytes=9-5",
        "bytes=+1-2",
        "bytes=1-2-3",
        "bytes=0-1,x",
        "bytes=1 - 2",
        "lines=1-2",
        "0-1",
    ] {
        let reply = ranged(&host, range);
        assert_eq!(
            (reply.status().as_u16(), reply.body().len()),
            (200, 100),
            "{range}"
        );
    }
}

#[test]
fn an_empty_file_is_served_and_has_no_ranges() {
    let (_site, host) = serving(0);
    assert_eq!(host.get("/a.bin").header("content-length"), Some("0"));
    assert_eq!(ranged(&host, "bytes=-5").status(), 200);
    assert_eq!(
        ranged(&host, "bytes=0-").header("content-range"),
        Some("bytes */0")
    );
}

#[test]
fn head_is_get_without_the_body() {
    let undated = |reply: &Reply| {
        let headers = reply.headers().filter(|(name, _)| *name != "Date");
        format!("{} {:?}", reply.status(), headers.collect::<Vec<_>>())
    };
    for (length, range) in [(100, ""), (LARGE, ""), (LARGE, "bytes=5-")] {
        let (_site, host) = serving(length);
        let client = host.connect();
        client.send(Call::new(Method::HEAD, "/a.bin").header("range", range));
        assert_eq!(
            undated(&client.reply_to_head()),
            undated(&ranged(&host, range))
        );
        assert_eq!(client.read_all(), b"");
    }
}

#[test]
fn other_methods_are_a_405() {
    let (_site, host) = serving(100);
    for method in [Method::POST, Method::PUT, Method::DELETE, Method::OPTIONS] {
        let reply = host.fetch(Call::new(method, "/a.bin"));
        assert_eq!(
            (reply.status().as_u16(), reply.header("allow")),
            (405, Some("GET, HEAD"))
        );
    }
}

#[test]
fn a_part_has_the_headers_of_the_whole() {
    let site = Site::new();
    site.write("a.txt", "plain");
    site.write("a.txt.gz", "packed");
    let host = Host::new(site.files().precompressed());
    let headers = [("accept-encoding", "gzip"), ("range", "bytes=0-1")];
    let [whole, part] = [1, 2].map(|count| get_with(&host, "/a.txt", &headers[..count]));
    assert_eq!((whole.text(), part.text()), ("packed", "pa"));
    for name in [
        "etag",
        "last-modified",
        "cache-control",
        "content-type",
        "content-encoding",
        "vary",
    ] {
        assert_eq!(part.header(name).expect(name), whole.header(name).unwrap());
    }
}
