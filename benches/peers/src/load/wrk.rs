//! Load from wrk.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use tokio::time::sleep;

use super::{Subject, cost, traffic};
use crate::figures::{Metric, Sample};
use crate::process::Process;
use crate::row::Traffic;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/load/wrk.lua");

/// The built-in client goes first. It warms the server, checks whole answers, and gives the
/// latencies: wrk adds made-up ones to its own, and most of all when it pipelines.
pub async fn run(
    subject: &Subject,
    traffic: &Traffic,
    time: Duration,
    scratch: &Path,
) -> Result<Sample> {
    let mut sample = traffic::requests(subject, traffic, time / 5).await?;
    subject.process.settle().await?;

    let batches = traffic
        .calls
        .iter()
        .map(|call| call.bytes().repeat(traffic.depth));
    let file = scratch.join("batches");
    fs::write(&file, batches.collect::<Vec<_>>().join(&0))?;
    let load = wrk(subject, traffic.connections, &file, time * 4 / 5);
    let (output, cpu) = subject.process.meter(load).await?;

    let counts = output
        .lines()
        .last()
        .unwrap_or_default()
        .split(' ')
        .map(str::parse);
    let Ok(&[requests, bytes, micros, faults]) =
        counts.collect::<Result<Vec<usize>, _>>().as_deref()
    else {
        bail!("wrk gave no counts");
    };
    ensure!(
        faults == 0,
        "wrk saw {faults} socket errors or failed answers"
    );
    ensure!(requests > 0, "wrk got no answer");
    let (size, checked) = (bytes as f64 / requests as f64, sample[&Metric::Size]);
    ensure!(
        (size / checked - 1.0).abs() < 0.01,
        "wrk's answers had {size:.0} B, not {checked:.0}"
    );

    sample.extend(cost(requests, Duration::from_micros(micros as u64), cpu));
    Ok(sample)
}

async fn wrk(
    subject: &Subject,
    connections: usize,
    batches: &Path,
    time: Duration,
) -> Result<String> {
    let mut wrk = Process::spawn(
        Command::new("wrk")
            .args(["--threads", "1", "--script", SCRIPT])
            .args(["--connections", &connections.to_string()])
            .args(["--duration", &(time.as_secs() + 1).to_string()])
            .arg(format!("http://{}", subject.endpoint.address))
            .arg(batches)
            .stdout(Stdio::piped()),
    )?;
    // wrk counts whole seconds only, but reports on an interrupt, within a tenth of one.
    sleep(
        time.saturating_sub(Duration::from_millis(50))
            .max(Duration::from_millis(80)),
    )
    .await;
    kill(wrk.pid(), Signal::SIGINT)?;
    Ok(io::read_to_string(
        wrk.0.stdout.take().context("no pipe from wrk")?,
    )?)
}
