//! A request to the API server, as the audit log or the proxy saw it, and a way to pick some out.

use std::sync::Arc;

use serde_json::Value;

/// Text that does not apply is empty.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Kubernetes' verb: `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural, such as `configmaps`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    /// Who sent it. Only the audit log knows.
    pub user: String,
    pub impersonated: String,
    /// The API server's status code, once it has answered.
    pub code: Option<u16>,
    /// When it came in, by this machine's clock.
    pub received: jiff::Timestamp,
    /// The rest is known only to the proxy.
    pub headers: http::HeaderMap,
    pub version: http::Version,
    /// `null` unless it is JSON.
    pub body: Value,
    /// The events of a watch that have been passed on.
    pub events: Vec<Value>,
}

impl Request {
    /// Whether it asks to change an object. Reviews and dry runs do not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.resource.ends_with("reviews")
            && !self.uri.contains("dryRun=")
    }
}

type Test = Arc<dyn Fn(&Request) -> bool + Send + Sync>;

/// Picks out requests: `Match::verb("patch").resource("configmaps").name("web")`.
#[derive(Clone, Default)]
pub struct Match(Vec<Test>);

impl Match {
    pub fn any() -> Self {
        Self::default()
    }

    /// See [`Request::is_write`].
    pub fn writes() -> Self {
        Self::any().and(Request::is_write)
    }

    pub fn verb(verb: &str) -> Self {
        Self::any().field(verb, |request| &request.verb)
    }

    /// A plural. It covers the subresources too.
    pub fn resource(self, resource: &str) -> Self {
        self.field(resource, |request| &request.resource)
    }

    /// With `""`, the object itself.
    pub fn subresource(self, subresource: &str) -> Self {
        self.field(subresource, |request| &request.subresource)
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.field(namespace, |request| &request.namespace)
    }

    pub fn name(self, name: &str) -> Self {
        self.field(name, |request| &request.name)
    }

    pub fn user(self, user: &str) -> Self {
        self.field(user, |request| &request.user)
    }

    /// With `""`, requests that impersonate nobody.
    pub fn impersonated(self, user: &str) -> Self {
        self.field(user, |request| &request.impersonated)
    }

    pub fn and(mut self, test: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        self.0.push(Arc::new(test));
        self
    }

    pub fn matches(&self, request: &Request) -> bool {
        self.0.iter().all(|test| test(request))
    }

    fn field(self, expected: &str, field: fn(&Request) -> &String) -> Self {
        let expected = expected.to_owned();
        self.and(move |request| *field(request) == expected)
    }
}
