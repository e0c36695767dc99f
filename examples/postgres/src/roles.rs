//! A `PostgresRole` is a login, and a Secret with its password.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use postgres_protocol::password::scram_sha_256;
use serde_json::json;
use trimtab_sdk::prelude::*;

use crate::access;
use crate::api::{PostgresCluster, PostgresRole};
use crate::objects::{new_password, password_in};
use crate::sql::{identifier, literal};

const CHOSEN_AT: &str = "postgres.example.com/password-chosen-at";

pub fn reconcile(cx: &Context, role: &PostgresRole) -> Result<()> {
    let name = access::sql_name(role, &role.name_any())?;
    let cluster = access::require(cx, role, &role.spec.cluster)?;
    access::with_primary(cx, &cluster, |primary| {
        // The Secret changes first, so that the server never has a password that nobody knows. Only a hash is sent,
        // as a statement can end up in the server's log.
        let hash = scram_sha_256(current_password(cx, role, &name, &cluster)?.as_bytes());
        let exists = primary.query(&format!("select 1 from pg_roles where rolname = {}", literal(&name)))?.is_some();
        let verb = if exists { "alter" } else { "create" };
        primary.query(&format!("{verb} role {} login password {}", identifier(&name), literal(&hash))).map(drop)
    })?;
    cx.set_condition(Condition::ready("Available", format!("the role is {name}")))
}

pub fn current_password(cx: &Context, role: &PostgresRole, user: &str, cluster: &PostgresCluster) -> Result<String> {
    let name = format!("{}-login", role.name_any());
    let lifetime: Option<SignedDuration> = role.spec.password_lifetime.as_deref().map(str::parse).transpose()?;
    // Only a child: another Secret of this name is not the operator's to read or to change.
    let stored = cx.list::<Secret>(&ListParams::default().children())?.pop();
    let chosen: Option<Timestamp> =
        stored.as_ref().and_then(|secret| secret.annotations().get(CHOSEN_AT)?.parse().ok());
    let age =
        chosen.map(|chosen| cx.now().duration_since(chosen)).filter(|age| lifetime.is_none_or(|most| *age < most));
    if let Some(lifetime) = lifetime {
        cx.requeue_after((lifetime - age.unwrap_or_default()).unsigned_abs());
    }
    if let (Some(secret), Some(_)) = (&stored, age) {
        return password_in(secret);
    }
    let password = new_password()?;
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": { "name": name, "annotations": { CHOSEN_AT: cx.now().to_string() } },
        "stringData": { "username": user, "password": password, "host": cluster.primary_host() },
    });
    match stored {
        Some(_) => drop(cx.patch::<Secret>(&name, &Patch::Merge(secret))?),
        None => drop(cx.create(&secret)?),
    }
    Ok(password)
}

/// PostgreSQL refuses while the role owns something, so this waits for its databases to go.
pub fn finalize(cx: &Context, role: &PostgresRole) -> Result<Cleanup> {
    if let (Ok(name), Some(cluster)) =
        (access::sql_name(role, &role.name_any()), access::find(cx, role, &role.spec.cluster)?)
    {
        access::with_primary(cx, &cluster, |primary| {
            let sessions = format!("select pid from pg_stat_activity where usename = {}", literal(&name));
            let end = format!("select pg_terminate_backend(pid) from ({sessions}) as sessions");
            primary.query(&format!("{end}; drop role if exists {}", identifier(&name))).map(drop)
        })?;
    }
    Ok(Cleanup::Done)
}
