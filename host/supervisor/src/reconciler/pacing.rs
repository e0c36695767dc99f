//! When a Handler's registry may be asked again.

use std::time::Duration;

use tokio::time::Instant;

use trimtab_fetch::Credentials;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

#[derive(Clone, Default)]
pub struct Pacing {
    failures: u32,
    pub not_before: Option<Instant>,
    /// What the registry last turned down. Others are tried without waiting.
    pub refused: Option<Credentials>,
}

impl Pacing {
    pub fn is_due(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|time| time <= now)
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn succeeded(&mut self, recheck: Option<Duration>, now: Instant) {
        *self = Self { not_before: recheck.map(|interval| now + interval), ..Self::default() };
    }

    pub fn failed(&mut self, retry_after: Option<Duration>, refused: Option<Credentials>, now: Instant) {
        let pause = (FIRST_PAUSE * (1 << self.failures.min(16))).min(LONGEST_PAUSE);
        let pause = pause.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
        // Handlers that failed together do not come back together.
        let not_before = Some(now + pause.mul_f64(1.0 + fastrand::f64() / 10.0));
        *self = Self { failures: self.failures + 1, not_before, refused };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(pacing: &mut Pacing, retry_after: Option<u64>) -> u64 {
        let now = Instant::now();
        pacing.failed(retry_after.map(Duration::from_secs), None, now);
        (pacing.not_before.unwrap() - now).as_secs()
    }

    #[test]
    fn the_pause_doubles_to_a_quarter_of_an_hour_and_a_success_forgets_it() {
        let mut pacing = Pacing::default();
        let pauses: Vec<u64> = (0..40).map(|_| pause(&mut pacing, None)).collect();
        assert_eq!(pauses[..3], [2, 4, 8]);
        assert!(pauses[9..].iter().all(|pause| (900..=990).contains(pause)), "{pauses:?}");
        pacing.succeeded(None, Instant::now());
        assert_eq!(pause(&mut pacing, None), 2);
    }

    #[test]
    fn retry_after_lengthens_a_pause_within_reason_and_never_shortens_it() {
        let first = |retry_after| pause(&mut Pacing::default(), Some(retry_after));
        assert_eq!(first(0), 2);
        assert!((3000..=3300).contains(&first(3000)) && first(u64::MAX) < 7 * 3600);
    }
}
