//! Finds the control plane's programs, and installs them if the machine has none.

mod conda;
mod download;
#[cfg(test)]
mod tests;

use std::env;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use download::Releases;

pub const ETCD: &str = "etcd";
pub const API_SERVER: &str = "kube-apiserver";
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";
const KUBECTL: &str = "kubectl";

const KUBERNETES_MINOR: &str = "1.34";
/// Written last, so that an installation that was cut short is done again.
const COMPLETE: &str = "complete";

/// Where etcd, kube-apiserver and, if there are any, kube-controller-manager and kubectl are.
#[derive(Clone, Debug)]
pub struct Programs {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    pub(crate) controller_manager: Option<PathBuf>,
    kubectl: Option<PathBuf>,
}

impl Programs {
    /// Looks in `KUBEBUILDER_ASSETS`, on `PATH` and under `cache_dir`. Failing that, installs the
    /// programs under `cache_dir` with micromamba, mamba or conda, or from the official releases.
    ///
    /// Blocks, for minutes if it installs. Several processes may call it at once.
    pub fn locate(cache_dir: &Path) -> Result<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let machine = Machine {
            assets: env::var_os("KUBEBUILDER_ASSETS").filter(|dir| !dir.is_empty()).map(PathBuf::from),
            path: env::split_paths(&path).collect(),
            releases: Releases::from_env(),
        };
        machine.locate(cache_dir, &|progress| tracing::info!("{progress}"))
    }

    /// kubectl, if it came with the other programs or is on `PATH`.
    pub fn kubectl(&self) -> Option<&Path> {
        self.kubectl.as_deref()
    }

    /// The two programs that must be there come from `dirs`. The others may also be on `path`.
    fn within(dirs: &[PathBuf], path: &[PathBuf]) -> Option<Self> {
        let optional = |name| find(name, dirs).or_else(|| find(name, path));
        Some(Self {
            etcd: find(ETCD, dirs)?,
            api_server: find(API_SERVER, dirs)?,
            controller_manager: optional(CONTROLLER_MANAGER),
            kubectl: optional(KUBECTL),
        })
    }
}

/// Tells the user what is taking the time.
type Progress<'a> = &'a (dyn Fn(String) + Sync);

/// What the environment offers.
struct Machine {
    assets: Option<PathBuf>,
    path: Vec<PathBuf>,
    releases: Releases,
}

impl Machine {
    fn locate(&self, cache_dir: &Path, progress: Progress) -> Result<Programs> {
        if let Some(assets) = &self.assets {
            return Programs::within(std::slice::from_ref(assets), &self.path).with_context(|| {
                format!(
                    "KUBEBUILDER_ASSETS is {}, which does not hold both {ETCD} and {API_SERVER} as \
                     executable files: correct it, or unset it to have them installed",
                    assets.display()
                )
            });
        }
        if let Some(programs) = Programs::within(&self.path, &[]) {
            return Ok(programs);
        }

        let prefix = std::path::absolute(cache_dir)?.join(format!("kubernetes-{KUBERNETES_MINOR}"));
        let installed = || {
            let programs = Programs::within(&[prefix.join("bin")], &self.path);
            programs.filter(|_| prefix.join(COMPLETE).exists())
        };
        if let Some(programs) = installed() {
            return Ok(programs);
        }
        let _lock = lock(cache_dir, progress).with_context(|| format!("cannot write in {}", cache_dir.display()))?;
        if installed().is_none() {
            self.install(&prefix, progress).with_context(|| {
                format!(
                    "cannot install {ETCD} and {API_SERVER}. Put them on PATH, or name their folder \
                     in KUBEBUILDER_ASSETS (`setup-envtest use -p path` prints one)"
                )
            })?;
            fs::write(prefix.join(COMPLETE), "")?;
        }
        installed().with_context(|| format!("{} lacks {ETCD} or {API_SERVER}", prefix.display()))
    }

    fn install(&self, prefix: &Path, progress: Progress) -> Result<()> {
        if let Some(installer) = conda::INSTALLERS.iter().find_map(|name| find(name, &self.path)) {
            clear(prefix)?;
            match conda::install(&installer, prefix, progress) {
                Ok(()) => return Ok(()),
                Err(error) => progress(format!("trying the official releases, since {error:#}")),
            }
        }
        clear(prefix)?;
        self.releases.install(&prefix.join("bin"), progress)
    }
}

fn lock(cache_dir: &Path, progress: Progress) -> Result<File> {
    fs::create_dir_all(cache_dir)?;
    let file = File::create(cache_dir.join("kubernetes.lock"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            progress("waiting for another process that is installing the control plane".into());
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error.into()),
    }
    Ok(file)
}

fn clear(prefix: &Path) -> Result<()> {
    if prefix.exists() {
        fs::remove_dir_all(prefix).with_context(|| format!("cannot remove {}", prefix.display()))?;
    }
    Ok(())
}

/// The path is absolute, as the programs run in another folder.
fn find(name: &str, dirs: &[PathBuf]) -> Option<PathBuf> {
    let is_executable =
        |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let found = dirs.iter().map(|dir| dir.join(name)).find(is_executable)?;
    std::path::absolute(found).ok()
}
