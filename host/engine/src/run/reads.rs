//! `get` and `list`: from the cache where the module may watch, and otherwise live and polled.

use std::sync::Arc;
use std::time::Instant;

use trimtab_core::Target;
use trimtab_core::access::{Request, Verb};
use trimtab_core::cache::{Candidates, IndexSeed, Query, Unreadable};
use trimtab_core::options::{Get, List};
use trimtab_core::state::{Reader, State};
use trimtab_core::text::clip;
use trimtab_core::{Error, Name, Object, Resource, Result, Selector, StreamId, reason};
use trimtab_sandbox::{Kind, ObjectRef};

use super::Run;
use crate::Locked;
use crate::client::{check_list_size, check_selector, namespace_of, shape_for_guest};

const BYTES_IN_A_TURN: usize = 2 << 20;

/// Where an answer is to come from.
enum Source<T> {
    Cache(T),
    /// With why the watch cannot serve, if that is worth telling.
    Live(Option<Error>),
}

impl Run {
    pub(super) async fn resolve(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>> {
        if let Some(resource) = self.engine.discovery.cached(api_version, kind) {
            return Ok(resource);
        }
        self.describe_call(|step| step.detail = clip(kind, 200).into());
        let found = Box::pin(self.client().resolve(api_version, kind)).await;
        // No watch tells when the kind comes to be served.
        self.log.lock().current.needs_polling |= found.as_ref().is_err_and(|error| !error.is(reason::INVALID));
        found
    }

    /// The namespace that a call means: the one that it names, else the primary's.
    pub(super) fn namespace_for<'a>(&'a self, resource: &Resource, named: Option<&'a str>) -> Result<Option<&'a str>> {
        namespace_of(resource, named, self.name())
    }

    pub(super) async fn locate(&self, target: &ObjectRef) -> Result<(Arc<Resource>, Name)> {
        let resource = self.resolve(&target.kind.api_version, &target.kind.kind).await?;
        let namespace = self.namespace_for(&resource, target.namespace.as_deref())?;
        let name = Name::new(namespace.unwrap_or_default(), &target.name);
        self.note_subject(&resource, &name);
        Ok((resource, name))
    }

    pub(super) async fn get(&self, target: &ObjectRef, options: Get) -> Result<Option<String>> {
        let (resource, name) = self.locate(target).await?;
        let found = self.read_object(&resource, &name, options).await;
        self.note_named(&resource, &name)?;
        let found = found?;
        self.note_answer(found.as_ref().map(|(object, _)| object));
        found.as_ref().inspect(|(object, _)| self.note_read(&resource, object));
        match found {
            Some((_, Some(reply))) if options.live => {
                Ok(Some(Object::parse(&reply, &resource, shape_for_guest(options))?.json().into()))
            }
            found => Ok(found.map(|(object, _)| object.json().into())),
        }
    }

    /// An object as a plain `get` would see it.
    pub(super) async fn current(&self, resource: &Arc<Resource>, name: &Name) -> Result<Option<Arc<Object>>> {
        Ok(self.read_object(resource, name, Get::default()).await?.map(|(object, _)| object))
    }

    pub(super) async fn list(&self, kind: &Kind, options: &List) -> Result<Vec<String>> {
        let resource = self.resolve(&kind.api_version, &kind.kind).await?;
        let anywhere = options.children || options.namespace.as_deref() == Some("*");
        let namespace =
            self.namespace_for(&resource, options.namespace.as_deref()).ok().flatten().filter(|_| !anywhere);
        self.note_subject(&resource, &Name::new(namespace.unwrap_or_default(), ""));
        let found = self.read_list(&resource, options).await?;
        Ok(found
            .iter()
            .inspect(|object| self.note_read(&resource, object))
            .map(|object| object.json().into())
            .collect())
    }

    /// The guest is about to be given `object`.
    fn note_read(&self, resource: &Arc<Resource>, object: &Arc<Object>) {
        self.note_secret(resource, object.json());
        self.note_if_stray(resource, object);
    }

    pub(super) async fn read_list(&self, resource: &Arc<Resource>, options: &List) -> Result<Vec<Arc<Object>>> {
        let selector = Selector::parse(&options.labels, &options.fields)?;
        check_selector(&selector, options.read())?;
        self.describe_call(|step| {
            step.detail = clip(&format!("{selector:#}"), 200).into();
            step.is_child = options.children;
        });
        match options.children {
            true => Box::pin(self.read_children(resource, options, selector)).await,
            false => self.read_selected(resource, options, selector, options.labels.trim()).await,
        }
    }

    /// `labels` is the part of `selector` that the API server is given.
    pub(super) async fn read_selected(
        &self,
        resource: &Arc<Resource>,
        options: &List,
        selector: Selector,
        labels: &str,
    ) -> Result<Vec<Arc<Object>>> {
        let (read, gate) = (options.read(), &self.installation().gate);
        let namespaces = match options.namespace.as_deref() {
            Some("*") => gate.scope().spans(resource),
            None if options.children => gate.scope().spans(resource),
            named => vec![self.namespace_for(resource, named)?],
        };
        let (mut found, mut bytes) = (Vec::new(), 0);
        for namespace in namespaces {
            let request =
                Request { metadata_only: read.metadata_only, ..Request::collection(Verb::List, resource, namespace) };
            gate.check(&request)?;
            let query = Query { namespace: namespace.map(Into::into), selector: selector.clone() };
            let live = read.live || self.handler().unconfirmed.lock().affect_list(resource, namespace, Instant::now());
            let from_cache = |state: &mut State, reader: &mut Reader<'_>, stream, now| match live {
                true => Ok(state.follow(reader, stream, &query, now)?.map(|()| None)),
                false => Ok(state.list(reader, stream, &query, now)?.map(|candidates| Some((stream, candidates)))),
            };
            let objects = match self.try_cache(resource, namespace, Get { live, ..read }, from_cache).await? {
                Source::Cache(Some((stream, candidates))) => self.narrow(stream, candidates, &query).await,
                Source::Cache(None) => self.list_live(request.with("labelSelector", labels), query, read).await?,
                // Listing it live instead would cost more than the cache that was refused.
                Source::Live(Some(error)) if error.is(reason::LIMIT_EXCEEDED) && !read.live => return Err(error),
                Source::Live(why) => {
                    let objects = self.list_live(request.with("labelSelector", labels), query, read).await?;
                    why.inspect(|why| self.note(why));
                    objects
                }
            };
            bytes += objects.iter().map(|object| object.json().len()).sum::<usize>();
            check_list_size(bytes, self.installation().plan.program.limits.memory, resource)?;
            found.extend(objects);
        }
        Ok(found)
    }

