//! The README's chart: two panels of bars, on a clear background.

use crate::figures::{Metric, Results};
use crate::server::Server;

// Each colour reads on white and on near-black.
const INK: &str = "#768390";
const BIDE: &str = "#d9620f";

const PANEL_WIDTH: f64 = 430.0;
const LABEL_WIDTH: f64 = 110.0;
const LONGEST_BAR: f64 = 235.0;
const TOP: f64 = 54.0;
const PITCH: f64 = 26.0;

struct Bar {
    label: String,
    value: f64,
    is_bide: bool,
}

/// Nothing, unless Bide finished both rows.
pub fn draw(results: &Results) -> Option<String> {
    let cpu = bars(results, "pipelined", Metric::Cpu)?;
    let mut memory = bars(results, "memory-wait", Metric::Memory)?;
    for (row, label) in [
        ("memory-packed", "Bide, packed"),
        ("memory-held", "Bide, held"),
    ] {
        let value = results.figure(row, Server::Bide, Metric::Memory);
        memory.extend(value.map(|value| Bar {
            label: label.into(),
            value,
            is_bide: true,
        }));
    }
    memory.sort_by(|a, b| a.value.total_cmp(&b.value));

    let width = 2.0 * PANEL_WIDTH;
    let height = TOP + PITCH * cpu.len().max(memory.len()) as f64;
    let left = panel(
        "Server CPU a request",
        "Plaintext, 16 pipelined",
        Metric::Cpu,
        &cpu,
    );
    let right = panel(
        "Memory a waiting connection",
        "10,000 at once",
        Metric::Memory,
        &memory,
    );
    Some(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="{INK}">
<title>Server CPU a request and memory a waiting connection, for Bide and its peers</title>
{left}<g transform="translate({PANEL_WIDTH})">
{right}</g>
</svg>
"#
    ))
}

fn bars(results: &Results, row: &str, metric: Metric) -> Option<Vec<Bar>> {
    results.figure(row, Server::Bide, metric)?;
    let bar = |(server, value): (Server, f64)| Bar {
        label: server.to_string(),
        value,
        is_bide: server == Server::Bide,
    };
    Some(results.ranking(row, metric).into_iter().map(bar).collect())
}

fn panel(title: &str, detail: &str, metric: Metric, bars: &[Bar]) -> String {
    let mut svg = format!(
        r#"<text x="4" y="18" font-size="16" font-weight="600">{title}</text>
<text x="4" y="38" font-size="13">{detail}; less is better</text>
"#
    );
    let most = bars.iter().map(|bar| bar.value).fold(1.0, f64::max);
    for (
        place,
        Bar {
            label,
            value,
            is_bide,
        },
    ) in bars.iter().enumerate()
    {
        let y = TOP + PITCH * place as f64;
        let length = (value / most * LONGEST_BAR).max(1.0);
        let (fill, weight) = if *is_bide { (BIDE, 600) } else { (INK, 400) };
        let figure = metric.format(*value);
        svg += &format!(
            r#"<g transform="translate({LABEL_WIDTH} {y})" fill="{fill}" font-weight="{weight}">
  <text x="-8" y="14" text-anchor="end">{label}</text>
  <rect width="{length:.1}" height="18" rx="2"/>
  <text x="{length:.1}" dx="6" y="14">{figure}</text>
</g>
"#
        );
    }
    svg
}
