use trimtab_tests::prelude::*;

use super::support::{Installed, read, sample};

#[test]
fn each_phase_of_a_pod_is_logged_and_counted_and_nothing_is_written() {
    let ns = Namespace::fresh();
    let host = Installed::new(&ns, "pod-logger").start();

    ns.create(sample("pod-logger"));
    host.wait_for_metric("trimtab_guest_pods_seen_total", &[("phase", "Running")], 1.0);
    ns.patch_status("Pod", "hello", json!({"phase": "Succeeded"}));
    host.wait_for_metric("trimtab_guest_pods_seen_total", &[("phase", "Succeeded")], 1.0);

    let line = host.wait_for_log("Succeeded");
    assert_eq!((text(&line["message"]), text(&line["object"])), ("saw a Pod", &*format!("{}/hello", ns.name())));
    assert!(host.audit(Match::writes()).is_empty());
}

#[test]
fn the_smallest_controller_has_under_twenty_lines() {
    assert!(read("pod-logger", "src/lib.rs").lines().count() < 20);
}
