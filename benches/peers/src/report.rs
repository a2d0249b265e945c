//! The Markdown tables.

use crate::figures::{Metric, Outcome, Results};
use crate::row::Row;
use crate::server::Server;

pub fn list(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let servers: Vec<_> = row.servers.iter().map(|server| server.key()).collect();
        vec![row.name.clone(), row.about.clone(), servers.join(",")]
    };
    table(&["Row", "Work", "Servers"], rows.iter().map(line).collect())
}

pub fn tables(results: &Results) -> String {
    let sections = [
        ("Time", time(results)),
        ("Memory, over 10,000 connections", memory(results)),
        ("Targets", targets(results)),
        ("Failures", failures(results)),
    ];
    let sections = sections.iter().filter(|(_, table)| !table.is_empty());
    sections
        .map(|(title, table)| format!("## {title}\n\n{table}\n"))
        .collect()
}

fn time(results: &Results) -> String {
    use Metric::{Cpu, P99, Rate, Size};
    let headings = [
        "Row",
        "Server",
        "CPU a request",
        "Spread",
        "Rate",
        "p99",
        "Answer",
    ];
    let lines = lines(
        results,
        |row| !row.is_memory(),
        |outcome| {
            let spread = outcome
                .spread(Cpu)
                .map(|spread| format!("{:.0}%", spread * 100.0));
            let mut cells = [Cpu, Rate, P99, Size]
                .map(|metric| cell(outcome, metric))
                .to_vec();
            cells.insert(1, spread.unwrap_or_default());
            cells
        },
    );
    table(&headings, lines)
}

fn memory(results: &Results) -> String {
    use Metric::{Baseline, Kept, Memory};
    let headings = [
        "Row",
        "Server",
        "A connection",
        "Kept after closing",
        "Process before",
    ];
    let cells = |outcome: &Outcome| [Memory, Kept, Baseline].map(|it| cell(outcome, it)).into();
    table(&headings, lines(results, Row::is_memory, cells))
}

/// A line for each server on each wanted row.
fn lines(
    results: &Results,
    wanted: impl Fn(&Row) -> bool,
    cells: impl Fn(&Outcome) -> Vec<String>,
) -> Vec<Vec<String>> {
    let mut lines = Vec::new();
    for (row, outcomes) in results.rows().filter(|(row, _)| wanted(row)) {
        for outcome in outcomes {
            lines.push(
                [
                    vec![row.name.clone(), outcome.server.to_string()],
                    cells(outcome),
                ]
                .concat(),
            );
        }
    }
    lines
}

fn cell(outcome: &Outcome, metric: Metric) -> String {
    outcome
        .figure(metric)
        .map_or("failed".into(), |figure| metric.format(figure))
}

fn targets(results: &Results) -> String {
    let mut lines = Vec::new();
    for (row, _) in results
        .rows()
        .filter(|(row, _)| row.servers.contains(&Server::Bide))
    {
        for target in &row.targets {
            let mut line = vec![row.name.clone(), target.metric.name().into()];
            if let Some(verdict) = target.judge(&row.name, results) {
                line.extend([
                    target.metric.format(verdict.figure),
                    verdict.against,
                    format!("{:.2}", verdict.ratio),
                    verdict.bound,
                    if verdict.met { "met" } else { "**missed**" }.into(),
                ]);
            } else {
                line.extend(["", "", "", "", "not measured"].map(String::from));
            }
            lines.push(line);
        }
    }
    table(
        &[
            "Row", "Figure", "Bide", "Against", "Ratio", "Target", "Result",
        ],
        lines,
    )
}

fn failures(results: &Results) -> String {
    let mut lines = Vec::new();
    for (row, outcomes) in results.rows() {
        for Outcome { server, samples } in outcomes {
            if let Err(error) = samples {
                let cause = format!("{error:#}").replace('|', "\\|");
                lines.push(vec![row.name.clone(), server.to_string(), cause]);
            }
        }
    }
    table(&["Row", "Server", "Cause"], lines)
}

/// Padded, so that it reads in a terminal too. Empty if there are no lines.
fn table(headings: &[&str], mut lines: Vec<Vec<String>>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    lines.insert(0, headings.iter().map(|&heading| heading.into()).collect());
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..headings.len()).filter_map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());

    let render = |line: &Vec<String>| {
        let cells = line
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    lines.iter().map(render).collect()
}
