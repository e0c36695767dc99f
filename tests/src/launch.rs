//! Puts together the command line of a host.

use std::ffi::OsStr;
use std::process::Command;

use serde_json::{Value, json};

use crate::namespace::unique;
use crate::proxy::Proxy;
use crate::{Account, Host, Namespace, Output, command, eventually};

/// A host that is yet to start. It logs JSON and serves metrics and probes on free ports. Unless
/// told otherwise it runs as a new all-powerful account, so the audit log tells hosts apart.
#[must_use]
pub struct Launch {
    namespace: Namespace,
    command: Command,
    account: Option<Account>,
    proxy: Option<Proxy>,
    handlers: usize,
}

impl Launch {
    pub(crate) fn new(namespace: &Namespace, subcommand: &str) -> Self {
        let mut command = command();
        command.arg(subcommand).current_dir(namespace.dir());
        Self { namespace: namespace.clone(), command, account: None, proxy: None, handlers: 0 }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    /// `--config`, with a file that holds this.
    pub fn config(self, config: Value) -> Self {
        self.file_arg("--config", &config)
    }

    /// `--handler`, with a Handler that has this `spec`, such as `{"limits": {"timeout": "3s"}}`.
    pub fn handler(self, spec: Value) -> Self {
        let handler =
            json!({"apiVersion": "trimtab.dev/v1", "kind": "Handler", "metadata": {"name": "test"}, "spec": spec});
        self.file_arg("--handler", &handler)
    }

    /// Runs with this account's token and rights. The kubeconfig's namespace is the account's.
    pub fn account(mut self, account: &Account) -> Self {
        self.account = Some(account.clone());
        self
    }

    /// Reaches the API server through the proxy.
    pub fn via(mut self, proxy: &Proxy) -> Self {
        self.proxy = Some(proxy.clone());
        self
    }

    /// How many handlers [`start`](Self::start) waits for. [`Namespace::run`] sets it.
    pub fn handlers(mut self, count: usize) -> Self {
        self.handlers = count;
        self
    }

    /// Starts the host, and waits until it serves probes and its handlers have started.
    #[track_caller]
    pub fn start(self) -> Host {
        let handlers = self.handlers;
        let host = self.spawn();
        host.wait_for_log("serving health probes");
        eventually("the handlers to start", || {
            host.assert_running();
            host.logged("handler started").len() >= handlers
        });
        host
    }

    /// Starts the host and waits for nothing.
    pub fn spawn(self) -> Host {
        let (mut command, account) = self.finish();
        Host::spawn(&mut command).acting_as(account)
    }

    /// Runs the host until it ends by itself.
    pub fn output(self) -> Output {
        Output::of(&mut self.finish().0)
    }

    fn file_arg(self, flag: &str, content: &Value) -> Self {
        let file = self.namespace.file(&(unique("argument") + ".json"), content.to_string());
        self.args([flag, &file])
    }

    fn finish(mut self) -> (Command, Account) {
        let account = self.account.unwrap_or_else(|| self.namespace.admin_account());
        let defaults = [
            ("--kubeconfig", account.kubeconfig(self.proxy.as_ref())),
            ("--log-format", "json".into()),
            ("--metrics-bind-address", "127.0.0.1:0".into()),
            ("--health-probe-bind-address", "127.0.0.1:0".into()),
        ];
        for (flag, value) in defaults {
            if !self.command.get_args().any(|arg| arg.to_string_lossy().starts_with(flag)) {
                self.command.args([flag, &value]);
            }
        }
        (self.command, account)
    }
}
