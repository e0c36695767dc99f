//! HTTP requests, new connections, and TLS on them.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use trimtab_cluster::builtin;
use trimtab_core::access::{ClusterHost, Endpoint, Protocol};
use trimtab_core::options::{Connect, StartTls};
use trimtab_core::text::clip;
use trimtab_core::{Error, Name, Result, Shape, reason};
use trimtab_net::stream::{self, Stream};
use trimtab_sandbox::{HttpRequest, HttpResponse, Reply};

use super::Run;
use super::connections::{BUFFER_BYTES, Connection};
use crate::egress::{self, CONNECT_TIMEOUT};

/// Names the Secret with a request's client certificate. It is not sent.
const CERTIFICATE_HEADER: &str = "trimtab-client-certificate";

/// Fails with `Timeout` if `work` takes longer.
pub(super) async fn within<T>(limit: Duration, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::new("Timeout", format!("{what} took more than {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

pub(super) fn milliseconds(count: Option<u32>) -> Option<Duration> {
    count.map(|count| Duration::from_millis(count.into()))
}

impl Run {
    /// What happens inside a Pod or over a connection cannot be rehearsed.
    pub(super) fn require_live(&self, what: &str) -> Result<()> {
        let why = || Error::new(reason::FORBIDDEN, format!("render and a dry run cannot {what}. Use `trimtab dev`"));
        self.engine.settings.policy.allows_side_effects().then_some(()).ok_or_else(why)
    }

    pub(super) async fn http(&self, mut request: HttpRequest) -> Result<HttpResponse> {
        let endpoint = egress::admit(&self.installation().egress, &request)?;
        if !self.engine.settings.policy.allows_side_effects()
            && !matches!(*request.method(), Method::GET | Method::HEAD)
        {
            return Err(Error::new(
                reason::FORBIDDEN,
                format!("render and a dry run send only GET and HEAD requests, and this one to {endpoint} is neither"),
            ));
        }
        let _slot = self.http_slots.acquire().await;
        let secret = request.headers_mut().remove(CERTIFICATE_HEADER);
        let secret = secret.as_ref().map(|name| String::from_utf8_lossy(name.as_bytes()));
        let client = self.egress_client(None, secret.as_deref()).await?;
        self.client().throttle().await?;
        self.engine.on_io(egress::send(client, endpoint, request)).await?
    }

    pub(super) async fn connect(&self, host: &str, port: u16, options: Connect) -> Result<Reply> {
        self.require_live("open a connection")?;
        let to = Endpoint { host: clip(host, 300).to_ascii_lowercase(), port, protocol: Protocol::Tcp };
        let place = self.connections.make_room()?;
        let mut buffers = self.memory.reservation();
        buffers.grow(BUFFER_BYTES).await?;
        let limit = milliseconds(options.timeout_ms).unwrap_or(CONNECT_TIMEOUT);
        let stream = within(limit, &format!("connecting to {to}"), self.open(&to)).await?;
        Ok(Reply::Connection(self.connections.add(place, Connection::new(to, stream, buffers))))
    }

    async fn open(&self, to: &Endpoint) -> Result<Stream> {
        let installation = self.installation();
        // A module that names a Service among its egress means to reach it directly.
        let is_egress = installation.egress.declared.iter().any(|entry| entry.host != "*" && entry.covers(to));
        if let Some(host) = ClusterHost::parse(&to.host).filter(|_| !is_egress) {
            return self.forward(host, to.port).await;
        }
        installation.egress.check_name(to)?;
        self.client().throttle().await?;
        installation.api.check_fence()?;
        let (client, to) = (self.egress_client(None, None).await?, to.clone());
        Ok(Box::new(self.engine.on_io(async move { client.dialer.tcp(&to).await }).await??))
    }

    pub(super) async fn start_tls(&self, connection: &Connection, options: StartTls) -> Result<Reply> {
        // A handshake is the host's work, so it is paced as a request is.
        self.client().throttle().await?;
        let config = self.egress_client(options.ca.as_deref(), options.client_certificate.as_deref()).await?.tls()?;
        let name = options.server_name.as_deref().unwrap_or(&connection.peer.host);
        let handshake = async |plain| {
            let secured = async {
                stream::start_tls(plain, config, name).await.map_err(|why| {
                    let is_unknown = why.to_string().contains("UnknownIssuer");
                    let remedy = if is_unknown { ". Name its CA in the Handler's spec.caBundle" } else { "" };
                    Error::unavailable(format!("TLS with {connection} failed: {why}{remedy}"))
                })
            };
            within(CONNECT_TIMEOUT, &format!("TLS with {connection}"), secured).await
        };
        connection.wrap(handshake).await.map(Reply::Bytes)
    }

    async fn egress_client(&self, ca: Option<&str>, secret: Option<&str>) -> Result<Arc<egress::Client>> {
        let installation = self.installation();
        let new = || Arc::new(egress::Client::new(installation.egress.clone(), &installation.plan.access.ca_bundle));
        let shared = installation.http.get_or_init(new);
        let identity = match secret {
            Some(name) => Some(Box::pin(self.identity(name)).await?),
            None if ca.is_none() => return Ok(shared.clone()),
            None => None,
        };
        shared.with(ca, identity.as_ref()).map(Arc::new)
    }

    /// The certificate and the key in a Secret, which may be named as `NAMESPACE/NAME`. It is read as the module's own
    /// `get` would be, and the guest sees none of it.
    async fn identity(&self, secret: &str) -> Result<[Vec<u8>; 2]> {
        let secrets = builtin::known("v1", "Secret");
        let (namespace, name) = secret.split_once('/').unwrap_or(("", secret));
        let name = Name::new(self.namespace_for(secrets, Some(namespace))?.unwrap_or_default(), name);
        let found = self.client().get(secrets, &name, Shape::default(), || {}).await?.object;
        let absent =
            || Error::new(reason::NOT_FOUND, format!("Secret {name}, for a client certificate, does not exist"));
        let secret = found.ok_or_else(absent)?.value();
        let part = |key: &str| secret["data"][key].as_str().and_then(|text| STANDARD.decode(text).ok());
        let parts = part("tls.crt").zip(part("tls.key")).map(Into::into);
        parts.ok_or_else(|| Error::invalid(format!("Secret {name} needs the keys tls.crt and tls.key")))
    }
}
