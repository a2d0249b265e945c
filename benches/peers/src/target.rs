//! What Bide is held to.

use crate::figures::{Metric, Results};
use crate::server::Server;

/// Cost that is exactly linear would miss by noise half the time.
const LINEAR_ALLOWANCE: f64 = 1.2;

pub struct Target {
    pub metric: Metric,
    pub bound: Bound,
}

pub enum Bound {
    AtMost(f64),
    AtLeast(f64),
    /// At most this share of that server's figure.
    Share(f64, Server),
    /// No more than the lowest of the peers.
    BestPeer,
    /// This many times the work of that row, and no more than as many times its cost.
    Linear(f64, String),
}

/// Bide's figure as a ratio of something else, and the bound on that ratio.
pub struct Verdict {
    pub figure: f64,
    pub against: String,
    pub ratio: f64,
    pub bound: String,
    pub met: bool,
}

impl Target {
    /// Nothing, if a figure that it needs was left out or failed.
    pub fn judge(&self, row: &str, results: &Results) -> Option<Verdict> {
        let metric = self.metric;
        let figure = results.figure(row, Server::Bide, metric)?;
        let (name, base, limit) = match &self.bound {
            Bound::AtMost(limit) | Bound::AtLeast(limit) => ("the target".into(), *limit, 1.0),
            Bound::Share(share, peer) => (
                peer.to_string(),
                results.figure(row, *peer, metric)?,
                *share,
            ),
            Bound::BestPeer => {
                let mut ranking = results.ranking(row, metric).into_iter();
                let (peer, best) = ranking.find(|(server, _)| server.is_peer())?;
                (peer.to_string(), best, 1.0)
            }
            Bound::Linear(growth, smaller) => {
                let base = results.figure(smaller, Server::Bide, metric)?;
                (smaller.clone(), base, growth * LINEAR_ALLOWANCE)
            }
        };
        let ratio = figure / base;
        let (sign, met) = match self.bound {
            Bound::AtLeast(_) => ('≥', ratio >= limit),
            _ => ('≤', ratio <= limit),
        };
        let against = format!("{name}, {}", metric.format(base));
        Some(Verdict {
            figure,
            against,
            ratio,
            bound: format!("{sign} {limit:.2}"),
            met,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figures::{Outcome, Sample};
    use crate::row::{Row, Work};

    fn met(bound: Bound) -> Option<bool> {
        let outcome = |server, rounds: [f64; 3]| Outcome {
            server,
            samples: Ok(rounds.map(|cpu| Sample::from([(Metric::Cpu, cpu)])).into()),
        };
        let outcomes = vec![
            outcome(Server::Bide, [900.0, 40.0, 50.0]),
            outcome(Server::Floor, [10.0; 3]),
            outcome(Server::Hyper, [100.0; 3]),
            Outcome {
                server: Server::May,
                samples: Err(anyhow::anyhow!("it broke")),
            },
        ];
        let mut results = Results::default();
        results.push(Row::new("row", "", Work::Idle), outcomes);
        let verdict = Target {
            metric: Metric::Cpu,
            bound,
        }
        .judge("row", &results)?;
        Some(verdict.met)
    }

    #[test]
    fn the_median_is_judged() {
        assert_eq!(met(Bound::Share(0.5, Server::Hyper)), Some(true));
        assert_eq!(met(Bound::Share(0.49, Server::Hyper)), Some(false));
        assert_eq!(met(Bound::AtLeast(51.0)), Some(false));
    }

    #[test]
    fn the_floor_is_no_peer() {
        assert_eq!(met(Bound::BestPeer), Some(true));
    }

    #[test]
    fn a_failed_peer_gives_no_verdict() {
        assert_eq!(met(Bound::Share(1.0, Server::May)), None);
    }
}
