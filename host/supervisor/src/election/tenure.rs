//! What the rest of the host knows of the election: which shards this replica holds now.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use trimtab_core::Name;
use trimtab_core::shard::shard_of;

use trimtab_cluster::lease::Fence;
use trimtab_engine::Shard;

/// One unbroken time in which this replica holds a shard.
#[derive(Clone)]
pub struct Tenure {
    /// Absent if there is no election.
    pub shard: Option<Shard>,
    workers: TaskTracker,
}

impl Tenure {
    /// The shard is not released while this is held, unless draining takes too long.
    pub fn enlist(&self) -> TaskTrackerToken {
        self.workers.token()
    }

    pub fn is(&self, other: &Self) -> bool {
        TaskTracker::ptr_eq(&self.workers, &other.workers)
    }
}

#[derive(Clone)]
pub struct Leadership(Arc<[watch::Sender<Option<Tenure>>]>);

/// Dropping it ends the tenure, and all of its writes.
pub(super) struct Term<'a> {
    announce: &'a watch::Sender<Option<Tenure>>,
    fence: Arc<Fence>,
    workers: TaskTracker,
}

impl Leadership {
    pub(super) fn of_none(shards: usize) -> Self {
        Self((0..shards).map(|_| watch::Sender::default()).collect())
    }

    pub(super) fn uncontested() -> Self {
        Self([watch::Sender::new(Some(Tenure { shard: None, workers: TaskTracker::new() }))].into())
    }

    pub(super) fn begin(&self, shard: usize, fence: Arc<Fence>) -> Term<'_> {
        let term = Term { announce: &self.0[shard], fence: fence.clone(), workers: TaskTracker::new() };
        let shard = Some(Shard { fence, since: Instant::now() });
        term.announce.send_replace(Some(Tenure { shard, workers: term.workers.clone() }));
        term
    }

    pub fn is_sharded(&self) -> bool {
        self.0.len() > 1
    }

    /// The tenure under which this Handler runs here, whenever there is one.
    pub fn over(&self, handler: &Name) -> watch::Receiver<Option<Tenure>> {
        self.0[shard_of(handler, self.0.len())].subscribe()
    }

    /// For a host with one shard.
    pub fn leads(&self) -> bool {
        self.0[0].borrow().is_some()
    }

    pub async fn won(&self) {
        let _ = self.0[0].subscribe().wait_for(Option::is_some).await;
    }
}

impl Term<'_> {
    /// Has the shard's handlers start no more runs, and waits for those under way.
    pub async fn drain(&self) {
        self.announce.send_replace(None);
        self.workers.close();
        self.workers.wait().await;
    }
}

impl Drop for Term<'_> {
    fn drop(&mut self) {
        self.fence.close();
        self.announce.send_replace(None);
    }
}
