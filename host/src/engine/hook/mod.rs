//! Runs webhooks, on threads, slots and memory of their own, so that busy controllers do not delay them.
//!
//! Invariant: a webhook's guest can read through the gate and log, and can do nothing else.

mod calls;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Semaphore;
use trimtab_core::access::{Gate, Scope};
use trimtab_core::descriptor::{Descriptor, Webhook, WebhookType};
use trimtab_core::text::clip;
use trimtab_core::units::show_duration;
use trimtab_core::{Error, Name, Pool, Rate, Result, Tenant};
use trimtab_sandbox::{Answer, Export, Judgement, Limits, Module};

use super::problems::Problems;
use super::{Engine, Plan, Share};
use crate::cluster::Api;
use crate::telemetry::metrics::WebhookSeries;
use crate::telemetry::traces::Span;
use calls::Calls;

pub(super) const SLOTS: usize = 128;
pub(super) const SLOTS_OF_A_TENANT: usize = 16;

pub(super) struct Hooks {
    threads: usize,
    /// Made when it is first needed. It lives as long as the process.
    runtime: OnceLock<std::io::Result<&'static Runtime>>,
    slots: Semaphore,
    memory: Mutex<Pool>,
}

impl Hooks {
    pub fn new(threads: usize, memory: usize) -> Self {
        Self { threads, runtime: OnceLock::new(), slots: Semaphore::new(SLOTS), memory: Mutex::new(Pool::new(memory)) }
    }
}

/// The interface that the descriptor calls for and the module lacks.
pub(super) fn missing_export(descriptor: &Descriptor, module: &Module) -> Option<&'static str> {
    let has = |wanted| descriptor.webhooks.iter().any(|webhook| webhook.webhook_type == wanted);
    let needs = [
        (has(WebhookType::Validating), Export::Validator, "validator"),
        (has(WebhookType::Mutating), Export::Mutator, "mutator"),
        (!descriptor.converters.is_empty(), Export::Converter, "converter"),
    ];
    needs.into_iter().find(|(needed, export, _)| *needed && !module.has(*export)).map(|(.., interface)| interface)
}

/// One handler's webhooks, as one plan has them.
pub struct Served {
    name: String,
    tenant: Tenant,
    pub(super) plan: Plan,
    api: Api,
    gate: Gate,
    share: Arc<Share>,
    /// Apart from the controllers' rate, which they may have used up.
    api_rate: Option<Mutex<Rate>>,
    log_rate: Mutex<Rate>,
    problems: Mutex<Problems>,
    series: Arc<WebhookSeries>,
}

pub enum Unserved {
    Unknown,
    Because(String),
}

impl Engine {
    /// Where webhooks are to be served and run.
    pub fn webhook_runtime(&self) -> anyhow::Result<Handle> {
        let runtime = self.hooks.runtime.get_or_init(|| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(self.hooks.threads).thread_name("webhook").enable_all();
            // A slice lasts milliseconds, so new requests must be looked for after each one.
            builder.global_queue_interval(1).event_interval(1).build().map(|runtime| &*Box::leak(Box::new(runtime)))
        });
        let runtime =
            runtime.as_ref().map_err(|error| anyhow::anyhow!("cannot start the webhooks' threads: {error}"))?;
        Ok(runtime.handle().clone())
    }

    /// Waits until no request is under way, or until any would have timed out.
    pub async fn drain_webhooks(&self) {
        let (began, pause) = (Instant::now(), Duration::from_millis(20));
        while self.hooks.memory.lock().used() > 0 && began.elapsed() < Duration::from_secs(10) {
            tokio::time::sleep(pause).await;
        }
        // For the last reply to be written.
        tokio::time::sleep(pause).await;
    }

    /// The webhooks of the first of these handlers that is listed. One that is still loading is waited for.
    pub async fn served(&self, names: &[&str], deadline: Instant) -> Result<Arc<Served>, Unserved> {
        loop {
            let changed = self.listings.changed.notified();
            {
                let entries = self.listings.entries.lock();
                let entry = names.iter().find_map(|name| entries.get(*name)).ok_or(Unserved::Unknown)?;
                match (&entry.served, &entry.standing.trouble) {
                    (Some(served), _) => return Ok(served.clone()),
                    _ if entry.standing.is_loading => {}
                    // The reason alone, as anyone who writes an object sees this.
                    (_, Some(trouble)) => {
                        return Err(Unserved::Because(format!("it is not ready ({})", trouble.reason)));
                    }
                    (None, None) => return Err(Unserved::Because("its module has no webhook".into())),
                }
            }
            if tokio::time::timeout_at(deadline.into(), changed).await.is_err() {
                return Err(Unserved::Because("its module is still loading".into()));
            }
        }
    }
}

