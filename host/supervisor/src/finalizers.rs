//! `status.finalizers`: where a Handler's finalizers may be, so that none is forgotten when its module or its
//! namespaces change.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_core::access::Scope;
use trimtab_core::resource::group_of;

use trimtab_engine::Plan;

const MAX_RECORDED: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FinalizerUse {
    pub name: String,
    pub api_version: String,
    pub kind: String,
    /// `*` is the whole cluster.
    pub namespaces: Vec<String>,
}

impl FinalizerUse {
    pub fn all_of(plan: &Plan) -> Vec<Self> {
        let namespaces = match &plan.access.scope {
            Scope::Cluster => vec!["*".into()],
            Scope::Namespaces(all) => all.iter().cloned().collect(),
        };
        let uses = plan.program.controllers.iter().filter_map(|controller| {
            Some(Self {
                name: controller.primaries.finalizer.clone()?,
                api_version: controller.api_version.clone(),
                kind: controller.kind.clone(),
                namespaces: namespaces.clone(),
            })
        });
        uses.collect()
    }

    pub fn all_in(recorded: &Value) -> Vec<Self> {
        Vec::deserialize(recorded).unwrap_or_default()
    }

    /// As `trimtab release` takes it.
    pub fn qualified_kind(&self) -> String {
        format!("{}.{}", self.kind, group_of(&self.api_version)).trim_end_matches('.').into()
    }

    pub fn is_on_same_kind(&self, other: &Self) -> bool {
        self.qualified_kind() == other.qualified_kind()
    }

    pub fn reaches(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|known| known == "*" || known == namespace)
    }

    /// Whether one of `current` finalizes what this one did in `namespace`.
    pub fn is_taken_over(&self, namespace: &str, current: &[Self]) -> bool {
        current.iter().any(|now| now.name == self.name && now.is_on_same_kind(self) && now.reaches(namespace))
    }

    pub fn is_covered_by(&self, current: &[Self]) -> bool {
        self.namespaces.iter().all(|namespace| self.is_taken_over(namespace, current))
    }
}

/// The current ones, and those earlier ones that objects may still carry.
pub fn to_record(recorded: &Value, current: &[FinalizerUse], cleared: &[FinalizerUse]) -> Vec<FinalizerUse> {
    let earlier = FinalizerUse::all_in(recorded).into_iter();
    let left = earlier.filter(|earlier| !earlier.is_covered_by(current) && !cleared.contains(earlier));
    current.iter().cloned().chain(left).take(MAX_RECORDED).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn on(version: &str, namespaces: &[&str]) -> FinalizerUse {
        let (api_version, namespaces) =
            (format!("a.io/{version}"), namespaces.iter().map(|it| it.to_string()).collect());
        FinalizerUse { name: "a.io/cleanup".into(), api_version, kind: "Thing".into(), namespaces }
    }

    #[test]
    fn a_use_is_kept_until_a_wider_one_covers_it_or_it_is_cleared() {
        let (both, one, all) = ([on("v1", &["a", "b"])], [on("v1", &["a"])], [on("v2", &["*"])]);
        assert_eq!(to_record(&json!(both), &one, &[]), [one[0].clone(), both[0].clone()]);
        assert_eq!(to_record(&json!(both), &one, &both), one);
        assert_eq!(to_record(&json!(both), &all, &[]), all);
        assert_eq!(to_record(&json!(all), &[], &[]), all);
    }
}
