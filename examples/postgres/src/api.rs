//! The three kinds.

use kube::KubeSchema;
use trimtab_sdk::prelude::*;

use crate::topology::Topology;

pub const PORT: u16 = 5432;

#[derive(CustomResource, Serialize, Deserialize, KubeSchema, Clone, Debug)]
#[kube(group = "postgres.example.com", version = "v1", kind = "PostgresCluster", namespaced, status = "ClusterStatus")]
#[kube(
    doc = "A PostgreSQL primary and its replicas.",
    validation = Rule::new("self.metadata.name.matches('^[a-z][-a-z0-9]{0,44}$')")
        .message("a name has at most 45 lower-case letters, digits and '-', and begins with a letter"),
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Primary","type":"string","jsonPath":".status.topology.primary"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// A tag of the postgres image, from 17.5 on. Only the minor version can change.
    #[schemars(pattern(r"^[0-9]+\.[0-9]+(-[a-z]+)?$"), length(max = 32))]
    #[x_kube(validation = Rule::new("self.split('.')[0] == oldSelf.split('.')[0]")
        .message("the major version cannot change: dump the data into a new cluster"))]
    pub version: String,
    /// The primary and its replicas. With more than one, a commit waits until a replica has it.
    #[schemars(range(min = 1, max = 7))]
    pub instances: u8,
    pub storage: Storage,
    pub backup: Option<Backup>,
    /// Where a new cluster gets its data. It does nothing to one that has data.
    pub restore: Option<Restore>,
    /// Other namespaces whose roles and databases may be in this cluster.
    #[serde(default)]
    pub allowed_namespaces: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The least size of each volume, in MiB.
    #[schemars(range(min = 1))]
    pub size_mi: u32,
    /// A volume that is 80% full grows by half, up to this size. Without it, there is no limit.
    pub limit_mi: Option<u32>,
    pub class_name: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// In cron syntax.
    pub schedule: String,
    /// How many backups are kept.
    #[schemars(range(min = 1))]
    pub keep: u16,
    /// The size of their volume, which needs room for one more.
    #[schemars(range(min = 1))]
    pub size_mi: u32,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
pub struct Restore {
    /// The cluster that made the backup, in this namespace. It need no longer exist.
    pub cluster: String,
    /// A name that a backup Job has logged. Without it, the latest.
    #[schemars(pattern(r"^[0-9]{8}T[0-9]{6}Z$"))]
    pub backup: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
pub struct ClusterStatus {
    /// The operator's record of who holds the commits. Never edit it.
    pub topology: Option<Topology>,
    #[serde(default)]
    pub conditions: Vec<Condition>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
pub struct ClusterRef {
    pub name: String,
    /// By default this one. A cluster elsewhere must name this one in its allowedNamespaces.
    pub namespace: Option<String>,
}

#[derive(CustomResource, Serialize, Deserialize, KubeSchema, Clone, Debug)]
#[kube(group = "postgres.example.com", version = "v1", kind = "PostgresRole", namespaced, status = "Status")]
#[kube(
    doc = "The login role NAMESPACE_NAME. The Secret NAME-login has its password.",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RoleSpec {
    #[x_kube(validation = Rule::new("self == oldSelf").message("a role cannot move to another cluster"))]
    pub cluster: ClusterRef,
    /// How long a password lasts before it is replaced, such as 720h. Without it, for ever.
    #[schemars(pattern(r"^[1-9][0-9]{0,5}[smh]$"))]
    pub password_lifetime: Option<String>,
}

#[derive(CustomResource, Serialize, Deserialize, KubeSchema, Clone, Debug)]
#[kube(group = "postgres.example.com", version = "v1", kind = "PostgresDatabase", namespaced, status = "Status")]
#[kube(
    doc = "The database NAMESPACE_NAME. Deleting this drops its data.",
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
)]
pub struct DatabaseSpec {
    #[x_kube(validation = Rule::new("self == oldSelf").message("a database cannot move to another cluster"))]
    pub cluster: ClusterRef,
    /// A PostgresRole of this namespace. No other role may connect.
    pub owner: String,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
pub struct Status {
    #[serde(default)]
    pub conditions: Vec<Condition>,
}

impl PostgresCluster {
    pub fn image(&self) -> String {
        format!("postgres:{}", self.spec.version)
    }

    pub fn secret_name(&self) -> String {
        format!("{}-superuser", self.name_any())
    }

    pub fn primary_host(&self) -> String {
        format!("{}-primary.{}.svc", self.name_any(), self.namespace().unwrap_or_default())
    }
}
