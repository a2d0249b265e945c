//! Puts a row's work on a running server.

mod crowd;
mod traffic;
mod wrk;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::client::Endpoint;
use crate::figures::{Metric, Sample};
use crate::process::{CpuTime, Process};
use crate::row::Work;

/// The server under measurement.
pub struct Subject {
    pub process: Process,
    pub endpoint: Endpoint,
}

pub async fn run(work: &Work, subject: &Subject, time: Duration, scratch: &Path) -> Result<Sample> {
    match work {
        Work::Wrk(traffic) => wrk::run(subject, traffic, time, scratch).await,
        Work::Client(traffic) => traffic::requests(subject, traffic, time).await,
        Work::Echo(len) => traffic::echoes(subject, *len, time).await,
        Work::Idle => crowd::memory(subject, None, time).await,
        Work::Parked(path) => crowd::memory(subject, Some(path), time).await,
        Work::Wake(path, waiters) => crowd::wake(subject, path, *waiters, time).await,
        Work::FanOut(subscribers) => crowd::fan_out(subject, *subscribers, time).await,
    }
}

/// What the client saw: a latency for each answer, and the bytes of them all.
#[derive(Default)]
struct Tally {
    latencies: Vec<Duration>,
    bytes: usize,
}

impl Tally {
    /// The figures for `requests` that took `elapsed` and cost the server `cpu`.
    fn sample(mut self, requests: usize, elapsed: Duration, cpu: CpuTime) -> Sample {
        self.latencies.sort_unstable();
        let answers = self.latencies.len();
        let percentile = |percent: usize| self.latencies[answers * percent / 100].as_nanos() as f64;
        let mut sample = Sample::from([
            (Metric::Fastest, percentile(0)),
            (Metric::Median, percentile(50)),
            (Metric::P99, percentile(99)),
            (Metric::Size, self.bytes as f64 / answers as f64),
        ]);
        sample.extend(cost(requests, elapsed, cpu));
        sample
    }
}

fn cost(requests: usize, elapsed: Duration, cpu: CpuTime) -> Sample {
    let each = |time: Duration| time.as_nanos() as f64 / requests as f64;
    Sample::from([
        (Metric::Cpu, each(cpu.total)),
        (Metric::UserCpu, each(cpu.user)),
        (Metric::Rate, requests as f64 / elapsed.as_secs_f64()),
    ])
}
