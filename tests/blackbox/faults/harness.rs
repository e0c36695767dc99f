//! The harness' own promises.

use std::process::Command;

use trimtab_tests::proxy::Storm;
use trimtab_tests::trend::Trend;
use trimtab_tests::{Output, Request, repository};

#[test]
fn a_seed_gives_each_request_the_same_fate_in_any_order_and_namespace() {
    let strikes = |seed: u64, names: [&str; 2], namespace: &str| {
        let storm = Storm::new(seed);
        for name in names.into_iter().flat_map(|name| [name; 50]) {
            let (verb, resource) = ("patch".into(), "configmaps".into());
            storm.strike(&Request {
                verb,
                resource,
                name: name.into(),
                namespace: namespace.into(),
                ..Request::default()
            });
        }
        let mut strikes = storm.strikes();
        strikes.sort();
        strikes
    };
    assert_eq!(strikes(7, ["a", "b"], "one"), strikes(7, ["b", "a"], "another"));
    assert_ne!(strikes(7, ["a", "b"], "one"), strikes(8, ["a", "b"], "one"));
}

#[test]
fn the_soak_tells_a_leak_from_warming_up_and_from_a_spike() {
    let grows = |sample: fn(u8) -> u8| {
        let samples: Vec<f64> = (0..100).map(|time| sample(time).into()).collect();
        Trend::of(&samples).unwrap().grew_by_more_than(4.0)
    };
    assert!(grows(|time| 20 + time / 5));
    assert!(!grows(|time| time.min(20)));
    assert!(!grows(|time| if time == 99 { 200 } else { 20 }));
    assert!(Trend::of(&[1.0, 2.0, 3.0]).is_none());
}

#[test]
fn the_patches_that_break_the_rules_still_apply() {
    let report = Output::of(Command::new(repository().join("tests/soak/sabotage.sh")).arg("--check")).success();
    assert_eq!(report.lines().count(), 4, "{report}");
}
