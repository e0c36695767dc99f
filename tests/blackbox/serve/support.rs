//! The hosts that these tests share, and a tenant of one.

use std::ops::Deref;
use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests, Platform};

/// Low enough to reach cheaply. The Lease is long, so that a busy machine does not end the host.
const SHARED_FLAGS: &str = "--poll-interval 2s --log-level debug --leader-elect --leader-elect-lease-duration 5m \
    --leader-elect-renew-deadline 4m --max-handlers-per-tenant 3 --max-memory 256Mi --max-cpu-time 20s \
    --max-timeout 5m --max-api-rate 200 --max-workers 8 --max-cache-bytes 1Mi --max-watches 6 \
    --max-subscriptions 100 --max-log-rate 50 --max-metric-series 20 --allow-egress localhost:* \
    --allow-egress-network 127.0.0.1";

pub struct Shared {
    pub platform: Platform,
    pub proxy: Proxy,
    pub host: Host,
}

pub fn shared() -> &'static Shared {
    static SHARED: LazyLock<Shared> = LazyLock::new(|| {
        let platform = Platform::install();
        let proxy = Proxy::start(platform.cluster());
        let host = platform.serve().args(SHARED_FLAGS.split_whitespace()).via(&proxy).start();
        Shared { platform, proxy, host }
    });
    &SHARED
}

/// A cluster with no host, for one test at a time.
pub fn vacant() -> MutexGuard<'static, Platform> {
    static VACANT: LazyLock<Mutex<Platform>> = LazyLock::new(|| Mutex::new(Platform::install()));
    VACANT.lock()
}

/// A namespace, and the host that serves it. If the test fails, its part of the log is printed.
pub struct Tenant<'a> {
    ns: Namespace,
    pub host: &'a Host,
}

impl<'a> Tenant<'a> {
    /// Of the shared host.
    pub fn new() -> Self {
        Self::of(&shared().platform, &shared().host)
    }

    pub fn of(platform: &Platform, host: &'a Host) -> Self {
        Self { ns: platform.cluster().namespace(), host }
    }

    pub fn manifests(&self, probe: &Probe) -> Manifests {
        Manifests::probe(self, probe, &[])
    }

    #[track_caller]
    pub fn start(&self, probe: &Probe) -> Handler {
        self.manifests(probe).start()
    }

    /// `NAMESPACE/NAME`, as other tenants have objects of the same names.
    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.name())
    }

    /// Gives a Widget this script, and returns the run that follows.
    #[track_caller]
    pub fn run(&self, name: &str, script: Value) -> Run {
        let mut widget = probe::scripted(name, script);
        widget["spec"]["nonce"] = fastrand::u32(..).into();
        let widget = self.apply(widget);
        self.host.wait_for_run(&self.key(name), |run| run.saw(&widget))
    }

    /// Makes a change, and waits for a run of the Widget that begins afterwards and passes `test`.
    #[track_caller]
    pub fn after<T>(&self, change: impl FnOnce() -> T, name: &str, test: impl Fn(&Run) -> bool) -> Run {
        let (key, host) = (self.key(name), self.host);
        let before = host.runs(&key).len();
        change();
        host.wait(&format!("a later run of {key}"), || {
            host.runs(&key).into_iter().skip(before).find(|run| run.ended.is_some() && test(run))
        })
    }

    /// Shows that the tenant's probe is at work, by having it write a new value.
    #[track_caller]
    pub fn converges(&self) {
        let value = fastrand::u64(..).to_string();
        self.apply(probe::scripted("alive", json!([probe::apply_config_map("alive", json!({"value": value}))])));
        self.wait_for("ConfigMap", "alive", |map| map["data"]["value"] == *value);
    }

    /// The first log line of the handler with this text.
    #[track_caller]
    pub fn wait_for_log(&self, handler: &Handler, part: &str) -> Value {
        let id = handler.id();
        self.host.wait_for_line(part, |line| line["handler"] == id && text(&line["message"]).contains(part))
    }
}

impl Deref for Tenant<'_> {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.ns
    }
}

impl Drop for Tenant<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let lines = self.host.logged(self.name());
            lines[lines.len().saturating_sub(20)..].iter().for_each(|line| eprintln!("{:.700}", line.to_string()));
        }
    }
}

/// A step on an object of the core group.
pub fn step(op: &str, kind: &str, name: &str) -> Value {
    json!({"op": op, "apiVersion": "v1", "kind": kind, "name": name})
}

/// The object with these fields set too.
pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

/// Whether the step gave an error of this reason.
pub fn refused(run: &Run, step: usize, reason: &str) -> bool {
    run.result(step)["error"]["reason"] == reason
}

pub fn probe_variant(mark: &str) -> Vec<u8> {
    variant("probe", mark)
}

/// A module with a custom section added: the same behaviour under another digest.
pub fn variant(name: &str, mark: &str) -> Vec<u8> {
    let mut wasm = std::fs::read(module(name)).unwrap();
    let length = u8::try_from(mark.len()).unwrap();
    wasm.extend([0, length + 1, length].iter().chain(mark.as_bytes()));
    wasm
}
