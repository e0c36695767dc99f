//! How long work stops when a replica goes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trimtab_tests::prelude::*;

use crate::report::Figure;
use crate::support::Bench;
use crate::support::apps::set_message;
use crate::support::fleet::Fleet;
use crate::support::measure::{in_parallel, runs};
use crate::support::server::Watch;

const TENANTS: usize = 8;
const LEASE_SECONDS: f64 = 6.0;

/// Right after the signal, every tenant's MyApp changes. The clock stops when the last Deployment has followed.
pub fn until_work_resumes(bench: &Bench) {
    let fleet = Fleet::new().with_tenants(TENANTS);
    let deployments = Watch::open(fleet.cluster(), "", "Deployment");
    let change_all = || {
        let message = format!("change {}.", fastrand::u64(..));
        in_parallel(TENANTS, |n| set_message(&fleet.tenant(n), 0, &message));
        deployments.wait_for(TENANTS, &message)
    };
    for (mode, flags) in [("one Lease", &[][..]), ("4 shards", &["--shards", "4"])] {
        let start = || {
            let lease =
                ["--leader-elect-lease-duration", &format!("{LEASE_SECONDS}s"), "--leader-elect-renew-deadline", "4s"];
            let launch =
                fleet.serve().args(["--leader-elect", "--leader-election-id", &mode.to_lowercase().replace(' ', "-")]);
            let replica = launch.args(lease).args(flags).start();
            eventually("the replica to be ready", || replica.health("/readyz") == 200);
            replica
        };
        let mut replicas = vec![start()];
        for (name, signal, rounds, goal) in
            [("SIGTERM", Signal::TERM, 3, 1.0), ("SIGKILL", Signal::KILL, 2, LEASE_SECONDS + 2.0)]
        {
            let sample = |_| {
                replicas.push(start());
                // Time to take its share, and a different moment between two renewals for each sample.
                sleep(Duration::from_millis(fastrand::u64(2000..4000)));
                let before: Vec<f64> = replicas.iter().map(runs).collect();
                change_all();
                let work = |n: usize| runs(&replicas[n]) - before[n];
                let busier =
                    eventually("a run to end", || (work(0) + work(1) > 0.0).then(|| usize::from(work(1) > work(0))));
                let victim = replicas.remove(busier);
                let signalled = Instant::now();
                victim.signal(signal);
                // Or it might do the work itself.
                victim.wait_for_exit();
                (change_all() - signalled).as_secs_f64()
            };
            let name = format!("{name} until work resumes, with {mode}");
            bench.report(Figure::new(name, "s", (0..bench.rounds(rounds)).map(sample)).at_most(goal));
        }
    }
}
