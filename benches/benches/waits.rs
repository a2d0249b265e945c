//! What each wait costs, in the runtime alone.

#![allow(missing_docs)]

mod tasks;

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use bide_rt::embed::without_waits;
use bide_rt::{
    Drain, RemoteResume, Resume, WaitList, all, around_waits, blocking, defer_close, first_ready,
    race, resolve, sleep, spawn, wait, wait_remote, with_deadline, yield_now,
};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

use crate::tasks::{Stack, runtime, simulated_runtime};

const MILLISECOND: Duration = Duration::from_millis(1);
const MINUTE: Duration = Duration::from_secs(60);

/// A task's whole life around one wait: start, park, wake and end.
fn lives(c: &mut Criterion) {
    for stack in Stack::BOTH {
        let mut group = c.benchmark_group(format!("waits/{stack:?}"));
        let runtime = simulated_runtime();
        let handle = Rc::new(Cell::new(None::<Resume<()>>));

        group.bench_function("no_wait", |b| b.iter(|| stack.start(&runtime, || ())));

        let mut one_wait = |name: &str, scope: fn(&dyn Fn())| {
            group.bench_function(name, |b| {
                b.iter(|| {
                    let slot = handle.clone();
                    stack.start(&runtime, move || {
                        scope(&|| wait(|resume| slot.set(Some(resume))).unwrap())
                    });
                    handle.take().unwrap().resume(());
                    runtime.run_ready()
                });
            });
        };
        one_wait("wait", |f| f());
        one_wait("wait_with_deadline", |f| with_deadline(MINUTE, f));
        one_wait("wait_with_hooks", |f| around_waits(|| (), || (), f));

        group.throughput(Throughput::Elements(512));
        group.bench_function("sleep_512", |b| {
            b.iter(|| {
                (0..512).for_each(|_| stack.start(&runtime, || sleep(MILLISECOND).unwrap()));
                runtime.advance(MILLISECOND);
                runtime.run_ready()
            });
        });

        let list = WaitList::new();
        group.throughput(Throughput::Elements(10_000));
        group.bench_function("wait_list_10000", |b| {
            b.iter(|| {
                for _ in 0..10_000 {
                    let list = list.clone();
                    stack.start(&runtime, move || list.wait().unwrap());
                }
                list.wake_all(());
                while runtime.run_ready() {}
            });
        });
    }
}

/// Times `step` from inside a task, on a real loop with its polls.
fn in_task(c: &mut Criterion, name: &str, step: impl Fn() + Clone + 'static) {
    let runtime = runtime();
    c.bench_function(&format!("waits/{name}"), |b| {
        b.iter_custom(|count| {
            let step = step.clone();
            runtime.block_on(move || {
                let start = Instant::now();
                (0..count).for_each(|_| step());
                start.elapsed()
            })
        });
    });
}

fn on_the_loop(c: &mut Criterion) {
    c.bench_function("waits/without_waits", |b| {
        b.iter(|| without_waits(|| black_box(())))
    });
    in_task(c, "defer_close", || defer_close(|| black_box(())));
    in_task(c, "resumed_at_once", || {
        wait(|resume| resume.resume(())).unwrap()
    });
    in_task(c, "yield_now", || yield_now().unwrap());
    in_task(c, "spawn_and_join", || spawn(|| ()).join().unwrap());
    in_task(c, "all", || assert_eq!(all((|| 1, || 2)), Ok((1, 2))));
    in_task(c, "race", || {
        assert_eq!(race((|| sleep(MINUTE), || Ok(()))), Ok(Ok(())))
    });
    in_task(c, "first_ready", || {
        assert_eq!(first_ready(&[&Drain, &spawn(|| ())]), Ok(1))
    });
}

/// Each is a round trip: it wakes another thread, which then wakes the loop.
fn across_threads(c: &mut Criterion) {
    let (send, handles) = mpsc::channel::<RemoteResume<()>>();
    thread::spawn(move || handles.iter().for_each(|resume| resume.resume(())));
    in_task(c, "wait_remote", move || {
        wait_remote(|resume| send.send(resume).unwrap()).unwrap()
    });
    in_task(c, "blocking", || blocking(|| ()).unwrap());
    in_task(c, "resolve_localhost", || {
        drop(resolve("localhost").unwrap())
    });

    // What the machine takes to wake two sleeping threads, with no loop involved.
    let ((ping, pings), (pong, pongs)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || pings.iter().try_for_each(|()| pong.send(())));
    c.bench_function("waits/floor_of_two_threads", |b| {
        b.iter(|| ping.send(()).map(|()| pongs.recv()))
    });
}

criterion_group!(benches, lives, on_the_loop, across_threads);
criterion_main!(benches);
