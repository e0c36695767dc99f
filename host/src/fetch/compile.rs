//! Compiles modules in a subprocess, so that a module's cost in time and memory is never the host's.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex as Turn;
use trimtab_core::text::clip;
use trimtab_core::units::{show_bytes, show_duration};
use trimtab_core::{Error, Result, Tenant, WeakMap};
use trimtab_sandbox::{Module, Sandbox};

use super::blocking;
use super::cache::{Cache, Entry};
use super::reason::{COMPILE_LIMIT, INVALID_MODULE};

/// The hidden subcommand that runs [`compile_here`].
pub const COMPILE_COMMAND: &str = "compile-module";
const MAX_ARTIFACT_BYTES: u64 = 512 << 20;
/// The subprocess's exit code when the module is at fault.
const REFUSED: i32 = 65;

#[derive(Clone, Copy, Debug)]
pub struct CompileLimits {
    pub memory: usize,
    pub time: Duration,
}

#[derive(Clone)]
pub struct Loaded {
    pub module: Arc<Module>,
    /// `sha256:` and the hash of the uncompressed module.
    pub digest: String,
}

pub struct Compiler {
    cache: Arc<Cache>,
    limits: CompileLimits,
    loaded: Mutex<WeakMap<Module>>,
    /// One compile at a time. A tenant waits for it with one module, so tenants take turns.
    turn: Turn<()>,
    tenant_turns: Mutex<WeakMap<Turn<()>>>,
    _fallback_dir: Option<tempfile::TempDir>,
}

fn disk(error: std::io::Error) -> Error {
    Error::unavailable(format!("cannot write compiled code: {error}. Check the host's --cache-dir"))
}

impl Compiler {
    pub fn new(sandbox: &Sandbox, cache_dir: &Path, limits: CompileLimits) -> anyhow::Result<Self> {
        let (cache, fallback_dir) = match Cache::open(cache_dir, sandbox.artifact_format()) {
            Ok(cache) => (cache, None),
            Err(error) => {
                let problem = format!(
                    "cannot keep compiled code in {}: {error}. Give --cache-dir another folder",
                    cache_dir.display()
                );
                let dir = tempfile::tempdir().context(problem.clone())?;
                tracing::warn!("{problem}. Until then modules are compiled at each start");
                (Cache::open(dir.path(), sandbox.artifact_format()).context(problem)?, Some(dir))
            }
        };
        Ok(Self {
            cache: Arc::new(cache),
            limits,
            loaded: Mutex::default(),
            turn: Turn::new(()),
            tenant_turns: Mutex::default(),
            _fallback_dir: fallback_dir,
        })
    }

    /// The caller has shown its right to the module by having its bytes, so code is shared by digest.
    pub async fn load(&self, sandbox: &Sandbox, tenant: &Tenant, wasm: Vec<u8>) -> Result<Loaded> {
        let invalid = |error: trimtab_sandbox::LoadError| Error::new(INVALID_MODULE, clip(&error.to_string(), 2048));
        let (wasm, checked) = blocking(|| {
            let checked = trimtab_sandbox::check_module(&wasm).map(|()| super::digest(&wasm));
            (wasm, checked)
        })
        .await?;
        let digest = checked.map_err(invalid)?;
        let hash = digest.trim_start_matches("sha256:").to_owned();
        let known = || self.loaded.lock().get(&hash);
        if let Some(module) = known() {
            return Ok(Loaded { module, digest });
        }
        let artifact = match self.find(&hash).await? {
            Entry::Sound(path) => path,
            Entry::Missing | Entry::Damaged => self.build(tenant, &hash, &wasm).await?,
        };
        let module = match known() {
            Some(module) => module,
            // SAFETY: the cache has just written or verified the file, and never writes to one in place.
            #[allow(unsafe_code)]
            None => unsafe { sandbox.load(&artifact) }.map_err(invalid)?,
        };
        let module = self.loaded.lock().get_or_insert_with(&hash, || module);
        Ok(Loaded { module, digest })
    }

    async fn find(&self, hash: &str) -> Result<Entry> {
        let (cache, hash) = (self.cache.clone(), hash.to_owned());
        blocking(move || cache.find(&hash)).await
    }

