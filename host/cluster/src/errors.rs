//! Classifies the API server's errors, and words them as the contract's, with a remedy where there is one.

use serde_json::Value;
use trimtab_core::access::{Request, Rule};
use trimtab_core::text::clip;
use trimtab_core::{ApiError, ApiErrorKind, Error, OutageId, reason, token};

use super::Api;

pub(super) fn unknown_kind(what: &str) -> Error {
    Error::refusal(
        reason::UNKNOWN_KIND,
        format!(
            "the cluster does not serve {what}. Check the spelling, or install its CRD; for one that a module defines: \
             trimtab manifests MODULE --crds | kubectl apply -f -"
        ),
    )
}

pub(super) fn no_reply(why: String) -> ApiError {
    let error = Error::unavailable(format!("cannot reach the API server: {why}"));
    ApiError { error, kind: ApiErrorKind::Other, may_have_landed: true }
}

/// How the API server and the usual validators say that a field may not change.
const IMMUTABLE: [&str; 5] =
    ["immutable", "cannot change roleRef", "may not change", "updates to statefulset spec", "pod updates may not"];

/// The API server tells some failures apart only by their wording.
fn classify(code: u16, message: &str, status: &Value) -> ApiErrorKind {
    match code {
        400 => ApiErrorKind::BadRequest,
        403 if message.ends_with("because it is being terminated") => ApiErrorKind::NamespaceTerminating,
        403 => ApiErrorKind::Forbidden,
        404 => ApiErrorKind::NotFound,
        409 if message.contains("Apply failed with") => {
            // `conflict with "NAME" using v1`. An applier's name is not followed by `using`.
            let named = message.split("with \"").skip(1).filter_map(|rest| rest.split_once('"'));
            let updaters = named.filter(|(_, rest)| rest.starts_with(" using")).map(|(name, _)| name.into()).collect();
            ApiErrorKind::FieldConflict { updaters }
        }
        409 => ApiErrorKind::Conflict,
        410 => ApiErrorKind::Expired,
        422 if message.contains("metadata.uid") => ApiErrorKind::WrongUid,
        422 if message.contains("Invalid value: \"null\"") => ApiErrorKind::NullRefused,
        422 if IMMUTABLE.iter().any(|words| message.contains(words)) => ApiErrorKind::Immutable,
        422 => {
            let causes = status["details"]["causes"].as_array().into_iter().flatten();
            ApiErrorKind::Invalid { fields: causes.filter_map(|it| it["field"].as_str()).map(Into::into).collect() }
        }
        429 => ApiErrorKind::Throttled { retry_after: None },
        // What is stored cannot be merged with: it has two items of one key, for instance.
        500 if message.contains("failed to create typed live object") => ApiErrorKind::Invalid { fields: [].into() },
        500 => match message.split_once("request to convert CR to an invalid group/version: ") {
            Some((_, rest)) => {
                ApiErrorKind::StaleManagers { api_version: rest.split(' ').next().unwrap_or(rest).into() }
            }
            None => ApiErrorKind::Other,
        },
        _ => ApiErrorKind::Other,
    }
}

/// Says whether the cause lies outside the run, and which cause it is.
fn blame_outside(error: &mut Error, code: u16, kind: &ApiErrorKind, request: Option<&Request>) {
    let named = |words: &str| Some(error.message.split_once(words)?.1.split_once(['"', '\''])?.0);
    let rule = named("admission webhook \"").or(named("failed calling webhook \"")).or(named("AdmissionPolicy '"));
    let place = request.map(|request| (&request.resource.plural, &request.namespace));
    error.outage = match (kind, rule) {
        (_, Some(rule)) => Some(OutageId::of(rule)),
        (ApiErrorKind::Forbidden, _) => Some(OutageId::of(place)),
        (ApiErrorKind::Throttled { .. } | ApiErrorKind::Other, _) if code >= 500 || matches!(code, 401 | 408 | 429) => {
            Some(OutageId::of(reason::UNAVAILABLE))
        }
        _ => None,
    };
    error.is_denial = !error.refusal && (rule.is_some() || *kind == ApiErrorKind::Forbidden);
}

pub(super) fn from_status(code: u16, body: &str, request: Option<&Request>, api: &Api) -> ApiError {
    let body = &*token::redact(body);
    let status: Value = serde_json::from_str(body).unwrap_or_default();
    let text = |key: &str| status[key].as_str().filter(|text| !text.is_empty());
    let message = clip(text("message").unwrap_or(body.trim()), 4096);
    let mut error = Error::new(text("reason").unwrap_or(reason_for(code)), message);
    let mut kind = classify(code, &error.message, &status);
    let mut may_have_landed = code >= 500 || code == 408;
    match (code, request) {
        (500, _) if error.message.contains("failed to create typed ") => {
            error.reason = reason::INVALID.into();
            may_have_landed = false;
        }
        (500, _) if kind != ApiErrorKind::Other || error.message.contains("failed calling webhook") => {
            may_have_landed = false
        }
        (400, _) if error.message.contains("strict decoding error") => error.reason = reason::INVALID.into(),
        (404, Some(request)) if request.subresource.is_none() && status["details"]["name"].is_null() => {
            error = unknown_kind(&format!("{} {}", request.resource.api_version, request.resource.kind));
            kind = ApiErrorKind::KindNotServed;
        }
        (401, _) => error.message = "the API server refused the host's credentials. Check the kubeconfig".into(),
        (403, _) => {
            let explained = explain_denial(&error.message, request, api);
            error = explained.or_else(|| explain_hidden_rule(&error.message, request?, api)).unwrap_or(error);
        }
        _ if error.message.is_empty() => error.message = format!("the API server answered {code}"),
        _ => {}
    }
    if !error.is(reason::INVALID) || code != 500 {
        blame_outside(&mut error, code, &kind, request);
    }
    error.status = (status["kind"] == "Status").then(|| body.trim().into());
    ApiError { error, kind, may_have_landed }
}

