//! trimtab and its peers, each as a process that runs the MyApp controller.

use std::fmt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use trimtab_tests::prelude::*;
use trimtab_tests::repository;

use super::measure::successes;

/// The peers have as many.
const WORKERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Trimtab,
    ControllerRuntime,
    Kooper,
    KubeRs,
    Kopf,
}

impl Side {
    pub const ALL: [Self; 5] = [Self::Trimtab, Self::ControllerRuntime, Self::Kooper, Self::KubeRs, Self::Kopf];

    pub fn name(self) -> &'static str {
        match self {
            Self::Trimtab => "trimtab",
            Self::ControllerRuntime => "controller-runtime",
            Self::Kooper => "kooper",
            Self::KubeRs => "kube-rs",
            Self::Kopf => "kopf",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|side| side.name() == name);
        found.with_context(|| format!("SIDES has {name:?}; the sides are: {}", Self::ALL.map(Self::name).join(", ")))
    }

    /// Starts the controller for these namespaces, as a new account that may do anything.
    pub fn start(self, namespaces: &[&Namespace]) -> Host {
        let (home, names) = (namespaces[0], namespaces.iter().map(|namespace| namespace.name()));
        let mut command = match self {
            Self::Trimtab => {
                let launch = home.run(&["myapp"]).handler(json!({"controllers": {"myapp": {"workers": WORKERS}}}));
                return launch.args(names.flat_map(|name| ["-n", name])).spawn();
            }
            Self::ControllerRuntime | Self::Kooper => peer(self.name(), home),
            Self::KubeRs => peer("cargo/release/peer-kube-rs", home),
            Self::Kopf => {
                let mut python = peer("kopf/bin/python", home);
                python.arg(repository().join("tests/peers/kopf/myapp_operator.py"));
                python
            }
        };
        Host::spawn(command.args(names))
    }

    /// How many reconciles have succeeded. A peer reports every tenth.
    pub fn progress(self, host: &Host) -> usize {
        match self {
            Self::Trimtab => successes(host) as usize,
            _ => host.logs().iter().filter_map(|line| line["progress"].as_u64()).max().unwrap_or(0) as usize,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A program in `target/peers`, with no environment but the way to this cluster.
pub fn peer(program: &str, home: &Namespace) -> Command {
    let path = repository().join("target/peers").join(program);
    assert!(path.exists(), "{} is not built: run `make peers`", path.display());
    let mut command = Command::new(path);
    command.env_clear().env("KUBECONFIG", home.admin_account().kubeconfig(None)).stdin(Stdio::null());
    command
}
