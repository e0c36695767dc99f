//! Finds a module's compiled code: in memory, on disk, at another replica, or else by compiling it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::sync::Mutex as Turn;
use trimtab_core::text::clip;
use trimtab_core::units::show_bytes;
use trimtab_core::{Error, Result, Tenant, WeakMap};
use trimtab_sandbox::{LoadError, Module, Sandbox};

use super::blocking;
use super::cache::{Cache, CacheEntry};
use super::reason::{COMPILE_LIMIT, INVALID_MODULE};
use super::slots::Slots;
use super::subprocess::{CompileLimits, Failure};

/// What compiling usually takes: so much, and so many times the module's size.
const USUAL_MEMORY: (usize, usize) = (64 << 20, 24);

/// The other replicas' caches.
pub trait Peers: Send + Sync {
    /// The file of this name, if a replica that is known to be one of this host's has it. `draft` makes an empty file.
    fn fetch<'a>(&'a self, file_name: &'a str, draft: &'a Draft<'_>) -> BoxFuture<'a, Option<NamedTempFile>>;
}

pub type Draft<'a> = dyn Fn() -> std::io::Result<NamedTempFile> + Sync + 'a;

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
    slots: Slots,
    peers: OnceLock<Arc<dyn Peers>>,
    /// By hash, so that code is fetched once.
    fetches: Mutex<WeakMap<Turn<()>>>,
    _fallback_dir: Option<tempfile::TempDir>,
}

fn disk(error: std::io::Error) -> Error {
    Error::unavailable(format!("cannot write compiled code: {error}. Check the host's --cache-dir"))
}

fn invalid(error: LoadError) -> Error {
    Error::new(INVALID_MODULE, clip(&error.to_string(), 2048))
}

