use serde_json::{Value, json};
use trimtab_sdk::testing::{Harness, object};

use super::*;

fn app(message: &str, database: Option<&str>) -> MyApp {
    object(json!({
        "metadata": { "name": "web", "namespace": "shop", "generation": 7 },
        "spec": { "message": message, "replicas": 2, "database": database },
    }))
}

fn database(ready: &str) -> Database {
    object(json!({
        "metadata": { "name": "orders", "namespace": "shop" },
        "spec": {},
        "status": { "conditions": [{ "type": "Ready", "status": ready }] },
    }))
}

#[test]
fn nothing_is_created_until_the_database_is_ready() {
    for harness in [Harness::new(), Harness::new().with(&database("False"))] {
        let run = harness.run(reconcile, &app("hello", Some("orders")));

        assert!(run.writes().is_empty());
        assert_eq!(run.condition("Ready").unwrap().reason, "WaitingForDatabase");
        assert_eq!(run.requeue_after(), None);
    }
}

#[test]
fn a_ready_database_lets_the_app_come_up() {
    let harness = Harness::new().with(&database("True"));
    let run = harness.run(reconcile, &app("hello", Some("orders")));

    let deployment = run.applied::<Deployment>().remove(0).spec.unwrap();
    let service = run.applied::<Service>().remove(0).spec.unwrap();
    assert_eq!(deployment.replicas, Some(2));
    assert_eq!(service.selector, deployment.template.metadata.unwrap().labels);
}

#[test]
fn the_message_is_served_as_it_was_written() {
    let run = Harness::new().run(reconcile, &app("only $(PRICE)", None));

    let deployment: Value = json!(run.applied::<Deployment>()[0]);
    let args = &deployment["spec"]["template"]["spec"]["containers"][0]["args"];
    assert_eq!(args[1], "-text=only $$(PRICE)");
}

#[test]
fn the_app_is_ready_once_every_pod_is_new_and_ready() {
    for (observed, updated, ready, reason) in
        [(3, 2, 2, "Available"), (3, 2, 1, "Progressing"), (3, 1, 2, "Progressing"), (2, 2, 2, "Progressing")]
    {
        let deployment: Deployment = object(json!({
            "metadata": { "name": "web", "generation": 3 },
            "status": {
                "observedGeneration": observed, "replicas": 2,
                "updatedReplicas": updated, "readyReplicas": ready,
            },
        }));
        let run = Harness::new().with(&deployment).run(reconcile, &app("hello", None));

        let status = run.status::<MyAppStatus>().unwrap();
        assert_eq!(status.conditions[0].reason, reason);
        assert_eq!(status.ready_replicas, Some(ready));
        assert_eq!(status.observed_generation, Some(7));
    }
}
