//! Divides the host's one memory limit among the totals that tenants share.

use anyhow::{Context, Result, ensure};
use clap::Args;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use trimtab_core::units::show_bytes;

use super::values::{at_least, count};
use trimtab_fetch::Compiler;

const MI: usize = 1 << 20;
const LEAST_LIMIT: usize = 256 * MI;
/// For the host's own code, threads and idle instances.
const OWN_USE: usize = 96 * MI;
/// What is set aside for one subscription, one use of a watch and one metric series.
const SUBSCRIPTION_BYTES: usize = 200;
const WATCH_BYTES: usize = 18 << 10;
const SERIES_BYTES: usize = 400;

#[derive(Args)]
pub struct TotalFlags {
    /// The memory that the host must stay within. Each total below is a part of it [default: the cgroup's limit]
    #[arg(long, value_name = "SIZE", value_parser = at_least(LEAST_LIMIT))]
    memory_limit: Option<usize>,
    /// The memory of runs under way, in all
    #[arg(long, value_name = "SIZE", value_parser = at_least(16 * MI))]
    max_total_memory: Option<usize>,
    /// The memory of webhook requests under way, in all
    #[arg(long, value_name = "SIZE", value_parser = at_least(16 * MI))]
    max_total_webhook_memory: Option<usize>,
    /// History, in all
    #[arg(long, value_name = "SIZE", value_parser = at_least(1 << 10))]
    max_total_history_bytes: Option<usize>,
    /// Recordings, in all
    #[arg(long, value_name = "SIZE", value_parser = at_least(1 << 10))]
    max_total_recording_bytes: Option<usize>,
    /// Cached bytes, in all
    #[arg(long, value_name = "SIZE", value_parser = at_least(128 << 10))]
    max_total_cache_bytes: Option<usize>,
    /// Handlers' uses of watches, in all
    #[arg(long, value_name = "N", value_parser = count(1 << 32))]
    max_total_watches: Option<usize>,
    /// Subscriptions, in all
    #[arg(long, value_name = "N", value_parser = count(1 << 32))]
    max_total_subscriptions: Option<usize>,
    /// Modules' metric series, in all
    #[arg(long, value_name = "N", value_parser = count(1 << 32))]
    max_total_metric_series: Option<usize>,
    /// The memory that compiling one module may take
    #[arg(long, value_name = "SIZE", value_parser = at_least(32 * MI))]
    compile_memory: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub struct Totals {
    pub runs: usize,
    pub compile: usize,
    pub cache: usize,
    pub webhooks: usize,
    pub history: usize,
    pub recordings: usize,
    pub watches: usize,
    pub subscriptions: usize,
    pub series: usize,
}

/// The cgroup's limit, or the machine's memory if that is less.
fn available_memory() -> Result<usize> {
    let mut system = System::new().context("cannot tell how much memory there is. Pass --memory-limit")?;
    let own = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let cgroup = system.process(own).and_then(sysinfo::Process::cgroup_limits);
    Ok(cgroup.map_or(system.total_memory(), |cgroup| cgroup.total_memory) as usize)
}

impl TotalFlags {
    pub fn settle(&self) -> Result<Totals> {
        self.divide(self.memory_limit.map_or_else(available_memory, Ok)?)
    }

    /// A total that a flag sets is taken as it is, and the others share what is left.
    fn divide(&self, limit: usize) -> Result<Totals> {
        let shown = |bytes: usize| show_bytes(bytes.next_multiple_of(MI));
        ensure!(
            limit >= LEAST_LIMIT,
            "the host has {} of memory, and needs {}. Raise its container's limit",
            shown(limit),
            shown(LEAST_LIMIT)
        );
        let times = |count: Option<usize>, each: usize| count.map(|count| count * each);
        // Each with its weight.
        let parts = [
            (self.max_total_memory, 18),
            (self.compile_memory.map(Compiler::total_memory), 20),
            (self.max_total_cache_bytes, 10),
            (self.max_total_webhook_memory, 6),
            (self.max_total_history_bytes, 1),
            (self.max_total_recording_bytes, 1),
            (times(self.max_total_watches, WATCH_BYTES), 3),
            (times(self.max_total_subscriptions, SUBSCRIPTION_BYTES), 2),
            (times(self.max_total_metric_series, SERIES_BYTES), 1),
        ];
        let given: usize = parts.iter().filter_map(|(given, _)| *given).sum();
        let weights: usize = parts.iter().filter(|(given, _)| given.is_none()).map(|(_, weight)| weight).sum();
        let needed = OWN_USE + given + weights * 2 * MI;
        ensure!(
            needed <= limit,
            "with its --max-total flags and --compile-memory the host needs {}, and its memory limit is {}. Leave those \
             flags out, or raise the limit",
            shown(needed),
            shown(limit)
        );
        let share = (limit - OWN_USE - given) / weights.max(1) / MI * MI;
        let [runs, compilers, cache, webhooks, history, recordings, watches, subscriptions, series] =
            parts.map(|(given, weight)| given.unwrap_or(share * weight));
        Ok(Totals {
            runs,
            compile: self.compile_memory.unwrap_or(compilers / 5 * 4),
            cache,
            webhooks,
            history,
            recordings,
            watches: watches / WATCH_BYTES,
            subscriptions: subscriptions / SUBSCRIPTION_BYTES,
            series: series / SERIES_BYTES,
        })
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn divide(flags: &str, limit: usize) -> Result<Totals> {
        #[derive(Parser)]
        struct Command {
            #[command(flatten)]
            flags: TotalFlags,
        }
        Command::parse_from(["trimtab"].into_iter().chain(flags.split_whitespace())).flags.divide(limit)
    }

    #[test]
    fn the_totals_add_up_to_no_more_than_the_limit() {
        for flags in ["", "--max-total-memory=32Mi", "--compile-memory=32Mi --max-total-watches=100"] {
            for limit in [256, 1000, 4096, 70_000].map(|size| size * MI) {
                let it = divide(flags, limit).unwrap();
                let counted =
                    it.watches * WATCH_BYTES + it.subscriptions * SUBSCRIPTION_BYTES + it.series * SERIES_BYTES;
                let sum =
                    it.runs + Compiler::total_memory(it.compile) + it.cache + it.webhooks + it.history + it.recordings;
                assert!((limit - 64 * MI..=limit).contains(&(OWN_USE + sum + counted)), "{flags} {it:?}");
            }
        }
    }

    #[test]
    fn the_printed_limit_holds_the_largest_run_that_a_handler_may_ask_for() {
        let totals = divide("", 4096 * MI).unwrap();
        assert!(totals.runs >= 1024 * MI && totals.compile >= 1024 * MI && totals.watches >= 10_000, "{totals:?}");
    }

    #[test]
    fn totals_that_do_not_fit_are_refused() {
        assert!(divide("--max-total-memory=4Gi", 4096 * MI).unwrap_err().to_string().contains("limit is 4Gi"));
        assert!(divide("", 100 * MI).unwrap_err().to_string().contains("needs 256Mi"));
    }
}
