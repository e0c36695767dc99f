//! Tells of the objects whose finalizers a handler leaves behind when it stops.

use std::sync::Arc;

use trimtab_cluster::events::{Event, Recorder};
use trimtab_core::cache::Held;
use trimtab_core::{ControllerId, Object, View};

use super::Engine;
use super::handler::Controller;

const MAX_NAMED: usize = 10;
const MAX_EVENTS: usize = 100;

/// The objects that one controller may have to finalize.
pub(super) struct Stranded {
    controller: Arc<Controller>,
    candidates: Vec<Held>,
}

impl Engine {
    pub(super) fn stranded(&self, controllers: &[ControllerId]) -> Vec<Stranded> {
        let locked = self.locked.lock();
        let bound = controllers.iter().filter_map(|id| locked.controllers.get(id));
        let finalizing = bound.filter(|controller| controller.plan.primaries.finalizer.is_some());
        finalizing.map(|it| Stranded { controller: it.clone(), candidates: locked.state.objects_of(it.id) }).collect()
    }
}

impl Stranded {
    /// How many carry the finalizer, and the first few, those that are being deleted first. Each must be decompressed, so
    /// this gets a thread of its own.
    async fn find(&mut self, most: usize) -> (usize, Vec<Arc<Object>>) {
        let (candidates, primaries) = (std::mem::take(&mut self.candidates), self.controller.plan.primaries.clone());
        let find = move || {
            let (mut count, mut firsts) = (0, [Vec::new(), Vec::new()]);
            for object in candidates.iter().map(Held::open).filter(|it| primaries.would_finalize(&View::new(it))) {
                let first = &mut firsts[usize::from(!object.terminating())];
                first.extend((first.len() < most).then_some(object));
                count += 1;
            }
            (count, firsts.into_iter().flatten().take(most).collect())
        };
        tokio::task::spawn_blocking(find).await.unwrap_or_default()
    }

    pub fn log(mut self, engine: &Engine) {
        let log = async move {
            let (count @ 1.., objects) = self.find(MAX_NAMED).await else { return };
            let names: Vec<String> = objects.iter().map(|object| object.name().to_string()).collect();
            tracing::warn!(
                handler = self.controller.installation.handler.name,
                "{count} {} carry the finalizer {}, and are stranded if deleted while the handler cannot run: {}. To free \
                 them without clean-up: {}",
                self.controller.resource.plural,
                self.finalizer(),
                names.join(", "),
                self.release_command(),
            );
        };
        engine.tasks.spawn_on(log, &engine.io);
    }

    /// Leaves a Warning on the objects. It is sent as the host, since the Handler's account may have gone with it.
    pub fn record_events(mut self, engine: &Engine) {
        let (api, handler) = (engine.api.clone(), &self.controller.installation.handler.name);
        let message = format!(
            "Handler {handler} was deleted, so nothing removes the finalizer {}. Apply the Handler again, or free the \
             object without clean-up: {}",
            self.finalizer(),
            self.release_command()
        );
        let record = async move {
            let (_, objects) = self.find(MAX_EVENTS).await;
            let (recorder, resource) = (Recorder::default(), &self.controller.resource);
            for about in &objects {
                let (reporter, reason) = ("host", "FinalizerStranded");
                let event = Event { resource, about, reporter, warning: true, reason, message: &message };
                if let Some(recording) = recorder.prepare(&event) {
                    // A terminating namespace takes none.
                    let _ = recording.send(&api).await;
                }
            }
        };
        engine.tasks.spawn_on(record, &engine.io);
    }

    fn finalizer(&self) -> &str {
        self.controller.plan.primaries.finalizer.as_deref().unwrap_or_default()
    }

    fn release_command(&self) -> String {
        let (resource, handler) = (self.controller.resource.qualified(), &self.controller.installation.handler.name);
        format!("trimtab release {resource} --finalizer {} --handler {handler} -A", self.finalizer())
    }
}