/// Absent unless `digest` is well formed, as it becomes a file's name.
fn hash_in(digest: &str) -> Option<&str> {
    digest.strip_prefix("sha256:").filter(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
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
                let cache = Cache::open(dir.path(), sandbox.artifact_format()).context(problem.clone())?;
                tracing::warn!("{problem}. Until then modules are compiled at each start");
                (cache, Some(dir))
            }
        };
        Ok(Self {
            cache: Arc::new(cache),
            limits,
            loaded: Mutex::default(),
            slots: Slots::new(Self::total_memory(limits.memory)),
            peers: OnceLock::new(),
            fetches: Mutex::default(),
            _fallback_dir: fallback_dir,
        })
    }

    /// What all compilers may take together, if one may take `most`. Small modules go on beside the largest.
    pub fn total_memory(most: usize) -> usize {
        most + most / 4
    }

    pub fn ask_first(&self, peers: Arc<dyn Peers>) {
        self.peers.get_or_init(|| peers);
    }

    /// An entry of the cache, for another replica.
    pub fn open_entry(&self, file_name: &str) -> Option<File> {
        self.cache.open_entry(file_name)
    }

    /// The caller has shown its right to the module by having its bytes, so code is shared by digest. `room` is
    /// dropped as soon as the bytes are.
    pub async fn load(&self, sandbox: &Sandbox, tenant: &Tenant, wasm: Vec<u8>, room: impl Send) -> Result<Loaded> {
        let (wasm, checked) = blocking(|| {
            let checked = trimtab_sandbox::check_module(&wasm).map(|()| super::digest(&wasm));
            (wasm, checked)
        })
        .await?;
        let digest = checked.map_err(invalid)?;
        let hash = digest.trim_start_matches("sha256:");
        if let Some(module) = self.loaded.lock().get(hash) {
            return Ok(Loaded { module, digest });
        }
        let artifact = match self.obtain(hash).await? {
            CacheEntry::Sound(path) => path,
            CacheEntry::Missing | CacheEntry::Damaged => {
                // On disk while it waits its turn.
                let (mut input, size) = (self.cache.draft().map_err(disk)?, wasm.len());
                let input = blocking(move || input.write_all(&wasm).map(|()| input)).await?.map_err(disk)?;
                drop(room);
                self.build(tenant, hash, &input, size).await?
            }
        };
        self.map(sandbox, &digest, &artifact)
    }

    /// Takes a module's code, and `holder`'s receipt for it, from another replica, if this one lacks them.
    pub async fn prefetch(&self, digest: &str, holder: Option<&str>) {
        let receipt = holder.map(|holder| receipt(holder, digest));
        for hash in hash_in(digest).into_iter().chain(receipt.as_deref()) {
            if self.peers.get().is_some() && !self.cache.has(hash) {
                let _ = self.obtain(hash).await;
            }
        }
    }

    /// Notes that whoever `holder` stands for has had the bytes of this module.
    pub async fn keep_receipt(&self, holder: &str, digest: &str) {
        let (cache, receipt) = (self.cache.clone(), receipt(holder, digest));
        let _ = blocking(move || cache.publish_empty(&receipt)).await;
    }

    /// A module without its bytes, if this replica or another has its code and `holder`'s receipt for it.
    pub async fn load_by_receipt(&self, sandbox: &Sandbox, holder: &str, digest: &str) -> Option<Loaded> {
        let CacheEntry::Sound(_) = self.obtain(&receipt(holder, digest)).await.ok()? else { return None };
        let CacheEntry::Sound(artifact) = self.obtain(hash_in(digest)?).await.ok()? else { return None };
        self.keep_receipt(holder, digest).await;
        self.map(sandbox, digest, &artifact).ok()
    }

    fn map(&self, sandbox: &Sandbox, digest: &str, artifact: &Path) -> Result<Loaded> {
        let hash = digest.trim_start_matches("sha256:");
        let known = self.loaded.lock().get(hash);
        let module = match known {
            Some(module) => module,
            // SAFETY: the cache has just written or verified the file, and never writes to one in place.
            #[allow(unsafe_code)]
            None => unsafe { sandbox.load(artifact) }.map_err(invalid)?,
        };
        Ok(Loaded { module: self.loaded.lock().get_or_insert_with(hash, || module), digest: digest.into() })
    }

    /// Looks on disk, and then asks the other replicas.
    async fn obtain(&self, hash: &str) -> Result<CacheEntry> {
        let turn = self.fetches.lock().get_or_insert_with(hash, Arc::default);
        let _turn = turn.lock().await;
        let (cache, owned) = (self.cache.clone(), hash.to_owned());
        let entry = blocking(move || cache.find(&owned)).await?;
        let Some(peers) = self.peers.get().filter(|_| !matches!(entry, CacheEntry::Sound(_))) else { return Ok(entry) };
        let Some(copy) = peers.fetch(&self.cache.file_name(hash), &|| self.cache.draft()).await else {
            return Ok(entry);
        };
        let (cache, owned) = (self.cache.clone(), hash.to_owned());
        Ok(blocking(move || cache.adopt(&owned, copy)).await?.map_or(entry, CacheEntry::Sound))
    }

    async fn build(&self, tenant: &Tenant, hash: &str, input: &NamedTempFile, size: usize) -> Result<PathBuf> {
        let _turn = self.slots.turn(tenant).await;
        let lock = self.cache.lock_file(hash).map_err(disk)?;
        // A process that hangs with the lock delays this one no longer than a compile of its own could.
        let patience = tokio::time::Instant::now() + self.limits.time;
        while matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock))
            && tokio::time::Instant::now() < patience
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let usual = USUAL_MEMORY.0.saturating_add(size.saturating_mul(USUAL_MEMORY.1)).min(self.limits.memory);
        let mut built = self.build_within(usual, hash, input).await;
        if matches!(built, Err(Failure::OutOfMemory)) && usual < self.limits.memory {
            built = self.build_within(self.limits.memory, hash, input).await;
        }
        self.cache.unlink_lock_file(hash);
        built.map_err(|failure| match failure {
            Failure::Other(error) => error,
            Failure::OutOfMemory => Error::new(
                COMPILE_LIMIT,
                format!(
                    "compiling needed more than {} of memory. Make the module smaller, or raise the host's \
                     --memory-limit or --compile-memory",
                    show_bytes(self.limits.memory)
                ),
            ),
        })
    }

    async fn build_within(&self, memory: usize, hash: &str, input: &NamedTempFile) -> Result<PathBuf, Failure> {
        let (_slot, short) = (self.slots.take(memory).await, &hash[..12]);
        // Another process or replica may have finished it during the wait.
        match self.obtain(hash).await? {
            CacheEntry::Sound(path) => return Ok(path),
            CacheEntry::Damaged => tracing::warn!("the compiled code of module {short} is damaged; compiling it again"),
            CacheEntry::Missing => tracing::info!("compiling module {short}, which is done once for each version"),
        }
        let draft = self.cache.draft().map_err(disk)?;
        let limits = CompileLimits { memory, ..self.limits };
        limits.compile(input.reopen().map_err(disk)?, draft.reopen().map_err(disk)?).await?;
        let (cache, hash) = (self.cache.clone(), hash.to_owned());
        Ok(blocking(move || cache.publish(&hash, draft)).await?.map_err(disk)?)
    }
}

/// The name of an empty entry of the cache.
fn receipt(holder: &str, digest: &str) -> String {
    super::digest(format!("receipt\0{holder}\0{digest}").as_bytes()).trim_start_matches("sha256:").into()
}
