//! Under a storm, a handler still reads its own writes, and never a broken cache. An end state cannot show
//! that, so the probe reports each thing that it sees.

use trimtab_tests::prelude::*;
use trimtab_tests::proxy::Storm;

use super::seeds::{OnFailure, for_each_seed};

const EDITS: u64 = 15;

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or(0)
}

#[test]
fn no_read_is_older_than_a_write_before_it_and_no_list_is_partial() {
    for_each_seed(|seed| {
        let (ns, storm) = (Namespace::fresh(), Storm::new(seed));
        let _strikes = OnFailure(|| eprintln!("--- the storm:\n{}", storm.strikes().join("\n")));
        let proxy = Proxy::start(ns.cluster());
        // A write in doubt sends later reads past the cache, so one key's writes are spared.
        let _faults = proxy.always(Match::any().and(|request| request.name != "spared"), Fault::Storm(storm.clone()));
        ns.config_map("witness", json!({}));
        let own = "${/object/metadata/name}";
        let mut write = probe::apply_config_map(own, json!({"edit": "number ${/object/spec/edit}"}));
        write["must"] = true.into();
        let list = json!({"op": "list", "apiVersion": "v1", "kind": "ConfigMap"});
        let script = json!([probe::get_config_map(own), write, probe::get_config_map(own), list]);
        let host = ns.probe(&Probe::widgets().reconcile(script)).via(&proxy).args(["--watch-timeout", "4s"]).start();

        let keys = ["spared", "struck"];
        for edit in 0..EDITS {
            let widgets = keys.map(|name| {
                let mut widget = probe::widget(name);
                widget["spec"]["edit"] = edit.into();
                ns.apply(widget)
            });
            for (name, widget) in keys.into_iter().zip(widgets) {
                host.wait_for_run(name, |run| run.saw(&widget) && run.result(1)["ok"].is_object());
            }
        }
        keys.into_iter().for_each(|name| check(name, &host.runs(name)));
    });
}

fn check(name: &str, runs: &[Run]) {
    let mut written = 0;
    for run in runs {
        for (step, answer) in (0..4).filter_map(|step| Some((step, run.result(step).get("ok")?))) {
            let listed = |name: &str| items(answer).iter().find(|object| object["metadata"]["name"] == name);
            assert!(!answer.is_array() || listed("witness").is_some(), "a list was partial: {run:#?}");
            let seen = version(listed(name).unwrap_or(answer));
            assert!(seen >= written, "{name} read version {seen} after writing {written}: {run:#?}");
            if step == 1 {
                written = seen;
            }
        }
    }
    assert!(written > 0);
}
