//! Checks a request against what the module declared and where its Handler lets it work.
//!
//! The third check, RBAC, is the API server's, as the request goes out as the handler's account.

use std::collections::BTreeSet;

use super::{Request, Rule};
use crate::{Error, Resource, Result, reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespaces(BTreeSet<String>),
}

impl Scope {
    /// `*` stands for the whole cluster.
    pub fn of(namespaces: &[String]) -> Result<Self> {
        if namespaces.iter().any(|namespace| namespace == "*") {
            return Ok(Self::Cluster);
        }
        match namespaces.iter().find(|namespace| !crate::text::is_dns_label(namespace)) {
            Some(bad) => {
                Err(Error::invalid(format!("{bad:?} is not a namespace: use lower-case letters, digits and '-'")))
            }
            None => Ok(Self::Namespaces(namespaces.iter().cloned().collect())),
        }
    }

    pub fn contains(&self, namespace: Option<&str>) -> bool {
        match self {
            Self::Cluster => true,
            Self::Namespaces(namespaces) => namespace.is_some_and(|namespace| namespaces.contains(namespace)),
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Namespaces(ours), Self::Namespaces(theirs)) => !ours.is_disjoint(theirs),
            _ => true,
        }
    }

    /// The namespaces to watch or list, in order, to see every object of `resource` in scope.
    pub fn spans(&self, resource: &Resource) -> Vec<Option<&str>> {
        match self {
            Self::Namespaces(namespaces) if resource.namespaced => {
                namespaces.iter().map(|n| Some(n.as_str())).collect()
            }
            _ => vec![None],
        }
    }

    /// The namespace of the watch that serves reads in `namespace`.
    pub fn watch_for<'a>(&self, namespace: Option<&'a str>) -> Option<&'a str> {
        namespace.filter(|_| *self != Self::Cluster)
    }
}

#[derive(Clone, Debug)]
pub struct Gate {
    rules: Vec<Rule>,
    cluster_rules: Vec<Rule>,
    scope: Scope,
}