impl Served {
    pub(super) fn new(engine: &Engine, name: &str, tenant: &Tenant, plan: Plan, series: Arc<WebhookSeries>) -> Self {
        let lines = engine.settings.log_rate;
        Self {
            name: name.into(),
            tenant: tenant.clone(),
            api: plan.api(&engine.api),
            gate: plan.gate(),
            share: engine.share(tenant),
            api_rate: plan.program.api_rate.map(|rate| Mutex::new(Rate::new(rate, rate.saturating_mul(2)))),
            log_rate: Mutex::new(Rate::new(lines, lines.saturating_mul(10))),
            problems: Mutex::default(),
            series,
            plan,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn descriptor(&self) -> &Descriptor {
        &self.plan.program.descriptor
    }

    pub fn scope(&self) -> &Scope {
        self.gate.scope()
    }

    pub fn count(&self, path: &str, code: &str, took: Duration) {
        self.series.observe(&self.name, path, code, took);
    }
}

/// One request to a webhook, and the memory that it holds.
pub struct Invocation {
    engine: Arc<Engine>,
    served: Arc<Served>,
    deadline: Instant,
    bytes: usize,
}

impl Invocation {
    pub fn new(engine: &Arc<Engine>, served: &Arc<Served>, deadline: Instant) -> Self {
        Self { engine: engine.clone(), served: served.clone(), deadline, bytes: 0 }
    }

    pub fn served(&self) -> &Arc<Served> {
        &self.served
    }

    /// Charges what the host holds for it to its tenant, until it is dropped.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if !self.engine.hooks.memory.lock().take(&self.served.tenant, bytes) {
            return Err(Error::limit(
                "the request needs more than its tenant's share of the webhooks' memory (--max-total-webhook-memory)",
            ));
        }
        self.bytes += bytes;
        Ok(())
    }

    /// `request` is an AdmissionRequest about `object`.
    pub async fn admit(&self, webhook: &Webhook, request: &str, object: Name) -> Result<Judgement> {
        let (program, turns) = (&self.served.plan.program, &self.served.share.webhook_turns);
        let arguments = (webhook.name.as_str(), request, program.config.as_str());
        let calls = Calls::new(self, webhook.webhook_type.function(), &webhook.name, object);
        self.enter(calls, async |host, limits| match webhook.webhook_type {
            WebhookType::Validating => program.module.validate(arguments, host, limits, turns).await,
            WebhookType::Mutating => program.module.mutate(arguments, host, limits, turns).await,
        })
        .await
    }

    pub async fn convert(&self, object: &str, api_version: &str, name: Name) -> Result<String> {
        let (program, turns) = (&self.served.plan.program, &self.served.share.webhook_turns);
        let arguments = (object, api_version, program.config.as_str());
        let calls = Calls::new(self, "convert", "convert", name);
        self.enter(calls, async |host, limits| program.module.convert(arguments, host, limits, turns).await).await
    }

    async fn enter<T>(&self, calls: Calls, call: impl AsyncFnOnce(Arc<Calls>, Limits) -> Answer<T>) -> Result<T> {
        let slots =
            async { (self.served.share.webhook_slots.acquire().await, self.engine.hooks.slots.acquire().await) };
        let Ok(_slots) = tokio::time::timeout_at(self.deadline.into(), slots).await else {
            return Err(Error::limit(format!(
                "no slot came free in time: a tenant may run {SLOTS_OF_A_TENANT} webhooks at once, and all {SLOTS}"
            )));
        };
        let (limits, left) = (self.served.plan.program.limits, self.deadline.saturating_duration_since(Instant::now()));
        let (calls, timeout) = (Arc::new(calls), limits.timeout.min(left));
        let (error, trace) = match call(calls.clone(), Limits { timeout, ..limits }).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(message)) => {
                let message = clip(message.trim(), 16 << 10);
                let (first, rest) = message.split_once('\n').unwrap_or((&message, ""));
                (Error::new("Failed", clip(first, 2048)), rest.to_owned())
            }
            Err(fault) if fault.reason == "Timeout" && timeout == left => {
                let shown = show_duration(Duration::from_millis(left.as_millis() as u64));
                let message =
                    format!("it did not answer in the {shown} that it had. Do less in it, or raise --webhook-timeout");
                (Error::new(fault.reason, message), fault.trace)
            }
            Err(fault) => {
                let message = fault.message.replace("--max-total-memory", "--max-total-webhook-memory");
                (Error::new(fault.reason, clip(&message, 2048)), fault.trace)
            }
        };
        calls.report(&error, &trace);
        Err(error)
    }
}

impl Drop for Invocation {
    fn drop(&mut self) {
        self.engine.hooks.memory.lock().give_back(&self.served.tenant, self.bytes);
    }
}

fn span(served: &Served, function: &str, webhook: &str, object: &Name) -> Option<Span> {
    let span = Span::root(|| if function == webhook { function.into() } else { format!("{function} {webhook}") })?;
    span.set("trimtab.handler", &served.name);
    span.set("trimtab.webhook", webhook);
    span.set("k8s.namespace.name", object.namespace().unwrap_or_default());
    span.set("trimtab.object.name", object.name());
    Some(span)
}
