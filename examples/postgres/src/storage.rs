//! Grows the volumes before they fill.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::core::DynamicObject;
use serde_json::{Value, json};
use trimtab_sdk::prelude::*;

use crate::api::Storage;
use crate::cluster::Cluster;
use crate::objects::{children, untyped};

const MI: f64 = 1048576.0;
const USED: &str =
    "select (select sum(pg_database_size(oid)) from pg_database) + (select coalesce(sum(size), 0) from pg_ls_waldir())";

/// The replicas hold what the primary does, so it is measured for all.
pub fn grow(cluster: &mut Cluster) -> Result<()> {
    let (cx, primary) = (cluster.cx, cluster.topology.primary.clone());
    let used = cluster.server(&primary).and_then(|primary| Ok(primary.query(USED)?.parse::<f64>()?)).ok();
    if let Some(bytes) = used {
        cx.gauge("postgres_size_bytes", &[], bytes);
    }
    // A full volume stops the server, so a new sizeMi must work without it.
    for claim in children::<PersistentVolumeClaim>(cx)? {
        let capacity = mebibytes(&claim.data["status"]["capacity"]["storage"]).unwrap_or_default();
        resize(cx, &claim, wanted(&cluster.resource.spec.storage, capacity, used.unwrap_or_default() / MI))?;
    }
    Ok(())
}

pub fn wanted(storage: &Storage, capacity_mi: f64, used_mi: f64) -> u32 {
    let grown = if used_mi > 0.8 * capacity_mi { (1.5 * capacity_mi).ceil() as u32 } else { 0 };
    grown.min(storage.limit_mi.unwrap_or(u32::MAX)).max(storage.size_mi)
}

/// It never shrinks. One that is not bound cannot change yet, and its binding brings us back.
pub fn resize(cx: &Context, claim: &DynamicObject, size_mi: u32) -> Result<()> {
    let asked = mebibytes(&claim.data["spec"]["resources"]["requests"]["storage"]);
    if claim.data["status"]["phase"] != "Bound" || asked.is_none_or(|asked| asked >= size_mi.into()) {
        return Ok(());
    }
    let more = json!({ "spec": { "resources": { "requests": { "storage": format!("{size_mi}Mi") } } } });
    let name = claim.name_any();
    match untyped::<PersistentVolumeClaim>(cx).patch(&name, &Patch::Merge(more)) {
        Ok(_) => cx.event(EventType::Normal, "Resized", &format!("{name} grows to {size_mi}Mi")),
        Err(error) => cx.event(EventType::Warning, "NotResized", &format!("{name}: {}", error.message())),
    }
    Ok(())
}

/// The API server writes 2048Mi as 2Gi, and a provider may give 3G.
fn mebibytes(quantity: &Value) -> Option<f64> {
    let text = quantity.as_str()?;
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power =
        unit.chars().next().map_or(Some(0), |letter| "KMGTPE".find(letter.to_ascii_uppercase()).map(|at| at + 1))?;
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    Some(digits.parse::<f64>().ok()? * base.powi(power as i32) / MI)
}
