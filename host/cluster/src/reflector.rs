//! Lists, and then watches from the list's version. Caches, Handlers and Leases are all followed by it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trimtab_core::access::{Request, Verb};
use trimtab_core::{ApiErrorKind, Object, Result, Target};

use crate::{Api, ApiError, watch};

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What a reflector keeps current.
pub trait Store: Send {
    /// Replaces the content with a new list, and returns the list's version.
    fn relist(&mut self, api: &Api, request: &Request) -> impl Future<Output = Result<String, ApiError>> + Send;

    fn observe(&mut self, object: Arc<Object>, deleted: bool) -> Result<()>;
}

pub struct Reflector {
    target: Target,
    /// How long one watch request lasts.
    period: Duration,
    /// The store holds all up to here. Absent if it needs a list.
    version: Option<String>,
    /// How the last watch failed.
    watch_failure: Option<ApiError>,
    /// The last list took so long that its pages expired.
    was_list_expired: bool,
    /// Sessions in a row that ended soon.
    failures: u32,
}

impl Reflector {
    pub fn new(target: Target, period: Duration) -> Self {
        Self { target, period, version: None, watch_failure: None, was_list_expired: false, failures: 0 }
    }

    /// Keeps `store` current for as long as it can. `Ok` means that the watch needs a new list, which is no fault.
    ///
    /// The next session lists again, unless this one is cancelled or its account loses the right. It may use another.
    pub async fn session(&mut self, api: &Api, store: &mut impl Store) -> Result<(), ApiError> {
        let began = Instant::now();
        let ended = self.list_and_watch(api, store).await;
        // Another identity can go on from where a forbidden watch stopped.
        let was_forbidden = self.watch_failure.as_ref().is_some_and(ApiError::is_forbidden);
        self.version.take_if(|_| !(was_forbidden && api.account().is_some()));
        self.failures = if began.elapsed() > LONGEST_PAUSE { 0 } else { self.failures + 1 };
        ended
    }

    pub fn forget_version(&mut self) {
        self.version = None;
    }

    pub fn keeps_failing(&self) -> bool {
        self.failures > 1
    }

    /// Before the next session.
    pub fn pause(&self) -> Duration {
        let asked = match self.watch_failure.as_ref().map(|failure| &failure.kind) {
            Some(ApiErrorKind::Throttled { retry_after }) => retry_after.unwrap_or_default(),
            _ => Duration::ZERO,
        };
        watch::pause_after(self.failures, LONGEST_PAUSE).max(asked)
    }

    async fn list_and_watch(&mut self, api: &Api, store: &mut impl Store) -> Result<(), ApiError> {
        if self.version.is_none() {
            self.version = Some(self.list(api, store).await?);
        }
        let (version, observe) =
            (self.version.get_or_insert_default(), |object, deleted| store.observe(object, deleted));
        let ended = watch::follow(api, &self.target, version, self.period, observe).await;
        self.watch_failure = ended.clone().err();
        ended
    }

    async fn list(&mut self, api: &Api, store: &mut impl Store) -> Result<String, ApiError> {
        let is_refusal = |it: &ApiError| it.is_forbidden() || matches!(it.kind, ApiErrorKind::Throttled { .. });
        if self.watch_failure.as_ref().is_some_and(is_refusal) {
            // Else a list would succeed, and its cache be read, between one refusal and the next.
            watch::try_open(api, &self.target).await?;
        }
        let request = Request::of(Verb::List, &self.target).with("limit", if self.was_list_expired { "0" } else { "" });
        let listed = store.relist(api, &request).await;
        self.was_list_expired = listed.as_ref().is_err_and(|failure| failure.kind == ApiErrorKind::Expired);
        listed
    }
}
