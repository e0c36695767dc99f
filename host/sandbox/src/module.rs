//! A loaded module, whose code leaves memory while it is idle.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::component::{Component, Linker};

use crate::LoadError;
use crate::exports::{Code, Export};
use crate::instance::Guest;
use crate::meter::Processor;

/// Mapping code again takes milliseconds, so a host with few modules never does.
const FEW: usize = 8;
const PAGE_BYTES: usize = 64 << 10;

/// It holds code, and no guest's memory.
pub struct Module {
    /// With when it was last used.
    code: Mutex<Option<(Arc<Code>, Instant)>>,
    /// Open, so that it outlives its name in the cache.
    artifact: File,
    exports: Vec<Export>,
    initial_memory: usize,
    linker: Arc<Linker<Guest>>,
    pub(crate) processor: Arc<Processor>,
}

/// # Safety
///
/// As for [`Sandbox::load`](crate::Sandbox::load).
#[allow(unsafe_code)]
unsafe fn map(linker: &Linker<Guest>, artifact: &Path) -> Result<Arc<Code>, LoadError> {
    // SAFETY: the caller vouches for the file.
    let component = unsafe { Component::deserialize_file(linker.engine(), artifact) }
        .map_err(|error| LoadError(format!("the module does not fit the sandbox: {error:#}")))?;
    linker.instantiate_pre(&component).and_then(Code::new).map(Arc::new).map_err(|error| {
        LoadError(format!(
            "the module does not match the contract: {error:#}. It may import only trimtab:controller and WASI 0.2; \
             build it with a trimtab SDK, or upgrade trimtab"
        ))
    })
}

impl Module {
    /// # Safety
    ///
    /// As for [`Sandbox::load`](crate::Sandbox::load).
    #[allow(unsafe_code)]
    pub(crate) unsafe fn open(
        path: &Path,
        linker: Arc<Linker<Guest>>,
        processor: Arc<Processor>,
    ) -> Result<Self, LoadError> {
        let artifact =
            File::open(path).map_err(|error| LoadError(format!("cannot open its compiled code: {error}")))?;
        // SAFETY: the caller vouches for the file.
        let code = unsafe { map(&linker, path) }?;
        let initial_pages = code.pre.component().resources_required().and_then(|it| it.max_initial_memory_size);
        Ok(Self {
            exports: code.exports(),
            initial_memory: (initial_pages.unwrap_or(0) as usize).saturating_mul(PAGE_BYTES),
            code: Mutex::new(Some((code, Instant::now()))),
            artifact,
            linker,
            processor,
        })
    }

    pub fn has(&self, export: Export) -> bool {
        self.exports.contains(&export)
    }

    /// The bytes that an instance has before any of its code runs.
    pub fn initial_memory(&self) -> usize {
        self.initial_memory
    }

    pub(crate) fn code(&self) -> Result<Arc<Code>, LoadError> {
        let mut held = self.code.lock();
        let code = match held.take() {
            Some((code, _)) => code,
            // SAFETY: it is the very file that `open` was vouched.
            #[allow(unsafe_code)]
            None => unsafe { map(&self.linker, Path::new(&self.open_path())) }?,
        };
        *held = Some((code.clone(), Instant::now()));
        Ok(code)
    }

    fn open_path(&self) -> String {
        format!("/proc/self/fd/{}", self.artifact.as_raw_fd())
    }

    fn is_mapped(&self) -> bool {
        self.code.lock().is_some()
    }
}

/// Every module of one sandbox.
#[derive(Default)]
pub(crate) struct Modules(Mutex<Vec<Weak<Module>>>);

impl Modules {
    pub fn add(&self, module: &Arc<Module>) {
        self.0.lock().push(Arc::downgrade(module));
    }

    pub fn in_memory(&self) -> Vec<Arc<Module>> {
        let mut all = self.0.lock();
        all.retain(|module| module.strong_count() > 0);
        all.iter().filter_map(Weak::upgrade).filter(|module| module.is_mapped()).collect()
    }

    /// Runs under way keep their code.
    pub fn unload_idle(&self, idle: Duration) {
        let loaded = self.in_memory();
        if self.0.lock().len() <= FEW {
            return;
        }
        for module in loaded.iter().filter(|module| Path::new(&module.open_path()).exists()) {
            let _unloaded = module.code.lock().take_if(|(_, used)| used.elapsed() >= idle);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::{Sandbox, compile};

    /// The smallest component of the contract's world.
    fn empty_module() -> Vec<u8> {
        let mut resolve = wit_parser::Resolve::new();
        let package = resolve.push_str("controller.wit", include_str!("../../../wit/controller.wit")).unwrap();
        let world = resolve.select_world(&[package], Some("module")).unwrap();
        let export = |name: &str, parameters: usize| {
            format!(r#"(func (export "{name}") (param {}) (result i32) unreachable)"#, "i32 ".repeat(parameters))
        };
        let exports = [
            export("cabi_realloc", 4),
            export("trimtab:controller/descriptor@1.0.0#describe", 2),
            export("trimtab:controller/reconciler@1.0.0#reconcile", 6),
            export("trimtab:controller/reconciler@1.0.0#finalize", 6),
        ];
        let mut module =
            wat::parse_str(format!(r#"(module (memory (export "memory") 1) {})"#, exports.concat())).unwrap();
        wit_component::embed_component_metadata(&mut module, &resolve, world, wit_component::StringEncoding::UTF8)
            .unwrap();
        wit_component::ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    #[test]
    fn idle_code_leaves_memory_and_comes_back_though_its_file_was_evicted() {
        let (sandbox, artifact) = (Sandbox::new(1, 1).unwrap(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&artifact, compile(&empty_module()).unwrap()).unwrap();
        // SAFETY: the file is what `compile` returned, and nothing writes to it again.
        #[allow(unsafe_code)]
        let mut modules: Vec<_> = (0..FEW + 2).map(|_| unsafe { sandbox.load(artifact.path()) }.unwrap()).collect();
        drop(artifact);

        sandbox.unload_idle_code(Duration::from_secs(3600));
        assert_eq!(sandbox.modules_in_memory(), FEW + 2);
        sandbox.unload_idle_code(Duration::ZERO);
        assert_eq!(sandbox.modules_in_memory(), 0);
        modules[0].code().unwrap();
        modules.truncate(FEW);
        sandbox.unload_idle_code(Duration::ZERO);
        assert_eq!(sandbox.modules_in_memory(), 1);
    }
}
