//! What lives as long as the process: the engine, its pool of instances, and the linker.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails};

use crate::LoadError;
use crate::imports::bindings;
use crate::instance::{Guest, STACK_BYTES};
use crate::meter::{Lane, Processor, Turns};
use crate::module::{Module, Modules};

const MAX_MEMORIES: u32 = 4;
const MAX_TABLES: u32 = 16;
const MAX_TABLE_ELEMENTS: usize = 1 << 18;
const MAX_CORE_INSTANCES: u32 = 128;

/// Settings that shape compiled code, and so must be the same where it is made and where it is run.
fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(STACK_BYTES)
        .async_stack_size(STACK_BYTES + (1 << 20))
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(32))
        // Backtraces need only function names, and these tables are a third of an artifact.
        .generate_address_map(false)
        .native_unwind_info(cfg!(not(target_os = "linux")))
        // A snapshot's memory is sparse, and would otherwise be copied into every instance.
        .memory_guaranteed_dense_image_size(128 << 20);
    config
}

/// Room for `slots` instances of the largest shape, so that no module can take another's.
fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // With the scan only dirty pages are reset; without it, all that is kept resident.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 8 << 20 } else { 256 << 10 };
    pool.total_component_instances(slots)
        .total_stacks(slots)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .total_memories(slots * MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(4)
        .total_tables(slots * MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .total_core_instances(slots * MAX_CORE_INSTANCES)
        .max_core_instance_size(8 << 20)
        .max_component_instance_size(16 << 20)
        .max_unused_warm_slots(16)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// Compiles a module to the artifact that [`Sandbox::load`] takes. Its cost is the caller's to bound.
pub fn compile(wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
    Engine::new(&config())
        .and_then(|engine| engine.precompile_component(wasm))
        .map_err(|error| LoadError(format!("the module is not valid: {error:#}. Build it again")))
}

pub struct Sandbox {
    linker: Arc<Linker<Guest>>,
    modules: Modules,
    processor: Arc<Processor>,
    pooled: bool,
}

impl Sandbox {
    /// `slots` instances may exist at once, and `threads` of them may be executing.
    pub fn new(slots: u32, threads: usize) -> Result<Self, LoadError> {
        let failed = |error: wasmtime::Error| LoadError(format!("cannot start the sandbox: {error:#}"));
        // The pool reserves terabytes of address space, which a small machine or `ulimit -v` may refuse.
        let pooled = Engine::new(config().allocation_strategy(pool(slots))).ok();
        let (pooled, engine) = (pooled.is_some(), pooled.map_or_else(|| Engine::new(&config()), Ok).map_err(failed)?);
        let mut linker = Linker::new(&engine);
        crate::wasi::add_to_linker(&mut linker).map_err(failed)?;
        bindings::ModuleWithWebhooks::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest).map_err(failed)?;
        let processor = Processor::start(engine, threads).map_err(|error| failed(error.into()))?;
        Ok(Self { linker: Arc::new(linker), modules: Modules::default(), processor, pooled })
    }

    pub fn is_pooled(&self) -> bool {
        self.pooled
    }

    /// Differs whenever an artifact of another build or processor would not fit this one.
    pub fn artifact_format(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.linker.engine().precompile_compatibility_hash().hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// A share of the processor, for all the runs of one tenant.
    pub fn turns(&self) -> Turns {
        self.processor.turns(Lane::Controllers)
    }

    /// A share for one tenant's webhooks, which never wait behind a run.
    pub fn webhook_turns(&self) -> Turns {
        self.processor.turns(Lane::Webhooks)
    }

    /// Maps an artifact into memory.
    ///
    /// # Safety
    ///
    /// The file is native code. It must begin with exactly what [`compile`] returned, and must not be
    /// written to while the module lives.
    #[allow(unsafe_code)]
    pub unsafe fn load(&self, artifact: &Path) -> Result<Arc<Module>, LoadError> {
        // SAFETY: the caller vouches for the file.
        let module = Arc::new(unsafe { Module::open(artifact, self.linker.clone(), self.processor.clone()) }?);
        self.modules.add(&module);
        Ok(module)
    }

    /// Unmaps the code of modules that have not run for this long. Their next run maps it again.
    pub fn unload_idle_code(&self, idle: std::time::Duration) {
        self.modules.unload_idle(idle);
    }

    pub fn modules_in_memory(&self) -> usize {
        self.modules.in_memory().len()
    }
}
