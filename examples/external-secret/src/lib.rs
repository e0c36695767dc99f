//! An `ExternalSecret` keeps the Secret of its own name in step with an entry in a Vault-style store.

mod store;

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::SignedDuration;
use trimtab_sdk::prelude::*;

use store::Store;

/// A label by which a Secret's owner lets ExternalSecrets use it as a token, if it is `true`.
const TOKEN_LABEL: &str = "secrets.example.com/token";
/// The longest wait after a failure. A back-off would grow past the refresh interval.
const RETRY: Duration = Duration::from_secs(30);

#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "secrets.example.com", version = "v1", kind = "ExternalSecret")]
#[kube(namespaced, status = "ExternalSecretStatus")]
#[kube(
    doc = "Keeps the Secret of the same name in step with an entry in a store.",
    printcolumn = r#"{"name":"Path","type":"string","jsonPath":".spec.path"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ExternalSecretSpec {
    /// The entry's path under the store's mount, such as team/database.
    path: String,
    /// A Secret of this namespace with the key token, labelled secrets.example.com/token=true.
    token_secret: String,
    /// How often the store is read, such as 90s or 1h30m.
    #[schemars(with = "String", pattern(r"^([0-9]+h)?([0-9]+m)?([0-9]+s)?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "duration(self) >= duration('1s')",
        "message": "the store is read at most once a second",
    }]))]
    refresh_interval: SignedDuration,
}

// There is no time of the last refresh: it would cost a write each interval, and that write a run.
#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
pub struct ExternalSecretStatus {
    #[serde(default)]
    conditions: Vec<Condition>,
}

trimtab_sdk::export!(module);

fn module(store: Store) -> Result<Module> {
    let (host, port) = store.endpoint()?;
    let controller = Controller::new(reconcile)
        .failure_condition("Ready")
        .ignore_status_changes()
        .allows::<Secret>(&["get", "list", "watch", "create", "patch"]);
    Ok(Module::new("external-secret").egress(host, port).controller(controller))
}

fn reconcile(cx: &Context, external: &ExternalSecret) -> Result<()> {
    let interval = external.spec.refresh_interval.unsigned_abs();
    // A failure leaves the Secret as it is: an outage of the store must not take workloads with it.
    refresh(cx, external).map_err(|error| error.retry_after(interval.min(RETRY)))?;
    // The store cannot be watched. The token and the Secret are, because this run touched them.
    cx.requeue_after(interval);
    cx.set_condition(Condition::ready("Synced", "the Secret matches the store"))
}

fn refresh(cx: &Context, external: &ExternalSecret) -> Result<()> {
    let token = token(cx, &external.spec.token_secret)?;
    let data = cx.config::<Store>()?.read(cx, &external.spec.path, &token)?;
    let metadata = ObjectMeta { name: Some(external.name_any()), ..Default::default() };
    cx.apply(&Secret { metadata, data: Some(data), ..Default::default() })?;
    Ok(())
}

/// Without the label, whoever can create an ExternalSecret could have any Secret sent to the store.
fn token(cx: &Context, name: &str) -> Result<String> {
    let secret = cx.get::<Secret>(name)?;
    let offered = secret.filter(|secret| secret.labels().get(TOKEN_LABEL).is_some_and(|value| value == "true"));
    let text = offered.and_then(|secret| String::from_utf8(secret.data?.remove("token")?.0).ok());
    // A token that came from a file often has a line end, and may have a byte order mark.
    let token = text.as_deref().unwrap_or_default().trim_start_matches('\u{feff}').trim();
    if token.is_empty() {
        let message = format!("Secret {name} must exist, hold the key token and have the label {TOKEN_LABEL}=true");
        return Err(Error::new("NoToken", message));
    }
    Ok(token.into())
}

#[cfg(test)]
mod tests;