impl Gate {
    pub fn new(rules: &[Rule], cluster_rules: &[Rule], scope: Scope) -> Self {
        Self { rules: rules.to_vec(), cluster_rules: cluster_rules.to_vec(), scope }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn check(&self, request: &Request) -> Result<()> {
        self.check_rights(request, request.verb.rights())
    }

    /// Checks what `request` addresses for these verbs, in place of its own.
    pub fn check_rights(&self, request: &Request, verbs: &[&str]) -> Result<()> {
        request.validate()?;
        let missing: Vec<&str> = verbs.iter().copied().filter(|verb| !self.declares(verb, request)).collect();
        if !missing.is_empty() {
            let rule = Rule::new(request.resource.group(), &request.rbac_resource(), &missing);
            let list = if request.resource.namespaced { "rules" } else { "clusterRules" };
            return Err(Error::refusal(
                reason::NOT_DECLARED,
                format!(
                    "the module may not {} {request}: it does not declare that. Add this to its {list}, rebuild it, \
                     and apply `trimtab manifests` again: {rule}",
                    missing.join(" or ")
                ),
            ));
        }
        if request.resource.namespaced && !self.scope.contains(request.namespace.as_deref()) {
            return Err(Error::refusal(
                reason::OUT_OF_SCOPE,
                format!(
                    "the handler may not {} {request}: that is outside its namespaces. Add the namespace to the \
                     Handler's spec.namespaces, or pass it to `trimtab run` with -n or -A",
                    verbs.join(" or ")
                ),
            ));
        }
        Ok(())
    }

    /// Whether the module declares `verb` on what `request` addresses.
    pub fn declares(&self, verb: &str, request: &Request) -> bool {
        let among = |rules: &[Rule]| rules.iter().any(|rule| rule.allows(verb, request));
        // In a Role, `rules` would not reach a cluster-scoped kind; so a wildcard there must not, either.
        if request.resource.namespaced {
            among(&self.rules)
        } else {
            among(&self.cluster_rules) || self.scope == Scope::Cluster && among(&self.rules)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Name;
    use crate::access::Verb;
    use crate::fixtures::things;

    fn gate(rules: &[Rule], cluster_rules: &[Rule]) -> Gate {
        Gate::new(rules, cluster_rules, Scope::of(&["ns".into()]).unwrap())
    }

    fn request(verb: Verb, namespace: &str, name: &str) -> Request {
        Request::object(verb, &things(), &Name::new(namespace, name))
    }

    fn verdict(gate: &Gate, request: Request) -> String {
        gate.check(&request).map_or_else(|error| error.reason, |()| "ok".into())
    }

    #[test]
    fn only_what_is_declared_and_in_scope_passes() {
        let gate = gate(&[Rule::new("acme.io", "things", &["get", "list", "patch"])], &[]);
        assert_eq!(verdict(&gate, request(Verb::Get, "ns", "a")), "ok");
        assert_eq!(verdict(&gate, request(Verb::Apply { may_create: false }, "ns", "a")), "ok");
        assert_eq!(verdict(&gate, request(Verb::Apply { may_create: true }, "ns", "a")), "NotDeclared");
        assert_eq!(verdict(&gate, request(Verb::Get, "ns", "a").subresource(Some("status"))), "NotDeclared");
        assert_eq!(verdict(&gate, request(Verb::Get, "other", "a")), "OutOfScope");
        assert_eq!(verdict(&gate, Request::collection(Verb::List, &things(), None)), "OutOfScope");
        let message = gate.check(&request(Verb::Delete, "ns", "a")).unwrap_err().message;
        assert!(message.ends_with(r#"{apiGroups: ["acme.io"], resources: ["things"], verbs: ["delete"]}"#));
    }

    #[test]
    fn resource_names_allow_no_list() {
        let gate = gate(&[Rule::new("acme.io", "things", &["*"]).named("a")], &[]);
        assert_eq!(verdict(&gate, request(Verb::Get, "ns", "a")), "ok");
        assert_eq!(verdict(&gate, request(Verb::Get, "ns", "b")), "NotDeclared");
        assert_eq!(verdict(&gate, Request::collection(Verb::List, &things(), Some("ns"))), "NotDeclared");
    }

    #[test]
    fn wildcards_do_not_escape_the_scope() {
        let all = [Rule::new("*", "*", &["*"])];
        let global = Arc::new(Resource { namespaced: false, ..(*things()).clone() });
        let cluster_scoped = || Request::collection(Verb::Create, &global, None);
        assert_eq!(verdict(&gate(&all, &[]), cluster_scoped()), "NotDeclared");
        assert_eq!(verdict(&gate(&[], &all), cluster_scoped()), "ok");
        assert_eq!(verdict(&gate(&[], &all), request(Verb::Get, "ns", "a")), "NotDeclared");
    }

    #[test]
    fn a_namespace_has_no_subresource_that_leads_inside_it() {
        let (api_version, plural) = ("v1".into(), "namespaces".into());
        let namespaces = Arc::new(Resource { api_version, plural, namespaced: false, ..(*things()).clone() });
        let post = |to| Request::object(Verb::Create, &namespaces, &Name::new("", "kube-system")).subresource(Some(to));
        let gate = gate(&[], &[Rule::new("*", "*", &["*"])]);
        assert_eq!([verdict(&gate, post("pods")), verdict(&gate, post("status"))], ["Invalid", "ok"]);
    }

    #[test]
    fn no_string_changes_what_the_url_means() {
        let gate = gate(&[Rule::new("*", "*", &["*"])], &[]);
        for name in ["", "..", "a/status", "a%2fb", "a\n"] {
            assert_eq!(verdict(&gate, request(Verb::Get, "ns", name)), "Invalid", "{name:?}");
        }
        for subresource in ["", "../../secrets", "exec?command=id", "proxy/x"] {
            assert_eq!(verdict(&gate, request(Verb::Create, "ns", "a").subresource(Some(subresource))), "Invalid");
        }
        assert_eq!(verdict(&gate, request(Verb::Get, "ns/../b", "a")), "Invalid");
    }
}
