//! Closed-loop load from the built-in client, which checks every answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use super::{Subject, Tally};
use crate::call::Call;
use crate::client::{Connection, Endpoint};
use crate::figures::Sample;
use crate::row::Traffic;

pub async fn requests(subject: &Subject, traffic: &Traffic, time: Duration) -> Result<Sample> {
    // One pass over a set of files fills the server's caches.
    if traffic.calls.len() > 1 {
        let mut connection = subject.endpoint.connect().await?;
        for call in &traffic.calls {
            connection.call(call).await?;
        }
    }
    let batch = |call: &Call| (call.clone(), call.bytes().repeat(traffic.depth));
    let batches: Arc<[_]> = traffic.calls.iter().map(batch).collect();
    let mut callers = Vec::new();
    for n in 0..traffic.connections {
        callers.push(Caller {
            endpoint: subject.endpoint.clone(),
            connection: Some(subject.endpoint.connect().await?),
            batches: batches.clone(),
            next: n * batches.len() / traffic.connections,
            depth: traffic.depth,
        });
    }
    drive(subject, callers, time).await
}

pub async fn echoes(subject: &Subject, len: usize, time: Duration) -> Result<Sample> {
    let upgrade = Call::get("/ws")
        .header("Connection", "Upgrade")
        .header("Upgrade", "websocket")
        .header("Sec-WebSocket-Version", "13")
        .header("Sec-WebSocket-Key", "c2l4dGVlbiBieXRlcyBvaw==")
        .status(101);
    let payload: Vec<u8> = (0..=255).cycle().take(len).collect();
    let mut echoers = Vec::new();
    for _ in 0..64 {
        let mut connection = subject.endpoint.connect().await?;
        connection.call(&upgrade).await?;
        echoers.push(Echoer {
            connection,
            message: frame(&payload, Some(*b"mask"))?,
            echo: frame(&payload, None)?,
        });
    }
    drive(subject, echoers, time).await
}

/// One connection's part in the load.
trait User: Send + 'static {
    fn exchange(&mut self, tally: &mut Tally) -> impl Future<Output = Result<()>> + Send;
}

/// Each user goes on until `time` is up, and finishes what it began.
async fn drive(subject: &Subject, users: Vec<impl User>, time: Duration) -> Result<Sample> {
    subject.process.settle().await?;
    let load = async {
        let start = Instant::now();
        let mut tasks = JoinSet::new();
        for mut user in users {
            tasks.spawn(async move {
                let mut tally = Tally::default();
                while tally.latencies.is_empty() || start.elapsed() < time {
                    user.exchange(&mut tally).await?;
                }
                anyhow::Ok((user, tally))
            });
        }
        let mut total = Tally::default();
        // Connections stay open until the meter is read: closing them is not part of the work.
        let mut finished = Vec::new();
        while let Some(task) = tasks.join_next().await {
            let (user, tally) = task??;
            finished.push(user);
            total.latencies.extend(tally.latencies);
            total.bytes += tally.bytes;
        }
        Ok((total, start.elapsed(), finished))
    };
    let ((tally, elapsed, _finished), cpu) = subject.process.meter(load).await?;
    let requests = tally.latencies.len();
    Ok(tally.sample(requests, elapsed, cpu))
}

struct Caller {
    endpoint: Endpoint,
    connection: Option<Connection>,
    batches: Arc<[(Call, Vec<u8>)]>,
    next: usize,
    depth: usize,
}

impl User for Caller {
    async fn exchange(&mut self, tally: &mut Tally) -> Result<()> {
        let (call, batch) = &self.batches[self.next % self.batches.len()];
        self.next += 1;
        let start = Instant::now();
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.endpoint.connect().await?,
        };
        connection.send(batch, call.filler).await?;
        for _ in 0..self.depth {
            tally.bytes += connection.receive(call).await?.wire_len;
            tally.latencies.push(start.elapsed());
        }
        if call.closes {
            ensure!(
                connection.closed().await,
                "bytes came after the last answer"
            );
        } else {
            self.connection = Some(connection);
        }
        Ok(())
    }
}

struct Echoer {
    connection: Connection,
    message: Vec<u8>,
    echo: Vec<u8>,
}

impl User for Echoer {
    async fn exchange(&mut self, tally: &mut Tally) -> Result<()> {
        let start = Instant::now();
        self.connection.send(&self.message, 0).await?;
        self.connection.expect(&self.echo).await?;
        tally.latencies.push(start.elapsed());
        tally.bytes += self.echo.len();
        Ok(())
    }
}

/// A whole binary message in one frame (RFC 6455, section 5.2). Only a client's is masked.
fn frame(payload: &[u8], mask: Option<[u8; 4]>) -> Result<Vec<u8>> {
    const FINAL_BINARY: u8 = 0x82;
    let masked = u8::from(mask.is_some()) << 7;
    let mut frame = match u16::try_from(payload.len())?.to_be_bytes() {
        [0, len @ ..126] => vec![FINAL_BINARY, masked | len],
        [high, low] => vec![FINAL_BINARY, masked | 126, high, low],
    };
    frame.extend(mask.iter().flatten());
    let keys = mask.unwrap_or_default().into_iter().cycle();
    frame.extend(payload.iter().zip(keys).map(|(byte, key)| byte ^ key));
    Ok(frame)
}
