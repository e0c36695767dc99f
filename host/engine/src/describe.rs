//! Calls a module's `describe`, with no access to anything.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::descriptor::Descriptor;
use trimtab_core::text::clip;
use trimtab_core::{Error, Tenant, reason};
use trimtab_sandbox::{Call, Host, Limits, Module, Reply};

use crate::{Account, Engine, hook, memory, run};

const DESCRIBE_MEMORY: usize = 128 << 20;
const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const MAX_DESCRIPTOR_BYTES: usize = 8 << 20;

impl Engine {
    /// Asks a module what it is.
    pub async fn describe(
        self: &Arc<Self>,
        tenant: &Tenant,
        module: &Arc<Module>,
        config: &str,
    ) -> Result<Descriptor, Error> {
        const INVALID: &str = "InvalidDescriptor";
        let (share, asked, config) = (self.share(tenant), module.clone(), config.to_owned());
        let (engine, account) = (self.clone(), self.memory.open(tenant, DESCRIBE_MEMORY));
        let described = self.guests.short.spawn(async move {
            let _turn = (share.describing.lock().await, engine.describe_slots.acquire().await);
            let limits = Limits { memory: DESCRIBE_MEMORY, cpu_time: DESCRIBE_TIME / 2, timeout: DESCRIBE_TIME };
            let host = Arc::new(NoAccess { memory: memory::InstanceMemory::new(&account), account: account.clone() });
            account.unless_evicted(asked.describe(&config, host, limits, &share.turns)).await
        });
        let why = match AbortOnDropHandle::new(described)
            .await
            .map_err(|error| Error::unavailable(error.to_string()))?
            .map_err(|evicted| Error::unavailable(format!("describe failed: {evicted}")))?
        {
            Ok(Ok(text)) if text.len() > MAX_DESCRIPTOR_BYTES => {
                format!("the descriptor is larger than {} MiB", MAX_DESCRIPTOR_BYTES >> 20)
            }
            Ok(Ok(text)) => match Descriptor::parse(&text) {
                Ok(descriptor) => match hook::missing_export(&descriptor, module) {
                    Some(interface) => format!(
                        "the descriptor announces what needs the export trimtab:controller/{interface}, and the module \
                         lacks it. Build it for the world module-with-webhooks"
                    ),
                    None => return Ok(descriptor),
                },
                Err(why) => format!("the descriptor is not valid: {why}"),
            },
            Ok(Err(why)) => format!("the module cannot describe itself with this config: {}", clip(&why, 2048)),
            // The usual remedy, a Handler's limits, does not reach `describe`.
            Err(fault) if matches!(fault.reason, "CpuTimeExceeded" | "Timeout") => {
                let why = format!(
                    "describe failed ({}): it may take {DESCRIBE_TIME:?}, and half of that in CPU time. It should only \
                     build the descriptor",
                    fault.reason
                );
                // A busy host may be to blame for wall time, so that is worth another try.
                return Err(Error::new(if fault.reason == "Timeout" { reason::UNAVAILABLE } else { INVALID }, why));
            }
            Err(fault) => format!("describe failed ({}): {}", fault.reason, clip(&fault.message, 2048)),
        };
        Err(Error::new(INVALID, why))
    }
}

/// The host that `describe` sees.
struct NoAccess {
    account: Arc<Account>,
    memory: memory::InstanceMemory,
}

impl Host for NoAccess {
    fn call(&self, call: Call) -> BoxFuture<'_, Reply> {
        let refusal = || run::error_reply(Error::new(reason::FORBIDDEN, "describe runs with no access to anything"));
        Box::pin(std::future::ready(call.ambient_reply().unwrap_or_else(refusal)))
    }

    fn reserve_memory(&self, bytes: usize) -> BoxFuture<'_, bool> {
        Box::pin(self.memory.grow(bytes))
    }

    fn waited(&self) -> Duration {
        self.account.waited()
    }
}