fn reason_for(code: u16) -> &'static str {
    match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => reason::FORBIDDEN,
        404 => reason::NOT_FOUND,
        409 => reason::CONFLICT,
        410 => "Expired",
        413 => "RequestEntityTooLarge",
        422 => reason::INVALID,
        429 => "TooManyRequests",
        500 => "InternalError",
        _ => reason::UNAVAILABLE,
    }
}

/// Rewrites a denial by RBAC. One by a quota or an admission policy already says what it has to.
fn explain_denial(message: &str, request: Option<&Request>, api: &Api) -> Option<Error> {
    let (user, rest) = message.split_once("User \"")?.1.split_once("\" cannot ")?;
    let verb = rest.split(' ').next()?;
    match api.account().filter(|_| verb.starts_with("impersonate")) {
        Some(account) => {
            let rule = Rule::new("", "serviceaccounts", &["get", "impersonate"]).named(&account.name);
            Some(Error::not_granted(
                format!("the host ({user}) may not impersonate {account}"),
                format!("bind this rule to the host in namespace {}: {rule}", account.namespace),
            ))
        }
        None => Some(denial(user, verb, request?, api)),
    }
}

/// Rewrites a denial that is for want of a rule other than the request's own.
fn explain_hidden_rule(message: &str, request: &Request, api: &Api) -> Option<Error> {
    let (group, plural) = (request.resource.group(), &request.resource.plural);
    let why = if let Some((_, rights)) = message.split_once("RBAC permissions not currently held:") {
        let (verb, roles) = if plural.ends_with("bindings") { ("bind", "the role") } else { ("escalate", &**plural) };
        let rights = clip(rights.trim(), 600).replace('\n', ", ");
        format!("it would grant rights that it does not hold itself, {rights}. It needs those, or `{verb}` on {roles}")
    } else if message.contains("cannot set an ownerRef on a resource you can't delete") {
        let rule = Rule::new(group, plural, &["delete"]);
        format!("this cluster lets only those who may delete an object change its owner. It needs {rule}")
    } else if message.contains("cannot set blockOwnerDeletion") {
        "blockOwnerDeletion needs `update` on the owner's `finalizers` subresource on this cluster".into()
    } else {
        return None;
    };
    let who = api.account().map_or_else(|| "the host".into(), ToString::to_string);
    let remedy = "Add that to the module's rules, and apply its `trimtab manifests`";
    Some(Error::refusal(reason::FORBIDDEN, format!("{who} may not write {request}: {why}. {remedy}")))
}

pub(super) fn denial(user: &str, verb: &str, request: &Request, api: &Api) -> Error {
    let (group, resource) = (request.resource.group(), request.rbac_resource());
    let declared = api.declared().iter().filter(|rule| rule.covers(group, &resource) && rule.resource_names.is_empty());
    let mut verbs: Vec<&str> = declared.flat_map(|rule| &rule.verbs).map(String::as_str).chain([verb]).collect();
    verbs.sort_unstable();
    verbs.dedup();
    let role = if request.namespace.is_some() { "Role" } else { "ClusterRole" };
    Error::not_granted(
        format!("{user} may not {verb} {request}: RBAC does not grant it"),
        format!("add this rule to a {role} bound to that user: {}", Rule::new(group, &resource, &verbs)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_that_share_a_status_are_told_apart() {
        let fields = "Apply failed with 3 conflicts: conflicts with \"trimtab/m/c\" using v1:\n- .data.a\n- .data.b\n\
                      conflicts with \"helm\":\n- .data.c";
        for (code, message, kind) in [
            (409, fields, ApiErrorKind::FieldConflict { updaters: ["trimtab/m/c".into()].into() }),
            (409, "the object has been modified", ApiErrorKind::Conflict),
            (422, "metadata.uid: Invalid value: \"a\": field is immutable", ApiErrorKind::WrongUid),
            (422, "spec: Invalid value: \"null\": spec in body must be of type object", ApiErrorKind::NullRefused),
            (
                422,
                "the server rejected our request due to an error in our request",
                ApiErrorKind::Invalid { fields: [].into() },
            ),
            (422, "roleRef: Invalid value: {}: cannot change roleRef", ApiErrorKind::Immutable),
        ] {
            assert_eq!(classify(code, message, &Value::Null), kind);
        }
    }
}
