//! Runs webhooks, on threads, slots and memory of their own, so that busy controllers do not delay them.
//!
//! Invariant: a webhook's guest can read through the gate and log, and can do nothing else.

mod calls;
mod failures;
mod invocation;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Semaphore;
use trimtab_core::access::{Gate, Scope};
use trimtab_core::descriptor::{Descriptor, WebhookType};
use trimtab_core::{Rate, Tenant};
use trimtab_sandbox::{Export, Module, Turns};

use super::memory::{Account, Memory};
use super::problems::Problems;
use super::registry::HandlerRecord;
use super::{Engine, Plan, Settings, Share};
pub use failures::{POLLS_SHOWN, WebhookFailure, WebhookFailures};
pub use invocation::{Failure, Invocation};
use trimtab_cluster::Api;
use trimtab_telemetry::metrics::WebhookSeries;

pub(super) const SLOTS: usize = 128;
const SLOTS_OF_A_TENANT: usize = 16;
/// A tenant may hold one of these, so that a few slow tenants cannot take every slot.
const RESERVED_SLOTS: usize = 32;
/// How long a request waits for memory before a greedier tenant's is ended for it.
const MEMORY_PATIENCE: Duration = Duration::from_secs(1);
const MEMORY_FLAG: &str = "--max-total-webhook-memory";

pub(super) struct Hooks {
    threads: usize,
    /// Made when it is first needed. It lives as long as the process.
    runtime: OnceLock<std::io::Result<&'static Runtime>>,
    /// The common ones, and the reserved ones.
    slots: [Semaphore; 2],
    memory: Arc<Memory>,
    api_rate: Mutex<Rate>,
}

/// One tenant's part of each.
pub(super) struct HookShare {
    turns: Turns,
    slots: [Semaphore; 2],
    api_rate: Mutex<Rate>,
}

impl HookShare {
    pub fn new(turns: Turns, requests: u32) -> Self {
        Self {
            turns,
            slots: [SLOTS_OF_A_TENANT - 1, 1].map(Semaphore::new),
            api_rate: Mutex::new(Rate::new(requests, requests)),
        }
    }
}

impl Hooks {
    pub fn new(threads: usize, settings: &Settings) -> Self {
        Self {
            threads,
            runtime: OnceLock::new(),
            slots: [SLOTS - RESERVED_SLOTS, RESERVED_SLOTS].map(Semaphore::new),
            memory: Memory::new(settings.total_webhook_memory, MEMORY_PATIENCE, MEMORY_FLAG),
            api_rate: Mutex::new(Rate::new(settings.total_api_rate, settings.total_api_rate)),
        }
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
    pub(super) plan: Plan,
    api: Api,
    gate: Gate,
    identified: Callers,
    unidentified: Callers,
    pub failures: Arc<WebhookFailures>,
    /// Apart from the controllers' rate, which they may have used up.
    api_rate: Option<Mutex<Rate>>,
    log_rate: Mutex<Rate>,
    problems: Mutex<Problems>,
    series: Arc<WebhookSeries>,
}

/// Callers that the host cannot identify count as a tenant apart, so that they cannot use up the API server's share.
struct Callers {
    tenant: Tenant,
    share: Arc<Share>,
}

impl Engine {
    /// Where webhooks are to be served and run.
    pub fn webhook_runtime(&self) -> anyhow::Result<Handle> {
        let runtime = self.hooks.runtime.get_or_init(|| {
            // Their sockets are on these threads too, and must be looked at after each slice.
            super::threads::builder("webhook", self.hooks.threads)
                .enable_io()
                .event_interval(1)
                .build()
                .map(|runtime| &*Box::leak(Box::new(runtime)))
        });
        let runtime =
            runtime.as_ref().map_err(|error| anyhow::anyhow!("cannot start the webhooks' threads: {error}"))?;
        Ok(runtime.handle().clone())
    }

    /// Counts a request that a listed handler could not answer, under no webhook's name: a caller can make up any.
    pub fn count_unserved(&self, names: &[&str], code: &str, took: Duration) {
        let entries = self.registry.handlers.lock();
        if let Some((name, entry)) = names.iter().find_map(|name| entries.get_key_value(*name)) {
            entry.series.observe(name, "", code, took);
        }
    }

    /// Waits until no request is under way, or until any would have timed out.
    pub async fn drain_webhooks(&self) {
        let (began, pause) = (Instant::now(), Duration::from_millis(20));
        while self.hooks.memory.used() > 0 && began.elapsed() < Duration::from_secs(10) {
            tokio::time::sleep(pause).await;
        }
        // For the last reply to be written.
        tokio::time::sleep(pause).await;
    }

    /// For the body of a request that no handler will answer.
    pub fn open_unserved_account(&self, limit: usize) -> Arc<Account> {
        self.hooks.memory.open(&"".into(), limit)
    }
}

impl Served {
    pub(super) fn new(engine: &Engine, name: &str, tenant: &str, entry: &HandlerRecord, plan: Plan) -> Self {
        let callers = |tenant: Tenant| Callers { share: engine.share(&tenant), tenant };
        let lines = engine.settings.log_rate;
        Self {
            name: name.into(),
            api: plan.api(&engine.api),
            gate: plan.gate(),
            identified: callers(tenant.into()),
            unidentified: callers(format!("{tenant}/unidentified").into()),
            failures: entry.failures.clone(),
            api_rate: plan.program.api_rate.map(|rate| Mutex::new(Rate::new(rate, rate.saturating_mul(2)))),
            log_rate: Mutex::new(Rate::new(lines, lines.saturating_mul(10))),
            problems: Mutex::default(),
            series: entry.series.clone(),
            plan,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn descriptor(&self) -> &Descriptor {
        &self.plan.program.descriptor
    }

    pub fn converted_crds(&self) -> &[serde_json::Value] {
        &self.plan.program.converted_crds
    }

    pub fn scope(&self) -> &Scope {
        self.gate.scope()
    }

    pub fn count(&self, path: &str, code: &str, took: Duration) {
        self.series.observe(&self.name, path, code, took);
    }
}
