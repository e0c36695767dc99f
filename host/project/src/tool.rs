//! Runs a language's programs.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

pub(crate) struct Tool<'a> {
    pub program: &'a str,
    /// What to do if it is missing.
    pub install: &'static str,
}

impl Tool<'_> {
    /// Runs it in `dir` and returns its stdout, as ours is kept for results. Its stderr is ours.
    pub(crate) fn run(&self, dir: &Path, arguments: impl FnOnce(&mut Command) -> &mut Command) -> Result<String> {
        let Self { program, install } = self;
        // A missing folder would be reported as a missing program.
        ensure!(dir.is_dir(), "the folder {} is gone", dir.display());
        let mut command = Command::new(program);
        command.current_dir(dir).stdin(Stdio::null()).stderr(Stdio::inherit());
        let output = match arguments(&mut command).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("`{program}` is not on PATH: {install}")
            }
            other => other.with_context(|| format!("cannot run `{program}`"))?,
        };
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(
            output.status.success(),
            "`{program}` failed in {} ({}): see its messages above",
            dir.display(),
            output.status
        );
        Ok(stdout)
    }
}
