//! Measures Bide side by side with other HTTP servers. README.md gives the method.

mod call;
mod chart;
mod client;
mod figures;
mod fixtures;
mod load;
mod process;
mod report;
mod rig;
mod row;
mod rows;
mod server;
mod target;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::figures::{Outcome, Results};
use crate::rig::{REPOSITORY, Rig};
use crate::row::Row;
use crate::server::Server;

/// Measures Bide side by side with other HTTP servers, and prints Markdown.
#[derive(Parser)]
struct Args {
    /// Rows to run: a name, or its start up to a hyphen (`static`) [default: all]
    rows: Vec<String>,
    /// Servers to run, with commas between [default: all]
    #[arg(long, short, value_delimiter = ',')]
    servers: Vec<Server>,
    /// Runs of each server on each timed row
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The length of a run
    #[arg(long, default_value = "1", value_parser = seconds)]
    seconds: Duration,
    /// Use the binaries that are already built
    #[arg(long)]
    no_build: bool,
    /// Measure this binary as Bide, and build none
    #[arg(long, value_name = "PATH")]
    reference: Option<PathBuf>,
    /// Write the chart here [default: docs/comparison.svg, unless servers are left out]
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    /// List the rows and stop
    #[arg(long)]
    list: bool,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let rows = select(&args)?;
    if args.list {
        print!("{}", report::list(&rows));
        return Ok(ExitCode::SUCCESS);
    }

    let rig = prepare(&args, &rows)?;
    let mut results = Results::default();
    for row in rows {
        eprintln!("{}: {}", row.name, row.about);
        let outcomes = measure(&rig, &row, &args);
        results.push(row, outcomes);
    }
    println!("{}\n", rig.describe()?);
    print!("{}", report::tables(&results));
    write_chart(&args, &results)?;
    Ok(ExitCode::from(u8::from(results.has_failure())))
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse()?;
    ensure!((0.1..=600.0).contains(&seconds), "use 0.1 to 600");
    Ok(Duration::from_secs_f64(seconds))
}

fn select(args: &Args) -> Result<Vec<Row>> {
    let mut rows = rows::all();
    for filter in &args.rows {
        let known = rows.iter().any(|row| row.matches(filter));
        ensure!(known, "no row matches `{filter}`: see --list");
    }
    rows.retain_mut(|row| {
        row.servers
            .retain(|server| args.servers.is_empty() || args.servers.contains(server));
        let wanted = args.rows.is_empty() || args.rows.iter().any(|filter| row.matches(filter));
        wanted && !row.servers.is_empty()
    });
    ensure!(
        !rows.is_empty(),
        "none of those servers runs those rows: see --list"
    );
    Ok(rows)
}

fn prepare(args: &Args, rows: &[Row]) -> Result<Rig> {
    let has_bide = |row: &Row| row.servers.contains(&Server::Bide);
    if !args.no_build {
        rig::build_peers()?;
        if args.reference.is_none() && rows.iter().any(has_bide) {
            rig::build_reference()?;
        }
    }
    let rig = Rig::new(args.reference.clone())?;
    if rows.iter().any(|row| row.setup.gzip && has_bide(row)) {
        // A reference server that cannot do this fails those rows too, and shows there.
        if let Err(error) = rig.share_texts() {
            eprintln!("could not copy Bide's text for the peers to compress: {error:#}");
        }
    }
    Ok(rig)
}

/// Servers take turns within each round, so that a slow spell of the machine falls on all alike.
fn measure(rig: &Rig, row: &Row, args: &Args) -> Vec<Outcome> {
    let mut outcomes: Vec<_> = row.servers.iter().copied().map(Outcome::new).collect();
    let rounds = if row.is_memory() { 1 } else { args.rounds };
    for _ in 0..rounds {
        for outcome in &mut outcomes {
            let Ok(samples) = &mut outcome.samples else {
                continue;
            };
            match rig.run(outcome.server, row, args.seconds.mul_f64(row.stretch)) {
                Ok(sample) => samples.push(sample),
                Err(error) => {
                    eprintln!("  {} failed: {error:#}", outcome.server);
                    outcome.samples = Err(error);
                }
            }
        }
    }
    outcomes
}

fn write_chart(args: &Args, results: &Results) -> Result<()> {
    let path = match &args.chart {
        Some(path) => path.clone(),
        None if args.servers.is_empty() => Path::new(REPOSITORY).join("docs/comparison.svg"),
        None => return Ok(()),
    };
    let Some(svg) = chart::draw(results) else {
        ensure!(
            args.chart.is_none(),
            "the chart needs Bide's `pipelined` and `memory-wait`"
        );
        return Ok(());
    };
    fs::write(&path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("wrote {}", path.display());
    Ok(())
}
