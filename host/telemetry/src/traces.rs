//! OpenTelemetry traces over OTLP/HTTP. Until it is started there are no spans, and they cost nothing.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use opentelemetry::trace::{Span as _, SpanBuilder, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};

/// So that one guest cannot fill the exporter's queue.
const MAX_CHILDREN: usize = 500;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

static TRACES: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

/// `endpoint` is a collector's base URL. The `OTEL_` variables of headers, sampling and resources apply.
pub fn start(endpoint: &str) -> Result<()> {
    let is_url = endpoint.parse::<http::Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
    ensure!(is_url, "--otlp-endpoint must be the URL of an OTLP/HTTP collector, such as http://localhost:4318");
    let url = format!("{}/v1/traces", endpoint.trim_end_matches('/').trim_end_matches("/v1/traces"));
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_endpoint(url).build();
    let exporter = Telling { exporter: exporter.context("cannot use --otlp-endpoint")?, is_failing: false.into() };
    let mut resource = Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    if std::env::var_os("OTEL_SERVICE_NAME").is_none() {
        resource = resource.with_service_name("trimtab");
    }
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build();
    let tracer = provider.tracer("trimtab");
    let _ = TRACES.set((provider, tracer));
    Ok(())
}

/// Sends the spans that are still waiting.
pub fn flush() {
    if let Some((provider, _)) = TRACES.get() {
        let _ = provider.shutdown_with_timeout(FLUSH_TIMEOUT);
    }
}

/// Logs each outage of the collector once.
#[derive(Debug)]
struct Telling {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Telling {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.exporter.export(batch).await;
        if let (false, Err(error)) = (self.is_failing.swap(sent.is_err(), Relaxed), &sent) {
            tracing::warn!("traces are being dropped: {error}. Check that --otlp-endpoint takes OTLP over HTTP");
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// It ends when it is dropped.
pub struct Span {
    context: Context,
    children: AtomicUsize,
}

impl Span {
    /// Absent if traces are off, or this one is not sampled.
    pub fn root(name: impl FnOnce() -> String) -> Option<Self> {
        let (_, tracer) = TRACES.get()?;
        Self::start(tracer, SpanBuilder::from_name(name()), &Context::new())
    }

    pub fn child(&self, name: &'static str) -> Option<Self> {
        let (_, tracer) = TRACES.get().filter(|_| self.children.fetch_add(1, Relaxed) < MAX_CHILDREN)?;
        Self::start(tracer, SpanBuilder::from_name(name).with_kind(SpanKind::Client), &self.context)
    }

    fn start(tracer: &SdkTracer, builder: SpanBuilder, parent: &Context) -> Option<Self> {
        let span = tracer.build_with_context(builder, parent);
        span.is_recording().then(|| Self { context: parent.with_span(span), children: AtomicUsize::new(0) })
    }

    /// An empty value is left out.
    pub fn set(&self, key: &'static str, value: impl ToString) {
        let value = value.to_string();
        if !value.is_empty() {
            self.context.span().set_attribute(KeyValue::new(key, trimtab_core::text::clip(&value, 512).into_owned()));
        }
    }

    /// A reason alone: a guest's message may hold anything.
    pub fn fail(&self, reason: &str) {
        self.set("error.type", reason);
        self.context.span().set_status(Status::error(trimtab_core::text::clip(reason, 128).into_owned()));
    }

    pub fn end(&self) {
        self.context.span().end();
    }
}
