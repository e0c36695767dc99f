//! Why a module did not load, or a run did not return.

use std::fmt::Write;
use std::time::Duration;

use wasmtime::{Trap, WasmBacktrace};

use crate::instance::{MAX_CALL_BYTES, MAX_HANDLES, STACK_BYTES};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

/// A limit that the sandbox itself enforces.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Exceeded {
    #[error("the run used more than {0:?} of CPU time. Look for an endless loop, or raise limits.cpuTime")]
    Cpu(Duration),
    #[error("the run took longer than {0:?}. Use requeue-after in place of waiting, or raise limits.timeout")]
    Time(Duration),
    #[error("the run needed more than {} MiB of memory. Read less at once, or raise limits.memory", *.0 as f64 / 1048576.0)]
    Memory(usize),
    #[error(
        "the run needed more memory than the host can give it. Read less at once, or raise the host's --memory-limit or {0}"
    )]
    SharedMemory(&'static str),
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub reason: &'static str,
    pub message: String,
    /// What the guest last wrote to standard error, and then its stack.
    pub trace: String,
}

impl Fault {
    pub(crate) fn new(error: &wasmtime::Error, stderr: &str) -> Self {
        let cause = error.root_cause().to_string();
        let (reason, message) = match (error.downcast_ref::<Exceeded>(), error.downcast_ref::<Trap>()) {
            (Some(Exceeded::Cpu(_)), _) => ("CpuTimeExceeded", cause),
            (Some(Exceeded::Time(_)), _) => ("Timeout", cause),
            (Some(Exceeded::Memory(_) | Exceeded::SharedMemory(_)), _) => ("MemoryExceeded", cause),
            (_, Some(Trap::StackOverflow)) => (
                "StackOverflow",
                format!("the run used more than {} KiB of stack. Look for endless recursion", STACK_BYTES >> 10),
            ),
            // wasmtime keeps this error's type to itself.
            _ if cause.contains("fuel allocated for hostcalls") => (
                "LimitExceeded",
                format!(
                    "the run passed more than {} MiB to the host in one call. Send less at once",
                    MAX_CALL_BYTES >> 20
                ),
            ),
            _ if matches!(error.downcast_ref(), Some(wasmtime::component::ResourceTableError::Full)) => (
                "LimitExceeded",
                format!("the run held more than {MAX_HANDLES} WASI handles. Drop those that it is done with"),
            ),
            _ => ("Panic", headline(stderr).unwrap_or(cause)),
        };
        let mut trace = stderr.trim().to_owned();
        for (depth, frame) in
            error.downcast_ref::<WasmBacktrace>().into_iter().flat_map(|stack| stack.frames()).enumerate()
        {
            let _ = match frame.func_name() {
                Some(name) => write!(trace, "\n{depth:>3}: {:#}", rustc_demangle::demangle(name)),
                None => write!(trace, "\n{depth:>3}: function {}", frame.func_index()),
            };
        }
        Self { reason, message, trace: trace.trim_start_matches('\n').into() }
    }
}

/// The panic message in what a dying guest wrote: Rust's takes two lines, Go's starts with `panic:`,
/// and other runtimes end with theirs.
fn headline(stderr: &str) -> Option<String> {
    let lines: Vec<&str> = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if let Some((at, place)) =
        lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, line.split_once("panicked at ")?.1)))
    {
        return Some(format!("panicked at {place} {}", lines.get(at + 1).unwrap_or(&"")));
    }
    let go = lines.iter().find(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    go.or(lines.last()).map(|line| line.to_string())
}
