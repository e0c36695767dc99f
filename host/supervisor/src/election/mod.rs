//! Decides which replica runs which handlers.
//!
//! Invariant: a shard's handlers write only while its Lease is held and, under `serve`, while this replica's
//! own Lease tells the others how many shards it has.

mod directory;
mod roster;
mod tenure;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use trimtab_core::Name;

pub use directory::Directory;
use roster::Roster;
pub use tenure::{Leadership, Tenure};
use trimtab_cluster::Api;
use trimtab_cluster::lease::{Fence, LeaseCache, LeaseLock, Timing};
use trimtab_telemetry::metrics;

pub enum Contest {
    /// One Lease guards the whole process, which ends if it is lost.
    ForProcess(Arc<Fence>),
    /// Shards come and go, and the process stays.
    ForShards {
        count: usize,
        drain_timeout: Duration,
        /// What this replica's own Lease tells the others.
        annotations: serde_json::Value,
    },
}

pub struct Election {
    leadership: Leadership,
    contest: Option<(Contest, Roster)>,
    /// The shards whose Leases must be released in the end.
    held: Mutex<BTreeSet<usize>>,
}

/// Logs why something is being waited for, each time that the reason changes.
#[derive(Default)]
struct Waiting(Mutex<String>);

impl Waiting {
    fn tell(&self, is_trouble: bool, news: String) {
        match std::mem::replace(&mut *self.0.lock(), news.clone()) == news {
            true => {}
            false if is_trouble => tracing::warn!("{news}"),
            false => tracing::info!("{news}"),
        }
    }
}

impl Election {
    /// For a host that has no rivals.
    pub fn uncontested() -> Self {
        Self { leadership: Leadership::uncontested(), contest: None, held: Mutex::default() }
    }

    pub fn on_leases(api: &Api, id: &Name, timing: Timing, contest: Contest) -> Self {
        let shards = if let Contest::ForShards { count, .. } = contest { count } else { 1 };
        let roster = Roster::new(LeaseCache::new(api, id, timing), id.name(), shards);
        roster.shards.iter().for_each(|lease| metrics::LEADER.with_label_values(&[lease]).set(0));
        Self { leadership: Leadership::of_none(shards), contest: Some((contest, roster)), held: Mutex::default() }
    }

    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    /// Absent if there are no other replicas.
    pub fn directory(&self) -> Option<Directory> {
        self.contest.as_ref().map(|(_, roster)| Directory {
            cache: roster.cache.clone(),
            shards: roster.shards.clone(),
            replica_prefix: roster.replica_prefix.clone(),
        })
    }

    /// Takes Leases and holds them. Returns only if the process must end.
    pub async fn contest(&self) -> anyhow::Error {
        let Some((contest, roster)) = &self.contest else { return std::future::pending().await };
        let compete = async {
            match contest {
                Contest::ForProcess(fence) => loop {
                    if let Some(lost) = self.term(roster, 0, fence.clone(), Duration::ZERO).await {
                        return anyhow::anyhow!("{lost}. Exiting, so that two replicas never write");
                    }
                },
                Contest::ForShards { drain_timeout, annotations, .. } => loop {
                    self.membership(roster, *drain_timeout, annotations).await;
                },
            }
        };
        tokio::select! {
            error = compete => error,
            () = roster.cache.follow(&roster.shards) => anyhow::anyhow!("the watch of Leases ended"),
        }
    }

    pub async fn resign(&self) {
        let Some((contest, roster)) = &self.contest else { return };
        let lease = |name: &str| LeaseLock::new(&roster.cache, name, Arc::default());
        let shards: Vec<LeaseLock> = self.held.lock().iter().map(|shard| lease(&roster.shards[*shard])).collect();
        join_all(shards.iter().map(LeaseLock::release)).await;
        if matches!(contest, Contest::ForShards { .. }) {
            lease(&roster.own_lease()).release().await;
            let _ = tokio::time::timeout(Duration::from_secs(1), roster.cache.discard(&roster.own_lease())).await;
        }
    }

