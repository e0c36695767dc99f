//! What `render` and `run --dry-run` share: they run until nothing is left to do, and then judge.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use trimtab_core::schedule::{Ending, Outcome, Retry};
use trimtab_core::units::show_duration;

use trimtab_engine::{Engine, Health, KeyName};
use trimtab_supervisor::LocalHandler;

/// Whether each key's last run succeeded, and how often it has started.
#[derive(Default)]
pub struct Results {
    succeeded: Mutex<BTreeMap<String, bool>>,
    starts: Mutex<BTreeMap<String, u32>>,
}

fn shown(KeyName { handler, controller, primary }: KeyName<'_>) -> String {
    format!("{handler}/{controller} on {primary}")
}

impl Results {
    /// Counts a start, and returns how many the key has had.
    pub fn start(&self, key: KeyName<'_>) -> u32 {
        *self.starts.lock().entry(shown(key)).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn note(&self, key: KeyName<'_>, succeeded: bool) {
        self.succeeded.lock().insert(shown(key), succeeded);
    }

    /// Notes the run, and takes away every timer that would follow it.
    pub fn finish(&self, key: KeyName<'_>, succeeded: bool, ending: &mut Ending) {
        self.note(key, succeeded);
        if let Outcome::Done { requeue: Some(delay) } = ending.outcome {
            let KeyName { handler, controller, primary } = key;
            tracing::info!(
                handler,
                controller,
                object = primary.to_string(),
                "asks to run again in {}",
                show_duration(delay)
            );
        }
        ending.outcome = if succeeded { Outcome::Done { requeue: None } } else { Outcome::Failed(Retry::OnChange) };
        ending.poll = None;
        // A key that was slowed would look settled.
        ending.effects.changed = false;
    }

    pub fn len(&self) -> usize {
        self.succeeded.lock().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits until no key is ready or running. Fails if a handler could not start, or a key's last run failed.
    pub async fn await_end(&self, engine: &Engine, handlers: &[LocalHandler]) -> Result<()> {
        loop {
            let mut started = true;
            for handler in handlers {
                match handler.controllers.health() {
                    Health::Blocked(error) => bail!(error),
                    health => started &= health == Health::Ready,
                }
            }
            if started && engine.is_idle() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        engine.stop();
        let failed: Vec<String> =
            self.succeeded.lock().iter().filter(|(_, succeeded)| !**succeeded).map(|(key, _)| key.clone()).collect();
        if !failed.is_empty() {
            bail!(
                "{} of {} keys failed, as the log above says: {}",
                failed.len(),
                self.len(),
                failed[..failed.len().min(5)].join(", ")
            );
        }
        Ok(())
    }
}
