//! Puts a request on the wire.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::future::BoxFuture;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Response};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::resource::base_path;

use super::{Account, Api, multiplex};
use trimtab_telemetry::metrics;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone, Copy)]
pub(super) enum Query<'a> {
    Resource(&'a Request),
    /// A discovery document, by its path.
    Discovery(&'a str),
}

/// A real API server, or the one in memory that `render` uses. The error says why no reply came.
pub(super) trait Transport: Send + Sync {
    fn send<'a>(
        &'a self,
        query: Query<'a>,
        account: Option<&'a Account>,
    ) -> BoxFuture<'a, Result<Response<Body>, String>>;

    /// What to say of a kind that it does not serve.
    fn unknown_kind(&self, what: &str) -> trimtab_core::Error {
        super::errors::unknown_kind(what)
    }
}

pub struct Connection {
    pub api: Api,
    /// The kubeconfig's namespace, or the Pod's.
    pub namespace: String,
    /// Whether the kubeconfig itself impersonates someone.
    pub impersonates: bool,
}

/// Reads the given kubeconfig, else `$KUBECONFIG` or `~/.kube/config`, else the Pod's account.
pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Connection> {
    let options = KubeConfigOptions { context: context.map(Into::into), ..Default::default() };
    let mut config = match kubeconfig {
        Some(path) => {
            let failed = || format!("cannot use the kubeconfig {}", path.display());
            let file = Kubeconfig::read_from(path).with_context(failed)?;
            kube::Config::from_custom_kubeconfig(file, &options).await.with_context(failed)?
        }
        None if context.is_some() => {
            kube::Config::from_kubeconfig(&options).await.context("cannot use that --context")?
        }
        None => kube::Config::infer().await.map_err(|error| {
            anyhow::anyhow!(
                "found no cluster. Pass --kubeconfig, set KUBECONFIG, or start a local one with `trimtab dev` ({error})"
            )
        })?,
    };
    // kube would repeat any request, a POST too, for minutes.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("trimtab/", env!("CARGO_PKG_VERSION")))));
    let (namespace, impersonates) = (config.default_namespace.clone(), config.auth_info.impersonate.is_some());
    let host = config.cluster_url.authority().map(ToString::to_string).unwrap_or_default();
    let unusable = "cannot use the kubeconfig's credentials";
    let client = kube::Client::try_from(config.clone()).context(unusable)?;
    let watches = multiplex::client(&config).context(unusable)?.unwrap_or_else(|| client.clone());
    Ok(Connection { api: Api::new(Arc::new(Https { client, watches, host })), namespace, impersonates })
}

struct Https {
    client: kube::Client,
    watches: kube::Client,
    host: String,
}

fn url(request: &Request) -> String {
    let mut url = base_path(&request.resource.api_version);
    let namespace = request.namespace.iter().flat_map(|namespace| ["namespaces", namespace]);
    let rest = [Some(&request.resource.plural), request.name.as_ref(), request.subresource.as_ref()];
    for segment in namespace.chain(rest.into_iter().flatten().map(String::as_str)) {
        url.push('/');
        url.extend(utf8_percent_encode(segment, SEGMENT));
    }
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs((request.verb == Verb::Watch).then_some(("watch", "true"))).extend_pairs(&request.query);
    match query.finish() {
        query if query.is_empty() => url,
        query => format!("{url}?{query}"),
    }
}

fn encode(query: Query<'_>, account: Option<&Account>) -> http::Result<http::Request<Body>> {
    const JSON: &str = "application/json";
    let mut builder = http::Request::builder();
    if let Some(account) = account {
        builder = builder.header("Impersonate-User", account.to_string());
    }
    let request = match query {
        Query::Discovery(path) => return builder.uri(path).header(ACCEPT, JSON).body(Body::empty()),
        Query::Resource(request) => request,
    };
    let (method, content_type) = match request.verb {
        Verb::Get | Verb::List | Verb::Watch => (Method::GET, JSON),
        Verb::Create => (Method::POST, JSON),
        Verb::Update => (Method::PUT, JSON),
        Verb::Delete => (Method::DELETE, JSON),
        Verb::Apply { .. } => (Method::PATCH, "application/apply-patch+yaml"),
        Verb::Patch(PatchType::Merge) => (Method::PATCH, "application/merge-patch+json"),
        Verb::Patch(PatchType::Json) => (Method::PATCH, "application/json-patch+json"),
        Verb::Patch(PatchType::Strategic) => (Method::PATCH, "application/strategic-merge-patch+json"),
    };
    let accept = match (request.metadata_only, request.verb) {
        (false, _) => JSON,
        (true, Verb::List) => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
        (true, _) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
    };
    let builder = builder.method(method).uri(url(request)).header(ACCEPT, accept).header(CONTENT_TYPE, content_type);
    builder.body(request.body.clone().into_bytes().into())
}

impl Transport for Https {
    fn send<'a>(
        &'a self,
        query: Query<'a>,
        account: Option<&'a Account>,
    ) -> BoxFuture<'a, Result<Response<Body>, String>> {
        Box::pin(async move {
            let request = encode(query, account).map_err(|error| error.to_string())?;
            let method = request.method().clone();
            let is_watch = matches!(query, Query::Resource(request) if request.verb == Verb::Watch);
            let response = if is_watch { &self.watches } else { &self.client }.send(request).await;
            let status = response.as_ref().ok().map(Response::status);
            let code = status.as_ref().map_or("<error>", http::StatusCode::as_str);
            metrics::REST_REQUESTS.with_label_values(&[code, &self.host, method.as_str()]).inc();
            response.map_err(|error| format!("{} ({})", anyhow::Error::from(error).root_cause(), self.host))
        })
    }
}
