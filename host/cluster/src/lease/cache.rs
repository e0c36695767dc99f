//! The Leases of one namespace as this replica has seen them, kept current by one watch.
//!
//! It only says when a Lease is worth asking for. Taking one is a conditional write, so a stale cache is safe.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch as channel;
use tokio::time::Instant;
use trimtab_core::Target;
use trimtab_core::access::{Request, Rule, Verb};
use trimtab_core::{Name, Object, Shape};

use super::Timing;
use super::state::ObservedLease;
use crate::reflector::{Reflector, Store};
use crate::{Api, ApiError, builtin, hostname, watch};

pub struct LeaseCache {
    pub(super) api: Api,
    pub(super) timing: Timing,
    namespace: String,
    /// Only Leases whose names start so are kept.
    prefix: String,
    identity: String,
    leases: channel::Sender<BTreeMap<String, ObservedLease>>,
}

impl LeaseCache {
    pub fn new(api: &Api, election: &Name, timing: Timing) -> Arc<Self> {
        let rule = Rule::new("coordination.k8s.io", "leases", &["get", "list", "watch", "create", "update", "delete"]);
        Arc::new(Self {
            api: api.acting_as(None, vec![rule]).urgent(true),
            timing,
            namespace: election.namespace().unwrap_or_default().into(),
            prefix: election.name().into(),
            identity: format!("{}_{:016x}", hostname(), fastrand::u64(..)),
            leases: channel::Sender::default(),
        })
    }

    /// This replica's, as a holder.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    pub fn timing(&self) -> Timing {
        self.timing
    }

    pub fn full_name(&self, lease: &str) -> Name {
        Name::new(&self.namespace, lease)
    }

    pub fn leases(&self) -> channel::Ref<'_, BTreeMap<String, ObservedLease>> {
        self.leases.borrow()
    }

    /// Waits until `holds`, which is asked again whenever a Lease changes or runs out.
    pub async fn until(&self, holds: impl Fn() -> bool) {
        let mut changes = self.leases.subscribe();
        loop {
            let now = Instant::now();
            if holds() {
                return;
            }
            let next = changes.borrow().values().map(ObservedLease::expiry).filter(|expiry| *expiry > now).min();
            let _ = tokio::time::timeout_at(next.unwrap_or(now + self.timing.duration), changes.changed()).await;
        }
    }

    /// Runs for ever. With no right to watch it polls `fallback`, as client-go would.
    pub async fn follow(&self, fallback: &[String]) {
        let period = self.timing.duration.clamp(Duration::from_secs(5), Duration::from_secs(60));
        let (mut reflector, mut store) = (Reflector::new(self.target(), period), self);
        loop {
            if reflector.session(&self.api, &mut store).await.is_err_and(|failure| failure.is_forbidden()) {
                for name in fallback {
                    let _ = self.read(name).await;
                }
            }
            tokio::time::sleep(self.timing.retry_period.mul_f64(1.0 - fastrand::f64() / 5.0)).await;
        }
    }

    /// Brings it up to this moment, and returns the list's version.
    pub async fn refresh(&self) -> Result<String, ApiError> {
        let mut unlisted = self.leases().clone();
        let take = |leases: Vec<Arc<Object>>| {
            for lease in leases {
                unlisted.remove(lease.name().name());
                self.note(&lease, false);
            }
            Ok(())
        };
        let version = watch::list(&self.api, &Request::of(Verb::List, &self.target()), Shape::default(), take).await?;
        unlisted.iter().for_each(|(name, seen)| self.note_absent(name, seen.version));
        Ok(version)
    }

    /// Deletes a Lease that nobody needs any more, unless it has changed since it was seen.
    pub async fn discard(&self, name: &str) {
        let Some(seen) = self.leases().get(name).cloned() else { return };
        let options = serde_json::json!({"preconditions": {"resourceVersion": seen.lease.metadata.resource_version}});
        if seen.deleted || self.api.send(&self.request(Verb::Delete, name).body(options)).await.is_ok() {
            self.leases.send_modify(|leases| drop(leases.remove(name)));
        }
    }

    pub(super) async fn read(&self, name: &str) -> Result<(), ApiError> {
        let version = self.leases().get(name).map_or(0, |seen| seen.version);
        match self.send(self.request(Verb::Get, name)).await {
            Err(failure) if failure.is_absent() => {
                self.note_absent(name, version);
                Ok(())
            }
            read => read,
        }
    }

    pub(super) async fn send(&self, request: Request) -> Result<(), ApiError> {
        let lease = Object::parse(&self.api.send(&request).await?.body, &request.resource, Shape::default())?;
        self.note(&lease, false);
        Ok(())
    }

    pub(super) fn request(&self, verb: Verb, name: &str) -> Request {
        Request::object(verb, &self.target().resource, &self.full_name(name))
    }

    fn target(&self) -> Target {
        Target::new(builtin::known("coordination.k8s.io/v1", "Lease").clone(), Some(&self.namespace))
    }

    fn note(&self, object: &Object, deleted: bool) {
        let (name, version, now) = (object.name().name(), object.version(), Instant::now());
        self.leases.send_if_modified(|leases| {
            let known = leases.get(name);
            // Replies and events overtake each other; but after a restore from backup, versions go back for good.
            let is_stale = known.is_some_and(|known| version < known.version && now < known.expiry());
            if is_stale || !name.starts_with(&self.prefix) || deleted && known.is_none() {
                return false;
            }
            let Ok(lease) = serde_json::from_str::<k8s_openapi::api::coordination::v1::Lease>(object.json()) else {
                return false;
            };
            let since = known.filter(|known| known.lease.spec == lease.spec).map_or(now, |known| known.since);
            leases.insert(name.into(), ObservedLease { lease, since, version, deleted });
            true
        });
    }

    fn note_absent(&self, name: &str, version: u64) {
        self.leases.send_if_modified(|leases| {
            let known = leases.get_mut(name).filter(|known| known.version == version);
            known.is_some_and(|known| !std::mem::replace(&mut known.deleted, true))
        });
    }
}

impl Store for &LeaseCache {
    async fn relist(&mut self, _: &Api, _: &Request) -> Result<String, ApiError> {
        self.refresh().await
    }

    fn observe(&mut self, lease: Arc<Object>, deleted: bool) -> trimtab_core::Result<()> {
        self.note(&lease, deleted);
        Ok(())
    }
}
