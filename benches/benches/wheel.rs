//! The timer wheel, through alarms on a simulated clock.

#![allow(missing_docs)]

mod tasks;

use std::hint::black_box;
use std::time::Duration;

use bide_rt::embed::Runtime;
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};

use crate::tasks::simulated_runtime;

const SIZES: [u64; 3] = [1_000, 100_000, 1_000_000];
const MINUTE: u64 = 60_000;

/// Sets alarms scattered over the next minute.
fn fill(runtime: &Runtime, count: u64) {
    for token in 0..count {
        runtime.set_alarm(runtime.now() + 1 + token * 7_919 % MINUTE, token);
    }
}

/// What a timeout that does not fire costs, however many others there are.
fn set_and_cancel(c: &mut Criterion) {
    let mut group = c.benchmark_group("wheel/set_and_cancel");
    for others in SIZES {
        let runtime = simulated_runtime();
        fill(&runtime, others);
        group.bench_function(BenchmarkId::from_parameter(others), |b| {
            b.iter(|| runtime.cancel_alarm(runtime.set_alarm(black_box(30_000), 0)));
        });
    }
}

/// An alarm's whole life, down through the levels.
fn set_and_fire(c: &mut Criterion) {
    let mut group = c.benchmark_group("wheel/set_and_fire");
    group.sample_size(10);
    for count in SIZES {
        let runtime = simulated_runtime();
        group.throughput(Throughput::Elements(count));
        group.bench_function(BenchmarkId::from_parameter(count), |b| {
            b.iter(|| {
                fill(&runtime, count);
                while let Some(next) = runtime.next_timer() {
                    runtime.advance(Duration::from_millis(next - runtime.now()));
                    while black_box(runtime.pop_alarm()).is_some() {}
                }
            });
        });
    }
}

criterion_group!(benches, set_and_cancel, set_and_fire);
criterion_main!(benches);
