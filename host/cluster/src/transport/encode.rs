//! A request as HTTP.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use http_body_util::Full;
use hyper::body::{Body, Frame, SizeHint};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower::BoxError;
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::resource::base_path;

use super::Query;
use crate::Account;
use crate::lease::Fence;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// A write may wait long for credentials or a connection, so its fence is looked at again as its body leaves.
pub(super) struct FencedBody(pub Full<Bytes>, pub Option<Arc<Fence>>);

impl Body for FencedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.1.take().is_some_and(|fence| !fence.is_open()) {
            return Poll::Ready(Some(Err(crate::lease::LOST.into())));
        }
        Pin::new(&mut self.0).poll_frame(cx).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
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

pub(super) fn encode(query: Query<'_>, account: Option<&Account>) -> http::Result<http::Request<Bytes>> {
    const JSON: &str = "application/json";
    let mut builder = http::Request::builder();
    if let Some(account) = account {
        builder = builder.header("Impersonate-User", account.to_string());
    }
    let request = match query {
        Query::Discovery(path) => return builder.uri(path).header(ACCEPT, JSON).body(Bytes::new()),
        Query::Resource(request) => request,
    };
    let (method, content_type) = match request.verb {
        Verb::Get | Verb::List | Verb::Watch | Verb::Connect => (Method::GET, JSON),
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
    if request.verb == Verb::Connect {
        builder = crate::pods::websocket_headers(request)
            .into_iter()
            .fold(builder, |it, (name, value)| it.header(name, value));
    }
    let builder = builder.method(method).uri(url(request)).header(ACCEPT, accept).header(CONTENT_TYPE, content_type);
    builder.body(request.body.clone().into())
}
