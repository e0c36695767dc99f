//! The API server's errors, as the contract's, with a remedy where there is one.

use serde_json::Value;
use trimtab_core::access::{Request, Rule};
use trimtab_core::text::clip;
use trimtab_core::{Error, reason, token};

use super::Api;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub struct ApiError {
    pub error: Error,
    /// The HTTP status, or 0 if there was none.
    pub code: u16,
    /// If this was a write, it may have landed.
    pub in_doubt: bool,
}

impl From<ApiError> for Error {
    fn from(failure: ApiError) -> Self {
        failure.error
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self::unsent(error)
    }
}

pub(super) fn unknown_kind(what: &str) -> Error {
    Error::refusal(
        reason::UNKNOWN_KIND,
        format!(
            "the cluster does not serve {what}. Check the spelling, or install its CRD; for one that a module defines: \
             trimtab manifests MODULE --crds | kubectl apply -f -"
        ),
    )
}

impl ApiError {
    pub fn unsent(error: Error) -> Self {
        Self { error, code: 0, in_doubt: false }
    }

    pub(super) fn no_reply(why: String) -> Self {
        Self { error: Error::unavailable(format!("cannot reach the API server: {why}")), code: 0, in_doubt: true }
    }

    /// The object is not there; as against its kind, of which another version may still serve it.
    pub fn is_not_found(&self) -> bool {
        self.code == 404 && !self.error.is(reason::UNKNOWN_KIND)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.error.message.contains(text)
    }

    pub(super) fn from_status(code: u16, body: &str, request: Option<&Request>, api: &Api) -> Self {
        let body = &*token::redact(body);
        let status: Value = serde_json::from_str(body).unwrap_or_default();
        let text = |key: &str| status[key].as_str().filter(|text| !text.is_empty());
        let message = clip(text("message").unwrap_or(body.trim()), 4096);
        let mut error = Error::new(text("reason").unwrap_or(reason_for(code)), message);
        let mut in_doubt = code >= 500 || code == 408;
        match (code, request) {
            (500, _) if error.message.contains("failed to create typed patch object") => {
                (error.reason, in_doubt) = (reason::INVALID.into(), false);
            }
            (400, _) if error.message.contains("strict decoding error") => error.reason = reason::INVALID.into(),
            (404, Some(request)) if request.subresource.is_none() && status["details"]["name"].is_null() => {
                error = unknown_kind(&format!("{} {}", request.resource.api_version, request.resource.kind));
            }
            (401, _) => error.message = "the API server refused the host's credentials. Check the kubeconfig".into(),
            (403, _) => error = explain_denial(&error.message, request, api).unwrap_or(error),
            _ if error.message.is_empty() => error.message = format!("the API server answered {code}"),
            _ => {}
        }
        error.status = (status["kind"] == "Status").then(|| body.trim().into());
        Self { error, code, in_doubt }
    }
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
    match api.account().filter(|_| verb == "impersonate") {
        Some(account) => Some(Error::refusal(
            reason::FORBIDDEN,
            format!(
                "the host ({user}) may not impersonate {account}. Apply `trimtab manifests`, or bind this rule to \
                 the host in namespace {}: {}",
                account.namespace,
                Rule::new("", "serviceaccounts", &["get", "impersonate"]).named(&account.name)
            ),
        )),
        None => Some(denial(user, verb, request?, api)),
    }
}

pub(super) fn denial(user: &str, verb: &str, request: &Request, api: &Api) -> Error {
    let (group, resource) = (request.resource.group(), request.rbac_resource());
    let declared = api.declared().iter().filter(|rule| rule.covers(group, &resource) && rule.resource_names.is_empty());
    let mut verbs: Vec<&str> = declared.flat_map(|rule| &rule.verbs).map(String::as_str).chain([verb]).collect();
    verbs.sort_unstable();
    verbs.dedup();
    let role = if request.namespace.is_some() { "Role" } else { "ClusterRole" };
    Error::refusal(
        reason::FORBIDDEN,
        format!(
            "{user} may not {verb} {request}: RBAC does not grant it. Apply `trimtab manifests`, or add this rule to a \
             {role} bound to that user: {}",
            Rule::new(group, &resource, &verbs)
        ),
    )
}