    /// Whether reads of this kind in this namespace can be served by a watch.
    pub(super) fn may_watch(&self, resource: &Arc<Resource>, namespace: Option<&str>) -> bool {
        let gate = &self.installation().gate;
        let request = Request::collection(Verb::Watch, resource, gate.scope().watch_for(namespace));
        resource.watchable && gate.declares("list", &request) && gate.declares("watch", &request)
    }

    /// Most Secrets are large, and none of a handler's business. So unless it needs them all anyway, only their
    /// metadata is watched, and the bodies of those that it names are fetched.
    fn reads_by_metadata(&self, resource: &Arc<Resource>, name: &Name) -> bool {
        let all = || Target::new(resource.clone(), self.installation().gate.scope().watch_for(name.namespace()));
        resource.is_secret() && !self.engine.locked.lock().state.uses(self.handler().id, &all())
    }

    /// The object, and the API server's reply if it was asked.
    async fn read_object(
        &self,
        resource: &Arc<Resource>,
        name: &Name,
        options: Get,
    ) -> Result<Option<(Arc<Object>, Option<String>)>> {
        self.installation().gate.check(&Request::object(Verb::Get, resource, name))?;
        let live = options.live || self.handler().unconfirmed.lock().affect_object(resource, name, Instant::now());
        let by_metadata = !options.metadata_only && self.reads_by_metadata(resource, name);
        // The outer `None` is an object whose body has yet to be fetched.
        let from_cache = |state: &mut State, reader: &mut Reader<'_>, stream, now| {
            Ok(state.get(reader, stream, name, now)?.map(|found| match found {
                Some(metadata) if by_metadata => state.body(stream, &metadata).map(Some),
                found => Some(found),
            }))
        };
        let watched = Get { live, metadata_only: options.metadata_only || by_metadata, ..options };
        let why = match self.try_cache(resource, name.namespace(), watched, from_cache).await? {
            Source::Cache(Some(object)) if !live => return Ok(object.map(|object| (object, None))),
            Source::Cache(_) => None,
            Source::Live(why) => why,
        };
        let found = Box::pin(self.fetch(resource, name, options.metadata_only)).await?;
        // Only now, so that one missing rule makes one message.
        why.inspect(|why| self.note(why));
        Ok(found.object.map(|object| (object, Some(found.body))))
    }

    /// Reads and subscribes in one step, or arranges to poll.
    async fn try_cache<T>(
        &self,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        options: Get,
        read: impl Fn(&mut State, &mut Reader<'_>, StreamId, Instant) -> Result<Result<T, Unreadable>>,
    ) -> Result<Source<T>> {
        let installation = self.installation();
        let mut why = None;
        if self.may_watch(resource, namespace) && (options.subscribe || !options.live) {
            let target = Target::new(resource.clone(), installation.gate.scope().watch_for(namespace));
            let target = Target { metadata_only: options.metadata_only, ..target };
            let mut reader = Reader::new(installation.handler.id, options.subscribe.then_some(&self.key));
            let read = |locked: &mut Locked, stream| read(&mut locked.state, &mut reader, stream, Instant::now());
            let answer = self.engine.read(installation, &target, read).await;
            self.log.lock().current.subscriptions.append(&mut reader.subscriptions);
            match answer? {
                Ok(answer) => return Ok(Source::Cache(answer)),
                Err(error) => why = Some(error),
            }
        }
        self.log.lock().current.needs_polling |= options.subscribe;
        match why {
            Some(outage) if !outage.refusal && !options.live => Err(outage),
            why => Ok(Source::Live(why)),
        }
    }

    /// Filters, and builds an index for next time, outside the lock.
    async fn narrow(&self, stream: StreamId, candidates: Candidates, query: &Query) -> Vec<Arc<Object>> {
        let (mut seed, mut found, mut read) = (candidates.wanted_index.map(IndexSeed::new), Vec::new(), 0);
        for held in candidates.objects {
            let object = held.open();
            seed.iter_mut().for_each(|seed| seed.push(&held, &object));
            read += object.json().len();
            found.extend(query.matches(&object).then_some(object));
            // No epoch interrupts the host, so it gives up its turn by itself.
            if read > BYTES_IN_A_TURN {
                read = 0;
                tokio::task::yield_now().await;
            }
        }
        seed.inspect(|seed| self.engine.locked.lock().state.add_index(stream, seed));
        found
    }

    async fn list_live(&self, request: Request, query: Query, read: Get) -> Result<Vec<Arc<Object>>> {
        let most = self.installation().plan.program.limits.memory;
        Ok(self.client().list(request, query.selector, read, self.memory.reservation(), most).await?.0)
    }
}
