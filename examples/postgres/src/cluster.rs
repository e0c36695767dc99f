//! What one run knows of a cluster.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use serde_json::json;
use trimtab_sdk::prelude::*;

use crate::api::PostgresCluster;
use crate::objects::{children, new_password, password_in};
use crate::server::{Server, State};
use crate::topology::{Names, Topology};

pub struct Cluster<'a> {
    pub cx: &'a Context,
    pub resource: &'a PostgresCluster,
    pub topology: Topology,
    pub servers: BTreeMap<String, Server>,
    pub password: String,
    /// The resourceVersion at which `topology` was stored.
    version: Option<String>,
}

impl<'a> Cluster<'a> {
    pub fn survey(cx: &'a Context, resource: &'a PostgresCluster) -> Result<Self> {
        let topology = resource.status.as_ref().and_then(|status| status.topology.clone()).unwrap_or_default();
        if topology.epoch == 0 && !children::<PersistentVolumeClaim>(cx)?.is_empty() {
            let why = "there are volumes, and no record of which has the latest data. Restore status.topology";
            return Err(Error::new("TopologyLost", why).permanent());
        }
        let password = superuser_password(cx, resource, topology.initialized)?;
        let pods = children::<Pod>(cx)?.into_iter();
        let servers = pods.map(|pod| (pod.name_any(), Server::survey(cx, pod, &password))).collect();
        let mut cluster = Self { cx, resource, topology, servers, password, version: resource.resource_version() };
        if cluster.topology.epoch == 0 {
            cluster.record(Topology::first(&resource.name_any(), resource.spec.instances))?;
        }
        Ok(cluster)
    }

    /// Stores a change. It fails if the cluster has changed since it was read, and so would a copy of this
    /// request that arrived after another host had taken over.
    pub fn record(&mut self, topology: Topology) -> Result<()> {
        if topology != self.topology {
            let topology = Topology { epoch: self.topology.epoch + 1, ..topology };
            let body = json!({ "metadata": { "resourceVersion": self.version }, "status": { "topology": topology } });
            let (clusters, name) = (self.cx.api::<PostgresCluster>(), self.resource.name_any());
            let stored: PostgresCluster = clusters.patch_subresource("status", &name, &Patch::Merge(body))?;
            (self.topology, self.version) = (topology, stored.resource_version());
        }
        Ok(())
    }

    pub fn replicas(&self) -> Names {
        self.topology.replicas(&self.resource.name_any(), self.resource.spec.instances)
    }

    pub fn state(&self, name: &str) -> Option<&State> {
        self.servers.get(name)?.state.as_ref().ok()
    }

    /// The primary's state, if it answers and has been promoted.
    pub fn primary(&self) -> Option<&State> {
        self.state(&self.topology.primary).filter(|state| !state.is_standby)
    }

    pub fn server(&mut self, name: &str) -> Result<&mut Server> {
        self.servers.get_mut(name).ok_or_else(|| Error::new("Waiting", format!("waiting for Pod {name}")))
    }

    /// Every instance answers, and any one of them could be lost.
    pub fn is_whole(&self) -> bool {
        let (replicas, topology) = (self.replicas(), &self.topology);
        let streams =
            |primary: &State, name: &String| primary.replicas.contains_key(name) && self.state(name).is_some();
        self.primary().is_some_and(|primary| replicas.iter().all(|name| streams(primary, name)))
            && topology.synchronous == replicas
            && *topology == topology.settled()
    }
}

fn superuser_password(cx: &Context, resource: &PostgresCluster, is_in_use: bool) -> Result<String> {
    let name = resource.secret_name();
    match cx.get::<Secret>(&name)? {
        Some(secret) => password_in(&secret),
        None if is_in_use => {
            let why = format!("Secret {name} is gone. Make it again with the PGPASSWORD of a Pod that still runs");
            Err(Error::new("NoPassword", why).permanent())
        }
        None => {
            let password = new_password()?;
            let login = json!({ "username": "postgres", "password": password, "host": resource.primary_host() });
            cx.create(
                &json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": login }),
            )?;
            Ok(password)
        }
    }
}
