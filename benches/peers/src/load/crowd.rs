//! Work with thousands of connections open at once.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::unconstrained;
use tokio::time::sleep;

use super::{Subject, Tally};
use crate::call::Call;
use crate::client::Connection;
use crate::figures::{Metric, Sample};
use crate::process::CpuTime;

const CROWD: usize = 10_000;
/// Connections opened between pauses: fewer than any server's listen queue holds.
const WAVE: usize = 250;

/// What a connection costs while it waits on `path` or idles, and what stays once it closes.
pub async fn memory(subject: &Subject, path: Option<&str>, time: Duration) -> Result<Sample> {
    let hello = Call::get("/plaintext").answers("Hello, World!");
    let mut first = subject.endpoint.connect().await?;
    first.call(&hello).await?;
    subject.process.settle().await?;
    let baseline = subject.process.memory()?;
    // Time for a server to give back what it does not need.
    let growth_after_rest = async || {
        subject.process.settle().await?;
        sleep(2 * time).await;
        anyhow::Ok((subject.process.memory()? - baseline) / CROWD as f64)
    };

    let mut crowd = gather(subject, CROWD, &path.map_or(hello.clone(), Call::get)).await?;
    if path.is_none() {
        for connection in &mut crowd {
            connection.receive(&hello).await?;
        }
    }
    let memory = growth_after_rest().await?;
    ensure_silent(&mut crowd)?;
    drop(crowd);
    let kept = growth_after_rest().await?;
    first.call(&hello).await?;
    Ok(Sample::from([
        (Metric::Memory, memory),
        (Metric::Kept, kept),
        (Metric::Baseline, baseline),
    ]))
}

/// Times a `POST /wake` until the last waiter has its answer. Parking them again is not counted.
pub async fn wake(subject: &Subject, path: &str, waiters: usize, time: Duration) -> Result<Sample> {
    let wait = Call::get(path).answers("news");
    let mut crowd = gather(subject, waiters, &wait).await?;
    let mut bursts = Bursts::begin(subject).await?;
    loop {
        let receive = async |waiter: &mut Connection| Ok(waiter.receive(&wait).await?.wire_len);
        bursts.send("news", &mut crowd, receive).await?;
        if bursts.start.elapsed() > time {
            return Ok(bursts.sample());
        }
        let request = wait.bytes();
        for waiter in &mut crowd {
            waiter.send(&request, 0).await?;
        }
    }
}

/// Times a `POST /wake` until the last subscriber has its event.
pub async fn fan_out(subject: &Subject, subscribers: usize, time: Duration) -> Result<Sample> {
    let mut crowd = gather(subject, subscribers, &Call::get("/events")).await?;
    for subscriber in &mut crowd {
        let status = subscriber.head().await?.0.status;
        ensure!(status == 200, "status {status}, not 200");
    }
    let mut bursts = Bursts::begin(subject).await?;
    loop {
        let news = format!("news {:06}", bursts.count);
        let receive = async |it: &mut Connection| Ok(it.through(news.as_bytes()).await?.len());
        bursts.send(&news, &mut crowd, receive).await?;
        if bursts.start.elapsed() > time {
            return Ok(bursts.sample());
        }
    }
}

/// Opens `count` connections and sends `call` on each.
async fn gather(subject: &Subject, count: usize, call: &Call) -> Result<Vec<Connection>> {
    let request = call.bytes();
    let mut crowd = Vec::new();
    for n in 1..=count {
        let mut connection = subject.endpoint.connect().await?;
        connection.send(&request, 0).await?;
        crowd.push(connection);
        if n % WAVE == 0 {
            subject.process.settle().await?;
        }
    }
    Ok(crowd)
}

/// A server that refuses or drops connections would otherwise look lean.
fn ensure_silent(crowd: &mut [Connection]) -> Result<()> {
    let mut context = Context::from_waker(Waker::noop());
    for connection in crowd {
        // One poll, which tokio's fairness budget must not cut short.
        let heard = pin!(unconstrained(connection.closed())).poll(&mut context);
        ensure!(
            heard.is_pending(),
            "a connection was answered or closed too soon"
        );
    }
    Ok(())
}

/// The sum of many wakes of one crowd. Each wake counts as one request.
struct Bursts<'a> {
    subject: &'a Subject,
    waker: Connection,
    start: Instant,
    count: usize,
    elapsed: Duration,
    cpu: CpuTime,
    tally: Tally,
}

impl<'a> Bursts<'a> {
    async fn begin(subject: &'a Subject) -> Result<Self> {
        Ok(Self {
            subject,
            waker: subject.endpoint.connect().await?,
            start: Instant::now(),
            count: 0,
            elapsed: Duration::ZERO,
            cpu: CpuTime::default(),
            tally: Tally::default(),
        })
    }

    async fn send(
        &mut self,
        news: &str,
        crowd: &mut [Connection],
        receive: impl AsyncFn(&mut Connection) -> Result<usize>,
    ) -> Result<()> {
        let wake = Call::post("/wake", "text/plain", news.as_bytes()).mentions("woke them");
        self.subject.process.settle().await?;
        let burst = async {
            let start = Instant::now();
            self.waker.send(&wake.bytes(), 0).await?;
            for connection in crowd {
                self.tally.bytes += receive(connection).await?;
                self.tally.latencies.push(start.elapsed());
            }
            self.waker.receive(&wake).await?;
            Ok(start.elapsed())
        };
        let (elapsed, cpu) = self.subject.process.meter(burst).await?;
        self.count += 1;
        self.elapsed += elapsed;
        self.cpu.total += cpu.total;
        self.cpu.user += cpu.user;
        Ok(())
    }

    fn sample(self) -> Sample {
        self.tally.sample(self.count, self.elapsed, self.cpu)
    }
}