    async fn build(&self, tenant: &Tenant, hash: &str, wasm: &[u8]) -> Result<PathBuf> {
        let tenant_turn = self.tenant_turns.lock().get_or_insert_with(tenant, Arc::default);
        let _turns = (tenant_turn.lock().await, self.turn.lock().await);
        let lock = self.cache.lock_file(hash).map_err(disk)?;
        // A process that hangs with the lock delays this one no longer than a compile of its own could.
        let patience = tokio::time::Instant::now() + self.limits.time;
        while matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock))
            && tokio::time::Instant::now() < patience
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let short = &hash[..12];
        let built = async {
            match self.find(hash).await? {
                Entry::Sound(path) => return Ok(path),
                Entry::Damaged => tracing::warn!("the compiled code of module {short} is damaged; compiling it again"),
                Entry::Missing => tracing::info!("compiling module {short}, which is done once for each version"),
            }
            let draft = self.cache.draft().map_err(disk)?;
            self.subprocess(wasm, draft.reopen().map_err(disk)?).await?;
            let (cache, hash) = (self.cache.clone(), hash.to_owned());
            blocking(move || cache.publish(&hash, draft)).await?.map_err(disk)
        };
        let built = built.await;
        self.cache.unlink_lock_file(hash);
        built
    }

    async fn subprocess(&self, wasm: &[u8], output: std::fs::File) -> Result<()> {
        let failed = |error: std::io::Error| Error::unavailable(format!("cannot start the compiler: {error}"));
        // Through /proc it is this very build, even if the file has been replaced since.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe().map_err(failed)?
        };
        let mut command = tokio::process::Command::new(program);
        command.args([COMPILE_COMMAND, &self.limits.memory.to_string()]).env_clear().kill_on_drop(true);
        // Each thread's memory counts against the one limit.
        command
            .env("RAYON_NUM_THREADS", std::thread::available_parallelism().map_or(1, usize::from).min(4).to_string());
        let mut child = command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped()).spawn().map_err(failed)?;
        let whole = async {
            if let Some(mut input) = child.stdin.take() {
                // If it has died, its exit status says why.
                let _ = input.write_all(wasm).await;
            }
            child.wait_with_output().await
        };
        let too_slow = |_| {
            let limit = show_duration(self.limits.time);
            Error::new(
                COMPILE_LIMIT,
                format!("compiling took longer than {limit}. Make the module smaller, or raise --compile-timeout"),
            )
        };
        let ended = tokio::time::timeout(self.limits.time, whole).await.map_err(too_slow)?.map_err(failed)?;
        let said = String::from_utf8_lossy(&ended.stderr);
        let (said, memory) = (clip(said.trim(), 2048), show_bytes(self.limits.memory));
        let is_signal = |signal: Signal| ended.status.signal() == Some(signal.as_raw());
        match ended.status.code() {
            Some(0) => Ok(()),
            _ if is_signal(Signal::XFSZ) => Err(Error::new(
                COMPILE_LIMIT,
                format!("the compiled code is larger than {} MiB", MAX_ARTIFACT_BYTES >> 20),
            )),
            _ if is_signal(Signal::ABORT)
                || is_signal(Signal::SEGV)
                || said.contains("memory alloc")
                || said.contains("out of memory")
                || said.contains("ThreadPoolBuildError") =>
            {
                Err(Error::new(
                    COMPILE_LIMIT,
                    format!(
                        "compiling needed more than {memory} of memory. Make the module smaller, or raise --compile-memory"
                    ),
                ))
            }
            Some(REFUSED) => Err(Error::new(INVALID_MODULE, said)),
            // A panic of the compiler would come again with the same module.
            Some(101) => Err(Error::new(INVALID_MODULE, format!("the compiler failed on the module: {said}"))),
            _ => Err(Error::unavailable(format!("the compiler ended with {}: {said}", ended.status))),
        }
    }
}

/// The subprocess: reads a module on standard input, and writes its code to standard output.
pub fn compile_here(memory: u64) -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    for (resource, most) in [(Resource::Data, memory), (Resource::Fsize, MAX_ARTIFACT_BYTES), (Resource::Core, 0)] {
        let most = rustix::process::getrlimit(resource).maximum.map_or(most, |hard| hard.min(most));
        let set = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        // macOS does not enforce a limit on data, and may refuse to set one.
        if cfg!(target_os = "linux") {
            set?;
        }
    }
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    match trimtab_sandbox::compile(&wasm) {
        Ok(code) => Ok(std::io::stdout().write_all(&code).and_then(|()| std::io::stdout().flush())?),
        Err(error) => {
            eprintln!("{error}");
            std::process::exit(REFUSED)
        }
    }
}
