//! What the waits of `sync` and `net` cost.

#![allow(missing_docs)]

mod tasks;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use bide_rt::net::{connect, wait_readable, wait_writable};
use bide_rt::sync::{Lock, Semaphore, Topic, channel};
use bide_rt::{first_ready, spawn, yield_now};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

use crate::tasks::{Stack, runtime};

/// Times the step that `prepare` makes, from inside a task on a real loop with its polls.
fn in_task<S: FnMut()>(c: &mut Criterion, name: &str, prepare: impl Fn() -> S + Copy + 'static) {
    c.bench_function(name, |b| {
        b.iter_custom(|count| {
            runtime().block_on(move || {
                let mut step = prepare();
                step();
                let start = Instant::now();
                (0..count).for_each(|_| step());
                start.elapsed()
            })
        });
    });
}

/// Waits that find what they need and do not park.
fn ready(c: &mut Criterion) {
    in_task(c, "sync/ready/lock", || {
        let lock = Lock::new(0_u64);
        move || *lock.lock().unwrap() += 1
    });
    in_task(c, "sync/ready/semaphore", || {
        let semaphore = Semaphore::new(1);
        move || drop(semaphore.acquire().unwrap())
    });
    in_task(c, "sync/ready/send_and_recv", || {
        let (sender, receiver) = channel(1);
        move || {
            sender.send(()).unwrap();
            receiver.recv().unwrap();
        }
    });
    in_task(c, "sync/ready/publish_and_recv", || {
        let topic = Topic::new(16);
        let subscriber = topic.subscribe();
        move || {
            topic.publish(());
            subscriber.recv().unwrap();
        }
    });
}

/// Round trips between two tasks: two parks, two wakes and two turns of the loop.
fn on_one_loop(c: &mut Criterion) {
    in_task(c, "sync/round_trip/lock", || {
        let lock = Lock::new(());
        let (mut held, rival) = (lock.try_lock(), lock.clone());
        spawn(move || while rival.lock().is_ok() {});
        yield_now().unwrap();
        move || {
            drop(held.take());
            held = Some(lock.lock().unwrap());
        }
    });
    in_task(c, "sync/round_trip/channel", || {
        let ((ping, pings), (pong, pongs)) = (channel(1), channel(1));
        spawn(move || while pings.recv().is_ok() && pong.send(()).is_ok() {});
        move || {
            ping.send(()).unwrap();
            pongs.recv().unwrap();
        }
    });
    in_task(c, "sync/round_trip/first_ready", || {
        let ((ping, pings), (pong, pongs)) = (channel(1), channel(1));
        spawn(move || while pings.recv().is_ok() && pong.send(()).is_ok() {});
        let quiet = Topic::<()>::new(1);
        move || {
            ping.send(()).unwrap();
            first_ready(&[&pongs, &quiet.subscribe()]).unwrap();
            pongs.try_recv().unwrap();
        }
    });
}

fn across_threads(c: &mut Criterion) {
    // A round trip is two wakes of a sleeping thread.
    in_task(c, "sync/threads/channel_round_trip", || {
        let ((ping, pings), (pong, pongs)) = (channel(1), channel(1));
        thread::spawn(move || while pings.recv_blocking().is_ok() && pong.try_send(()).is_ok() {});
        move || {
            ping.send(()).unwrap();
            pongs.recv().unwrap();
        }
    });
    in_task(c, "sync/threads/topic_round_trip", || {
        let (ping, pong) = (Topic::new(1), Topic::new(1));
        let (pings, pongs) = (ping.subscribe(), pong.subscribe());
        let echo = move || while pings.recv().is_ok() && pong.publish(()) > 0 {};
        thread::spawn(|| runtime().block_on(echo));
        move || {
            ping.publish(());
            pongs.recv().unwrap();
        }
    });
    in_task(c, "sync/threads/stream_of_values", || {
        let (sender, receiver) = channel(1024);
        thread::spawn(move || while sender.send_blocking(0_u64).is_ok() {});
        move || assert_eq!(receiver.recv(), Ok(0))
    });
}

/// One publish, until every subscriber has received it and waits again.
fn fan_out(c: &mut Criterion) {
    let mut group = c.benchmark_group("sync/fan_out");
    for subscribers in [100, 10_000] {
        let (runtime, topic) = (runtime(), Topic::new(16));
        for _ in 0..subscribers {
            let subscriber = topic.subscribe();
            Stack::Private.start(&runtime, move || while subscriber.recv().is_ok() {});
        }
        group.throughput(Throughput::Elements(subscribers));
        group.bench_function(subscribers.to_string(), |b| {
            b.iter(|| {
                topic.publish(());
                runtime.poll(Some(Duration::ZERO), |_| {}).unwrap();
                while runtime.run_ready() {}
            });
        });
    }
}

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn sockets(c: &mut Criterion) {
    in_task(c, "net/connect_and_accept", || {
        let (listener, port) = listen();
        move || {
            let _near = connect("127.0.0.1", port).unwrap();
            // The accepting end closes first, so that no client port is left in TIME_WAIT.
            drop(listener.accept().unwrap());
        }
    });
    in_task(c, "net/tcp_round_trip", || {
        let (listener, port) = listen();
        let mut near = connect("127.0.0.1", port).unwrap();
        let (far, _) = listener.accept().unwrap();
        thread::spawn(move || io::copy(&mut &far, &mut &far));
        move || {
            near.write_all(b"x").unwrap();
            near.read_exact(&mut [0]).unwrap();
        }
    });
    in_task(c, "net/wait_readable_round_trip", || {
        let (mut near, far) = UnixStream::pair().unwrap();
        let (ask, asked) = channel(1);
        spawn(move || while asked.recv().is_ok() && (&far).write_all(b"x").is_ok() {});
        move || {
            ask.send(()).unwrap();
            wait_readable(&near).unwrap();
            near.read_exact(&mut [0]).unwrap();
        }
    });
    in_task(c, "net/wait_writable_ready", || {
        let ends = io::pipe().unwrap();
        move || {
            let (_reader, writer) = &ends;
            wait_writable(writer).unwrap();
        }
    });
}

criterion_group!(
    benches,
    ready,
    on_one_loop,
    across_threads,
    fan_out,
    sockets
);
criterion_main!(benches);
