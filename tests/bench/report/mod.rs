//! Keeps the figures as JSON and charts, and copies them into the manual.

mod chart;
mod figure;
mod page;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use trimtab_tests::repository;

pub use figure::Figure;

const FILE: &str = "results.json";

/// The latest measurement of each benchmark.
#[derive(Default, Serialize, Deserialize)]
pub struct Results(BTreeMap<String, Measurement>);

#[derive(Serialize, Deserialize)]
struct Measurement {
    date: String,
    machine: String,
    figures: Vec<Figure>,
}

impl Measurement {
    fn charts(&self) -> BTreeMap<&str, Vec<&Figure>> {
        let mut charts: BTreeMap<&str, Vec<&Figure>> = BTreeMap::new();
        for (chart, figure) in self.figures.iter().filter_map(|figure| Some((figure.chart.as_ref()?, figure))) {
            charts.entry(chart).or_default().push(figure);
        }
        charts
    }
}

/// Trials are kept apart, so that none is ever published.
pub fn folder(is_full: bool) -> PathBuf {
    repository().join("target/bench").join(if is_full { "full" } else { "trial" })
}

impl Results {
    /// Replaces one benchmark's figures.
    pub fn record(folder: &Path, benchmark: &str, figures: Vec<Figure>) -> Result<()> {
        let mut results = Self::load(folder)?;
        let date = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        results.0.insert(benchmark.into(), Measurement { date, machine: machine()?, figures });
        results.save(folder)
    }

    fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => serde_json::from_slice(&read?).with_context(|| format!("{} is damaged: remove it", path.display())),
        }
    }

    fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        for (name, bars) in self.0.values().flat_map(Measurement::charts) {
            fs::write(folder.join(format!("{name}.svg")), chart::draw(&bars))?;
        }
        Ok(fs::write(folder.join(FILE), serde_json::to_string_pretty(self)? + "\n")?)
    }
}

/// Lays the full runs' results over the published ones, and rewrites the page's tables and charts.
pub fn publish() -> Result<()> {
    let (published, path) = (repository().join("docs/performance"), repository().join("docs/performance.md"));
    let (mut results, new) = (Results::load(&published)?, Results::load(&folder(true))?);
    ensure!(!new.0.is_empty(), "there is nothing to publish: run `make bench` without QUICK, SCALE or SIDES");
    results.0.extend(new.0);
    let page = page::fill(&fs::read_to_string(&path)?, &results).context("cannot fill docs/performance.md")?;
    results.save(&published)?;
    Ok(fs::write(path, page)?)
}

fn machine() -> Result<String> {
    let field = |file: &str, name: &str| {
        let text = fs::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
    };
    let cpu = field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into());
    let kib = field("/proc/meminfo", "MemTotal").and_then(|total| total.trim_end_matches(" kB").parse::<f64>().ok());
    let gib = kib.context("cannot read /proc/meminfo")? / f64::from(1 << 20);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let kernel = kernel.trim().split('-').next().unwrap_or_default();
    Ok(format!("{} cores of {cpu}, {gib:.0} GiB, Linux {kernel}", std::thread::available_parallelism()?))
}
