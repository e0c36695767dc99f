//! `wasi:http`, turned into one [`Call::Http`] for each request, with whole bodies.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::BytesMut;
use futures::FutureExt;
use http_body_util::{BodyExt, Full};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use crate::fault::Exceeded;
use crate::instance::Guest;
use crate::{Call, Host, Reply};

const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// Bodies wait in the host's memory, outside the guest's limit, so a run's total is bounded too.
const MAX_BYTES_IN_A_RUN: usize = 64 << 20;

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) struct Outbound {
    context: WasiHttpCtx,
    hooks: Hooks,
}

struct Hooks(Arc<Exchange>);

struct Exchange {
    host: Arc<dyn Host>,
    bytes: AtomicUsize,
}

impl Outbound {
    pub fn new(host: Arc<dyn Host>) -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        Self { context, hooks: Hooks(Arc::new(Exchange { host, bytes: AtomicUsize::new(0) })) }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.outbound.hooks, table: &mut self.table, ctx: &mut self.outbound.context }
    }
}

/// wasi:http has no error with a reason, so this is the contract's form of one.
fn refusal(reason: &str, message: &str) -> Error {
    Error::InternalError(Some(format!("{reason}: {message}")))
}

impl Exchange {
    fn exceeded(&self, message: String) -> Error {
        let error = refusal("LimitExceeded", &message);
        self.host.call(Call::Exceeded { message }).now_or_never();
        error
    }

    async fn spend(&self, bytes: usize) -> Result<(), Error> {
        if self.bytes.fetch_add(bytes, Relaxed) + bytes > MAX_BYTES_IN_A_RUN {
            let most = MAX_BYTES_IN_A_RUN >> 20;
            return Err(
                self.exceeded(format!("one run may send and receive {most} MiB over HTTP. Do less in each run"))
            );
        }
        if !self.host.reserve_memory(bytes).await {
            return Err(self.exceeded(Exceeded::SharedMemory(self.host.memory_flag()).to_string()));
        }
        Ok(())
    }

    async fn send(&self, request: http::Request<WasiBody>) -> Result<http::Response<WasiBody>, Error> {
        let ((head, mut stream), mut body) = (request.into_parts(), BytesMut::new());
        while let Some(frame) = stream.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            if body.len() + data.len() > MAX_REQUEST_BYTES {
                return Err(self.exceeded(format!(
                    "an HTTP request's body may hold {} MiB. Send less at once",
                    MAX_REQUEST_BYTES >> 20
                )));
            }
            self.spend(data.len()).await?;
            body.extend_from_slice(&data);
        }
        self.spend(0).await?;
        match self.host.call(Call::Http(Box::new(http::Request::from_parts(head, body.freeze())))).await {
            Reply::Http(response) => {
                self.spend(response.body().len()).await?;
                Ok(response.map(|body| Full::new(body).map_err(Error::from).boxed_unsync()))
            }
            Reply::Error(error) => Err(refusal(&error.reason, &error.message)),
            _ => Err(Error::ConfigurationError),
        }
    }
}

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let exchange = self.0.clone();
        // The response arrives whole, so its first byte is its last.
        let patience = options.and_then(|options| {
            Some(options.first_byte_timeout?.saturating_add(options.connect_timeout.unwrap_or_default()))
        });
        Box::new(async move {
            let response = match patience {
                Some(patience) => tokio::time::timeout(patience, exchange.send(request))
                    .await
                    .map_err(|_| Error::HttpResponseTimeout)?,
                None => exchange.send(request).await,
            };
            Ok((response?, Box::new(async { Ok(()) }) as Done))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }
}
