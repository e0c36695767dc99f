//! What a `MyApp` is made of. The host adds the namespace and the owner reference.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    Container, ContainerPort, PodSpec, PodTemplateSpec, Service, ServicePort, ServiceSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use trimtab_sdk::prelude::*;

use crate::MyApp;

const PORT: i32 = 5678;

fn labels(app: &MyApp) -> Option<BTreeMap<String, String>> {
    Some(BTreeMap::from([
        ("app.kubernetes.io/name".into(), "myapp".into()),
        ("app.kubernetes.io/instance".into(), app.name_any()),
    ]))
}

fn metadata(app: &MyApp) -> ObjectMeta {
    ObjectMeta { name: Some(app.name_any()), labels: labels(app), ..Default::default() }
}

pub fn deployment_for(app: &MyApp) -> Deployment {
    // The kubelet would expand `$(NAME)` in an argument.
    let text = app.spec.message.replace('$', "$$");
    let container = Container {
        name: "web".into(),
        image: Some("hashicorp/http-echo:1.0.0".into()),
        args: Some(vec![format!("-listen=:{PORT}"), format!("-text={text}")]),
        ports: Some(vec![ContainerPort { container_port: PORT, ..Default::default() }]),
        ..Default::default()
    };
    Deployment {
        metadata: metadata(app),
        spec: Some(DeploymentSpec {
            replicas: Some(app.spec.replicas),
            selector: LabelSelector { match_labels: labels(app), ..Default::default() },
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta { labels: labels(app), ..Default::default() }),
                spec: Some(PodSpec { containers: vec![container], ..Default::default() }),
            },
            ..Default::default()
        }),
        status: None,
    }
}

pub fn service_for(app: &MyApp) -> Service {
    let port = ServicePort { port: 80, target_port: Some(IntOrString::Int(PORT)), ..Default::default() };
    Service {
        metadata: metadata(app),
        spec: Some(ServiceSpec { selector: labels(app), ports: Some(vec![port]), ..Default::default() }),
        status: None,
    }
}
