//! Runs commands in Pods, and reads their logs. Neither subscribes to anything.
//!
//! ```
//! use trimtab_sdk::pods::Exec;
//! use trimtab_sdk::{Context, Result};
//!
//! fn reload(cx: &Context, pod: &str) -> Result<()> {
//!     Exec::new(pod, ["nginx", "-s", "reload"]).container("web").run(cx)?.error_for_status().map(drop)
//! }
//! ```

use std::time::Duration;

use serde_json::{Value, json};

pub use crate::raw::Output;
use crate::{Context, Error, Result, net, raw};

/// A command for a container. It needs [`Controller::execs`](crate::Controller::execs).
#[derive(Clone)]
#[must_use]
pub struct Exec {
    pod: String,
    command: Vec<String>,
    stdin: Vec<u8>,
    options: Value,
}

impl Exec {
    /// A program and its arguments, which no shell sees. They show in the cluster's audit log, so pass secrets on
    /// [`stdin`](Self::stdin).
    pub fn new(pod: &str, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let command = command.into_iter().map(Into::into).collect();
        Self { pod: pod.into(), command, stdin: Vec::new(), options: json!({}) }
    }

    /// For a Pod in another namespace than the primary's.
    pub fn within(mut self, namespace: &str) -> Self {
        self.options["namespace"] = namespace.into();
        self
    }

    /// Says which, if the Pod has several.
    pub fn container(mut self, name: &str) -> Self {
        self.options["container"] = name.into();
        self
    }

    /// The command's whole input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = input.into();
        self
    }

    /// Fails with `Timeout` after so long. The command may run on.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options["timeoutMs"] = net::milliseconds(timeout).into();
        self
    }

    /// Waits for the command's end, whatever its exit code.
    pub fn run(&self, _cx: &Context) -> Result<Output> {
        Ok(raw::exec(&self.pod, &self.command, &self.stdin, Some(&self.options.to_string()))?)
    }
}

impl Output {
    /// Fails with `ExecFailed` unless the exit code is 0. The error quotes no output, which may hold a secret.
    pub fn error_for_status(self) -> Result<Self> {
        match self.exit_code {
            0 => Ok(self),
            code => Err(Error::new("ExecFailed", format!("the command ended with exit code {code}"))),
        }
    }
}

/// A request for a container's log. It needs [`Controller::reads_logs`](crate::Controller::reads_logs).
#[derive(Clone, Debug)]
#[must_use]
pub struct Logs {
    pod: String,
    options: Value,
}

impl Logs {
    /// All of a Pod's log.
    pub fn of(pod: &str) -> Self {
        Self { pod: pod.into(), options: json!({}) }
    }

    /// For a Pod in another namespace than the primary's.
    pub fn within(self, namespace: &str) -> Self {
        self.with("namespace", namespace)
    }

    /// Says which, if the Pod has several.
    pub fn container(self, name: &str) -> Self {
        self.with("container", name)
    }

    /// Only the last so many lines.
    pub fn tail(self, lines: u32) -> Self {
        self.with("tailLines", lines)
    }

    /// Only the lines of the last so many seconds.
    pub fn since_seconds(self, seconds: u32) -> Self {
        self.with("sinceSeconds", seconds)
    }

    /// The log from before the container's last restart.
    pub fn previous(self) -> Self {
        self.with("previous", true)
    }

    /// Begins each line with its time.
    pub fn timestamps(self) -> Self {
        self.with("timestamps", true)
    }

    /// The log as it is now.
    pub fn read(&self, _cx: &Context) -> Result<String> {
        Ok(raw::logs(&self.pod, Some(&self.options.to_string()))?)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.options[key] = value.into();
        self
    }
}
