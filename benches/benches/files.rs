//! A request for a file on the test host: the file's checks and reads, and no socket.
//!
//! `from_memory` answers the same request with no file, and so shows what the host itself costs.

#![allow(missing_docs, reason = "criterion's macros declare public functions")]

use std::time::Duration;
use std::{fs, thread};

use bide_http::files::Files;
use bide_http::testing::{Call, Host};
use bide_http::{Bytes, Response, handler};
use criterion::{Criterion, criterion_group, criterion_main};
use tempfile::TempDir;

const KIB: &[u8] = &[b'x'; 1024];

fn leaf(n: usize) -> String {
    format!("{}/{}.txt", n / 100, n % 100)
}

fn site() -> TempDir {
    let site = TempDir::new().unwrap();
    fs::write(site.path().join("small.txt"), KIB).unwrap();
    fs::write(site.path().join("large.bin"), KIB.repeat(10 * 1024)).unwrap();
    for path in (0..10_000).map(|n| site.path().join(leaf(n))) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, KIB).unwrap();
    }
    // A file that has only just changed is not cached.
    thread::sleep(Duration::from_millis(100));
    site
}

fn files(c: &mut Criterion) {
    let site = site();
    let files = Files::open(site.path()).unwrap();
    let cached = Host::new(files.clone());
    let uncached = Host::new(files.max_cache_bytes(0));
    let memory = Host::new(handler(|_| Response::bytes(Bytes::from_static(KIB))));

    let small = || Call::get("/small.txt");
    let etag = cached.fetch(small()).header("etag").unwrap().to_owned();
    let unchanged = small().header("if-none-match", etag);
    let range = Call::get("/large.bin").header("range", "bytes=1048576-1052671");
    let tree = (0..10_000).map(|n| Call::get(&format!("/{}", leaf(n))));

    let mut group = c.benchmark_group("files");
    for (name, host, calls, status) in [
        ("from_memory", &memory, vec![small()], 200),
        ("small", &cached, vec![small()], 200),
        ("small_uncached", &uncached, vec![small()], 200),
        ("not_modified", &cached, vec![unchanged], 304),
        ("range", &cached, vec![range], 206),
        ("tree_of_10000", &cached, tree.collect(), 200),
    ] {
        assert_eq!(host.fetch(calls[0].clone()).status(), status);
        let (client, mut calls) = (host.connect(), calls.iter().cycle());
        group.bench_function(name, |b| {
            b.iter(|| {
                client.send(calls.next().unwrap());
                client.read_all()
            });
        });
    }
    group.finish();
}

criterion_group!(benches, files);
criterion_main!(benches);
