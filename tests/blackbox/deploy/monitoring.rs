//! The alerts and the dashboard, on a real Prometheus that scrapes a real host.

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, repository, tool};

use super::support::{LONG_LEASE, Release, Server, metrics_address, read, token};

const ALERTS: &str = "deploy/chart/files/alerts.yaml";
const ALERT_TESTS: &str = "tests/blackbox/deploy/alerts.test.yaml";

fn alerts() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read(ALERTS)).unwrap();
    items(&file["groups"]).iter().flat_map(|group| items(&group["rules"])).cloned().collect()
}

#[test]
fn every_alert_passes_its_unit_test_and_has_a_remedy() {
    Output::of(tool("promtool").args(["test", "rules", ALERT_TESTS]).current_dir(repository())).success();
    let (tests, manual) = (read(ALERT_TESTS), read("docs/operations.md"));
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert!(tests.contains(&format!("alertname: {name}\n        exp_alerts")), "no test fires {name}");
        assert!(manual.contains(&format!("`{name}`")), "docs/operations.md lacks {name}");
    }
}

struct Prometheus {
    server: Server,
    _process: Host,
}

impl Prometheus {
    /// Scrapes the host as the chart's ServiceMonitor would have it.
    fn start(home: &Namespace, host: &Host, scraper: &Account) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [repository().join(ALERTS)],
            "scrape_configs": [{
                "job_name": "trimtab",
                "scheme": "https",
                "tls_config": {"insecure_skip_verify": true},
                "authorization": {"credentials": token(scraper)},
                "static_configs": [{"targets": [metrics_address(host)], "labels": {"namespace": home.name()}}],
            }],
        });
        let mut command = tool("prometheus");
        command.args(["--config.file", &home.file("prometheus.yaml", config.to_string())]);
        command.args(["--web.listen-address=127.0.0.1:0", "--log.format=json", "--storage.tsdb.path"]);
        let process = Host::spawn(command.arg(home.dir().join("samples")));
        let listening = process.wait_for_line("Prometheus to listen", |line| line["msg"] == "Listening on");
        process.wait_for_log("ready to receive web requests");
        Self { server: Server::at(&format!("http://{}", text(&listening["address"]))), _process: process }
    }

    /// Waits until the query gives a series with a number, and returns them all.
    #[track_caller]
    fn wait_for(&self, query: &str) -> Vec<Value> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        eventually(query, || {
            let (status, body) = self.server.get(&format!("/api/v1/query?query={encoded}"), None).unwrap();
            assert_eq!(status, 200, "{query}: {body}");
            let reply: Value = serde_json::from_str(&body).unwrap();
            let series = items(&reply["data"]["result"]);
            series.iter().any(|one| one["value"][1] != "NaN").then(|| series.to_vec())
        })
    }
}

/// Each `metric{job="trimtab"}` that an expression draws on.
fn selectors(expression: &str) -> Vec<String> {
    let name = |(at, _)| expression[..at].rsplit(['(', ' ']).next().unwrap();
    expression.match_indices('{').map(name).map(|name| format!(r#"{name}{{job="trimtab"}}"#)).collect()
}

fn call_webhook(host: &Host, handler: &str, tenant: &Namespace) {
    let serving = host.wait_for_line("the webhooks' address", |line| line["message"] == "serving webhooks");
    let server = Server::at(&format!("https://{}", text(&serving["address"])));
    let review = json!({"request": {
        "uid": "1", "operation": "CREATE", "namespace": tenant.name(), "name": "w", "object": probe::widget("w"),
        "kind": {"group": probe::GROUP, "version": "v1", "kind": "Widget"},
    }});
    eventually("a verdict", || matches!(server.post(&format!("/validate/{handler}/check"), &review), Ok((200, _))));
}

#[test]
fn every_query_of_the_dashboard_and_the_alerts_finds_the_hosts_series() {
    let (release, scraper) = Release::with_scraper();
    let (tenant, proxy) = (release.cluster().namespace(), Proxy::start(release.cluster()));
    let serve =
        release.serve().args(["--webhook-cert-secret=trimtab-webhook-tls", "--webhook-bind-address=127.0.0.1:0"]);
    let host = serve.args(["--leader-elect", "--watch-timeout=2s"]).args(LONG_LEASE).via(&proxy).start();
    let prometheus = Prometheus::start(&release, &host, &scraper);
    let widgets = json!({"apiVersion": probe::API_VERSION, "kind": "Widget", "resource": "widgets"});
    let webhooks = json!([{"name": "check", "type": "validating", "for": widgets}]);
    let handler = release.add_probe(&tenant, &Probe::widgets().descriptor("webhooks", webhooks));
    handler.wait_for("Running");
    let fail = json!({"op": "fail", "reason": "Broken", "message": "always", "retry": 500});
    tenant.create(probe::scripted("failing", json!([probe::get_config_map("absent"), fail])));
    host.first_run("failing");
    // Stalls have no series until there is one. Only a watch that is open at that moment falls silent.
    let (metrics, token) = (Server::at(&format!("https://{}", metrics_address(&host))), token(&scraper));
    eventually("a watch to stall", || {
        proxy.silence_watches("configmaps");
        metrics.get("/metrics", Some(&token)).unwrap().1.contains("trimtab_watch_stalls_total")
    });
    // Nor have webhooks until one is called, and a rate needs a further call after the first scrape.
    call_webhook(&host, &handler.id(), &tenant);
    prometheus.wait_for("controller_runtime_webhook_latency_seconds_count");

    let dashboard: Value = serde_json::from_str(&read("deploy/chart/files/dashboard.json")).unwrap();
    let fill = |query: &str| {
        query.replace("$namespace", release.name()).replace("$handler", &handler.id()).replace("$__rate_interval", "1m")
    };
    for panel in items(&dashboard["panels"]).iter().filter(|panel| panel["type"] != "row") {
        assert!(!items(&panel["targets"]).is_empty(), "{panel}");
        call_webhook(&host, &handler.id(), &tenant);
        for target in items(&panel["targets"]) {
            let series = prometheus.wait_for(&fill(text(&target["expr"])));
            for (label, _) in text(&target["legendFormat"]).split("{{").filter_map(|part| part.split_once("}}")) {
                assert!(series[0]["metric"][label].is_string(), "no label {label} for {target}");
            }
        }
    }
    for variable in items(&dashboard["templating"]["list"]).iter().filter(|variable| variable["type"] == "query") {
        let arguments = text(&variable["query"]).strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')'));
        let (selector, label) = arguments.and_then(|arguments| arguments.rsplit_once(", ")).unwrap();
        let chosen = fill(&format!("${}", text(&variable["name"])));
        assert_eq!(prometheus.wait_for(&fill(selector))[0]["metric"][label], chosen);
    }

    for selector in alerts().iter().flat_map(|alert| selectors(text(&alert["expr"]))) {
        prometheus.wait_for(&selector);
    }
    let pending = prometheus.wait_for(r#"ALERTS{alertname="TrimtabRunsFailing"}"#);
    assert_eq!(pending[0]["metric"]["handler"], handler.id());
}
