//! Every row of the comparison.

use crate::call::Call;
use crate::figures::Metric::{Cpu, Fastest, Kept, Median, Memory, P99, UserCpu};
use crate::fixtures::{self, GIB, KIB, MIB, MODIFIED, TEXTS, TREE_FILES, label};
use crate::row::Work::{Client, Echo, FanOut, Idle, Parked, Wake, Wrk};
use crate::row::{Row, Setup, Traffic};
use crate::server::Server::{Actix, Axum, Floor, Hyper, May, Nginx, Xitca};
use crate::target::Bound::{AtLeast, AtMost, BestPeer, Linear, Share};

const MS: f64 = 1e6;
const BARE: Setup = Setup {
    files: false,
    layers: false,
    gzip: false,
    tls: false,
};
const LAYERS: Setup = Setup {
    layers: true,
    ..BARE
};
const FILES: Setup = Setup {
    files: true,
    ..BARE
};
const GZIP: Setup = Setup {
    gzip: true,
    ..FILES
};
const TLS: Setup = Setup { tls: true, ..FILES };

pub fn all() -> Vec<Row> {
    let wide = wide()
        .into_iter()
        .map(|row| row.stretch(0.5).target(Cpu, BestPeer));
    [requests(), memory(), files()]
        .into_iter()
        .flatten()
        .chain(wide)
        .collect()
}

fn hello(path: &str) -> Call {
    Call::get(path).answers("Hello, World!")
}

#[rustfmt::skip]
fn requests() -> Vec<Row> {
    let plaintext = || Traffic::of(hello("/plaintext"), 64);
    let user = Traffic::of(Call::get("/users/12345").answers("12345"), 64);
    let resolve = Traffic::of(Call::get("/resolve/localhost").mentions("127.0.0.1"), 1);
    let everyone = [Floor, Hyper, Axum, Actix, Xitca, May, Nginx];
    vec![
        Row::new("pipelined", "plaintext, 16 pipelined", Wrk(plaintext().pipelined(16)))
            .beside(&everyone)
            .target(Cpu, Share(0.5, Hyper))
            .target(Cpu, Share(1.0, May)),
        Row::new("plaintext", "plaintext, not pipelined", Wrk(plaintext()))
            .beside(&everyone)
            .target(Cpu, Share(1.08, Floor)),
        Row::new("routed", "/users/{id}, 16 pipelined; only Bide has three layers", Wrk(user.pipelined(16)))
            .beside(&[Axum, Actix])
            .setup(LAYERS)
            .target(Cpu, Share(1.0 / 3.0, Actix)),
        // The kernel splits user from system time by sampling, which needs a longer run.
        Row::new("sleep-1ms", "a 1 ms sleep, 512 connections", Wrk(Traffic::of(hello("/sleep/1"), 512)))
            .beside(&[Hyper, May])
            .stretch(2.0)
            .target(UserCpu, Share(0.5, Hyper)),
        Row::new("sleep-10ms", "a 10 ms sleep, 16 connections", Client(Traffic::of(hello("/sleep/10"), 16)))
            .beside(&[Hyper, May])
            .target(Fastest, AtLeast(10.0 * MS))
            .target(P99, AtMost(11.2 * MS)),
        Row::new("resolve", "resolving localhost, round trip included", Client(resolve))
            .beside(&[Axum])
            .stretch(0.5)
            .target(Median, AtMost(0.1 * MS)),
    ]
}

#[rustfmt::skip]
fn memory() -> Vec<Row> {
    // Memory has returned when what stays is no more than idle connections may take.
    let idle = || AtMost(256.0);
    vec![
        Row::new("memory-idle", "idle after one request", Idle)
            .beside(&[Hyper, Axum, Actix, Xitca, May, Nginx])
            .target(Memory, idle()),
        Row::new("memory-wait", "in an ordinary wait", Parked("/sleep/60000"))
            .beside(&[Hyper, Axum, Actix, Xitca, May])
            .target(Memory, AtMost(6200.0))
            .target(Kept, idle()),
        Row::new("memory-packed", "in a packed wait", Parked("/packed/sleep/60000"))
            .target(Memory, AtMost(1400.0))
            .target(Kept, idle()),
        Row::new("memory-held", "held with no stack", Parked("/hold"))
            .target(Memory, AtMost(700.0))
            .target(Kept, idle()),
    ]
}

