//! `make bench`: measures the release binary and its peers on a real API server. docs/performance.md is the guide.
//!
//! A missed goal is a finding and no error; a benchmark whose work did not happen as it claims panics.

mod report;
mod rows;
mod support;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use report::Results;
use rows::BENCHMARKS;
use support::{Bench, Settings};

fn main() -> ExitCode {
    // Cargo passes `--bench`.
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let outcome = if arguments == ["--publish"] { report::publish() } else { measure(&arguments) };
    outcome.map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn measure(wanted: &[String]) -> anyhow::Result<()> {
    let names: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        anyhow::bail!("there is no benchmark {unknown:?}; there are: {}", names.join(", "));
    }
    let bench = Bench::new(Settings::from_env()?);
    let folder = report::folder(bench.settings.is_full());
    let mut failed = Vec::new();
    for (name, benchmark) in BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name))
    {
        println!("== {name}");
        let began = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| benchmark(&bench)));
        let figures = bench.figures.take();
        match outcome {
            Ok(()) => Results::record(&folder, name, figures)?,
            Err(_) => failed.push(*name),
        }
        println!("   {name} took {:.0?}", began.elapsed());
    }
    println!("The results and their charts are in {}", folder.display());
    anyhow::ensure!(
        failed.is_empty(),
        "these benchmarks failed, and their figures were not kept: {}",
        failed.join(" ")
    );
    Ok(())
}
