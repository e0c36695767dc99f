//! What a large cache costs to hold, to fill again and to read.

use trimtab_tests::prelude::*;

use crate::report::Figure;
use crate::support::Bench;
use crate::support::measure::{cpu_at_rest, cpu_ms, peak_mib, reset_peak, rss_mib};
use crate::support::pods::NAMESPACES;
use crate::support::side::{Side, peer};

const EACH: &str = "memory for each cached Pod";
const MATCHES: usize = 10;
const CALLS: usize = 2000;

/// A process that holds the Pods of one namespace, or of all.
struct Holder {
    side: Side,
    host: Host,
    pods: usize,
    /// To start and fill the cache.
    cpu: f64,
}

impl Holder {
    fn start(bench: &Bench, side: Side, scope: Option<&Namespace>, pods: usize) -> Self {
        let home = scope.unwrap_or(&bench.pods().home);
        let host = if side == Side::Trimtab {
            // The selector stays in the host, so it caches every Pod and hands the module none.
            let options = json!({"labels": "no=such", "namespace": scope.map_or("*", Namespace::name)});
            let list = json!({"op": "list", "apiVersion": "v1", "kind": "Pod", "options": options, "must": true});
            let reader = Probe::widgets().labels("reads=pods").rule("", "pods", "list watch").reconcile(json!([list]));
            let launch = home.probe(&reader).args(["--max-cache-bytes", "2Gi", "--max-total-cache-bytes", "8Gi"]);
            launch.args(scope.is_none().then_some("-A")).start()
        } else {
            Host::spawn(peer(side.name(), home).arg("-pods").args(scope.map(Namespace::name)))
        };
        bench.announce(&format!("a cache of {pods} Pods"), side, &host);
        let mut holder = Self { side, host, pods, cpu: 0.0 };
        holder.cpu = holder.wait_for_lists(1);
        holder
    }

    fn wait_for_lists(&self, lists: usize) -> f64 {
        cpu_at_rest(&self.host, || match self.side {
            Side::Trimtab => {
                let sum = |name| self.host.metrics().sum(name, &[("resource", "pods")]) as usize;
                sum("trimtab_watch_lists_total") >= lists && sum("trimtab_cache_objects") == self.pods
            }
            peer => peer.progress(&self.host) >= self.pods * lists,
        })
    }
}

pub fn memory_for_each_pod(bench: &Bench) {
    let pods = bench.pods();
    for namespace in [&pods.home, &pods.tenth] {
        let mut widget = probe::widget("reader");
        widget["metadata"]["labels"] = json!({"reads": "pods"});
        namespace.create(widget);
    }
    let sample = format!("{}?limit=500", pods.tenth.path("Pod", ""));
    let sample = pods.home.request("GET", &sample, &Value::Null).unwrap();
    let sizes = items(&sample["items"]).iter().map(|pod| pod.to_string().len() as f64 / 1024.0);
    bench.report(Figure::new("a Pod as the API server sends it in JSON", "KiB", sizes));

    let scopes = [(Some(&pods.home), 0), (Some(&pods.tenth), pods.count / NAMESPACES), (None, pods.count)];
    let sides = [Side::Trimtab, Side::ControllerRuntime].into_iter().filter(|side| bench.has(*side));
    let all: Vec<_> = sides.map(|side| scopes.map(|(scope, count)| Holder::start(bench, side, scope, count))).collect();
    bench.settle(all.iter().flatten().map(|holder| &holder.host));
    let mut kept = Vec::new();
    for [none, tenth, full] in all {
        let (steady, idle) = (rss_mib(&full.host), rss_mib(&none.host));
        let report = |figure: Figure| bench.report(figure.of(full.side));
        report(Figure::new(EACH, "KiB", [(steady - idle) * 1024.0 / pods.count as f64]).charted("pod-memory"));
        report(Figure::new("steady RSS", "MiB", [steady]));
        report(Figure::new("peak RSS of the first list", "MiB", [peak_mib(&full.host)]));
        report(Figure::new("CPU of the first list", "s", [full.cpu / 1e3]));
        if full.side == Side::Trimtab {
            report(Figure::growth("memory", "Pods", steady - idle, rss_mib(&tenth.host) - idle));
            report(Figure::growth("CPU", "Pods", full.cpu - none.cpu, tenth.cpu - none.cpu));
        }
        reset_peak(&full.host);
        kept.push((full, steady));
    }
    bench.compare(EACH, Side::ControllerRuntime, 0.25);

    // A new API server has no history, so it answers 410 to a watch from before this write.
    pods.home.config_map("a-later-version", json!({}));
    kept.iter().for_each(|(full, _)| bench.announce("a relist", full.side, &full.host));
    pods.home.cluster().restart_api_server();
    for (full, steady) in kept {
        full.wait_for_lists(2);
        let peak = bench.report(Figure::new("peak RSS of a relist", "MiB", [peak_mib(&full.host)]).of(full.side));
        let ratio = Figure::new("peak of a relist, over steady", "×", [peak / steady]).of(full.side);
        bench.report(if full.side == Side::Trimtab { ratio.at_most(1.3) } else { ratio });
    }
}

/// The figure is the whole process's CPU, so it also holds the guest's parsing of the ten objects.
pub fn a_selective_list(bench: &Bench) {
    let (ns, objects) = (&bench.pods().home, bench.pods().count);
    let host = ns.probe(&Probe::widgets()).handler(json!({"limits": {"cpuTime": "20s"}})).start();
    bench.announce("lists", Side::Trimtab, &host);
    let calls = bench.scaled(CALLS);
    for (by, options) in [("label", json!({"labels": "group=g7"})), ("field", json!({"fields": "data.group=g7"}))] {
        let list = json!({"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "options": options, "repeat": calls});
        // The first run fills the cache and builds the index.
        ns.create(probe::scripted(by, json!([list])));
        host.wait_for_run(by, |run| run.result(0)["ok"].is_array());
        assert!(host.metrics().sum("trimtab_cache_objects", &[("resource", "configmaps")]) >= objects as f64);
        let sample = |_| {
            let before = cpu_ms(&host);
            assert_eq!(items(host.rerun(ns, by).ok(0)).len(), MATCHES);
            (cpu_ms(&host) - before) / calls as f64
        };
        let name = format!("CPU of a list by {by} that matches {MATCHES} of {objects}");
        bench.report(Figure::new(name, "ms", (0..bench.rounds(5)).map(sample)).at_most(0.1));
    }
}
