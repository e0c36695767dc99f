//! A caller that the host cannot identify gets nothing that a webhook reads.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;
use trimtab_tests::webhooks::{creation, on_widgets};

use super::support::*;
use crate::serve::support::{Tenant, step, with};

/// Copies a Secret into the Widget.
fn copier(tenant: &Tenant) -> Probe {
    tenant.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": "aHVzaA=="}}));
    let script = json!([
        with(step("get", "Secret", "s"), json!({"must": true, "quiet": true})),
        {"op": "echo", "quiet": true, "value": {"before": {}, "after": {"spec": {"copy": "${/results/0/ok/data/k}"}}}},
    ]);
    let probe = Probe::widgets().rule("", "secrets", "get").set("mutate", script);
    probe.descriptor("webhooks", json!([on_widgets("main", "mutating")]))
}

fn url_in(manifests: &Manifests) -> String {
    text(&manifests.find("MutatingWebhookConfiguration")["webhooks"][0]["clientConfig"]["url"]).into()
}

fn copied(tenant: &Tenant) -> Result<Value, String> {
    let created = tenant.request("POST", &(tenant.path("Widget", "") + "?dryRun=All"), &probe::widget("w"));
    created.map(|widget| widget["spec"]["copy"].clone()).map_err(|refusal| refusal.message)
}

#[test]
fn only_a_caller_with_the_token_gets_what_a_webhook_reads_and_the_host_shows_it_to_nobody() {
    let (tenant, Shared { certificates, host, .. }) = (tenant(), shared());
    let manifests = wired(&tenant, &copier(&tenant), &[]);
    let (url, handler) = (url_in(&manifests), manifests.clone().start());
    assert_eq!(url, url_in(&wired(&tenant, &copier(&tenant), &[])), "printing again changes the token");
    eventually("the webhook to read", || copied(&tenant).is_ok_and(|copy| copy == "aHVzaA=="));

    let other = wired(&super::support::tenant(), &copier(&tenant), &[]);
    for end in [String::new(), format!("/{}", url_in(&other).rsplit('/').next().unwrap())] {
        let path = format!("/mutate/{}/main{end}", handler.id());
        let reply = certificates.connect(host).post(&path, &creation(&probe::widget("w"), tenant.name()));
        assert!(reply.status == 500 && reply.body.contains("a caller that the host can identify"), "{reply:?}");
    }
    handler.wait_for_no_problem();

    // The API server quotes the URL when it cannot call a webhook.
    tenant.create(probe::widget("w"));
    let broken = json!([{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": null}]);
    let name = text(&manifests.find("MutatingWebhookConfiguration")["metadata"]["name"]);
    let script =
        json!([{"op": "create", "must": true, "object": probe::widget("child"), "options": {"ownership": "none"}}]);
    tenant.request("PATCH", &tenant.path("MutatingWebhookConfiguration", name), &broken).unwrap();
    let token = url.rsplit('/').next().unwrap();
    eventually("the call to fail", || copied(&tenant).is_err_and(|why| why.contains(token)));
    handler.change(json!({"config": {"reconcile": script}}));
    assert_contains(text(&host.wait_for_failure(&tenant.key("w"))["error"]), &["failed calling webhook"]);
    let shown = [json!(host.logs()).to_string(), host.metrics().text, handler.get().to_string()];
    assert!(shown.iter().all(|text| !text.contains(token)));
}

#[test]
fn a_new_key_drops_no_request_and_a_handler_with_no_token_says_why_its_webhook_cannot_read() {
    let tenant = tenant();
    let handler = wired(&tenant, &copier(&tenant), &[]).start();
    eventually("the webhook to read", || copied(&tenant).is_ok_and(|copy| copy.is_string()));
    let key = tenant.file("key", "\u{feff}another key, of enough bytes\r\n");
    let manifests = wired(&tenant, &copier(&tenant), &["--webhook-key", &key]);
    std::thread::scope(|scope| {
        let change = scope.spawn(|| manifests.objects.iter().for_each(|object| _ = tenant.apply(object.clone())));
        while !change.is_finished() {
            assert_eq!(copied(&tenant), Ok("aHVzaA==".into()));
        }
    });

    let mut configuration = manifests.find("MutatingWebhookConfiguration").clone();
    configuration["webhooks"][0]["clientConfig"]["url"] = url_in(&manifests).rsplit_once('/').unwrap().0.into();
    tenant.apply(configuration);
    handler.change(json!({"webhooks": null})).wait_for("Running");
    eventually("the read to be refused", || copied(&tenant).is_err_and(|why| why.contains("trimtab manifests")));
    assert_eq!(handler.wait_for_problem("token")["reason"], "WebhookCannotRead");
}

#[test]
fn a_configuration_that_a_new_version_leaves_behind_blocks_nothing() {
    let tenant = tenant();
    let handler = wired(&tenant, &copier(&tenant), &[]).start();
    eventually("the webhook to read", || copied(&tenant).is_ok_and(|copy| copy.is_string()));
    handler.change(json!({"config": {"descriptor": {"webhooks": []}}})).wait_for("Running");
    assert_eq!(copied(&tenant), Ok(Value::Null));
}