    /// Joins the replicas and holds this one's shards, until its own Lease is lost.
    async fn membership(&self, roster: &Roster, drain_timeout: Duration, annotations: &serde_json::Value) {
        let (cache, name, waiting, fence) =
            (&roster.cache, roster.own_lease(), Waiting::default(), Fence::within(None));
        let own = LeaseLock::new(cache, &name, fence.clone()).annotated(roster.annotations(annotations.clone()));
        while !take(roster, &name, &own, &waiting).await {}
        let shard = async |shard| loop {
            if let Some(lost) = self.term(roster, shard, Fence::within(Some(fence.clone())), drain_timeout).await {
                tracing::warn!("{lost}. Its Handlers have stopped here");
            }
        };
        let work = async {
            await_agreement(roster, &waiting).await;
            join_all((0..roster.shards.len()).map(shard)).await;
        };
        let tidy = async {
            loop {
                cache.until(|| !roster.departed().is_empty()).await;
                for name in roster.departed() {
                    cache.discard(&name).await;
                }
                tokio::time::sleep(cache.timing().retry_period).await;
            }
        };
        tokio::select! {
            why = own.hold() => tracing::warn!("lost the lease {}: {why}. All Handlers have stopped here", cache.full_name(&name)),
            () = work => {}
            () = tidy => {}
        }
        roster.shards.iter().for_each(|lease| metrics::LEADER.with_label_values(&[lease]).set(0));
    }

    /// Waits for a shard, and holds it until it is another's turn. Says so if it was lost instead.
    async fn term(&self, roster: &Roster, shard: usize, fence: Arc<Fence>, drain_timeout: Duration) -> Option<String> {
        let (cache, name, waiting) = (&roster.cache, &roster.shards[shard], Waiting::default());
        let (lease, shown) = (LeaseLock::new(cache, name, fence.clone()), cache.full_name(name));
        let is_within_reach = || match roster.holder(shard) {
            // It is still in this replica's name, and so for nobody else to take.
            Some(holder) if holder == cache.identity() => true,
            Some(holder) if roster.shards.len() == 1 => {
                waiting.tell(false, format!("waiting for the lease {shown}, which {holder} holds"));
                false
            }
            holder => holder.is_none() && roster.is_ours(shard),
        };
        loop {
            cache.until(is_within_reach).await;
            if take(roster, name, &lease, &waiting).await {
                break;
            }
        }
        tracing::info!("took the lease {shown}");
        let leads = metrics::LEADER.with_label_values(&[name]);
        leads.set(1);
        self.held.lock().insert(shard);
        let term = self.leadership.begin(shard, fence);
        let hand_over = async {
            cache.until(|| roster.shards.len() > 1 && !roster.is_ours(shard)).await;
            tracing::info!("draining the shard of lease {shown}, for another replica");
            if tokio::time::timeout(drain_timeout, term.drain()).await.is_err() {
                tracing::warn!(
                    "runs of lease {shown} are still under way after --drain-timeout; their writes are now refused"
                );
            }
        };
        let lost = tokio::select! {
            why = lease.hold() => Some(format!("lost the lease {shown}: {why}")),
            () = hand_over => None,
        };
        drop(term);
        leads.set(0);
        if lost.is_none() {
            lease.release().await;
        }
        self.held.lock().remove(&shard);
        lost
    }
}

/// One try, and a pause if it fails.
async fn take(roster: &Roster, name: &str, lease: &LeaseLock, waiting: &Waiting) -> bool {
    let pause = match lease.take().await {
        Ok(true) => return true,
        Ok(false) => Duration::from_millis(50),
        Err(why) => {
            waiting.tell(true, format!("cannot take the lease {}: {why}", roster.cache.full_name(name)));
            roster.cache.timing().retry_period
        }
    };
    tokio::time::sleep(pause.mul_f64(1.0 - fastrand::f64() / 5.0)).await;
    false
}

/// Each replica lists after it has written its own Lease, so of two that disagree at least one sees the other.
async fn await_agreement(roster: &Roster, waiting: &Waiting) {
    let cache = &roster.cache;
    loop {
        if let Err(failure) = cache.refresh().await {
            waiting.tell(true, format!("cannot list the other replicas' Leases: {failure}"));
            tokio::time::sleep(cache.timing().retry_period).await;
            continue;
        }
        let Some((replica, theirs)) = roster.dissenter() else { return };
        let ours = roster.shards.len();
        waiting.tell(true, format!(
            "refusing to run: this replica has --shards {ours}, and replica {replica} has --shards {theirs}. It runs no \
             Handler until every replica that disagrees has stopped"
        ));
        cache.until(|| roster.dissenter().is_none()).await;
    }
}
