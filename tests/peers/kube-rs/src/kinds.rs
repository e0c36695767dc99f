//! The kinds, and what a MyApp is made of.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, Service, ServicePort};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const IMAGE: &str = "hashicorp/http-echo:1.0.0";
const PORT: i32 = 5678;

#[derive(CustomResource, Serialize, Deserialize, Clone, Debug)]
#[kube(group = "myapp.mycompany.com", version = "v1", kind = "MyApp")]
#[kube(namespaced, status = "Status", schema = "disabled")]
pub struct MyAppSpec {
    pub message: String,
    pub replicas: i32,
    pub database: Option<String>,
}

#[derive(CustomResource, Serialize, Deserialize, Clone, Debug)]
#[kube(group = "acme.io", version = "v1alpha1", kind = "Database")]
#[kube(namespaced, status = "Status", schema = "disabled")]
pub struct DatabaseSpec {}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,
    #[serde(default)]
    pub conditions: Vec<Condition>,
}

impl Status {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == "Ready")
    }
}

impl MyApp {
    fn selector(&self) -> [(&str, &str); 2] {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        [("app.kubernetes.io/name", "myapp"), ("app.kubernetes.io/instance", name)]
    }

    fn selects(&self, labels: Option<&BTreeMap<String, String>>) -> bool {
        let has = |(key, value): &(&str, &str)| labels.and_then(|all| all.get(*key)).is_some_and(|held| held == value);
        self.selector().iter().all(has)
    }

    fn controls(&self, child: &impl ResourceExt) -> bool {
        self.selects(Some(child.labels()))
            && child.owner_references().iter().any(|owner| Some(&owner.uid) == self.metadata.uid.as_ref())
    }

    fn args(&self) -> [String; 2] {
        [format!("-listen=:{PORT}"), format!("-text={}", self.spec.message.replace('$', "$$"))]
    }

    fn child_metadata(&self) -> Value {
        let (labels, owner) = (BTreeMap::from(self.selector()), self.controller_owner_ref(&()));
        json!({"name": self.metadata.name, "labels": labels, "ownerReferences": [owner]})
    }

    pub fn deployment(&self) -> Value {
        let labels = BTreeMap::from(self.selector());
        let container = json!({"name": "web", "image": IMAGE, "args": self.args(), "ports": [{"containerPort": PORT}]});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let spec = json!({"replicas": self.spec.replicas, "selector": {"matchLabels": labels}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": self.child_metadata(), "spec": spec})
    }

    pub fn service(&self) -> Value {
        let spec = json!({"selector": BTreeMap::from(self.selector()), "ports": [{"port": 80, "targetPort": PORT}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": self.child_metadata(), "spec": spec})
    }

    /// Whether every field that we set is as we would set it.
    pub fn has_deployment(&self, live: &Deployment) -> bool {
        let is_ours = |container: &Container| {
            container.name == "web"
                && container.image.as_deref() == Some(IMAGE)
                && container.args.as_deref() == Some(&self.args())
                && container.ports.iter().flatten().any(|port| port.container_port == PORT)
        };
        self.controls(live)
            && live.spec.as_ref().is_some_and(|spec| {
                spec.replicas == Some(self.spec.replicas)
                    && self.selects(spec.template.metadata.as_ref().and_then(|metadata| metadata.labels.as_ref()))
                    && spec.template.spec.iter().flat_map(|pod| &pod.containers).any(is_ours)
            })
    }

    pub fn has_service(&self, live: &Service) -> bool {
        let is_ours = |port: &ServicePort| port.port == 80 && port.target_port == Some(IntOrString::Int(PORT));
        self.controls(live)
            && live
                .spec
                .as_ref()
                .is_some_and(|spec| self.selects(spec.selector.as_ref()) && spec.ports.iter().flatten().any(is_ours))
    }
}
