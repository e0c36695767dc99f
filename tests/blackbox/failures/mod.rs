//! A failure shows where its user looks.

mod handlers;
mod objects;

use trimtab_tests::prelude::*;

fn fail(reason: &str, message: &str) -> Value {
    json!({"op": "fail", "reason": reason, "message": message, "retry": "on-change"})
}

/// Makes the namespace refuse every new Service. No quota controller runs here, so this fills in the status.
fn allow_no_services(ns: &Namespace) {
    let none = json!({"services": "0"});
    ns.create(
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": none}}),
    );
    ns.patch_status("ResourceQuota", "none", json!({"hard": none, "used": none}));
    let rehearsal = ns.path("Service", "") + "?dryRun=All";
    eventually("the quota to hold", || ns.request("POST", &rehearsal, &crate::lifecycle::steps::service("s")).is_err());
}
