//! `trimtab serve` and its Handlers, installed as an administrator would.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::namespace::unique;
use crate::probe::Probe;
use crate::{Account, Cluster, Launch, Namespace, Output, condition, eventually, module, text, trimtab};

/// A private cluster with `trimtab install` applied. A host runs every Handler in its cluster, so
/// start one at a time.
pub struct Platform {
    system: Namespace,
    account: Account,
}

impl Platform {
    /// The probe is in the module folder from the start.
    pub fn install() -> Self {
        Self::from_manifests(&trimtab(["install"]).success())
    }

    /// With this in place of what `trimtab install` prints.
    pub fn from_manifests(printed: &str) -> Self {
        let cluster = Cluster::private();
        cluster.kubectl(&["apply", "--server-side", "-f", "-"], printed).success();
        let system = Namespace::existing(&cluster, "trimtab-system");
        system.wait_for("CustomResourceDefinition", "handlers.trimtab.dev", |crd| {
            condition(crd, "Established")["status"] == "True"
        });
        let platform = Self { account: system.account("trimtab"), system };
        eventually("the host's binding to hold", || platform.account.can("watch", "trimtab.dev", "handlers"));
        fs::create_dir(platform.module_dir()).unwrap();
        platform.add_module("probe");
        platform
    }

    pub fn cluster(&self) -> &Cluster {
        self.system.cluster()
    }

    /// The host's account, which has only what `trimtab install` and `trimtab manifests` grant it.
    pub fn account(&self) -> &Account {
        &self.account
    }

    /// `trimtab serve`, as the host's account and with the module folder.
    pub fn serve(&self) -> Launch {
        self.system.launch("serve").account(&self.account).arg("--module-dir").arg(self.module_dir())
    }

    /// Puts `target/modules/NAME.wasm` in the module folder.
    pub fn add_module(&self, name: &str) {
        self.put_file(&format!("{name}.wasm"), &fs::read(module(name)).unwrap());
    }

    /// Adds or replaces a file of the module folder, in one step.
    pub fn put_file(&self, name: &str, content: &[u8]) {
        fs::rename(self.system.file(&unique("draft"), content), self.module_dir().join(name)).unwrap();
    }

    fn module_dir(&self) -> PathBuf {
        self.system.dir().join("modules")
    }
}

/// What `trimtab manifests` printed, yet to be applied.
#[derive(Clone)]
#[must_use]
pub struct Manifests {
    home: Namespace,
    /// The Handler is the last.
    pub objects: Vec<Value>,
}

impl Manifests {
    /// For a module in `target/modules`, with its Handler in `home`. `args` are more flags of the command.
    /// Webhooks are left out unless they give a `--webhook-url`, as no Service can be reached here.
    #[track_caller]
    pub fn of(home: &Namespace, module_name: &str, args: &[&str]) -> Self {
        let unwired: &[&str] = if args.iter().any(|arg| arg.contains("webhook")) { &[] } else { &["--no-webhooks"] };
        let objects =
            trimtab([&["manifests", &module(module_name), "-n", home.name()], args, unwired].concat()).documents();
        Self { home: home.clone(), objects }
    }

    #[track_caller]
    pub fn probe(home: &Namespace, probe: &Probe, args: &[&str]) -> Self {
        let config = home.file(&(unique("config") + ".json"), probe.config().to_string());
        Self::of(home, "probe", &[&["--config", &config], args].concat())
    }

    /// Replaces these fields of the Handler's `spec`.
    pub fn spec(mut self, fields: Value) -> Self {
        let handler = self.objects.last_mut().unwrap();
        for (field, value) in fields.as_object().expect("a spec is an object") {
            handler["spec"][field] = value.clone();
        }
        self
    }

    /// `kubectl apply --server-side` or `kubectl delete` of them all.
    pub fn kubectl(&self, verb: &str) -> Output {
        let flag = if verb == "apply" { "--server-side" } else { "--ignore-not-found" };
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.objects});
        self.home.cluster().kubectl(&[verb, flag, "-f", "-"], &list.to_string())
    }

    /// The first of this kind.
    #[track_caller]
    pub fn find(&self, kind: &str) -> &Value {
        self.objects.iter().find(|object| object["kind"] == kind).expect("no such object was printed")
    }

    /// Applies them, and waits for nothing but CRDs.
    #[track_caller]
    pub fn apply(self) -> Handler {
        let name = text(&self.objects.last().unwrap()["metadata"]["name"]).to_owned();
        for object in self.objects {
            if object["kind"] == "CustomResourceDefinition" {
                self.home.cluster().apply_crds([object]);
            } else {
                self.home.apply(object);
            }
        }
        Handler::existing(&self.home, &name)
    }

    /// Applies them, and waits until the Handler is Ready.
    #[track_caller]
    pub fn start(self) -> Handler {
        let handler = self.apply();
        handler.wait_for("Running");
        handler
    }
}

/// A Handler in the cluster. Dropping this deletes it, so that it costs later tests nothing.
#[must_use]
pub struct Handler {
    home: Namespace,
    name: String,
}

impl Handler {
    pub fn existing(home: &Namespace, name: &str) -> Self {
        Self { home: home.clone(), name: name.into() }
    }

    /// `NAMESPACE/NAME`: its `handler` in logs and metrics.
    pub fn id(&self) -> String {
        format!("{}/{}", self.home.name(), self.name)
    }

    /// Its account in the audit log.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.home.name(), self.name)
    }

    /// What `trimtab uninstall` does with these flags, as the administrator.
    pub fn uninstall(&self, flags: &[&str]) -> Output {
        let kubeconfig = self.home.cluster().kubeconfig().to_string_lossy();
        trimtab([&["uninstall", &self.name, "-n", self.home.name(), "--kubeconfig", &kubeconfig], flags].concat())
    }

    /// The name of the Roles and bindings that hold its module's rules.
    pub fn grant(&self) -> String {
        format!("trimtab:{}:{}", self.home.name(), self.name)
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.home.get("Handler", &self.name).expect("the Handler is gone")
    }

    /// A merge patch of its `spec`.
    #[track_caller]
    pub fn change(&self, spec: Value) -> &Self {
        self.home.patch("Handler", &self.name, json!({"spec": spec}));
        self
    }

    /// Waits until `Ready` has this reason for the current spec, and returns its message.
    #[track_caller]
    pub fn wait_for(&self, reason: &str) -> String {
        let ready = self.wait_for_condition("Ready", |ready| ready["reason"] == reason);
        assert_eq!(ready["status"] == "True", reason == "Running", "{ready}");
        text(&ready["message"]).into()
    }

    /// Waits until `Degraded` is true with this text in its message, and returns the condition.
    #[track_caller]
    pub fn wait_for_problem(&self, part: &str) -> Value {
        self.wait_for_condition("Degraded", |degraded| {
            degraded["status"] == "True" && text(&degraded["message"]).contains(part)
        })
    }

    #[track_caller]
    pub fn wait_for_no_problem(&self) {
        self.wait_for_condition("Degraded", |degraded| degraded["status"] == "False");
    }

    #[track_caller]
    pub fn wait_for_condition(&self, kind: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} of Handler {} to be as expected", self.id()), || {
            let handler = self.get();
            let found = condition(&handler, kind);
            let is_current = found["observedGeneration"] == handler["metadata"]["generation"];
            if is_current && test(found) { Ok(found.clone()) } else { Err(found.to_string()) }
        })
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        // The test may have deleted it already.
        let _ = self.home.request("DELETE", &self.home.path("Handler", &self.name), &Value::Null);
    }
}
