//! The task that keeps one watch's cache filled.
//!
//! Invariant: a watch is open only as a handler that is allowed to read it now.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use trimtab_cluster::reflector::{Reflector, Store};
use trimtab_cluster::{Api, ApiError, watch};
use trimtab_core::access::Request;
use trimtab_core::{Error, HandlerId, Object, Result, Shape, StreamId, Target, reason};
use trimtab_telemetry::metrics;

use crate::Engine;

struct Cache<'a> {
    engine: &'a Engine,
    stream: StreamId,
    target: &'a Target,
    /// An outage has been logged.
    is_down: bool,
}

impl Store for Cache<'_> {
    async fn relist(&mut self, api: &Api, request: &Request) -> Result<String, ApiError> {
        let (engine, stream, target) = (self.engine, self.stream, self.target);
        let (began, mut listing) = (Instant::now(), engine.locked.lock().state.begin_listing(stream));
        let take = |page: Vec<Arc<Object>>| {
            let cached = engine.locked.lock().state.cached_versions(stream, &page);
            for (object, cached) in page.into_iter().zip(cached) {
                listing.push_or_reuse(object, cached);
            }
            engine.change(|locked, _| locked.state.grow_listing(stream, listing.bytes()))
        };
        let shape = Shape { metadata_only: target.metadata_only, managed_fields: false, applied: true };
        let version = watch::list(api, request, shape, take).await?;
        metrics::LISTS.with_label_values(&[target.resource.qualified()]).inc();
        engine.change(|locked, now| {
            // This task is being replaced, as its list may be too old.
            if locked.watches.get(&stream).is_some_and(|watch| began < watch.began) {
                return;
            }
            locked.state.replace(stream, listing, version.parse().unwrap_or(0), now);
            locked.announce(stream, locked.state.users(stream));
        });
        if std::mem::take(&mut self.is_down) {
            tracing::info!("watching {target} again");
        }
        Ok(version)
    }

    fn observe(&mut self, object: Arc<Object>, deleted: bool) -> Result<()> {
        self.engine.change(|locked, now| locked.state.observe(self.stream, object, deleted, now).map(drop))
    }
}

impl Engine {
    /// Runs for ever, as whichever of the watch's users may.
    pub(super) async fn feed(self: Arc<Self>, stream: StreamId, target: Target, changed: Arc<Notify>, delay: Duration) {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let mut reflector = Reflector::new(target.clone(), self.settings.watch_timeout);
        let mut cache = Cache { engine: &self, stream, target: &target, is_down: false };
        loop {
            let (opener, api) = self.opener(stream, &changed, &mut reflector).await;
            let ended = tokio::select! {
                ended = reflector.session(&api, &mut cache) => ended,
                () = self.loses_access(opener, stream, &changed) => continue,
            };
            let mut pause = reflector.pause();
            let error = match ended {
                Ok(()) => {
                    self.discovery.forget(&target.resource.api_version);
                    self.locked.lock().state.interrupt(stream, false);
                    tokio::time::sleep(if reflector.keeps_failing() { pause } else { Duration::ZERO }).await;
                    continue;
                }
                // That is the opener's own trouble, and the watch goes on as another.
                Err(failure) if failure.is_forbidden() && api.account().is_some() => {
                    self.set_access(opener, stream, Err(failure.error));
                    // An API server that is starting refuses everyone for a moment.
                    self.review_again(opener, stream, &target, pause);
                    continue;
                }
                Err(failure) if failure.error.refusal => failure.error,
                Err(failure) => Error::unavailable(format!("cannot watch {target}: {failure}")),
            };
            if error.is(reason::LIMIT_EXCEEDED) {
                pause = self.pause_at_limit();
            } else if error.is(reason::UNKNOWN_KIND) {
                self.discovery.forget(&target.resource.api_version);
            } else if error.is(reason::UNAVAILABLE) && !std::mem::replace(&mut cache.is_down, true) {
                tracing::warn!("{error}; trying again");
            }
            self.change(|locked, now| {
                locked.state.fail(stream, error, now);
                locked.announce(stream, locked.state.users(stream));
            });
            tokio::time::sleep(pause).await;
        }
    }

    async fn loses_access(&self, handler: HandlerId, stream: StreamId, changed: &Notify) {
        loop {
            let change = changed.notified();
            if !self.locked.lock().state.openers(stream).any(|opener| opener == handler) {
                return;
            }
            change.await;
        }
    }

    /// Waits for a user as which the watch may be opened.
    async fn opener(&self, stream: StreamId, changed: &Notify, reflector: &mut Reflector) -> (HandlerId, Api) {
        loop {
            let change = changed.notified();
            {
                let mut locked = self.locked.lock();
                if let Some(installation) =
                    locked.state.openers(stream).find_map(|handler| locked.installations.get(&handler))
                {
                    return (installation.handler.id, installation.api.urgent(false));
                }
                locked.state.interrupt(stream, false);
            }
            reflector.forget_version();
            change.await;
        }
    }
}
