//! A host that runs one probe, and what surrounds it.

use std::sync::atomic::{AtomicUsize, Ordering};

use trimtab_tests::Launch;
use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::{Certificates, knowing_token, on_widgets};

use super::peers::Peers;
use super::web::Web;

pub struct Bench {
    pub host: Host,
    pub site: Site,
}

/// What outlives a restart of the host.
pub struct Site {
    pub probe: &'static str,
    pub ns: Namespace,
    pub proxy: Proxy,
    pub certificates: Certificates,
    /// A second namespace in the handler's scope. It sorts after the first.
    other: Namespace,
    account: Account,
    granted: Web,
    not_granted: Web,
    not_declared: Web,
    peers: Option<Peers>,
    names: AtomicUsize,
}

impl Bench {
    pub fn start(site: Site, flags: &[String]) -> Self {
        Self { host: site.launch(flags).start(), site }
    }
}

fn namespaced_rules() -> Vec<Value> {
    vec![
        rule(probe::GROUP, "widgets widgets/status", "*"),
        rule("", "configmaps pods pods/eviction serviceaccounts/token", "*"),
        rule("", "pods/exec pods/log pods/portforward services replicationcontrollers/scale", "*"),
    ]
}

fn cluster_rules() -> [Value; 1] {
    [rule(probe::GROUP, "clusterwidgets clusterwidgets/status", "*")]
}

impl Site {
    pub fn new(probe: &'static str) -> Self {
        let mut namespaces = [Namespace::fresh(), Namespace::fresh()];
        namespaces.sort_by(|a, b| a.name().cmp(b.name()));
        let [ns, other] = namespaces;
        let account = ns.account("probe");
        for namespace in [&ns, &other] {
            let rules = [namespaced_rules(), vec![rule("events.k8s.io", "events", "*")]].concat();
            account.grant_in(namespace.name(), &rules);
        }
        account.grant_everywhere(&cluster_rules());
        let [granted, not_granted, not_declared] = [(); 3].map(|()| Web::start());
        ns.create(granted.client_secret.clone());
        account.grant(&[
            json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["client"], "verbs": ["get"]}),
        ]);
        let proxy = Proxy::start(ns.cluster());
        let certificates = Certificates::new(&ns);
        Self {
            probe,
            ns,
            proxy,
            certificates,
            other,
            account,
            granted,
            not_granted,
            not_declared,
            peers: None,
            names: AtomicUsize::new(0),
        }
    }

    pub fn with_peers(self) -> Self {
        Self { peers: Some(Peers::start(&self.other)), ..self }
    }

    pub fn launch(&self, flags: &[String]) -> Launch {
        let egress = |webs: &[&Web]| -> Value {
            let entry = |web: &Web, protocol| json!({"host": "127.0.0.1", "port": web.port, "protocol": protocol});
            webs.iter().flat_map(|web| [entry(web, "http"), entry(web, "tcp")]).collect()
        };
        let controller = |name: &str, kind: &str| {
            let labels = format!("controller={name},site={}", self.ns.name());
            json!({"name": name, "for": {"apiVersion": probe::API_VERSION, "kind": kind, "labels": labels}})
        };
        let mut cleanup = controller("cleanup", "Widget");
        cleanup["finalizer"] = "test.trimtab.dev/cleanup".into();
        let controllers = json!([controller("main", "Widget"), cleanup, controller("cluster", "ClusterWidget")]);
        let mut validating = on_widgets("main", "validating");
        validating["operations"] = json!(["CREATE", "UPDATE", "DELETE"]);
        let probe = Probe::widgets()
            .descriptor("webhooks", json!([validating, on_widgets("main", "mutating")]))
            .descriptor("converters", json!([{"group": probe::GROUP, "kind": "Widget"}]))
            .descriptor("controllers", controllers)
            .descriptor("rules", namespaced_rules().into())
            .rule("", "secrets", "get")
            .descriptor("clusterRules", json!(cluster_rules()))
            .descriptor("egress", egress(&[&self.granted, &self.not_granted]))
            .set("sample", json!({"text": "é☃😀", "integer": i64::MAX}));
        // Only a case that asks for polling gets it, so that it cannot stand in for a subscription.
        let no_polling =
            if flags.iter().any(|flag| flag == "--poll-interval") { None } else { Some("--poll-interval=1h") };
        self.ns
            .run(&[self.probe])
            .handler(json!({"config": probe.config(), "egress": egress(&[&self.granted]), "limits": {"cpuTime": "30s"},
                    "webhooks": knowing_token()}))
            .account(&self.account)
            .via(&self.proxy)
            .args(["-n", self.ns.name(), "-n", self.other.name(), "--log-level=debug", "--max-log-rate=2000"])
            .args([
                "--allow-egress-network=127.0.0.1/32",
                "--ca-bundle",
                &self.ns.file("ca.pem", &self.granted.certificate),
            ])
            .args(self.certificates.flags())
            .arg("--webhook-timeout=60s")
            .args(no_polling)
            .args(flags)
    }

    /// A name that nothing else in the cluster has.
    pub fn new_name(&self) -> String {
        let site = self.ns.name().rsplit('-').next().unwrap();
        format!("c{}-{site}", self.names.fetch_add(1, Ordering::Relaxed))
    }

    /// A primary of the controller `main`.
    pub fn primary(&self, name: &str, script: Value) -> Value {
        let mut widget = probe::scripted(name, script);
        widget["metadata"]["labels"] = json!({"controller": "main", "site": self.ns.name()});
        widget
    }

    pub fn variables(&self, id: &str) -> Vec<(&'static str, String)> {
        let mebibyte = "é☃😀1234567".repeat(1 << 16);
        let address = |web: &Web| format!("127.0.0.1:{}", web.port);
        vec![
            ("$id", id.into()),
            ("$ns", self.ns.name().into()),
            ("$other", self.other.name().into()),
            ("$granted", address(&self.granted)),
            ("$ungranted", address(&self.not_granted)),
            ("$undeclared", address(&self.not_declared)),
            ("$open", self.granted.port.to_string()),
            ("$shut", self.not_granted.port.to_string()),
            ("$podport", self.peers.as_ref().map_or(0, |peers| peers.web.port).to_string()),
            ("$podca", self.peers.iter().map(|peers| peers.web.certificate.replace('\n', "\\n")).collect()),
            ("$started", jiff::Timestamp::now().as_millisecond().to_string()),
            ("$checksum", probe::abridged(&mebibyte)),
            ("$mebibyte", mebibyte),
        ]
    }
}
