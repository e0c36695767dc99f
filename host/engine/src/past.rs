//! One handler's history and recordings, each within its own bound and its tenant's share of the total.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use parking_lot::Mutex;
use trimtab_core::history::{History, Run};
use trimtab_core::{Name, Pool, Tenant};

use super::Settings;
use trimtab_recording::Recording;

/// Compressed.
pub(super) const RECORDING_BYTES: usize = 32 << 20;
/// So that one object that keeps failing does not push out the others.
const RECORDINGS_OF_A_KEY: usize = 10;
const MAX_RECORDINGS: usize = 1000;

pub(super) struct Totals {
    history_bytes: usize,
    pub history: Mutex<Pool>,
    pub recordings: Mutex<Pool>,
}

impl Totals {
    pub fn new(settings: &Settings) -> Self {
        let [history, recordings] = [settings.total_history_bytes, settings.total_recording_bytes].map(Pool::new);
        Self { history_bytes: settings.history_bytes, history: Mutex::new(history), recordings: Mutex::new(recordings) }
    }
}

pub(super) struct Recorded {
    pub run: u64,
    pub controller: Arc<str>,
    pub name: Name,
    pub began: SystemTime,
    pub failed: bool,
    pub file: Bytes,
}

pub(super) struct Past {
    totals: Arc<Totals>,
    tenant: Tenant,
    pub history: Mutex<History>,
    /// Oldest first.
    pub recordings: Mutex<VecDeque<Recorded>>,
}

impl Past {
    pub fn new(totals: Arc<Totals>, tenant: Tenant) -> Self {
        Self { totals, tenant, history: Mutex::default(), recordings: Mutex::default() }
    }

    pub fn keep(&self, run: Run, recording: Option<Box<Recording>>) {
        let recorded = recording.map(|recording| Recorded {
            run: 0,
            controller: run.controller.clone(),
            name: run.name.clone(),
            began: run.began,
            failed: run.result.failure().is_some(),
            file: recording.to_file().into(),
        });
        let mut history = self.history.lock();
        let number = history.push(run, self.totals.history_bytes, &mut self.totals.history.lock(), &self.tenant);
        // Under the history's lock, so that nobody sees the run without its recording.
        if let Some(recorded) = recorded {
            self.keep_recording(Recorded { run: number, ..recorded });
        }
    }

    pub fn recording_bytes(&self) -> usize {
        self.recordings.lock().iter().map(|held| held.file.len()).sum()
    }

    pub fn shed_history(&self, bytes: usize) {
        let mut history = self.history.lock();
        self.totals.history.lock().give_back(&self.tenant, history.shed(bytes));
    }

    pub fn shed_recordings(&self, bytes: usize) {
        let (mut held, mut freed) = (self.recordings.lock(), 0);
        while let Some(oldest) = held.pop_front_if(|_| freed < bytes) {
            freed += oldest.file.len();
        }
        self.totals.recordings.lock().give_back(&self.tenant, freed);
    }

    fn keep_recording(&self, new: Recorded) {
        let (mut held, mut pool) = (self.recordings.lock(), self.totals.recordings.lock());
        let is_same_key = |other: &Recorded| (&other.controller, &other.name) == (&new.controller, &new.name);
        let (charged, size): (usize, _) = (held.iter().map(|held| held.file.len()).sum(), new.file.len());
        let mut bytes = charged;
        if held.iter().filter(|other| is_same_key(other)).count() >= RECORDINGS_OF_A_KEY {
            bytes -=
                held.iter().position(is_same_key).and_then(|at| held.remove(at)).map_or(0, |oldest| oldest.file.len());
        }
        while held.len() >= MAX_RECORDINGS
            || bytes + size > RECORDING_BYTES
            || !pool.resize(&self.tenant, charged, bytes + size)
        {
            let Some(oldest) = held.pop_front() else { return pool.give_back(&self.tenant, charged) };
            bytes -= oldest.file.len();
        }
        held.push_back(new);
    }
}

impl Drop for Past {
    fn drop(&mut self) {
        self.totals.history.lock().give_back(&self.tenant, self.history.get_mut().charge());
        let bytes = self.recording_bytes();
        self.totals.recordings.lock().give_back(&self.tenant, bytes);
    }
}
