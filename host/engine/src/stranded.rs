//! Tells of the objects whose finalizers a handler leaves behind when it stops.

use std::sync::Arc;

use trimtab_core::{ControllerId, Object};

use super::Engine;
use super::handler::Controller;
use trimtab_cluster::events::{Event, Recorder};

const MAX_NAMED: usize = 10;
const MAX_EVENTS: usize = 100;

/// The objects that one controller would have to finalize, those that are being deleted first.
pub(super) struct Stranded {
    controller: Arc<Controller>,
    objects: Vec<Arc<Object>>,
}

impl Engine {
    pub(super) fn stranded(&self, controllers: &[ControllerId]) -> Vec<Stranded> {
        let locked = self.locked.lock();
        let bound = controllers.iter().filter_map(|id| locked.controllers.get(id));
        let stranded = bound.filter(|controller| controller.plan.primaries.finalizer.is_some()).map(|controller| {
            let mut objects = locked.state.finalized_by(controller.id);
            objects.sort_by_key(|object| !object.terminating());
            Stranded { controller: controller.clone(), objects }
        });
        stranded.filter(|stranded| !stranded.objects.is_empty()).collect()
    }
}

impl Stranded {
    pub fn log(&self) {
        let names: Vec<String> = self.objects.iter().take(MAX_NAMED).map(|object| object.name().to_string()).collect();
        tracing::warn!(
            handler = self.controller.installation.handler.name,
            "{} {} carry the finalizer {}, and are stranded if deleted while the handler cannot run: {}. To free them \
             without clean-up: {}",
            self.objects.len(),
            self.controller.resource.plural,
            self.finalizer(),
            names.join(", "),
            self.release_command(),
        );
    }

    /// Leaves a Warning on the objects. It is sent as the host, since the Handler's account may have gone with it.
    pub fn record_events(mut self, engine: &Engine) {
        self.objects.truncate(MAX_EVENTS);
        let (api, handler) = (engine.api.clone(), &self.controller.installation.handler.name);
        let message = format!(
            "Handler {handler} was deleted, so nothing removes the finalizer {}. Apply the Handler again, or free the \
             object without clean-up: {}",
            self.finalizer(),
            self.release_command()
        );
        let record = async move {
            let (recorder, resource) = (Recorder::default(), &self.controller.resource);
            for about in &self.objects {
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
