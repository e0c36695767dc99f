//! What `render` and `run --dry-run` share: they run until nothing is left to do, and then judge.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use trimtab_core::Name;

use trimtab_engine::{Deployment, Engine, Health, Observer};

/// Whether each key's last run succeeded.
#[derive(Default)]
pub struct Results(Mutex<BTreeMap<String, bool>>);

impl Observer for Results {
    fn ran(&self, handler: &str, controller: &str, primary: &Name, succeeded: bool) {
        self.0.lock().insert(format!("{handler}/{controller} on {primary}"), succeeded);
    }
}

impl Results {
    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits until no key is ready or running. Fails if a handler could not start, or a key's last run failed.
    pub async fn await_end(&self, engine: &Engine, deployments: &[Deployment]) -> Result<()> {
        loop {
            let mut started = true;
            for deployment in deployments {
                match deployment.health() {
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
            self.0.lock().iter().filter(|(_, succeeded)| !**succeeded).map(|(key, _)| key.clone()).collect();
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
