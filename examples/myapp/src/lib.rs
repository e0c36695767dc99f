//! A `MyApp` gets a Deployment and a Service that serve its message, once its Database is ready.

mod children;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Service;
use trimtab_sdk::prelude::*;

use children::{deployment_for, service_for};

/// A web server that answers every request with one message.
#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "myapp.mycompany.com", version = "v1", kind = "MyApp")]
#[kube(namespaced, status = "MyAppStatus")]
#[kube(
    doc = "A web server that answers every request with one message.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct MyAppSpec {
    /// The text to serve.
    message: String,
    /// How many Pods serve it.
    #[schemars(range(min = 0))]
    replicas: i32,
    /// A Database in the same namespace. Nothing is created or changed while it is not Ready.
    database: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct MyAppStatus {
    /// The generation that this status describes.
    observed_generation: Option<i64>,
    /// How many Pods are ready.
    ready_replicas: Option<i32>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

/// The little that we need of another module's kind. We only read it, so we bring no CRD for it.
#[derive(CustomResource, Serialize, Deserialize, Clone, Debug)]
#[kube(group = "acme.io", version = "v1alpha1", kind = "Database")]
#[kube(namespaced, status = "DatabaseStatus", schema = "disabled")]
pub struct DatabaseSpec {}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct DatabaseStatus {
    #[serde(default)]
    conditions: Vec<Condition>,
}

trimtab_sdk::export!(Module::new("myapp").controller(
    Controller::new(reconcile).failure_condition("Ready").reads::<Database>().owns::<Deployment>().owns::<Service>()
));

fn reconcile(cx: &Context, app: &MyApp) -> Result<()> {
    if let Some(name) = &app.spec.database {
        // No watch to set up: this read brings us back when the Database appears or changes.
        if !cx.get::<Database>(name)?.is_some_and(|db| db.is_ready()) {
            return cx.set_status(&MyAppStatus::waiting_for(name));
        }
    }
    let deployment = cx.apply(&deployment_for(app))?;
    cx.apply(&service_for(app))?;
    cx.set_status(&MyAppStatus::of(app, &deployment))
}

impl Database {
    fn is_ready(&self) -> bool {
        let status = self.status.as_ref();
        status.is_some_and(|status| Condition::is_true(&status.conditions, "Ready"))
    }
}

// `observed_generation` is left `None`: `set_status` fills it in.
impl MyAppStatus {
    fn waiting_for(database: &str) -> Self {
        let message = format!("Database {database} is missing or not Ready");
        Self { conditions: vec![Condition::not_ready("WaitingForDatabase", message)], ..Self::default() }
    }

    fn of(app: &MyApp, deployment: &Deployment) -> Self {
        let seen = deployment.status.clone().unwrap_or_default();
        let (ready, wanted) = (seen.ready_replicas.unwrap_or(0), app.spec.replicas);
        // Pods of an older template are ready too, but serve the old message.
        let rolled_out =
            seen.observed_generation == deployment.metadata.generation && seen.updated_replicas == seen.replicas;
        let message = format!("{ready} of {wanted} Pods are ready");
        let condition = if rolled_out && ready >= wanted {
            Condition::ready("Available", message)
        } else {
            Condition::not_ready("Progressing", message)
        };
        Self { ready_replicas: Some(ready), conditions: vec![condition], ..Self::default() }
    }
}

#[cfg(test)]
mod tests;
