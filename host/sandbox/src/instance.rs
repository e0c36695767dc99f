//! One instance: made for one call into the guest, held to its limits, and dropped.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::{Instance, ResourceTable};
use wasmtime::{ResourceLimiterAsync, Store, UpdateDeadline};
use wasmtime_wasi::WasiCtx;

use crate::deadline::Deadline;
use crate::exports::Code;
use crate::fault::Exceeded;
use crate::http::Outbound;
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

/// A store's data.
pub(crate) struct Guest {
    pub host: Arc<dyn Host>,
    pub wasi: WasiCtx,
    pub table: ResourceTable,
    pub outbound: Outbound,
    pub names: crate::sockets::Names,
    pub limits: Limits,
    pub deadline: Deadline,
    memory: usize,
}

impl Guest {
    /// Past the limit the run traps: a guest told "no" would only fail later, and less clearly.
    async fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.limits.memory {
            return Err(Exceeded::Memory(self.limits.memory).into());
        }
        if self.host.reserve_memory(bytes).await {
            Ok(true)
        } else {
            Err(Exceeded::SharedMemory(self.host.memory_flag()).into())
        }
    }
}

#[async_trait::async_trait]
impl ResourceLimiterAsync for Guest {
    async fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current)).await
    }

    async fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>())).await
    }
}

impl Module {
    pub(crate) async fn enter<T>(
        &self,
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
        call: impl AsyncFnOnce(&mut Store<Guest>, &Code, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let deadline = Deadline::after(limits.timeout, host.clone());
        let (stdout, stderr) = (Output::stdout(host.clone()), Output::stderr(host.clone()));
        let wasi = crate::wasi::context(&*host, &stdout, &stderr).map_err(|error| Fault::new(&error, ""))?;
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Guest {
            outbound: Outbound::new(host.clone()),
            names: Default::default(),
            host: host.clone(),
            wasi,
            table,
            limits,
            deadline: deadline.clone(),
            memory: 0,
        };

        let code =
            self.code().map_err(|error| Fault { reason: "Unavailable", message: error.0, trace: String::new() })?;
        let mut store = Store::new(code.pre.engine(), guest);
        store.limiter_async(|guest| guest);
        store.set_hostcall_fuel(MAX_CALL_BYTES);
        store.set_epoch_deadline(1);
        let meter = Arc::<Meter>::default();
        let (used, due) = (meter.clone(), deadline.clone());
        store.epoch_deadline_callback(move |_| {
            if used.used() > limits.cpu_time {
                return Err(Exceeded::Cpu(limits.cpu_time).into());
            }
            if due.has_passed() {
                return Err(Exceeded::Time(limits.timeout).into());
            }
            // To the back of the queue. tokio's `yield_now` would wait until dozens of other slices had run.
            Ok(UpdateDeadline::Yield(1))
        });

        let work = async {
            let instance = code.pre.instantiate_async(&mut store).await?;
            call(&mut store, &code, instance).await
        };
        let ended = deadline.within(LAST_WORDS, self.processor.drive(work, &*host, turns, &meter, &deadline)).await;
        host.account(meter.used(), store.data().memory);
        drop(store);
        stdout.flush_rest();
        match ended.unwrap_or_else(|| Err(Exceeded::Time(limits.timeout).into())) {
            Ok(output) => {
                stderr.flush_rest();
                Ok(output)
            }
            Err(error) => Err(Fault::new(&error, &stderr.take())),
        }
    }
}
