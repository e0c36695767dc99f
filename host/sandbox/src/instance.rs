//! One instance: made for one call into the guest, held to its limits, and dropped.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::WasiCtx;

use crate::fault::Exceeded;
use crate::http::Outbound;
use crate::imports::bindings::{self, exports::trimtab::controller::reconciler};
use crate::meter::Meter;
use crate::wasi::Output;
use crate::{Fault, Host, Module, Turns};

/// The most that a guest may pass to the host in one call, or return from one.
pub const MAX_CALL_BYTES: usize = 16 << 20;
pub(crate) const STACK_BYTES: usize = 1 << 20;
pub(crate) const MAX_HANDLES: usize = 512;
/// After its deadline a guest has this long to trap, with a backtrace, before it is simply dropped.
const LAST_WORDS: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// All memories and tables together.
    pub memory: usize,
    pub cpu_time: Duration,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Reconcile,
    Finalize,
}

#[derive(Clone, Copy, Debug)]
pub enum Retry {
    Backoff,
    After(Duration),
    OnChange,
}

#[derive(Debug)]
pub struct Failure {
    pub reason: String,
    pub message: String,
    pub retry: Retry,
}

/// What a guest returned.
#[derive(Debug)]
pub enum Verdict {
    Done,
    /// `finalize` has more to do.
    Pending,
    Failed(Failure),
}

impl From<reconciler::Failure> for Verdict {
    fn from(reconciler::Failure { reason, message, retry }: reconciler::Failure) -> Self {
        let retry = match retry {
            reconciler::Retry::Backoff => Retry::Backoff,
            reconciler::Retry::After(milliseconds) => Retry::After(Duration::from_millis(milliseconds)),
            reconciler::Retry::OnChange => Retry::OnChange,
        };
        Self::Failed(Failure { reason, message, retry })
    }
}

/// A store's data.
pub(crate) struct Guest {
    pub host: Arc<dyn Host>,
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub outbound: Outbound,
    pub limits: Limits,
    pub deadline: Instant,
    memory: usize,
}

impl Guest {
    /// Past the limit the run traps: a guest told "no" would only fail later, and less clearly.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.limits.memory {
            return Err(Exceeded::Memory(self.limits.memory).into());
        }
        if self.host.reserve_memory(bytes) { Ok(true) } else { Err(Exceeded::SharedMemory.into()) }
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }
}

impl Module {
    /// The guest's descriptor, or its own word on why there is none.
    pub async fn describe(
        &self,
        config: &str,
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
    ) -> Result<Result<String, String>, Fault> {
        self.enter(host, limits, turns, async |store, exports| {
            exports.trimtab_controller_descriptor().call_describe(store, &config.into()).await
        })
        .await
    }

    pub async fn run(
        &self,
        entry: Entry,
        (controller, object, config): (&str, &str, &str),
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
    ) -> Result<Verdict, Fault> {
        self.enter(host, limits, turns, async |store, exports| {
            let (reconciler, object, config) = (exports.trimtab_controller_reconciler(), object.into(), config.into());
            let verdict = match entry {
                Entry::Reconcile => {
                    reconciler.call_reconcile(store, controller, &object, &config).await?.map(|()| Verdict::Done)
                }
                Entry::Finalize => {
                    reconciler.call_finalize(store, controller, &object, &config).await?.map(|cleanup| match cleanup {
                        reconciler::Cleanup::Done => Verdict::Done,
                        reconciler::Cleanup::Pending => Verdict::Pending,
                    })
                }
            };
            Ok(verdict.unwrap_or_else(Verdict::from))
        })
        .await
    }

    async fn enter<T>(
        &self,
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
        call: impl AsyncFnOnce(&mut Store<Guest>, bindings::Module) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let deadline = Instant::now() + limits.timeout;
        let (stdout, stderr) = (Output::stdout(host.clone()), Output::stderr(host.clone()));
        let wasi = crate::wasi::context(&*host, &stdout, &stderr).map_err(|error| Fault::new(&error, ""))?;
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Guest { outbound: Outbound::new(host.clone()), host, wasi, table, limits, deadline, memory: 0 };

        let code =
            self.code().map_err(|error| Fault { reason: "Unavailable", message: error.0, trace: String::new() })?;
        let mut store = Store::new(code.engine(), guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(MAX_CALL_BYTES);
        store.set_epoch_deadline(1);
        let meter = Arc::<Meter>::default();
        let used = meter.clone();
        store.epoch_deadline_callback(move |_| {
            if used.used() > limits.cpu_time {
                return Err(Exceeded::Cpu(limits.cpu_time).into());
            }
            if Instant::now() >= deadline {
                return Err(Exceeded::Time(limits.timeout).into());
            }
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });

        let work = async {
            let exports = code.instantiate_async(&mut store).await?;
            call(&mut store, exports).await
        };
        let ended = tokio::time::timeout_at(
            (deadline + LAST_WORDS).into(),
            self.processor.drive(work, turns, &meter, deadline),
        )
        .await;
        drop(store);
        stdout.flush_rest();
        match ended.unwrap_or_else(|_| Err(Exceeded::Time(limits.timeout).into())) {
            Ok(output) => {
                stderr.flush_rest();
                Ok(output)
            }
            Err(error) => Err(Fault::new(&error, &stderr.take())),
        }
    }
}
