//! Compiles one module in a subprocess, so that its cost in time and memory is never the host's.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use trimtab_core::Error;
use trimtab_core::text::clip;
use trimtab_core::units::show_duration;

use super::cache::MAX_ARTIFACT_BYTES;
use super::reason::{COMPILE_LIMIT, INVALID_MODULE};

/// The hidden subcommand that runs [`compile_here`].
pub const COMPILE_COMMAND: &str = "compile-module";
/// The subprocess's exit code when the module is at fault.
const REFUSED: i32 = 65;

#[derive(Clone, Copy, Debug)]
pub struct CompileLimits {
    pub memory: usize,
    pub time: Duration,
}

pub(super) enum Failure {
    OutOfMemory,
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl CompileLimits {
    pub(super) async fn compile(self, input: File, output: File) -> Result<(), Failure> {
        let failed = |error: std::io::Error| Error::unavailable(format!("cannot start the compiler: {error}"));
        // Through /proc it is this very build, even if the file has been replaced since.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe().map_err(failed)?
        };
        let mut command = tokio::process::Command::new(program);
        command.args([COMPILE_COMMAND, &self.memory.to_string()]).env_clear().kill_on_drop(true);
        // Each thread's memory counts against the one limit.
        command
            .env("RAYON_NUM_THREADS", std::thread::available_parallelism().map_or(1, usize::from).min(4).to_string());
        let child = command.stdin(input).stdout(output).stderr(Stdio::piped()).spawn().map_err(failed)?;
        let too_slow = |_| {
            let limit = show_duration(self.time);
            Error::new(
                COMPILE_LIMIT,
                format!("compiling took longer than {limit}. Make the module smaller, or raise --compile-timeout"),
            )
        };
        let ended =
            tokio::time::timeout(self.time, child.wait_with_output()).await.map_err(too_slow)?.map_err(failed)?;
        let said = String::from_utf8_lossy(&ended.stderr);
        let said = clip(said.trim(), 2048);
        let is_signal = |signal: Signal| ended.status.signal() == Some(signal.as_raw());
        let is_out_of_memory = is_signal(Signal::ABORT)
            || is_signal(Signal::SEGV)
            || ["memory alloc", "out of memory", "ThreadPoolBuildError"].iter().any(|sign| said.contains(sign));
        let error = match ended.status.code() {
            Some(0) => return Ok(()),
            _ if is_signal(Signal::XFSZ) => {
                Error::new(COMPILE_LIMIT, format!("the compiled code is larger than {} MiB", MAX_ARTIFACT_BYTES >> 20))
            }
            _ if is_out_of_memory => return Err(Failure::OutOfMemory),
            Some(REFUSED) => Error::new(INVALID_MODULE, said),
            // A panic of the compiler would come again with the same module.
            Some(101) => Error::new(INVALID_MODULE, format!("the compiler failed on the module: {said}")),
            _ => Error::unavailable(format!("the compiler ended with {}: {said}", ended.status)),
        };
        Err(error.into())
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