#[rustfmt::skip]
fn files() -> Vec<Row> {
    let file = |len| Call::get(&format!("/static/{}", fixtures::file(len))).answers_len(len);
    let leaf = |n| Call::get(&format!("/static/{}", fixtures::leaf(n))).answers_len(KIB);
    let unchanged = file(KIB).header("If-Modified-Since", MODIFIED).status(304).answers("");
    let range = file(10 * MIB).header("Range", "bytes=1048576-1052671").status(206).answers_len(4 * KIB);
    // A prime stride visits every file, in an order that the file system cannot foresee.
    let tree = (0..TREE_FILES).map(|n| leaf(n * 7919 % TREE_FILES)).collect();
    let rows = [
        Row::new("static-1KiB", "a 1 KiB file", Wrk(Traffic::of(file(KIB), 64)))
            .target(Cpu, Share(0.7, Nginx)),
        Row::new("static-100KiB", "a 100 KiB file", Client(Traffic::of(file(100 * KIB), 16)))
            .target(Cpu, Share(1.0, Nginx))
            .target(Cpu, Share(0.5, Axum)),
        Row::new("static-10MiB", "a 10 MiB file", Client(Traffic::of(file(10 * MIB), 4)))
            .target(Cpu, Share(1.0, Nginx))
            .target(Cpu, Share(0.5, Axum)),
        Row::new("static-304", "an unchanged file", Wrk(Traffic::of(unchanged, 64)))
            .stretch(0.5)
            .target(Cpu, BestPeer),
        Row::new("static-range", "4 KiB from a 10 MiB file", Wrk(Traffic::of(range, 64)))
            .stretch(0.5)
            .target(Cpu, BestPeer),
        Row::new("static-tree", "10,000 files of 1 KiB", Wrk(Traffic::cycle(tree, 64)))
            .target(Cpu, BestPeer),
    ];
    rows.map(|row| row.beside(&[Nginx, Axum]).setup(FILES)).into()
}

#[rustfmt::skip]
fn wide() -> Vec<Row> {
    let sizes = [KIB, 10 * KIB, 100 * KIB, MIB, 10 * MIB, 100 * MIB, GIB];
    let text = |len| Call::get(&format!("/bytes/{len}")).answers_len(len);
    let client = |call, connections| Client(Traffic::of(call, connections));
    let json = |items| {
        let json = fixtures::json(items);
        Call::post("/json", "application/json", json.as_bytes()).answers(json)
    };
    let wake = |name, path| ladder(&[1000, 10_000], move |n| {
        Row::new(format!("{name}-{n}"), format!("waking {n} requests on {path} at once"), Wake(path, n))
            .beside(&[Axum])
    });

    let mut rows = vec![
        Row::new("connect", "a new connection for each request", Wrk(Traffic::of(hello("/plaintext").closing(), 64)))
            .beside(&[Hyper, Actix, Xitca, Nginx]),
        Row::new("headers", "100 request headers", Wrk(Traffic::of(hello("/plaintext").padded_to(100), 64)))
            .beside(&[Hyper, Nginx]),
        Row::new("json-1", "JSON in and out, one object", Wrk(Traffic::of(json(1), 64)))
            .beside(&[Axum, Actix, May]),
    ];
    rows.extend(ladder(&[1000, 10_000], |n| {
        Row::new(format!("json-{n}"), format!("JSON in and out, {n} objects"), client(json(n), 4))
            .beside(&[Axum, Actix, May])
    }));
    rows.extend(ladder(&sizes, |len| {
        let upload = Call::upload("/count", len).answers(len.to_string());
        Row::new(format!("upload-{}", label(len)), "a sized body, counted", client(upload, 2))
            .beside(&[Hyper, Actix])
    }));
    let upload = Call::upload("/count", 10 * MIB).answers((10 * MIB).to_string());
    rows.push(Row::new("upload-crowd", "10 MiB bodies on 16 connections", client(upload, 16)).beside(&[Hyper, Actix]));
    rows.extend(ladder(&sizes, |len| {
        let download = Call::get(&format!("/stream/{len}")).answers_len(len);
        Row::new(format!("download-{}", label(len)), "a streamed body", client(download, 2))
            .beside(&[Hyper, Actix])
    }));
    rows.extend(ladder(&[1000, 10_000], |n| {
        let upload = Call::chunks("/count", b"8 bytes.", n).answers((8 * n).to_string());
        Row::new(format!("chunks-{n}"), format!("an upload in {n} chunks of 8 B"), client(upload, 4))
            .beside(&[Hyper, Actix])
    }));
    rows.extend(ladder(&TEXTS, |len| {
        Row::new(format!("gzip-{}", label(len)), "text, compressed for each request", client(text(len).gzipped(), 4))
            .beside(&[Axum, Nginx])
            .setup(GZIP)
    }));
    rows.extend([
        Row::new("tls-plaintext", "plaintext over TLS", client(hello("/plaintext"), 64)),
        Row::new("tls-1MiB", "1 MiB over TLS", client(text(MIB), 4)),
        Row::new("tls-handshake", "a full handshake for each request", client(hello("/plaintext").closing(), 8)),
    ].map(|row| row.beside(&[Axum, Nginx]).setup(TLS)));
    rows.extend(wake("wake", "/wait"));
    rows.extend(wake("release", "/hold"));
    rows.extend(ladder(&[1000, 10_000], |n| {
        Row::new(format!("sse-{n}"), format!("one event to {n} subscribers"), FanOut(n))
            .beside(&[Axum])
    }));
    rows.extend([32, 32 * KIB].map(|len| {
        Row::new(format!("websocket-{}", label(len)), "a message echoed", Echo(len))
            .beside(&[Axum])
    }));
    rows
}

/// A row for each size, each held to cost no more than the one before in proportion to its size.
fn ladder(sizes: &[usize], row: impl Fn(usize) -> Row) -> Vec<Row> {
    let mut rows = vec![row(sizes[0])];
    for (step, pair) in sizes.windows(2).enumerate() {
        let linear = Linear(pair[1] as f64 / pair[0] as f64, rows[step].name.clone());
        rows.push(row(pair[1]).target(Cpu, linear));
    }
    rows
}
