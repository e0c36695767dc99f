//! The API server as one handler may use it, for runs and for webhooks.
//!
//! Invariant: every request for a guest passes [`ScopedClient::admit`], which asks the gate about that very request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use trimtab_cluster::{Api, watch};
use trimtab_core::access::{Gate, Request, Verb};
use trimtab_core::options::Get;
use trimtab_core::resource::check_kind;
use trimtab_core::units::{show_bytes, show_duration};
use trimtab_core::write::Reply;
use trimtab_core::{Error, Name, Object, Path, Rate, Resource, Result, Selector, Shape, View};

use crate::{Engine, Reservation};

const RATE_SETTINGS: [&str; 3] = ["limits.apiRate", "--max-total-api-rate", "--max-total-api-rate"];

pub(crate) struct ScopedClient<'a> {
    pub engine: &'a Arc<Engine>,
    /// As the handler's account.
    pub api: &'a Api,
    pub gate: &'a Gate,
    /// The handler's, the tenant's and the host's.
    pub rates: [Option<&'a Mutex<Rate>>; 3],
    /// A request that would have to wait longer for a rate is refused at once.
    pub patience: Duration,
    pub revoked: Option<&'a AtomicBool>,
}

impl ScopedClient<'_> {
    /// Waits for a place in each rate.
    pub async fn throttle(&self) -> Result<()> {
        for (rate, setting) in self.rates.into_iter().zip(RATE_SETTINGS) {
            let Some(rate) = rate else { continue };
            let wait = rate.lock().reserve(self.patience, Instant::now()).ok_or_else(|| {
                let most = show_duration(self.patience);
                Error::limit(format!(
                    "requests would wait more than {most} for their turn. Send fewer, or raise {setting}"
                ))
            })?;
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
        }
        self.revoked.map_or(Ok(()), check_not_revoked)
    }

    pub async fn admit(&self, request: &Request) -> Result<()> {
        self.gate.check(request)?;
        self.throttle().await
    }

    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>> {
        if let Some(resource) = self.engine.discovery.cached(api_version, kind) {
            return Ok(resource);
        }
        check_kind(api_version, kind)?;
        self.throttle().await?;
        let (engine, api) = (self.engine.clone(), self.api.clone());
        let (api_version, kind) = (api_version.to_owned(), kind.to_owned());
        self.engine.on_io(async move { engine.discovery.resolve(&api, &api_version, &kind).await }).await?
    }

    /// `sending` is called once the request has had its turn.
    pub async fn get(
        &self,
        resource: &Arc<Resource>,
        name: &Name,
        shape: Shape,
        sending: impl FnOnce(),
    ) -> Result<Reply> {
        let request = Request { metadata_only: shape.metadata_only, ..Request::object(Verb::Get, resource, name) };
        self.admit(&request).await?;
        sending();
        let api = self.api.clone();
        match self.engine.on_io(async move { api.send(&request).await }).await? {
            Ok(reply) => {
                Ok(Reply { object: Some(Arc::new(Object::parse(&reply.body, resource, shape)?)), body: reply.body })
            }
            Err(failure) if failure.is_not_found() => Ok(Reply::default()),
            Err(failure) => Err(failure.into()),
        }
    }

    /// The objects that `selector` matches, by name. All that is read is charged to `memory`, up to `most` bytes, so that
    /// one call cannot page through a whole cluster.
    pub async fn list(
        &self,
        request: Request,
        selector: Selector,
        read: Get,
        mut memory: Reservation,
        most: usize,
    ) -> Result<(Vec<Arc<Object>>, Reservation)> {
        self.admit(&request).await?;
        let api = self.api.clone();
        let listing = self.engine.on_io(async move {
            let mut found = Vec::new();
            let take = |page: Vec<Arc<Object>>| {
                memory.grow_at_once(page.iter().map(|object| object.json().len()).sum())?;
                found.extend(page.into_iter().filter(|object| selector.matches(&View::new(object))));
                check_list_size(memory.bytes(), most, &request.resource)
            };
            watch::list(&api, &request, shape_for_guest(read), take).await?;
            found.sort_by(|a, b| a.name().cmp(b.name()));
            Ok((found, memory))
        });
        Box::pin(listing).await?
    }
}

pub fn check_not_revoked(revoked: &AtomicBool) -> Result<()> {
    if revoked.load(Ordering::SeqCst) {
        return Err(Error::unavailable("the handler was stopped, or its access changed, during this run"));
    }
    Ok(())
}

/// Only a live read shows `managedFields`.
pub fn shape_for_guest(read: Get) -> Shape {
    Shape { metadata_only: read.metadata_only, managed_fields: read.live, applied: false }
}

/// The namespace that a call means: the one that it names, or else the primary's.
pub fn namespace_of<'a>(resource: &Resource, named: Option<&'a str>, primary: &'a Name) -> Result<Option<&'a str>> {
    match named.filter(|named| !named.is_empty()).or(primary.namespace()) {
        _ if !resource.namespaced => Ok(None),
        // A name is split at its first NUL.
        Some(namespace) if namespace.contains('\0') => Err(Error::invalid("a namespace cannot hold a NUL")),
        Some(namespace) => Ok(Some(namespace)),
        None => {
            Err(Error::invalid(format!("{} is namespaced and the primary is not: name a namespace", resource.kind)))
        }
    }
}

pub fn check_selector(selector: &Selector, read: Get) -> Result<()> {
    if read.metadata_only
        && selector.paths().any(|path| matches!(path, Path::Field(field) if !field.starts_with("metadata.")))
    {
        return Err(Error::invalid("with metadataOnly, fields can select only on metadata"));
    }
    Ok(())
}

pub fn check_list_size(bytes: usize, memory: usize, resource: &Resource) -> Result<()> {
    if bytes <= memory {
        return Ok(());
    }
    Err(Error::limit(format!(
        "a list of {} is larger than the run's {} of memory. Narrow it with labels or metadataOnly, or raise limits.memory",
        resource.qualified(),
        show_bytes(memory)
    )))
}
