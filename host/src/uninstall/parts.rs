//! Finds the objects that `trimtab manifests` printed, and whose they are.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use trimtab_core::access::{Request, Verb};
use trimtab_core::{Name, Object, Resource, Shape, json, reason};

use super::Found;
use crate::manifests::marks::{INSTALLATION, PRINTED};
use trimtab_cluster::{Api, builtin, watch};
use trimtab_supervisor::handlers;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// In the order of removal: what calls the Handler, the Handler, its rights, and what it was made of.
fn kinds() -> Vec<Arc<Resource>> {
    let known = |(api_version, kind)| builtin::known(api_version, kind).clone();
    let before = [(ADMISSION, "MutatingWebhookConfiguration"), (ADMISSION, "ValidatingWebhookConfiguration")];
    let after = [
        (RBAC, "ClusterRoleBinding"),
        (RBAC, "RoleBinding"),
        (RBAC, "ClusterRole"),
        (RBAC, "Role"),
        ("v1", "ServiceAccount"),
        ("v1", "ConfigMap"),
        (ADMISSION, "ValidatingAdmissionPolicyBinding"),
        (ADMISSION, "ValidatingAdmissionPolicy"),
    ];
    before.map(known).into_iter().chain([handlers().clone()]).chain(after.map(known)).collect()
}

/// Every Handler, and all that was printed for any.
pub struct Inventory(Vec<Found>);

impl Inventory {
    /// Where the user may not list a kind everywhere, it is listed in `home`.
    pub async fn take(api: &Api, home: Option<&str>) -> Result<Self> {
        let mut all = Vec::new();
        for resource in kinds() {
            let mut listed = list(api, &resource, None).await;
            if listed.as_ref().is_err_and(|error| error.is(reason::FORBIDDEN)) && home.is_some() {
                let searched = home.filter(|_| resource.namespaced);
                let place = searched.map(|namespace| format!(" outside namespace {namespace}")).unwrap_or_default();
                tracing::warn!("you may not list {}{place}, so any there are left", resource.qualified());
                listed = if searched.is_some() { list(api, &resource, searched).await } else { Ok(Vec::new()) };
            }
            match listed {
                // The host may have been removed first.
                Err(error) if error.is(reason::UNKNOWN_KIND) => {}
                listed => all.extend(listed?.into_iter().map(|object| Found { resource: resource.clone(), object })),
            }
        }
        Ok(Self(all))
    }

    /// Without an account or a ConfigMap that another Handler uses too.
    pub fn parts_of(&self, name: &Name) -> Vec<Found> {
        let is_part = |found: &&Found| match found.resource.kind.as_str() {
            "ServiceAccount" | "ConfigMap" => {
                let users: Vec<&Name> = self.users_of(found).collect();
                let is_ours = installation_of(found).map_or(users.contains(&name), |owner| owner == *name);
                is_ours && users.iter().all(|user| *user == name)
            }
            _ => installation_of(found).as_ref() == Some(name),
        };
        self.0.iter().filter(is_part).cloned().collect()
    }

    /// The Handlers that name this ServiceAccount or ConfigMap.
    fn users_of<'a>(&'a self, used: &'a Found) -> impl Iterator<Item = &'a Name> {
        let path =
            if used.resource.kind == "ConfigMap" { "spec.module.configMap.name" } else { "spec.serviceAccountName" };
        let uses = move |handler: &Object| {
            handler.name().namespace() == used.object.name().namespace()
                && json::at(handler.json(), path).and_then(json::text).is_some_and(|it| it == used.object.name().name())
        };
        let all = self.0.iter().filter(|found| found.resource == *handlers());
        all.filter(move |handler| uses(&handler.object)).map(|handler| handler.object.name())
    }
}

/// The installations that have left objects behind, and have no Handler.
pub fn orphans(Inventory(all): &Inventory) -> BTreeSet<Name> {
    let has_handler = |name: &Name| all.iter().any(|it| it.resource == *handlers() && it.object.name() == name);
    all.iter().filter_map(installation_of).collect::<BTreeSet<_>>().into_iter().filter(|it| !has_handler(it)).collect()
}

async fn list(api: &Api, resource: &Arc<Resource>, namespace: Option<&str>) -> trimtab_core::Result<Vec<Arc<Object>>> {
    // A Handler may have been written by hand.
    let metadata_only = resource != handlers();
    let request = Request::collection(Verb::List, resource, namespace)
        .with("labelSelector", if metadata_only { PRINTED } else { "" });
    let mut found = Vec::new();
    let take = |page: Vec<Arc<Object>>| {
        found.extend(page);
        Ok(())
    };
    watch::list(api, &Request { metadata_only, ..request }, Shape { metadata_only, ..Shape::default() }, take).await?;
    Ok(found)
}

/// By its name where that says so, and else by its annotation.
fn installation_of(Found { resource, object }: &Found) -> Option<Name> {
    let name = object.name().name();
    let is_the_hosts = object.label("app.kubernetes.io/name").is_some_and(|it| it == "trimtab");
    match (resource.api_version.as_str(), resource.kind.as_str()) {
        (_, "Handler") => Some(object.name().clone()),
        _ if is_the_hosts => None,
        (RBAC, _) => {
            let mut parts = name.strip_prefix("trimtab:")?.split(':');
            Some(Name::new(parts.next()?, parts.next()?))
        }
        (ADMISSION, _) => name.strip_suffix(".trimtab.dev")?.rsplit_once('.').map(|(name, home)| Name::new(home, name)),
        (_, "ServiceAccount") => Some(object.name().clone()),
        _ => object.annotation(INSTALLATION)?.split_once('/').map(|(home, name)| Name::new(home, name)),
    }
}
