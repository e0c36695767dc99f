//! Finds the Pod and the port behind a name in the cluster, as `kubectl port-forward` does, and forwards to it.

use serde_json::Value;
use trimtab_cluster::{builtin, pods};
use trimtab_core::access::{ClusterHost, Request, Verb};
use trimtab_core::options::List;
use trimtab_core::{Error, Name, Result, Selector, reason};
use trimtab_net::stream::Stream;

use super::Run;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_serving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && items(&pod["status"]["conditions"]).any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// A `targetPort` is a number, or the name of a container's port.
fn port_in(pod: &Value, target: &Value) -> Option<u16> {
    let mut ports = items(&pod["spec"]["containers"]).flat_map(|container| items(&container["ports"]));
    let number = target.as_u64().or_else(|| ports.find(|port| port["name"] == *target)?["containerPort"].as_u64());
    number?.try_into().ok()
}

impl Run {
    pub(super) async fn forward(&self, host: ClusterHost, port: u16) -> Result<Stream> {
        let (pod, port) = match host {
            _ if port == 0 => return Err(Error::invalid("a port is from 1 to 65535")),
            ClusterHost::Pod(name) => (name, port),
            ClusterHost::Service(name) => self.behind_service(&name, port).await?,
        };
        let request =
            Request::object(Verb::Connect, builtin::known("v1", "Pod"), &pod).subresource(Some("portforward"));
        self.client().admit(&request).await?;
        let api = self.installation().api.clone();
        self.engine.on_io(async move { pods::forward(&api, request, port).await }).await?
    }

    /// These are the module's own reads, so the key runs again when the Service or its Pods change.
    async fn behind_service(&self, name: &Name, port: u16) -> Result<(Name, u16)> {
        let service = self.current(builtin::known("v1", "Service"), name).await?;
        let service = service.ok_or_else(|| Error::new(reason::NOT_FOUND, format!("Service {name} does not exist")))?;
        let spec = service.value()["spec"].take();
        let served = items(&spec["ports"]).find(|it| it["port"] == port && it["protocol"] == "TCP");
        let served =
            served.ok_or_else(|| Error::new(reason::NOT_FOUND, format!("Service {name} has no TCP port {port}")))?;
        let terms = spec["selector"].as_object().into_iter().flatten();
        let terms: Vec<_> = terms.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect();
        if terms.is_empty() {
            let why = format!("Service {name} selects no Pods. Declare egress for TCP to where it leads");
            return Err(Error::invalid(why));
        }
        let (labels, mut options) = (terms.join(","), List::default());
        options.namespace = name.namespace().map(Into::into);
        let pods =
            self.read_selected(builtin::known("v1", "Pod"), &options, Selector::parse(&labels, "")?, &labels).await?;
        let target = pods.iter().find_map(|pod| {
            let whole = Some(pod.value()).filter(is_serving)?;
            Some((pod.name().clone(), port_in(&whole, &served["targetPort"])?))
        });
        target.ok_or_else(|| Error::unavailable(format!("Service {name} has no Pod that is ready")))
    }
}
