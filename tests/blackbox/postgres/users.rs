//! Roles and databases.

use trimtab_tests::postgres::Login;
use trimtab_tests::prelude::*;

use super::Site;
use crate::examples::support::{Installed, read, sample, wait_for_reason};

fn role(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "postgres.example.com/v1", "kind": "PostgresRole", "metadata": {"name": name}, "spec": spec})
}

/// The roles and databases of a namespace.
fn count(site: &Site, ns: &Namespace) -> String {
    let names = "select rolname from pg_roles union all select datname from pg_database";
    site.sql("main-0", &format!("select count(*) from ({names}) as names where starts_with(rolname, '{}_')", ns.name()))
}

#[test]
fn the_sample_gets_a_login_whose_password_rotates_and_all_is_dropped_on_deletion() {
    let mut site = Site::new();
    site.start(|launch| launch);
    site.apply_yaml(&read("postgres", "sample.yaml"));
    site.wait_for("PostgresDatabase", "orders", is_ready);
    let database = format!("{}_orders", site.name());
    let login = |secret: &str| Login { database: database.clone(), ..Login::from_secret(&site, secret) };
    let first = login("shop-login");
    first.query(&site, "main-0", "create table mine ()").unwrap();

    site.create(role("stranger", json!({"cluster": {"name": "main"}})));
    site.wait_for("PostgresRole", "stranger", is_ready);
    assert_contains(&login("stranger-login").query(&site, "main-0", "select").unwrap_err(), &["permission denied"]);

    site.patch("PostgresRole", "shop", json!({"spec": {"passwordLifetime": "3s"}}));
    for _ in 0..2 {
        let old = login("shop-login");
        eventually("a new password that works", || {
            let new = login("shop-login");
            new != old && new.query(&site, "main-0", "table mine").is_ok()
        });
    }
    assert_contains(&first.query(&site, "main-0", "select").unwrap_err(), &["password authentication failed"]);

    assert_eq!(count(&site, &site), "3");
    let objects = [("PostgresRole", "shop"), ("PostgresRole", "stranger"), ("PostgresDatabase", "orders")];
    objects.iter().for_each(|(kind, name)| site.delete(kind, name));
    objects.iter().for_each(|(kind, name)| site.wait_until_gone(kind, name));
    assert_eq!(count(&site, &site), "0");
}

#[test]
fn a_deleted_namespace_takes_its_roles_and_databases_out_of_a_server_elsewhere() {
    let mut site = Site::with_cluster(1);
    let (tenant, home) = (site.cluster().namespace(), site.name().to_owned());
    let both = ["-n", &home, "-n", tenant.name()];
    site.start(|launch| launch.args(both));
    let python = Installed::with_config(&tenant, "roles-python", json!({"namespace": home}));
    let _python = python.launch().args(both).start();

    let elsewhere = json!({"name": "main", "namespace": home});
    tenant.create(role("shop", json!({"cluster": elsewhere})));
    let mut database = role("orders", json!({"cluster": elsewhere, "owner": "shop"}));
    database["kind"] = "PostgresDatabase".into();
    tenant.create(database);
    wait_for_reason(&tenant, "PostgresRole", "shop", "NoCluster");
    assert_eq!(count(&site, &tenant), "0");

    site.change(json!({"allowedNamespaces": [tenant.name()]}));
    tenant.create(sample("roles-python"));
    tenant.wait_for("PostgresDatabase", "orders", is_ready);
    tenant.wait_for("Login", "reports", is_ready);
    let limit = "select rolconnlimit from pg_roles where rolname = current_user";
    assert_eq!(Login::from_secret(&tenant, "reports").query(&site, "main-0", limit).unwrap(), "5");
    assert_eq!(count(&site, &tenant), "3");

    tenant.delete("Namespace", tenant.name());
    tenant.wait_until_gone("Namespace", tenant.name());
    assert_eq!(count(&site, &tenant), "0");
}
