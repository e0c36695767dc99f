//! Small helpers for Kubernetes objects.

use k8s_openapi::api::core::v1::Secret;
use kube::core::{ApiResource, DynamicObject};
use serde_json::{Value, json};
use trimtab_sdk::Api;
use trimtab_sdk::prelude::*;

use crate::api::PostgresCluster;

pub const CLUSTER_LABEL: &str = "postgres.example.com/cluster";
pub const ROLE_LABEL: &str = "postgres.example.com/role";
/// The user of the postgres image.
const USER: u32 = 999;

/// The parsers of the typed kinds would make the module much larger.
pub fn untyped<K: Resource<DynamicType = ()>>(cx: &Context) -> Api<'_, DynamicObject> {
    cx.api_with(&ApiResource::erase::<K>(&()))
}

pub fn children<K: Resource<DynamicType = ()>>(cx: &Context) -> Result<Vec<DynamicObject>> {
    untyped::<K>(cx).list(&ListParams::default().children())
}

pub fn password_in(secret: &Secret) -> Result<String> {
    let found = secret.data.as_ref().and_then(|data| String::from_utf8(data.get("password")?.0.clone()).ok());
    found.ok_or_else(|| Error::new("NoPassword", format!("Secret {} needs the key password", secret.name_any())))
}

pub fn new_password() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| format!("no randomness: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub fn claim(name: &str, size_mi: u32, cluster: &PostgresCluster) -> Value {
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": name },
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": cluster.spec.storage.class_name,
            "resources": { "requests": { "storage": format!("{size_mi}Mi") } },
        },
    })
}

/// A Pod that runs a script in the postgres image as the superuser. `mounts` are claims and their paths.
pub fn pod_spec(cluster: &PostgresCluster, script: &str, env: &[(&str, &str)], mounts: &[(&str, &str)]) -> Value {
    let password = json!({ "secretKeyRef": { "name": cluster.secret_name(), "key": "password" } });
    let mut variables = vec![json!({ "name": "PGPASSWORD", "valueFrom": password })];
    let plain = [("PGUSER", "postgres"), ("PGCONNECT_TIMEOUT", "3")].iter().chain(env);
    variables.extend(plain.map(|(name, value)| json!({ "name": name, "value": value })));
    let (volumes, mounts): (Vec<_>, Vec<_>) = (mounts.iter().enumerate())
        .map(|(index, (claim, path))| {
            let name = format!("volume-{index}");
            let volume = json!({ "name": name, "persistentVolumeClaim": { "claimName": claim } });
            (volume, json!({ "name": name, "mountPath": path }))
        })
        .unzip();
    json!({
        "automountServiceAccountToken": false,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER,
            "fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": { "type": "RuntimeDefault" },
        },
        "containers": [{
            "name": "postgres", "image": cluster.image(), "command": ["bash", "-c", script],
            "env": variables, "volumeMounts": mounts,
            "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
        }],
        "volumes": volumes,
    })
}
