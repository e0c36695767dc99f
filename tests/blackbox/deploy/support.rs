//! Helm, the cluster that these tests share, and an HTTP client.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use http_body_util::BodyExt;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};
use trimtab_tests::{Launch, Output, repository, tool};

/// So that a busy machine does not end a host.
pub const LONG_LEASE: [&str; 2] = ["--leader-elect-lease-duration=5m", "--leader-elect-renew-deadline=4m"];

pub fn helm() -> Command {
    let mut helm = tool("helm");
    let home = repository().join("target/test-cache/helm");
    for variable in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR", "KUBECONFIG"] {
        helm.env(variable, home.join(variable));
    }
    helm.current_dir(repository());
    helm
}

/// `helm template`, with these values.
pub fn template(namespace: &str, values: &Value) -> Output {
    let args = ["template", "trimtab", "deploy/chart", "--namespace", namespace, "--values", "-"];
    Output::with_input(helm().args(args), values.to_string())
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("there is no {kind}"))
}

#[track_caller]
pub fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

/// The chart, installed in a restricted namespace. It runs the Handlers whose label `pool` names that namespace.
pub struct Release(Namespace);

impl Release {
    /// The first in its cluster, which therefore owns the CRD.
    pub fn first() -> &'static Self {
        static FIRST: LazyLock<Release> = LazyLock::new(|| {
            let release = Release::install(Cluster::private().namespace(), json!({}));
            release.wait_for("CustomResourceDefinition", "handlers.trimtab.dev", |crd| {
                condition(crd, "Established")["status"] == "True"
            });
            release
        });
        &FIRST
    }

    /// One more in that cluster, under the same name.
    pub fn another(values: Value) -> Self {
        Self::install(Self::first().cluster().namespace(), values)
    }

    fn install(home: Namespace, values: Value) -> Self {
        let printed = trimtab(["install", "-n", home.name()]).documents();
        home.apply(find(&printed, "Namespace").clone());
        let release = Self(home);
        release.upgrade(values);
        let account = release.account("trimtab");
        eventually("the host's bindings to hold", || {
            account.can("watch", "trimtab.dev", "handlers") && account.can("create", "coordination.k8s.io", "leases")
        });
        release
    }

    /// Returns what Helm printed.
    #[track_caller]
    pub fn upgrade(&self, mut values: Value) -> String {
        values["handlerSelector"] = format!("pool={}", self.name()).into();
        let values = self.file("values.json", values.to_string());
        self.helm(&["upgrade", "--install", "trimtab", "deploy/chart", "--values", &values])
    }

    #[track_caller]
    pub fn helm(&self, args: &[&str]) -> String {
        let mut helm = helm();
        helm.args(args).args(["--namespace", self.name()]).env("KUBECONFIG", self.cluster().kubeconfig());
        Output::of(helm.env("KUBECACHEDIR", self.dir().join("discovery"))).success()
    }

    /// `trimtab serve` as this release's account, with secure metrics.
    pub fn serve(&self) -> Launch {
        let selector = format!("--handler-selector=pool={}", self.name());
        self.launch("serve").account(&self.account("trimtab")).args(["--metrics-secure", &selector])
    }

    /// Applies a probe's manifests for this release, with its module in a ConfigMap. No Service routes here, so the
    /// API server is told of no webhook.
    pub fn add_probe(&self, tenant: &Namespace, probe: &Probe) -> Handler {
        let flags = ["--host-namespace", self.name(), "--config-map", "code", "--no-webhooks"];
        let mut manifests = Manifests::probe(tenant, probe, &flags);
        manifests.objects.last_mut().unwrap()["metadata"]["labels"]["pool"] = self.name().into();
        manifests.apply()
    }

    /// An account that the chart lets scrape, and its release.
    pub fn with_scraper() -> (Self, Account) {
        let scraper = Self::first().cluster().namespace();
        let readers = json!([{"namespace": scraper.name(), "name": "prometheus"}]);
        (Self::another(json!({"metrics": {"readers": readers}})), scraper.account("prometheus"))
    }
}

impl Deref for Release {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

/// The kubeconfig's entries for the cluster and for the account.
pub fn credentials(account: &Account) -> (Value, String) {
    let file = std::fs::read_to_string(Path::new(&account.kubeconfig(None))).unwrap();
    let kubeconfig: Value = serde_json::from_str(&file).unwrap();
    (kubeconfig["clusters"][0]["cluster"].clone(), text(&kubeconfig["users"][0]["user"]["token"]).into())
}

pub fn token(account: &Account) -> String {
    credentials(account).1
}

pub fn metrics_address(host: &Host) -> String {
    text(&host.wait_for_line("the metrics' address", |line| line["message"] == "serving metrics")["address"]).into()
}

/// A server on loopback. Each request has a connection of its own.
pub struct Server(kube::Config);

impl Server {
    /// Accepts any certificate.
    pub fn at(url: &str) -> Self {
        let mut config = kube::Config::new(url.parse().unwrap());
        (config.accept_invalid_certs, config.default_retry) = (true, false);
        Self(config)
    }

    /// Accepts only this certificate, for this name.
    pub fn trusting(mut self, der: &[u8], name: &str) -> Self {
        self.0.accept_invalid_certs = false;
        (self.0.root_cert, self.0.tls_server_name) = (Some(vec![der.into()]), Some(name.into()));
        self
    }

    /// The status and the body, or why there were none.
    pub fn get(&self, path: &str, token: Option<&str>) -> anyhow::Result<(u16, String)> {
        let mut request = http::Request::get(path);
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        self.send(request.body(Vec::new())?)
    }

    pub fn post(&self, path: &str, body: &Value) -> anyhow::Result<(u16, String)> {
        self.send(http::Request::post(path).body(body.to_string().into_bytes())?)
    }

    fn send(&self, request: http::Request<Vec<u8>>) -> anyhow::Result<(u16, String)> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let client = kube::Client::try_from(self.0.clone())?;
            let (head, body) = client.send(request.map(kube::client::Body::from)).await?.into_parts();
            Ok((head.status.as_u16(), String::from_utf8(body.collect().await?.to_bytes().into())?))
        })
    }
}
