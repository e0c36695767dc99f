//! The MyApp controller on native kube-rs. Its arguments are the namespaces to work in.

mod cache;
mod kinds;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::{Controller, WatchStreamExt, predicates};
use kube::{Client, ResourceExt};
use serde_json::json;

use cache::Cache;
use kinds::{Database, MyApp, Status};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WORKERS: u16 = 8;
static PROGRESS: AtomicU64 = AtomicU64::new(0);

struct Caches {
    apps: Cache<MyApp>,
    databases: Cache<Database>,
    deployments: Cache<Deployment>,
    services: Cache<Service>,
}

// The work is all waiting, so a second thread would only add wake-ups.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    futures::future::join_all(std::env::args().skip(1).map(|namespace| run(&client, namespace))).await;
    Ok(())
}

async fn run(client: &Client, namespace: String) {
    let (apps, app_changes) = Cache::<MyApp>::new(client, &namespace);
    let (databases, database_changes) = Cache::<Database>::new(client, &namespace);
    let (deployments, deployment_changes) = Cache::<Deployment>::new(client, &namespace);
    let (services, service_changes) = Cache::<Service>::new(client, &namespace);
    let store = apps.store.clone();
    let users_of = move |database: Database| {
        let users = store.state_filter(|app| app.spec.database == database.metadata.name);
        users.into_iter().map(|app| ObjectRef::from_obj(&*app))
    };
    let new_specs = app_changes.predicate_filter(predicates::generation, Default::default());
    Controller::for_stream(new_specs, apps.store.clone())
        .owns_stream(deployment_changes)
        .owns_stream(service_changes)
        .watches_stream(database_changes, users_of)
        .with_config(Config::default().concurrency(WORKERS))
        .run(
            reconcile,
            |_, _, _| Action::requeue(Duration::from_secs(1)),
            Arc::new(Caches { apps, databases, deployments, services }),
        )
        .for_each(|outcome| async move {
            match outcome.map(|_| PROGRESS.fetch_add(1, Ordering::Relaxed) + 1) {
                Ok(count) if count.is_multiple_of(10) => eprintln!("{}", json!({"progress": count})),
                Ok(_) => {}
                Err(error) => eprintln!("{error:?}"),
            }
        })
        .await;
}

async fn reconcile(app: Arc<MyApp>, caches: Arc<Caches>) -> kube::Result<Action> {
    // The controller waits only for its own store. An empty one would look like missing children.
    let Caches { apps, databases, deployments, services } = &*caches;
    let _ = databases.store.wait_until_ready().await;
    let _ = deployments.store.wait_until_ready().await;
    let _ = services.store.wait_until_ready().await;

    let name = app.name_any();
    let app = apps.get(&name).unwrap_or(app);
    if app.metadata.deletion_timestamp.is_none() {
        let status = converge(&app, &name, &caches).await?;
        if app.status.as_ref() != Some(&status) {
            apps.apply(&name, json!({"apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp", "status": status}))
                .await?;
        }
    }
    Ok(Action::await_change())
}

async fn converge(app: &MyApp, name: &str, caches: &Caches) -> kube::Result<Status> {
    if let Some(database) = &app.spec.database {
        let is_ready = |db: Arc<Database>| Some(db.status.as_ref()?.ready()?.status == "True");
        if caches.databases.get(database).and_then(is_ready) != Some(true) {
            let message = format!("Database {database} is missing or not Ready");
            return Ok(status_of(app, None, "False", "WaitingForDatabase", message));
        }
    }
    let deployment = match caches.deployments.get(name) {
        Some(live) if app.has_deployment(&live) => live,
        _ => caches.deployments.apply(name, app.deployment()).await?,
    };
    if !caches.services.get(name).is_some_and(|live| app.has_service(&live)) {
        caches.services.apply(name, app.service()).await?;
    }
    let seen = deployment.status.clone().unwrap_or_default();
    let (ready, wanted) = (seen.ready_replicas.unwrap_or(0), app.spec.replicas);
    let rolled_out =
        seen.observed_generation == deployment.metadata.generation && seen.updated_replicas == seen.replicas;
    let (is, reason) = if rolled_out && ready >= wanted { ("True", "Available") } else { ("False", "Progressing") };
    Ok(status_of(app, Some(ready), is, reason, format!("{ready} of {wanted} Pods are ready")))
}

fn status_of(app: &MyApp, ready_replicas: Option<i32>, is: &str, reason: &str, message: String) -> Status {
    let steady = app.status.as_ref().and_then(Status::ready).filter(|held| held.status == is);
    let observed_generation = app.metadata.generation;
    let condition = Condition {
        type_: "Ready".into(),
        status: is.into(),
        reason: reason.into(),
        message,
        observed_generation,
        last_transition_time: steady.map_or_else(|| Time(Timestamp::now()), |held| held.last_transition_time.clone()),
    };
    Status { observed_generation, ready_replicas, conditions: vec![condition] }
}
