//! Sends a write so that the API server does not keep it, and tells the policy's sink what it would have done.

use std::sync::Arc;

use trimtab_core::access::{Request, Verb};
use trimtab_core::write::Reply;
use trimtab_core::{ApiError, Error, Name, Object, Shape};

use super::Run;
use crate::DryRunSink;

impl Run {
    pub(super) async fn send_as_dry_run(
        &self,
        mut request: Request,
        name: &Name,
        mut before: Option<Arc<Object>>,
        sink: &dyn DryRunSink,
    ) -> Result<Reply, ApiError> {
        let removes = request.verb == Verb::Delete || request.subresource.as_deref() == Some("eviction");
        if request.verb == Verb::Delete {
            // Where a deletion has a body, the API server does not look at its query.
            let mut options = trimtab_core::write::body::parse_fields("options", &request.body)?;
            options.insert("dryRun".into(), serde_json::json!(["All"]));
            request = request.body(serde_json::Value::from(options));
        } else if request.subresource.as_deref().is_some_and(|sub| {
            !["status", "scale", "eviction", "binding", "resize", "ephemeralcontainers", "approval", "finalize"]
                .contains(&sub)
        }) {
            return Err(Error::new(
                trimtab_core::reason::FORBIDDEN,
                format!("{request} has no dry run, so it was not sent"),
            )
            .into());
        }
        if before.is_none() && request.name.is_some() {
            before = match self.fetch(&request.resource, name, false).await {
                Ok(live) => live.object,
                // What the module may not read it may still delete, and that must show.
                Err(_) => {
                    let known = serde_json::json!({"metadata": {"name": name.name(), "namespace": name.namespace()}});
                    Some(Arc::new(Object::parse(&known.to_string(), &request.resource, Shape::default())?))
                }
            };
        }
        let request = request.with("dryRun", "All");
        let written = self.exchange(&request).await?;
        let after = written.object.as_ref().filter(|object| !removes && !object.is_gone());
        if after.is_some() || removes || written.object.is_some() {
            sink.would_write(
                &request.resource,
                after.map_or(name, |object| object.name()),
                before.as_deref(),
                after.map(|object| &**object),
            );
        } else {
            self.log_line(tracing::Level::INFO, &format!("would write to {request}: {name}"));
        }
        after.inspect(|object| self.follow_primary(&request.resource, object));
        Ok(written)
    }
}
