//! Lists, and then watches from the list's version. Caches, Handlers and Leases are all followed by it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trimtab_core::{Object, Result, Target};

use crate::{Api, ApiError, watch};

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What a reflector keeps current.
pub trait Store: Send {
    /// Replaces the content with a new list, and returns the list's version.
    fn relist(&mut self, api: &Api, target: &Target) -> impl Future<Output = Result<String, ApiError>> + Send;

    fn observe(&mut self, object: Arc<Object>, deleted: bool) -> Result<()>;
}

pub struct Reflector {
    target: Target,
    /// How long one watch request lasts.
    period: Duration,
    /// The store holds all up to here. Absent if it needs a list.
    version: Option<String>,
    was_watch_forbidden: bool,
    /// Sessions in a row that ended soon.
    failures: u32,
}

impl Reflector {
    pub fn new(target: Target, period: Duration) -> Self {
        Self { target, period, version: None, was_watch_forbidden: false, failures: 0 }
    }

    /// Keeps `store` current for as long as it can. `Ok` means that the watch needs a new list, which is no fault.
    ///
    /// The next session lists again, unless this one is cancelled or its account loses the right. It may use another.
    pub async fn session(&mut self, api: &Api, store: &mut impl Store) -> Result<(), ApiError> {
        let began = Instant::now();
        let ended = self.list_and_watch(api, store).await;
        // Another identity can go on from where a forbidden watch stopped.
        self.version.take_if(|_| !(self.was_watch_forbidden && api.account().is_some()));
        self.failures = if began.elapsed() > LONGEST_PAUSE { 0 } else { self.failures + 1 };
        ended
    }

    pub fn forget_version(&mut self) {
        self.version = None;
    }

    /// The last list was allowed, and its watch was not.
    pub fn was_watch_forbidden(&self) -> bool {
        self.was_watch_forbidden
    }

    pub fn keeps_failing(&self) -> bool {
        self.failures > 1
    }

    /// Before the next session.
    pub fn pause(&self) -> Duration {
        watch::pause_after(self.failures, LONGEST_PAUSE)
    }

    async fn list_and_watch(&mut self, api: &Api, store: &mut impl Store) -> Result<(), ApiError> {
        let version = match &mut self.version {
            Some(version) => version,
            None => self.version.insert(store.relist(api, &self.target).await?),
        };
        let observe = |object, deleted| store.observe(object, deleted);
        let ended = watch::follow(api, &self.target, version, self.period, observe).await;
        self.was_watch_forbidden = ended.as_ref().is_err_and(ApiError::is_forbidden);
        ended
    }
}
