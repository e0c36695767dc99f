//! Reads a request as the API server would.

use http::Method;

use crate::{Request, text};

pub fn parse(head: &http::request::Parts, body: &[u8]) -> Request {
    let segments: Vec<&str> = head.uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
    let rest = match segments.as_slice() {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    let (namespace, rest) = match rest {
        ["namespaces", _, "status" | "finalize"] => ("", rest),
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", rest),
    };
    let [resource, name, subresource] = [0, 1, 2].map(|index| rest.get(index).copied().unwrap_or_default());
    let mut query = head.uri.query().unwrap_or_default().split('&');
    let verb = match head.method {
        Method::GET if query.any(|pair| matches!(pair, "watch=true" | "watch=1")) => "watch",
        Method::GET if name.is_empty() && !resource.is_empty() => "list",
        Method::POST => "create",
        Method::PUT => "update",
        ref other => other.as_str(),
    };
    let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    let impersonated = head.headers.get("impersonate-user").and_then(|user| user.to_str().ok());
    Request {
        verb: verb.to_lowercase(),
        resource: resource.into(),
        subresource: subresource.into(),
        namespace: namespace.into(),
        name: if name.is_empty() { text(&body["metadata"]["name"]) } else { name }.into(),
        uri: head.uri.to_string(),
        impersonated: impersonated.unwrap_or_default().into(),
        received: jiff::Timestamp::now(),
        version: head.version,
        headers: head.headers.clone(),
        body,
        ..Request::default()
    }
}
