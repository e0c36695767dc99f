//! Installs the programs from conda-forge.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{KUBERNETES_MINOR, Progress};
use crate::ProcessGroup;
use crate::process::tail;

/// Fastest first. They take the same arguments.
pub const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub fn install(installer: &Path, prefix: &Path, progress: Progress) -> Result<()> {
    let name = installer.display();
    progress(format!("installing Kubernetes {KUBERNETES_MINOR} and etcd in {} with {name}, once", prefix.display()));
    // If it outlived this process, it would write on after the lock had passed to another.
    let group = ProcessGroup::new()?;
    let output = Command::new(installer)
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .arg(format!("kubernetes-server={KUBERNETES_MINOR}"))
        .arg(format!("kubernetes-client={KUBERNETES_MINOR}"))
        .arg("etcd")
        .stdin(Stdio::null())
        .process_group(group.id())
        .output()
        .with_context(|| format!("cannot run {name}"))?;
    let said = tail(&[output.stdout, output.stderr].concat());
    ensure!(output.status.success(), "{name} failed ({}):\n{said}", output.status);
    Ok(())
}
