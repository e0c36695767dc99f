//! The examples that the properties are tried on, and what each must make of a spec.

use trimtab_tests::prelude::*;

use super::seeds::is_thorough;

/// The name of every primary.
pub const NAME: &str = "subject";
/// Stands for a scene's namespace, which also begins the names of its other namespaces.
pub const HOME: &str = "$HOME";
const MARK_ENDING: &str = "-mark";

/// Stands for a spec.
#[derive(Clone, Copy, Debug)]
pub struct Variant(pub u16);

impl Variant {
    /// Whether the spec asks for its optional child.
    fn is_full(self) -> bool {
        self.0 & 1 == 1
    }

    fn extra_replicas(self) -> u16 {
        (self.0 >> 1) & 1
    }

    /// A text that the spec hands down to children. It is also a valid image tag.
    fn mark(self) -> String {
        format!("16.{}{MARK_ENDING}", self.0)
    }

    /// Whether a text has this variant's mark, and no other's.
    pub fn alone_marks(self, text: &str) -> bool {
        let own = text.matches(&self.mark()).count();
        own > 0 && own == text.matches(MARK_ENDING).count()
    }
}

pub struct Example {
    pub module: &'static str,
    /// The module's config, as YAML.
    pub config: &'static str,
    pub kind: &'static str,
    pub primary: fn(Variant) -> Value,
    /// Turns a primary into one that cannot be served as it is.
    pub spoil: fn(&mut Value),
    /// What a full variant has, as `KIND NAMESPACE/NAME`.
    pub children: &'static [&'static str],
    /// The one that other variants lack.
    pub optional: Option<&'static str>,
    /// Made with the optional child, and never deleted, by design.
    pub keepsake: Option<&'static str>,
    /// A patch of a field that the module sets on its first child.
    pub drift: fn() -> Value,
    /// The finalizer that must be on the primary for as long as it has children.
    pub finalizer: Option<&'static str>,
}

impl Example {
    pub fn children_of(&self, variant: Variant) -> impl Iterator<Item = &'static str> {
        self.children.iter().copied().filter(move |child| variant.is_full() || Some(*child) != self.optional)
    }
}

/// Runs `test` on `slice` for `make test`, and on all for `make faults`. Side by side, as it mostly waits.
pub fn for_each_example(slice: &[&'static Example], test: impl Fn(&'static Example) + Sync) {
    std::thread::scope(|scope| {
        for example in if is_thorough() { &ALL } else { slice } {
            std::thread::Builder::new().name(example.module.into()).spawn_scoped(scope, || test(example)).unwrap();
        }
    });
}

pub static ALL: [&Example; 4] = [&DATABASE, &REPLICATOR, &MYAPP, &TEMPLATE];

pub static MYAPP: Example = Example {
    module: "myapp",
    config: "{}",
    kind: "MyApp",
    primary: |variant| {
        crate::myapp::app(NAME, json!({"message": variant.mark(), "replicas": variant.extra_replicas()}))
    },
    spoil: |app| app["spec"]["database"] = "missing".into(),
    children: &["Deployment $HOME/subject", "Service $HOME/subject"],
    optional: None,
    keepsake: None,
    drift: || json!({"spec": {"replicas": 2}}),
    finalizer: None,
};

pub static DATABASE: Example = Example {
    module: "database",
    config: "{}",
    kind: "Database",
    primary: |variant| {
        let mut spec = json!({"version": variant.mark(), "replicas": 1 + variant.extra_replicas()});
        if variant.is_full() {
            spec["backupSchedule"] = "0 3 * * *".into();
        }
        crate::database::database(NAME, spec)
    },
    spoil: |database| database["spec"]["backupSchedule"] = "now and then".into(),
    children: &[
        "StatefulSet $HOME/subject",
        "Service $HOME/subject",
        "Secret $HOME/subject-password",
        "batch/v1/CronJob $HOME/subject-backup",
    ],
    optional: Some("batch/v1/CronJob $HOME/subject-backup"),
    keepsake: Some("PersistentVolumeClaim $HOME/subject-backup"),
    drift: || json!({"spec": {"replicas": 0}}),
    finalizer: None,
};

pub static TEMPLATE: Example = Example {
    module: "template",
    config: include_str!("../../../examples/template/config.yaml"),
    kind: "Website",
    primary: |variant| {
        json!({
            "apiVersion": "web.example.com/v1", "kind": "Website", "metadata": {"name": NAME},
            "spec": {"html": variant.mark(), "replicas": variant.extra_replicas(), "expose": variant.is_full()},
        })
    },
    spoil: |site| site["spec"]["replicas"] = u32::MAX.into(),
    children: &["ConfigMap $HOME/subject", "Deployment $HOME/subject", "Service $HOME/subject"],
    optional: Some("Service $HOME/subject"),
    keepsake: None,
    drift: || json!({"data": {"index.html": "defaced"}}),
    finalizer: None,
};

pub static REPLICATOR: Example = Example {
    module: "replicator",
    config: "{}",
    kind: "ConfigMap",
    primary: |variant| {
        let selector = format!("group={HOME}{}", if variant.is_full() { "" } else { ",side=a" });
        json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {
                "name": NAME,
                "labels": {"replicator.example.com/replicate": "true"},
                "annotations": {"replicator.example.com/to": selector},
            },
            // A key that changes shows whether old ones are dropped.
            "data": {"value": variant.mark(), variant.mark(): ""},
        })
    },
    spoil: |source| source["metadata"]["labels"] = json!({}),
    children: &["ConfigMap $HOME-a/subject", "ConfigMap $HOME-b/subject"],
    optional: Some("ConfigMap $HOME-b/subject"),
    keepsake: None,
    drift: || json!({"data": {"value": "defaced"}}),
    finalizer: Some("replicator.example.com/copies"),
};
