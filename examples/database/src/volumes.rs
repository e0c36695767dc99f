//! Follows a `storageGB` that has grown. A StatefulSet's claim template cannot change, and a claim
//! grows only if its StorageClass allows it, so applying the new size would fail.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::core::{ApiResource, DynamicObject};
use serde_json::{Value, json};
use trimtab_sdk::Api;
use trimtab_sdk::prelude::*;

use crate::{Database, children};

/// The size that the StatefulSet's claim template has, or is to get.
pub fn template_size(cx: &Context, db: &Database) -> Result<String> {
    let servers = untyped::<StatefulSet>(cx).get(&db.name_any())?;
    Ok(size_or_wanted(servers.as_ref().map(|servers| &servers.data["spec"]["volumeClaimTemplates"][0]), db))
}

/// The size that the backups' claim has, or is to get.
pub fn backup_size(cx: &Context, db: &Database) -> Result<String> {
    let claim = untyped::<PersistentVolumeClaim>(cx).get(&children::backup_name(db))?;
    Ok(size_or_wanted(claim.as_ref().map(|claim| &claim.data), db))
}

/// Asks for more in each claim that is too small. One that is not bound cannot change yet, and its
/// binding brings us back.
pub fn grow(cx: &Context, db: &Database) -> Result<()> {
    let claims = untyped::<PersistentVolumeClaim>(cx);
    let wanted = f64::from(db.spec.storage_gb) * 1e9;
    let selector = format!("app.kubernetes.io/instance={}", db.name_any());
    for claim in claims.list(&ListParams::default().labels(&selector))? {
        let name = claim.name_any();
        let is_small = size(&claim.data).and_then(bytes).is_some_and(|size| size < wanted);
        if !is_own(db, &name) || !is_small || claim.data["status"]["phase"] != "Bound" {
            continue;
        }
        let more = json!({ "spec": { "resources": { "requests": { "storage": wanted_size(db) } } } });
        match claims.patch(&name, &Patch::Merge(more)) {
            Err(error) if matches!(error.reason(), "Forbidden" | "Invalid") => {
                cx.event(EventType::Warning, "NotResized", &format!("{name}: {}", error.message()));
            }
            other => drop(other?),
        }
    }
    Ok(())
}

/// The parsers of the typed kinds would make the module much larger.
fn untyped<K: Resource<DynamicType = ()>>(cx: &Context) -> Api<'_, DynamicObject> {
    cx.api_with(&ApiResource::erase::<K>(&()))
}

fn is_own(db: &Database, claim: &str) -> bool {
    let ordinal = claim.strip_prefix(&format!("data-{}-", db.name_any()));
    ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok()) || claim == children::backup_name(db)
}

fn wanted_size(db: &Database) -> String {
    format!("{}G", db.spec.storage_gb)
}

fn size_or_wanted(claim: Option<&Value>, db: &Database) -> String {
    claim.and_then(size).map_or_else(|| wanted_size(db), Into::into)
}

fn size(claim: &Value) -> Option<&str> {
    claim["spec"]["resources"]["requests"]["storage"].as_str()
}

/// The API server writes 1000G as 1T, and someone may have asked for 50Gi by hand.
fn bytes(quantity: &str) -> Option<f64> {
    let (quantity, base) = quantity.strip_suffix('i').map_or((quantity, 1000.0), |rest| (rest, 1024.0));
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = quantity[number.len()..].to_ascii_uppercase();
    let power = ["", "K", "M", "G", "T", "P", "E"].iter().position(|known| *known == unit)?;
    Some(number.parse::<f64>().ok()? * f64::powi(base, power as i32))
}
