//! One program of the control plane: starting it, and noticing that it has died.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::process::{Child, Command};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use crate::ProcessGroup;

const START_DEADLINE: Duration = Duration::from_secs(180);
const TAIL_LINES: usize = 15;

/// Holds the account of the first program that died unasked.
pub type Deaths = watch::Sender<Option<String>>;

/// A program that has not yet shown that it works.
pub struct Starting {
    name: &'static str,
    log: PathBuf,
    child: Child,
}

impl Starting {
    /// Runs `program` in `dir`, where its output goes to `NAME.log`.
    pub fn spawn(
        name: &'static str,
        program: &Path,
        args: &[String],
        dir: &Path,
        group: &ProcessGroup,
    ) -> Result<Self> {
        let log = dir.join(format!("{name}.log"));
        let output = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = Command::new(program);
        // etcd takes flags from the environment, and refuses one that is given both ways.
        for (variable, _) in std::env::vars_os() {
            if variable.as_encoded_bytes().starts_with(b"ETCD_") {
                command.env_remove(variable);
            }
        }
        if cfg!(target_arch = "aarch64") {
            // etcd before 3.5 does not start on arm64 without it.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let child = command
            .args(args)
            .current_dir(dir)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(group.id())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self { name, log, child })
    }

    /// Waits until `works` says so. From then on the program's death is reported to `deaths`.
    pub async fn until<F: Future<Output = bool>>(mut self, works: impl Fn() -> F, deaths: &Deaths) -> Result<Running> {
        let working = async {
            while !works().await {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            status = self.child.wait() => return Err(anyhow!(self.obituary(status))),
            outcome = tokio::time::timeout(START_DEADLINE, working) => if outcome.is_err() {
                bail!("{} was not ready after {START_DEADLINE:?}. {}", self.name, self.log_tail());
            },
        }
        let (stop, stopped) = oneshot::channel();
        let deaths = deaths.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                // The cluster is thrown away, so nothing is gained by a graceful end, which takes
                // the API server a minute while watches are open.
                _ = stopped => drop(self.child.kill().await),
                status = self.child.wait() => {
                    let obituary = self.obituary(status);
                    deaths.send_modify(|first| _ = first.get_or_insert(obituary));
                }
            }
        });
        Ok(Running { stop, task })
    }

    fn obituary(&self, status: io::Result<ExitStatus>) -> String {
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        format!("{} ended ({status}). {}", self.name, self.log_tail())
    }

    fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        format!("The end of {}:\n{}", self.log.display(), tail(&log))
    }
}

/// A program that works. Dropping this ends it.
pub struct Running {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Running {
    /// Returns once the program is gone.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

/// The last lines of a program's output.
pub fn tail(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}
