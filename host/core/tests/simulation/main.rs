//! Drives `State` as the engine does, against a model API server, and checks rules 2, 3 and 5 at every step.
//!
//! A seed decides everything. See docs/simulation.md.

mod freshness;
mod ledger;
mod requests;
mod runs;
mod server;
mod watches;
mod world;
mod writes;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use world::World;

const STEPS_IN_A_SEED: u64 = 4000;

/// A simulation that stops meeting one of these no longer shows what it claims to.
const SITUATIONS: [&str; 14] = [
    "a back-off outlasts an echo",
    "a body comes from the cache",
    "a key feeds itself and is slowed",
    "a list comes from an index",
    "a namesake replaces an object in one move",
    "a read goes live for a doubt",
    "a read is refused",
    "a relist is older than a reply",
    "a reply is ahead of the watch",
    "a reply is behind the watch",
    "a wake-up comes during a run",
    "a watch is swept",
    "a write lands after its caller gave up",
    "an object leaves a watch's selector",
];

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn simulate(seed: u64, traced: bool) -> World {
    let mut world = World::new(seed, traced);
    if catch_unwind(AssertUnwindSafe(|| world.live(STEPS_IN_A_SEED))).is_err() {
        world.trace.iter().flatten().for_each(|line| println!("{line}"));
        panic!(
            "seed {seed} fails at step {}. To see each step:\n  SIM_SEED={seed} cargo test --workspace --test simulation rules",
            world.steps
        );
    }
    world
}

#[test]
fn rules_2_3_and_5_hold_at_every_step() {
    if let Some(seed) = setting("SIM_SEED") {
        return simulate(seed, true).trace.iter().flatten().for_each(|line| println!("{line}"));
    }
    let (first, wanted) = (setting("SIM_FIRST_SEED").unwrap_or(0), setting("SIM_STEPS").unwrap_or(1_000_000));
    let seeds = first..first + wanted.div_ceil(STEPS_IN_A_SEED);
    let (left, totals) = (Mutex::new(seeds.clone()), Mutex::new((0, BTreeMap::<&str, u64>::new())));
    let next_seed = || left.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next_seed() {
            let world = catch_unwind(|| simulate(seed, false)).unwrap_or_else(|failure| {
                *left.lock().unwrap() = 0..0;
                resume_unwind(failure)
            });
            let (steps, met) = &mut *totals.lock().unwrap();
            *steps += world.steps;
            world.met.iter().for_each(|(situation, count)| *met.entry(situation).or_default() += count);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let (steps, met) = totals.into_inner().unwrap();
    println!("{steps} steps in seeds {seeds:?}: {met:#?}");
    for situation in SITUATIONS {
        assert!(met.contains_key(situation), "in {steps} steps it never happened that {situation}");
    }
}

/// Core's hash tables are keyed afresh each time, so this fails if their order leaks into a history.
#[test]
fn a_seed_gives_the_same_history_each_time() {
    let histories = [0, 0, 1, 1].map(|seed| simulate(seed, true).trace);
    assert!(histories[0] == histories[1] && histories[2] == histories[3] && histories[0] != histories[2]);
}

#[test]
fn the_patches_that_break_the_rules_still_apply() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = std::fs::read_dir(root.join("tests/simulation/breaks")).unwrap().map(|entry| entry.unwrap().path());
    for patch in files.filter(|file| file.extension().is_some_and(|extension| extension == "patch")) {
        let git = Command::new("git").current_dir(root.join("../..")).args(["apply", "--check"]).arg(&patch).status();
        assert!(git.unwrap().success(), "{} no longer applies: make it again with `git diff`", patch.display());
    }
}
