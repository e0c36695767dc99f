//! Waiting on a condition.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Generous, as it only decides how long a failure takes.
const DEADLINE: Duration = Duration::from_secs(120);

/// What a check returns: a `bool`, an `Option`, or a `Result` whose error is shown on a timeout.
pub trait Attempt {
    type Output;

    fn outcome(self) -> Result<Self::Output, String>;
}

impl Attempt for bool {
    type Output = ();

    fn outcome(self) -> Result<(), String> {
        self.then_some(()).outcome()
    }
}

impl<T> Attempt for Option<T> {
    type Output = T;

    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Debug> Attempt for Result<T, E> {
    type Output = T;

    fn outcome(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen:?}"))
    }
}

/// Repeats `check` until it succeeds, and returns what it found.
#[track_caller]
pub fn eventually<A: Attempt>(what: &str, check: impl FnMut() -> A) -> A::Output {
    eventually_within(DEADLINE, what, check)
}

/// [`eventually`], for what can take longer than two minutes.
#[track_caller]
pub fn eventually_within<A: Attempt>(deadline: Duration, what: &str, mut check: impl FnMut() -> A) -> A::Output {
    let start = Instant::now();
    loop {
        match check().outcome() {
            Ok(found) => return found,
            Err(seen) => assert!(start.elapsed() < deadline, "waited {deadline:?} for: {what}{seen}"),
        }
        let pause = start.elapsed() / 8;
        std::thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(400)));
    }
}
