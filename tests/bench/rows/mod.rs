//! To add a benchmark, write a file here, name it in `BENCHMARKS`, and give it a mark in docs/performance.md.

mod cache;
mod change;
mod failover;
mod handlers;
mod postgres;
mod restart;
mod rollout;
mod runs;
mod secret;
mod sharing;
mod subscribers;
mod tenants;
mod webhook;

use crate::support::Bench;

type Benchmark = fn(&Bench);

pub const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("restart", restart::over_converged_apps),
    ("change", change::cpu_and_latency),
    ("sharing", sharing::twenty_readers_of_five_kinds),
    ("pods", cache::memory_for_each_pod),
    ("list", cache::a_selective_list),
    ("secret", secret::one_among_many),
    ("subscribers", subscribers::ten_times_as_many),
    ("handlers", handlers::a_thousand_idle_handlers),
    ("shards", handlers::shares_of_three_replicas),
    ("failover", failover::until_work_resumes),
    ("rollout", rollout::to_replicas_with_empty_caches),
    ("run", runs::a_run_that_changes_nothing),
    ("history", runs::what_history_adds),
    ("connect", postgres::a_run_that_connects),
    ("postgres", postgres::until_a_replica_accepts_writes),
    ("webhook", webhook::a_typed_validation),
    ("idle", runs::the_idle_host),
    ("fairness", tenants::a_good_tenant_beside_ten_bad_ones),
    ("swap", tenants::a_swap_to_a_compiled_module),
];
