//! ServiceAccounts, their rights and their kubeconfigs.

use serde_json::{Value, json};

use crate::api::must;
use crate::namespace::unique;
use crate::proxy::Proxy;
use crate::{Api, Cluster, Namespace, eventually, items, text};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A PolicyRule. `resources` and `verbs` are separated by spaces.
pub fn rule(group: &str, resources: &str, verbs: &str) -> Value {
    let words = |list: &str| list.split_whitespace().collect::<Value>();
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

/// A ServiceAccount with a token.
#[derive(Clone)]
pub struct Account {
    home: Namespace,
    name: String,
    token: String,
}

impl Account {
    pub(crate) fn create(home: &Namespace, name: &str) -> Self {
        home.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}));
        let path = home.path("ServiceAccount", name) + "/token";
        let reply = must(home.request("POST", &path, &json!({"spec": {}})));
        Self { home: home.clone(), name: name.into(), token: text(&reply["status"]["token"]).into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Its name in the audit log.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.home.name(), self.name)
    }

    /// A client that acts as this account, in its namespace.
    pub fn api(&self) -> Api {
        Api { token: self.token.clone(), ..Api::clone(&self.home) }
    }

    /// Grants rules in its own namespace, and waits until they hold. Returns the name of the Role
    /// and the RoleBinding: delete the binding to revoke them.
    pub fn grant(&self, rules: &[Value]) -> String {
        self.grant_as("Role", self.home.name(), rules)
    }

    /// [`grant`](Self::grant) in another namespace.
    pub fn grant_in(&self, namespace: &str, rules: &[Value]) -> String {
        self.grant_as("Role", namespace, rules)
    }

    /// [`grant`](Self::grant) by a ClusterRole and a ClusterRoleBinding.
    pub fn grant_everywhere(&self, rules: &[Value]) -> String {
        self.grant_as("ClusterRole", "", rules)
    }

    /// Asks the API server whether the account may do this. `resource` may name a subresource.
    pub fn can(&self, verb: &str, group: &str, resource: &str) -> bool {
        self.review(self.home.name(), verb, group, resource, "")
    }

    /// Writes a kubeconfig for this account and its namespace, and returns the path.
    pub fn kubeconfig(&self, via: Option<&Proxy>) -> String {
        let cluster = via.map_or(self.home.cluster().endpoint(), Proxy::endpoint);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": self.home.name()}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
        });
        self.home.file(&unique("kubeconfig"), kubeconfig.to_string())
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        self.home.cluster()
    }

    pub(crate) fn make_admin(&self) {
        self.bind(&self.name, "ClusterRole", "cluster-admin", "");
        eventually("the binding to hold", || self.can("*", "*", "*"));
    }

    fn grant_as(&self, kind: &str, namespace: &str, rules: &[Value]) -> String {
        let name = unique(&self.name);
        let role =
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": {"name": name}, "rules": rules});
        self.home.within(namespace).create(role);
        self.bind(&name, kind, &name, namespace);
        for rule in rules {
            let first = |key: &str| text(&rule[key][0]);
            for verb in items(&rule["verbs"]) {
                eventually("the binding to hold", || {
                    self.review(namespace, text(verb), first("apiGroups"), first("resources"), first("resourceNames"))
                });
            }
        }
        name
    }

    fn bind(&self, name: &str, kind: &str, role: &str, namespace: &str) {
        self.home.within(namespace).create(json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": {"name": name},
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": self.home.name()}],
        }));
    }

    fn review(&self, namespace: &str, verb: &str, group: &str, resource: &str, name: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = self.home.create(json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {
                "user": self.user(),
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{}", self.home.name())],
                "resourceAttributes": {
                    "namespace": namespace, "verb": verb, "group": group,
                    "resource": resource, "subresource": subresource, "name": name,
                },
            },
        }));
        review["status"]["allowed"] == true
    }
}
