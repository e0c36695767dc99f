//! Starts and stops the shared watches, and reviews each handler's right to each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::Target;
use trimtab_core::cache::{Unreadable, WATCH_CATCHES_UP};
use trimtab_core::{Error, HandlerId, Result, StreamId, reason};

use super::handler::{Handler, Installation};
use super::{Engine, Locked};
use trimtab_cluster::{Api, next_poll, review, watch};

/// How long a read waits for a first list or a first review.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Watch {
    /// Its health, or someone's access to it, has changed.
    changed: Arc<Notify>,
    /// Its cache holds all that was written before this.
    pub began: Instant,
    _task: AbortOnDropHandle<()>,
}

impl Locked {
    /// Stops the tasks that a handler's leaving a watch has made needless.
    pub(super) fn release(&mut self, handler: HandlerId, stream: StreamId) {
        self.reviews.remove(&(handler, stream));
        if let Some(watch) = self.watches.get(&stream).filter(|_| self.state.has_stream(stream)) {
            watch.changed.notify_waiters();
        } else {
            self.watches.remove(&stream).inspect(|watch| watch.changed.notify_waiters());
        }
    }

    pub(super) fn announce(&self, stream: StreamId, handlers: impl Iterator<Item = HandlerId>) {
        self.watches.get(&stream).inspect(|watch| watch.changed.notify_waiters());
        for installation in handlers.filter_map(|handler| self.installations.get(&handler)) {
            installation.handler.changed.send_replace(());
        }
    }
}

impl Engine {
    pub(super) fn attach(
        self: &Arc<Self>,
        locked: &mut Locked,
        installation: &Installation,
        target: &Target,
    ) -> Result<StreamId> {
        // Under the lock, so that a run of a revoked plan cannot get back in.
        installation.check_current()?;
        let (handler, reviewed) = (installation.handler.id, installation.api.account().is_some());
        let attached = locked.state.attach(handler, target, reviewed, Instant::now())?;
        let stream = attached.stream;
        // A watch that lags could hide the last writes of the replica that had this handler before.
        let taken_over = installation.handler.shard.as_ref().map(|shard| shard.since);
        let may_lag = taken_over.filter(|since| attached.new_user && since.elapsed() < WATCH_CATCHES_UP);
        let watch = locked.watches.get(&stream);
        if attached.new_stream || watch.is_some_and(|watch| may_lag.is_some_and(|since| watch.began < since)) {
            self.start_watch(locked, stream, target.clone(), Duration::ZERO);
        }
        if attached.new_user && reviewed {
            let task = self.start_reviews(installation, stream, target, Duration::ZERO);
            locked.reviews.insert((handler, stream), task);
        }
        Ok(stream)
    }

    fn start_reviews(
        self: &Arc<Self>,
        of: &Installation,
        stream: StreamId,
        target: &Target,
        pause: Duration,
    ) -> AbortOnDropHandle<()> {
        let reviews = self.clone().review(of.handler.clone(), of.api.urgent(false), stream, target.clone(), pause);
        AbortOnDropHandle::new(self.io.spawn(reviews))
    }

    /// Has the next review come after `pause`.
    pub(super) fn review_again(
        self: &Arc<Self>,
        handler: HandlerId,
        stream: StreamId,
        target: &Target,
        pause: Duration,
    ) {
        let locked = &mut *self.locked.lock();
        if let Some((task, of)) = locked.reviews.get_mut(&(handler, stream)).zip(locked.installations.get(&handler)) {
            *task = self.start_reviews(of, stream, target, pause);
        }
    }

    /// Feeds the cache from a new list after `pause`, in place of the task that did.
    pub(super) fn start_watch(
        self: &Arc<Self>,
        locked: &mut Locked,
        stream: StreamId,
        target: Target,
        pause: Duration,
    ) {
        let changed = locked.watches.get(&stream).map(|watch| watch.changed.clone()).unwrap_or_default();
        locked.state.interrupt(stream, false);
        let (began, feed) = (Instant::now(), self.clone().feed(stream, target, Arc::clone(&changed), pause));
        locked.watches.insert(stream, Watch { changed, began, _task: AbortOnDropHandle::new(self.io.spawn(feed)) });
    }

    /// How long a watch that has outgrown its bound waits before it lists again.
    pub(super) fn pause_at_limit(&self) -> Duration {
        self.settings.poll_interval * 2
    }

    /// Reads from the watch on `target`, which it starts and waits for if it must. The inner error says
    /// why the watch cannot be read.
    pub(super) async fn read<T>(
        self: &Arc<Self>,
        installation: &Installation,
        target: &Target,
        mut read: impl FnMut(&mut Locked, StreamId) -> Result<Result<T, Unreadable>>,
    ) -> Result<Result<T>> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let changed = {
                let mut locked = self.locked.lock();
                let stream = match self.attach(&mut locked, installation, target) {
                    Ok(stream) => stream,
                    Err(error) => return Ok(Err(error)),
                };
                let answer = read(&mut locked, stream);
                if locked.state.is_overdrawn() {
                    self.overdrawn.notify_one();
                }
                match answer? {
                    Ok(answer) => return Ok(Ok(answer)),
                    Err(Unreadable::Failed(error)) => return Ok(Err(error)),
                    Err(Unreadable::Pending) => locked.watches[&stream].changed.clone().notified_owned(),
                }
            };
            if tokio::time::timeout_at(deadline, changed).await.is_err() {
                return Ok(Err(Error::unavailable(format!("the cache of {target} is still being filled"))));
            }
        }
    }

    async fn review(
        self: Arc<Self>,
        handler: Arc<Handler>,
        api: Api,
        stream: StreamId,
        target: Target,
        mut pause: Duration,
    ) {
        let interval = self.settings.poll_interval;
        // Long enough to ride out one missed review, and at the default no longer than a minute.
        let validity = (interval * 2).max(interval + Duration::from_secs(15));
        let (mut until, mut failures) = (Instant::now(), 0);
        loop {
            let turn = handler.share.review_rate.lock().reserve(Duration::MAX, Instant::now());
            tokio::time::sleep(turn.unwrap_or_default().max(std::mem::take(&mut pause))).await;
            let asked = Instant::now();
            let verdict = tokio::time::timeout(validity - interval, review::may_watch(&api, &target)).await;
            let access = match verdict.unwrap_or_else(|_| Err(Error::unavailable("the API server did not answer"))) {
                Ok(()) => Some(Ok(asked + validity)),
                Err(error) if error.is(reason::FORBIDDEN) => Some(Err(error)),
                Err(_) if Instant::now() < until => None,
                Err(error) => Some(Err(Error::unavailable(format!("cannot review access to {target}: {error}")))),
            };
            let next = match &access {
                Some(Ok(_)) => next_poll(tokio::time::Instant::now(), interval),
                _ => tokio::time::Instant::now() + watch::pause_after(failures, interval / 3),
            };
            failures = if matches!(access, Some(Ok(_))) { 0 } else { failures + 1 };
            if let Some(access) = access {
                until = access.clone().unwrap_or(asked);
                self.set_access(handler.id, stream, access);
            }
            tokio::time::sleep_until(next).await;
        }
    }

    pub(super) fn set_access(&self, handler: HandlerId, stream: StreamId, access: Result<Instant>) {
        self.change(|locked, now| {
            let state = |locked: &Locked| {
                (locked.state.readable(handler, stream, now), locked.state.openers(stream).any(|id| id == handler))
            };
            let before = state(locked);
            locked.state.set_access(handler, stream, access, now);
            if state(locked) != before {
                locked.announce(stream, [handler].into_iter());
            }
        });
    }
}
