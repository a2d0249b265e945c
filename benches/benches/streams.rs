//! Streams and upgrades on the test host: the whole server but for the kernel, and with the copies
//! that the test client makes.

#![allow(missing_docs)]

use bide_http::sse::{self, Event};
use bide_http::sync::Topic;
use bide_http::testing::{Call, Client, Host};
use bide_http::{Body, Response, handler, websocket};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// One publish, until every subscriber has read it.
fn sse_fan_out(c: &mut Criterion) {
    let mut group = c.benchmark_group("streams/sse_fan_out");
    for crowd in [1, 1000] {
        let topic = Topic::new(16);
        let served = topic.clone();
        let host = Host::new(handler(move |_| sse::topic(&served)));
        let listen = |_| {
            let client = host.connect();
            client.send(Call::get("/"));
            assert!(client.read_all().starts_with(b"HTTP/1.1 200"));
            client
        };
        let clients: Vec<Client> = (0..crowd).map(listen).collect();

        group.throughput(Throughput::Elements(crowd));
        group.bench_function(crowd.to_string(), |b| {
            b.iter(|| {
                topic.publish(Event::new("news"));
                for client in &clients {
                    assert!(client.read_all().ends_with(b"data: news\n\n\r\n"));
                }
            });
        });
    }
    group.finish();
}

fn websocket_echo(c: &mut Criterion) {
    let host = Host::new(handler(|req| {
        websocket::accept(req, |socket| {
            while let Some(message) = socket.recv()? {
                socket.send(&message)?;
            }
            Ok(())
        })
    }));
    let client = host.connect();
    client.send(
        Call::get("/")
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
    );
    assert_eq!(client.reply().status(), 101);

    let mut group = c.benchmark_group("streams/websocket_echo");
    // Masked binary frames, with the length in its short and its medium form.
    for (length, header) in [
        (32, &[0x82, 0x80 | 32][..]),
        (16384, &[0x82, 0xfe, 0x40, 0]),
    ] {
        let frame = [header, b"mask", &vec![7; length]].concat();
        group.throughput(Throughput::Bytes(length as u64));
        group.bench_function(length.to_string(), |b| {
            b.iter(|| {
                client.send(&frame);
                assert_eq!(client.read_all().len(), header.len() + length);
            });
        });
    }
    group.finish();
}

/// A whole response of 256 KiB, in writes of one size.
fn writer_body(c: &mut Criterion) {
    const TOTAL: usize = 256 * 1024;
    static PIECE: [u8; 16384] = [b'x'; 16384];

    let mut group = c.benchmark_group("streams/writer_body");
    group.throughput(Throughput::Bytes(TOTAL as u64));
    for length in [64, PIECE.len()] {
        let host = Host::new(handler(move |_| {
            Response::bytes(Body::writer(move |out| {
                Ok((0..TOTAL / length).try_for_each(|_| out.write_all(&PIECE[..length]))?)
            }))
        }));
        let (client, call) = (host.connect(), Call::get("/"));
        group.bench_function(length.to_string(), |b| {
            b.iter(|| {
                client.send(&call);
                assert!(client.read_all().ends_with(b"x\r\n0\r\n\r\n"));
            });
        });
    }
    group.finish();
}

criterion_group!(benches, sse_fan_out, websocket_echo, writer_body);
criterion_main!(benches);
