//! The load. No name is ever used twice, so whatever the host keeps by name piles up.

use std::time::{Duration, Instant};

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests, Platform};

pub const ROUND: Duration = Duration::from_secs(10);
const TICKS_IN_A_ROUND: u32 = 10;
/// How many primaries each of the resident Handlers has.
const POPULATION: u64 = 10;

pub struct Churn<'a> {
    platform: &'a Platform,
    home: Namespace,
    _residents: [Handler; 2],
    /// The number of the next primary.
    serial: u64,
    /// How many Handlers have come and gone.
    pub handlers: u64,
}

/// Each key leaves a finalizer, a child, a subscription to a miss, a gauge and an Event.
fn busy_probe(edition: u64) -> Probe {
    let own = "${/object/metadata/name}";
    let script = json!([
        probe::get_config_map("missing-${/object/metadata/name}"),
        probe::apply_config_map(own, json!({"edition": edition.to_string()})),
        {"op": "gauge", "name": "alive", "labels": {"name": own}, "value": 1},
        {"op": "event", "type": "normal", "reason": "Seen", "message": own},
    ]);
    let probe = Probe::widgets().controller("finalizer", json!("test.trimtab.dev/soak"));
    probe.set("quiet", json!(true)).reconcile(script)
}

/// With no replicas, as Pods would cost the control plane more than all the rest does.
fn app(serial: u64, message: &str) -> Value {
    json!({
        "apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp", "metadata": {"name": format!("app-{serial}")},
        "spec": {"message": message, "replicas": 0},
    })
}

fn widget_name(serial: u64) -> String {
    format!("widget-{serial}")
}

impl<'a> Churn<'a> {
    pub fn start(platform: &'a Platform) -> Self {
        platform.add_module("myapp");
        platform.add_module("pod-logger");
        let home = platform.cluster().namespace();
        let residents =
            [Manifests::of(&home, "myapp", &[]).start(), Manifests::probe(&home, &busy_probe(0), &[]).start()];
        platform.cluster().restart_controller_manager();
        let mut churn = Self { platform, home, _residents: residents, serial: 0, handlers: 0 };
        (0..POPULATION).for_each(|_| churn.turn_over());
        churn
    }

    /// A tenant comes, changes its config and goes, while the residents' objects turn over. Each round ends
    /// with the same things alive, and fails unless all the work was done.
    pub fn round(&mut self, round: u64) {
        let began = Instant::now();
        let tenant = self.platform.cluster().namespace();
        // No resident uses this module, so it is loaded and dropped each time.
        let logger = Manifests::of(&tenant, "pod-logger", &[]).start();
        let visitor = Manifests::probe(&tenant, &busy_probe(0), &[]).start();
        let name = widget_name(round);
        tenant.create(probe::widget(&name));
        tenant.wait_until_present("ConfigMap", &name);
        visitor.change(json!({"config": busy_probe(1).config()}));
        tenant.wait_for("ConfigMap", &name, |child| child["data"]["edition"] == "1");
        tenant.delete("Widget", &name);
        tenant.wait_until_gone("Widget", &name);
        drop((logger, visitor));
        tenant.delete("Namespace", tenant.name());
        self.handlers += 2;

        for tick in 1..=TICKS_IN_A_ROUND {
            self.turn_over();
            std::thread::sleep((ROUND * tick / TICKS_IN_A_ROUND).saturating_sub(began.elapsed()));
        }
        let newest = self.serial - 1;
        self.home.wait_for("MyApp", &format!("app-{newest}"), is_ready);
        self.home.wait_until_present("ConfigMap", &widget_name(newest));
        self.home.wait_until_gone("Widget", &widget_name(newest - POPULATION));
    }

    /// Adds a primary of each kind, edits one and deletes the oldest.
    fn turn_over(&mut self) {
        self.home.apply(app(self.serial, "new"));
        self.home.create(probe::widget(&widget_name(self.serial)));
        if let Some(oldest) = self.serial.checked_sub(POPULATION) {
            self.home.apply(app(oldest + POPULATION / 2, "edited"));
            self.home.delete("MyApp", &format!("app-{oldest}"));
            self.home.delete("Widget", &widget_name(oldest));
        }
        self.serial += 1;
    }
}
