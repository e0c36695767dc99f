//! The `database` example.

use trimtab_tests::prelude::*;

pub fn database(name: &str, mut spec: Value) -> Value {
    for (field, default) in
        [("engine", json!("postgres")), ("version", json!("16")), ("replicas", json!(1)), ("storageGB", json!(10))]
    {
        spec.as_object_mut().unwrap().entry(field).or_insert(default);
    }
    json!({"apiVersion": "acme.io/v1alpha1", "kind": "Database", "metadata": {"name": name}, "spec": spec})
}

fn start() -> (Namespace, Host) {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("database");
    let host = ns.run(&["database"]).start();
    (ns, host)
}

fn resize(ns: &Namespace, replicas: u32) {
    ns.patch("Database", "orders", json!({"spec": {"replicas": replicas}}));
    ns.wait_for("Database", "orders", |db| is_ready(db) && db["status"]["readyReplicas"] == replicas);
}

#[test]
fn a_database_gets_its_servers_and_is_ready_while_they_are() {
    let (ns, _host) = start();
    ns.apply_yaml(include_str!("../../examples/database/sample.yaml"));
    ns.wait_for("Database", "orders", is_ready);
    let servers = &ns.get("StatefulSet", "orders").unwrap()["spec"];
    assert_eq!(servers["serviceName"], "orders");
    assert_contains(&servers["template"].to_string(), &["postgres:16", "orders-password"]);
    assert_eq!(servers["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"], "10G");
    assert_eq!(ns.get("Service", "orders").unwrap()["spec"]["clusterIP"], "None");

    ns.patch_status("Pod", "orders-0", json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    ns.wait_for("Database", "orders", |db| condition(db, "Ready")["status"] == "False");
}

#[test]
fn each_password_is_random_and_is_made_once() {
    let (ns, host) = start();
    let password =
        |name: &str| ns.wait_until_present("Secret", &format!("{name}-password"))["data"]["password"].clone();
    ns.create(database("orders", json!({})));
    ns.create(database("users", json!({})));
    let first = password("orders");
    assert_ne!(first, password("users"));

    resize(&ns, 2);
    host.kill();
    let restarted = ns.run(&["database"]).start();
    resize(&ns, 1);
    assert_eq!(password("orders"), first);
    assert_eq!(host.audit(Match::writes().resource("secrets")).len(), 2);
    assert_eq!(restarted.audit(Match::writes().resource("secrets")).len(), 0);
}

#[test]
fn the_backup_job_comes_and_goes_with_the_schedule() {
    let (ns, _host) = start();
    let (kind, name) = ("batch/v1/CronJob", "orders-backup");
    ns.create(database("orders", json!({})));
    resize(&ns, 1);
    assert_eq!(ns.get(kind, name), None);

    ns.patch("Database", "orders", json!({"spec": {"backupSchedule": "5 4 * * *"}}));
    assert_eq!(ns.wait_until_present(kind, name)["spec"]["schedule"], "5 4 * * *");
    ns.patch("Database", "orders", json!({"spec": {"backupSchedule": null}}));
    ns.wait_until_gone(kind, name);
    assert!(ns.get("PersistentVolumeClaim", name).is_some(), "the backups went too");
}

#[test]
fn the_schema_refuses_what_the_module_cannot_run() {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("database");
    for (field, value) in [("engine", json!("oracle")), ("replicas", json!(0)), ("version", json!("16 --x"))] {
        let refusal = ns.try_create(database("bad", json!({field: value}))).unwrap_err();
        assert_contains(&refusal.message, &[&format!("spec.{field}")]);
    }
}
