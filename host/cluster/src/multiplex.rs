//! A client for watches, which share HTTP/2 connections.
//!
//! kube's own speaks HTTP/1.1, where each watch costs both ends a handshake, a socket and its buffers.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

/// Past the server's limit a stream waits in silence, and servers allow at least 100.
const WATCHES_ON_A_CONNECTION: usize = 64;
/// A connection is pinged after this much silence, and given up after as much again.
const PING: Duration = Duration::from_secs(15);

type Connector = HttpsConnector<HttpConnector>;
/// Holds one HTTP/2 connection; or, where the server does not offer that, one connection for each watch.
type Lane = Arc<Client<Connector, Body>>;

/// Each open watch holds its lane, so the references count them.
fn free_lane(lanes: &mut Vec<Lane>, connector: &Connector) -> Lane {
    lanes.iter().find(|lane| Arc::strong_count(lane) <= WATCHES_ON_A_CONNECTION).cloned().unwrap_or_else(|| {
        let mut builder = Client::builder(TokioExecutor::new());
        builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        builder.http2_keep_alive_interval(PING).http2_keep_alive_timeout(PING).http2_keep_alive_while_idle(true);
        let lane = Arc::new(builder.build(connector.clone()));
        lanes.push(lane.clone());
        lane
    })
}

/// Absent behind a proxy, which only kube's client can pass.
pub(super) fn client(config: &kube::Config) -> anyhow::Result<Option<kube::Client>> {
    if config.proxy_url.is_some() {
        return Ok(None);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = &config.tls_server_name {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let (connector, mut lanes) = (tls.enable_http1().enable_http2().wrap_connector(tcp), Vec::new());
    let send = move |request| {
        let lane = free_lane(&mut lanes, &connector);
        async move {
            let response = lane.request(request).await?;
            let hold = move |frame| {
                let _held = &lane;
                frame
            };
            Ok::<_, BoxError>(response.map(|body| body.map_frame(hold)))
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(Some(kube::Client::new(service, &config.default_namespace)))
}
