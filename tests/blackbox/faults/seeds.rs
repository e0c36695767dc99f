//! How much a run tries, and how a failure is repeated.

use std::time::Duration;

const FIXED_SEED: u64 = 1;

fn number(variable: &str) -> Option<u64> {
    let value = std::env::var(variable).ok().filter(|value| !value.is_empty())?;
    Some(value.trim().parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, and is {value:?}")))
}

/// Whether this is `make faults`, and not the short slice of `make test`.
pub fn is_thorough() -> bool {
    number("TRIMTAB_SEED").or(number("TRIMTAB_SEEDS")).is_some()
}

/// How long the cluster may take to converge.
pub fn bound() -> Duration {
    Duration::from_secs(number("TRIMTAB_BOUND").unwrap_or(120))
}

/// Runs `test` with `TRIMTAB_SEED`, or with `TRIMTAB_SEEDS` random seeds, or else with a fixed one.
pub fn for_each_seed(mut test: impl FnMut(u64)) {
    let seeds: Vec<u64> = match (number("TRIMTAB_SEED"), number("TRIMTAB_SEEDS")) {
        (Some(seed), _) => vec![seed],
        (None, Some(count)) => (0..count).map(|_| fastrand::u32(..).into()).collect(),
        (None, None) => vec![FIXED_SEED],
    };
    for seed in seeds {
        let thread = std::thread::current();
        let name = thread.name().unwrap_or("faults::");
        let _replay = OnFailure(|| eprintln!("--- to repeat this: TRIMTAB_SEED={seed} make faults ONLY={name}"));
        test(seed);
    }
}

/// Calls its function if it is dropped by a failing test.
pub struct OnFailure<F: Fn()>(pub F);

impl<F: Fn()> Drop for OnFailure<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0();
        }
    }
}
