//! Fills the marked parts of docs/performance.md.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::{Figure, Measurement, Results};
use crate::support::side::Side;

const OPEN: &str = "<!-- figures: ";
const CLOSE: &str = "<!-- end -->";

/// Replaces what stands between `<!-- figures: NAME -->` and `<!-- end -->`. A name is a benchmark's, or `machine`.
pub fn fill(page: &str, results: &Results) -> Result<String> {
    for name in results.0.keys() {
        ensure!(page.contains(&format!("{OPEN}{name} -->")), "it needs the lines `{OPEN}{name} -->` and `{CLOSE}`");
    }
    let mut parts = page.split(OPEN);
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(" -->").context("a mark does not end")?;
        let (_, rest) = rest.split_once(CLOSE).with_context(|| format!("the figures of {name} lack `{CLOSE}`"))?;
        let body = match results.0.get(name) {
            Some(measurement) => section(measurement),
            None if name == "machine" => machines(results),
            None => String::new(),
        };
        filled += &format!("{OPEN}{name} -->\n{body}{CLOSE}{rest}");
    }
    Ok(filled)
}

fn table(head: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: String| format!("| {cells} |\n");
    let rows: String = rows.map(|row| line(row.join(" | "))).collect();
    if rows.is_empty() {
        rows
    } else {
        line(head.join(" | ")) + &line(vec!["---"; head.len()].join(" | ")) + &rows + "\n"
    }
}

fn machines(results: &Results) -> String {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (name, measurement) in &results.0 {
        groups.entry((&measurement.date, &measurement.machine)).or_default().push(name);
    }
    let rows =
        groups.iter().map(|((date, machine), names)| vec![date.to_string(), machine.to_string(), names.join(", ")]);
    table(&["date", "machine", "benchmarks"], rows)
}

/// Charts, then what several sides have measured, then trimtab's own figures and ratios.
fn section(measurement: &Measurement) -> String {
    let figures = &measurement.figures;
    let cell = |figure: &Figure| format!("{} {}", figure.measured(), figure.spread()).trim_end().to_owned();
    let find = |name: &str, side: &str| figures.iter().find(|figure| figure.name == name && figure.side == side);
    let has_peers = |name: &str| Side::ALL[1..].iter().any(|peer| find(name, peer.name()).is_some());
    let ours = figures.iter().filter(|figure| figure.side == Side::Trimtab.name());
    let (compared, alone): (Vec<_>, Vec<_>) = ours.partition(|figure| has_peers(&figure.name));

    let charts = measurement.charts();
    let charts = charts.iter().map(|(chart, bars)| format!("![{}](performance/{chart}.svg)\n\n", bars[0].name));
    let sides = Side::ALL.map(Side::name).into_iter().filter(|side| figures.iter().any(|figure| figure.side == *side));
    let head: Vec<&str> = [""].into_iter().chain(sides).collect();
    let compared = compared.iter().map(|figure| {
        let name =
            if figure.goal.is_some() { format!("{} ({})", figure.name, figure.verdict()) } else { figure.name.clone() };
        [name]
            .into_iter()
            .chain(head[1..].iter().map(|side| find(&figure.name, side).map(cell).unwrap_or_default()))
            .collect()
    });
    let alone = alone.iter().map(|figure| vec![figure.name.clone(), cell(figure), figure.verdict()]);
    charts.collect::<String>() + &table(&head, compared) + &table(&["", "measured", "goal"], alone)
}
