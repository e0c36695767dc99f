//! An AdmissionReview.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use trimtab_core::descriptor::Webhook;
use trimtab_core::text::{clip, one_line};
use trimtab_core::{Error, Name, Result, json};

use super::{bad_request, patch};
use trimtab_engine::Invocation;

/// The API server takes 3 MiB.
const MAX_OBJECT_BYTES: usize = 4 << 20;
const MAX_VIOLATIONS: usize = 100;
const MAX_WARNINGS: usize = 32;
const MAX_TEXT_BYTES: usize = 1024;

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    uid: String,
    kind: Kind,
    operation: String,
    #[serde(default)]
    sub_resource: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Kind {
    #[serde(default)]
    group: String,
    version: String,
    kind: String,
}

#[derive(Default)]
pub struct Decision {
    uid: String,
    name: String,
    /// Each is a field's path and a message.
    pub violations: Vec<(String, String)>,
    pub warnings: Vec<String>,
    pub patch: json_patch::Patch,
}

impl Decision {
    pub fn refusal(&self) -> Option<String> {
        let line = |(field, message): &(String, String)| {
            if field.is_empty() { message.clone() } else { format!("{field}: {message}") }
        };
        (!self.violations.is_empty()).then(|| self.violations.iter().map(line).collect::<Vec<_>>().join("; "))
    }
}

fn shown(text: &str) -> String {
    clip(&one_line(&clip(text, MAX_TEXT_BYTES)), MAX_TEXT_BYTES).into()
}

/// Why the request is none of this webhook's business, though it is of its kind.
fn exemption(invocation: &Invocation, webhook: &Webhook, head: &Head<'_>) -> Option<&'static str> {
    // A request about a Namespace names it as its namespace too.
    let is_namespace = webhook.admits.group().is_empty() && webhook.admits.kind == "Namespace";
    let namespace = Some(head.namespace.as_str()).filter(|namespace| !namespace.is_empty() && !is_namespace);
    if !invocation.served().scope().contains(namespace) {
        return Some("is outside its Handler's namespaces");
    }
    let is_declared = head.sub_resource.is_empty() && webhook.operations.iter().any(|it| it.name() == head.operation);
    (!is_declared).then_some("is not of an operation that it declares")
}

/// Judges an AdmissionRequest.
pub async fn review(invocation: &mut Invocation, webhook: &Webhook, request: &str) -> Result<Decision> {
    let head: Head<'_> =
        serde_json::from_str(request).map_err(|why| bad_request(format!("not an AdmissionRequest: {why}")))?;
    let (Kind { group, version, kind }, admits) = (&head.kind, &webhook.admits);
    if (group.as_str(), version.as_str(), kind) != (admits.group(), admits.version(), &admits.kind) {
        return Err(bad_request(format!(
            "the webhook {} is for {} {} alone. Apply `trimtab manifests` again",
            webhook.name, admits.api_version, admits.kind
        )));
    }
    let decision = Decision { uid: head.uid.clone(), name: head.name.clone(), ..Decision::default() };
    if let Some(why) = exemption(invocation, webhook, &head) {
        let warning =
            format!("the webhook {} did not run: the request {why}. Apply `trimtab manifests` again", webhook.name);
        return Ok(Decision { warnings: vec![warning], ..decision });
    }
    let name = Name::new(&clip(&head.namespace, 253), &clip(&head.name, 253));
    let judgement = invocation.admit(webhook, request, name).await?;
    let mut decision = Decision {
        violations: judgement
            .violations
            .iter()
            .take(MAX_VIOLATIONS)
            .map(|(field, why)| (shown(field), shown(why)))
            .collect(),
        warnings: judgement.warnings.iter().take(MAX_WARNINGS).map(|warning| shown(warning)).collect(),
        ..decision
    };
    let original = head.object.map_or("null", RawValue::get);
    if let Some((before, after)) =
        judgement.change.filter(|(before, after)| before.as_deref().unwrap_or(original) != after)
    {
        let texts = [original, original, before.as_deref().unwrap_or_default(), &after, &after];
        if texts[2].len().max(after.len()) > MAX_OBJECT_BYTES {
            return Err(Error::invalid(format!("mutate gave an object of more than {} MiB", MAX_OBJECT_BYTES >> 20)));
        }
        let (size, original) = (texts.iter().map(|text| json::tree_size(text.as_bytes())).sum(), original.to_owned());
        decision.patch = invocation.compute(size, move || patch::of(&original, before.as_deref(), &after)).await??;
    }
    Ok(decision)
}

fn request_in(body: &str) -> Result<&str> {
    let asked: Review<'_> =
        serde_json::from_str(body).map_err(|why| bad_request(format!("not an AdmissionReview: {why}")))?;
    Ok(asked.request.get())
}

fn reply(response: Value) -> String {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string()
}

/// Lets a request through that no guest has seen.
pub(super) fn allow(body: &str, warning: &str) -> Result<String> {
    let uid = json::member(request_in(body)?, "uid").and_then(json::text);
    Ok(reply(json!({"uid": uid, "allowed": true, "warnings": [warning]})))
}

pub(super) async fn answer(invocation: &mut Invocation, webhook: &Webhook, body: &str) -> Result<String> {
    let decision = review(invocation, webhook, request_in(body)?).await?;
    let mut response =
        json!({"uid": decision.uid, "allowed": decision.violations.is_empty(), "warnings": decision.warnings});
    if let Some(message) = decision.refusal() {
        let causes = decision
            .violations
            .iter()
            .map(|(field, why)| json!({"reason": "FieldValueInvalid", "field": field, "message": why}));
        let (admits, causes) = (&webhook.admits, causes.collect::<Value>());
        let details = json!({"group": admits.group(), "kind": admits.kind, "name": decision.name, "causes": causes});
        response["status"] =
            json!({"status": "Failure", "code": 422, "reason": "Invalid", "message": message, "details": details});
    } else if !decision.patch.is_empty() {
        (response["patchType"], response["patch"]) =
            ("JSONPatch".into(), STANDARD.encode(decision.patch.to_string()).into());
    }
    Ok(reply(response))
}
