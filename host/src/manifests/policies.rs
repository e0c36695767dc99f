//! The admission policies that keep one tenant's manifests from harming another's objects.

use serde_json::{Value, json};

use super::marks::ALLOW_DELETE;
use super::{ADMISSION, object};

/// How deep two schemas are compared. A difference below that is refused.
const SCHEMA_DEPTH: usize = 16;
const WALK: &str = "SCHEMA_WALK";

/// A host's, as YAML. The chart makes the same of its copies of the two files.
pub fn policies(host_namespace: &str) -> String {
    let lines = include_str!("schema-walk.cel").lines().map(str::trim);
    let level = lines.filter(|line| !line.is_empty() && !line.starts_with("//")).collect::<Vec<_>>().join(" ");
    let text = include_str!("policies.yaml").replace("HOST_NAMESPACE", host_namespace);
    let nested = (0..SCHEMA_DEPTH).fold(text, |text, _| text.replace(WALK, &level));
    // The file's first paragraph is about the file.
    nested.split_once("\n\n").unwrap_or_default().1.replace(WALK, "variables.tooDeep")
}

/// One installation's own guard of what its objects depend on, which holds even if the host's policies have been deleted.
/// `converters_home` is the host's namespace, if the module has converters.
pub(super) fn crd_guard(name: &str, user: &str, crds: &[Value], converters_home: Option<&str>) -> Vec<Value> {
    let rule = |group: &str, resource: &str, names: Value| json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": [resource], "resourceNames": names, "operations": ["DELETE"]});
    let names = crds.iter().map(|crd| crd["metadata"]["name"].clone()).chain(["handlers.trimtab.dev".into()]);
    let mut rules = vec![rule("apiextensions.k8s.io", "customresourcedefinitions", names.collect())];
    rules.extend(converters_home.map(|namespace| rule("", "namespaces", json!([namespace]))));
    let validation = json!({
        "expression": format!("oldObject.metadata.?annotations[?'{ALLOW_DELETE}'].orValue('') == 'true'"),
        "reason": "Forbidden",
        "messageExpression": format!(
            "'Handler {user} uses this ' + (request.kind.kind == 'Namespace' ? 'namespace, which holds its converter' : \
             'CRD, and deleting it deletes the objects of every namespace') + '. To delete it all the same, run `kubectl \
             annotate ' + (request.kind.kind == 'Namespace' ? 'namespace ' : 'crd ') + oldObject.metadata.name + \
             ' {ALLOW_DELETE}=true --overwrite` and try again'"
        ),
    });
    let policy = json!({"spec": {"matchConstraints": {"resourceRules": rules}, "validations": [validation]}});
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    let objects = [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)];
    objects.into_iter().filter(|_| !crds.is_empty()).map(|(kind, it)| object(ADMISSION, kind, None, name, it)).collect()
}
