//! The HTTP clients for one set of credentials.
//!
//! Watches share HTTP/2 connections: over HTTP/1.1 each would cost both ends a handshake, a socket and its buffers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use parking_lot::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder};
use trimtab_net::client::Dialer;
use trimtab_net::tls;

use super::Body;
use super::credentials::Secrets;
use super::encode::FencedBody;
use super::kubeconfig::Settings;

/// Past the server's limit a stream waits in silence, and servers allow at least 100.
const WATCHES_ON_A_CONNECTION: usize = 64;
/// A connection is pinged after this much silence, and given up after as much again.
const PING: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Service = BoxCloneSyncService<Request<FencedBody>, Response<Body>, BoxError>;
/// Holds one HTTP/2 connection; or over HTTP/1.1, one for each request under way.
type Lane = Arc<Client<HttpsConnector<Dialer>, FencedBody>>;

pub(super) struct Clients {
    pub requests: Service,
    pub watches: Service,
}

impl Clients {
    pub fn new(Settings { config, proxy }: &Settings, secrets: &Secrets) -> Result<Self> {
        let mut config = config.clone();
        let user = &mut config.auth_info;
        (user.token, user.token_file, user.exec) = (secrets.token.clone().map(Into::into), None, None);
        (user.client_certificate, user.client_certificate_data) = (None, None);
        (user.client_key, user.client_key_data) = (None, None);
        let mut tls = config.rustls_client_config()?;
        if let Some(identity) = &secrets.identity {
            tls::identify(&mut tls, identity)?;
        }
        let name = config.tls_server_name.clone().map(TryInto::try_into).transpose()?;
        let connector = || {
            let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
            match name.clone() {
                Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)).enable_http1(),
                None => builder.enable_http1(),
            }
        };
        let dialer = Dialer { check: None, connect_timeout: Some(CONNECT_TIMEOUT), proxy: proxy.clone() };
        let requests = lane(connector().wrap_connector(dialer.clone()));
        let (multiplexed, lanes) = (connector().enable_http2().wrap_connector(dialer), Mutex::new(Vec::<Lane>::new()));
        // Each open watch holds its lane, so the references count them.
        let free_lane = move || {
            let mut lanes = lanes.lock();
            lanes.iter().find(|lane| Arc::strong_count(lane) <= WATCHES_ON_A_CONNECTION).cloned().unwrap_or_else(|| {
                let lane = lane(multiplexed.clone());
                lanes.push(lane.clone());
                lane
            })
        };
        Ok(Self { requests: service(&config, move || requests.clone())?, watches: service(&config, free_lane)? })
    }
}

fn lane(connector: HttpsConnector<Dialer>) -> Lane {
    let mut builder = Client::builder(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
    builder.http2_keep_alive_interval(PING).http2_keep_alive_timeout(PING).http2_keep_alive_while_idle(true);
    Arc::new(builder.build(connector))
}

fn service(config: &Config, choose_lane: impl Fn() -> Lane + Send + Sync + 'static) -> Result<Service> {
    let choose_lane = Arc::new(choose_lane);
    let send = move |request| {
        let lane = choose_lane();
        async move {
            let response = lane.request(request).await?;
            let hold = move |frame| {
                let _held = &lane;
                frame
            };
            Ok::<_, BoxError>(response.map(|body| body.map_frame(hold).map_err(BoxError::from).boxed_unsync()))
        }
    };
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    Ok(BoxCloneSyncService::new(layers.layer(config.extra_headers_layer()?).service_fn(send)))
}
