//! What a rolling update of the host costs its tenants.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use trimtab_tests::http_client::Connection;
use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::{Certificates, creation};

use crate::report::Figure;
use crate::support::Bench;
use crate::support::fleet::{Fleet, handlers_that_ran};

/// The time that a Service takes to drop a Pod that is ending.
const ENDPOINT_LAG: Duration = Duration::from_secs(1);

/// Two replicas with every module compiled are replaced one at a time, as a Deployment does it, by two with empty
/// caches that cannot compile. Requests go to each replica that is ready, as through a Service, for each tenant in turn.
pub fn to_replicas_with_empty_caches(bench: &Bench) {
    let fleet = Fleet::new().with_tenants_of("database", bench.scaled(200));
    let certificates = Certificates::new(&fleet.system);
    let start = |cache: Option<&str>| {
        let flags = ["--leader-elect", "--console-bind-address=127.0.0.1:0", "--webhook-bind-address=127.0.0.1:0"];
        let launch = fleet.serve().args(flags).args(["--webhook-cert-path", &certificates.dir(), "--memory-limit=4Gi"]);
        let began = Instant::now();
        let replica = cache
            .into_iter()
            .fold(launch, |it, name| it.env("TRIMTAB_CACHE_DIR", fleet.system.dir().join(name)))
            .start();
        eventually("the replica to be ready", || replica.health("/readyz") == 200);
        (replica, began.elapsed().as_secs_f64())
    };
    let (leader, _) = start(None);
    fleet.wait_for(std::slice::from_ref(&leader));
    let (standby, _) = start(None);

    let (endpoints, is_done) =
        (Mutex::new([&leader, &standby].map(|it| it.address_of("webhooks")).to_vec()), AtomicBool::new(false));
    let replace = |old: &Host, cache: &str| {
        let (new, seconds) = start(Some(cache));
        endpoints.lock().push(new.address_of("webhooks"));
        let signalled = Instant::now();
        old.signal(Signal::TERM);
        (new, seconds, signalled)
    };
    let remove = |old: &Host| endpoints.lock().retain(|address| *address != old.address_of("webhooks"));
    let ((answers, refused), (starts, unattended)) = std::thread::scope(|scope| {
        let load = scope.spawn(|| send_until(&is_done, &fleet, &certificates, &endpoints));
        let update = scope.spawn(|| {
            let (first, first_start, _) = replace(&standby, "first");
            sleep(ENDPOINT_LAG);
            remove(&standby);
            let (second, second_start, signalled) = replace(&leader, "second");
            scope.spawn(|| {
                sleep(ENDPOINT_LAG);
                remove(&leader);
            });
            eventually("every Handler to run again", || {
                sleep(Duration::from_millis(200));
                handlers_that_ran(&first) + handlers_that_ran(&second) == fleet.size
            });
            let unattended = signalled.elapsed().as_secs_f64();
            leader.wait_for_exit();
            is_done.store(true, Relaxed);
            ([first_start, second_start], unattended, [first, second])
        });
        let updated = update.join();
        is_done.store(true, Relaxed);
        (load.join().unwrap(), updated.map(|(starts, unattended, _)| (starts, unattended)).unwrap())
    });
    let size = fleet.size;
    bench.report(
        Figure::new(format!("webhook requests refused, with {size} modules"), "", [refused as f64]).at_most(0.0),
    );
    bench.report(Figure::new("webhook requests answered", "", [answers.len() as f64]));
    bench.report(Figure::quantile("the slowest answer", "ms", answers, 1.0));
    bench.report(Figure::new("the leader's SIGTERM until every Handler has run again", "s", [unattended]).at_most(5.0));
    bench.report(Figure::new("a new replica's start until it is ready", "s", starts));
}

/// Returns the milliseconds of each answer, and how many requests had none.
fn send_until(
    is_done: &AtomicBool,
    fleet: &Fleet,
    certificates: &Certificates,
    endpoints: &Mutex<Vec<String>>,
) -> (Vec<f64>, usize) {
    let (mut answers, mut refused, database) = (Vec::new(), 0, fleet.tenant(0).list("Database").remove(0));
    for tenant in (0..fleet.size).cycle().take_while(|_| !is_done.load(Relaxed)).map(|n| format!("tenant-{n}")) {
        let (address, began) = (fastrand::choice(endpoints.lock().clone()).unwrap(), Instant::now());
        let (path, review) = (format!("/mutate/{tenant}/database/defaults?timeout=10s"), creation(&database, &tenant));
        let reply = Connection::tls(&address, &certificates.ca(), None)
            .and_then(|mut it| it.send("POST", &path, &[], &review.to_string()));
        // A webhook that did not run says so in a warning.
        if reply.is_ok_and(|reply| reply.status == 200 && reply.json()["response"]["warnings"] == json!([])) {
            answers.push(began.elapsed().as_secs_f64() * 1000.0);
        } else {
            refused += 1;
        }
        sleep(Duration::from_millis(10));
    }
    (answers, refused)
}
