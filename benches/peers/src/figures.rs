//! What is measured, and the medians over the rounds.

use std::collections::HashMap;

use anyhow::Result;

use crate::row::Row;
use crate::server::Server;

/// Times are in nanoseconds and sizes in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Metric {
    Cpu,
    UserCpu,
    Rate,
    Fastest,
    Median,
    P99,
    Size,
    Memory,
    Kept,
    Baseline,
}

/// The figures of one run.
pub type Sample = HashMap<Metric, f64>;

/// One server's runs of one row, or why the first bad one failed.
pub struct Outcome {
    pub server: Server,
    pub samples: Result<Vec<Sample>>,
}

#[derive(Default)]
pub struct Results(Vec<(Row, Vec<Outcome>)>);

impl Metric {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU a request",
            Self::UserCpu => "user CPU a request",
            Self::Rate => "rate",
            Self::Fastest => "least latency",
            Self::Median => "median latency",
            Self::P99 => "p99",
            Self::Size => "answer size",
            Self::Memory => "memory a connection",
            Self::Kept => "kept after closing",
            Self::Baseline => "process before",
        }
    }

    /// About three digits, and a unit.
    pub fn format(self, value: f64) -> String {
        let units = match self {
            Self::Cpu | Self::UserCpu | Self::Fastest | Self::Median | Self::P99 => {
                [" ns", " µs", " ms", " s"]
            }
            Self::Size | Self::Memory | Self::Kept | Self::Baseline => [" B", " KB", " MB", " GB"],
            Self::Rate => ["/s", "k/s", "M/s", "G/s"],
        };
        let scale = (1..4)
            .take_while(|&n| value >= 0.9995 * 1e3_f64.powi(n))
            .count();
        let value = value / 1e3_f64.powi(scale as i32);
        let decimals = match value {
            _ if scale == 0 && self != Self::Rate => 0,
            ..9.995 => 2,
            ..99.95 => 1,
            _ => 0,
        };
        format!("{value:.decimals$}{}", units[scale])
    }
}

impl Outcome {
    pub fn new(server: Server) -> Self {
        Self {
            server,
            samples: Ok(Vec::new()),
        }
    }

    /// The median of the rounds, except that the least latency is the least of them all.
    pub fn figure(&self, metric: Metric) -> Option<f64> {
        let values = self.sorted(metric)?;
        Some(match metric {
            Metric::Fastest => values[0],
            _ => values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]),
        })
    }

    /// The range of the rounds, as a share of their median.
    pub fn spread(&self, metric: Metric) -> Option<f64> {
        let [least, .., most] = self.sorted(metric)?[..] else {
            return None;
        };
        Some((most - least) / self.figure(metric)?)
    }

    fn sorted(&self, metric: Metric) -> Option<Vec<f64>> {
        let samples = self.samples.as_ref().ok()?.iter();
        let mut values: Vec<_> = samples.map(|sample| sample[&metric]).collect();
        values.sort_by(f64::total_cmp);
        Some(values)
    }
}

impl Results {
    pub fn push(&mut self, row: Row, outcomes: Vec<Outcome>) {
        self.0.push((row, outcomes));
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Row, &[Outcome])> {
        self.0.iter().map(|(row, outcomes)| (row, &outcomes[..]))
    }

    /// The servers that finished `row`, lowest figure first.
    pub fn ranking(&self, row: &str, metric: Metric) -> Vec<(Server, f64)> {
        let outcomes = self
            .rows()
            .filter(|(it, _)| it.name == row)
            .flat_map(|(_, all)| all);
        let mut figures: Vec<_> = outcomes
            .filter_map(|it| Some((it.server, it.figure(metric)?)))
            .collect();
        figures.sort_by(|a, b| a.1.total_cmp(&b.1));
        figures
    }

    pub fn figure(&self, row: &str, server: Server, metric: Metric) -> Option<f64> {
        let mut ranking = self.ranking(row, metric).into_iter();
        ranking.find_map(|(it, figure)| (it == server).then_some(figure))
    }

    pub fn has_failure(&self) -> bool {
        self.rows()
            .flat_map(|(_, all)| all)
            .any(|outcome| outcome.samples.is_err())
    }
}
