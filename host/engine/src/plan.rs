//! A descriptor and a Handler, merged once: all that the engine needs to know to run them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trimtab_core::access::{Egress, Gate, Scope};
use trimtab_core::cache::Primaries;
use trimtab_core::descriptor::Descriptor;
use trimtab_sandbox::{Limits, Module};

use trimtab_cluster::lease::Fence;
use trimtab_cluster::{Account, Api};

#[derive(Clone)]
pub struct Plan {
    pub program: Arc<Program>,
    pub access: Access,
}

/// What runs.
pub struct Program {
    pub module: Arc<Module>,
    pub digest: String,
    /// Without its CRDs, which are large and of no use to a run.
    pub descriptor: Descriptor,
    pub config: String,
    pub limits: Limits,
    /// Requests a second, or no bound of its own.
    pub api_rate: Option<u32>,
    pub controllers: Vec<ControllerPlan>,
    /// Those of its own CRDs that it converts.
    pub converted_crds: Vec<serde_json::Value>,
}

/// What an administrator lets it reach. A change takes effect at once, in runs under way too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// Absent: the host's own identity, which needs no access reviews.
    pub account: Option<Account>,
    pub scope: Scope,
    pub egress: Egress,
    /// PEM certificates that egress trusts beside the system's.
    pub ca_bundle: String,
    /// Which of its runs are recorded.
    pub record: Option<trimtab_recording::Policy>,
}

impl Access {
    /// Whether a run under one may go on under the other.
    pub(super) fn reaches_same(&self, other: &Self) -> bool {
        *self == Self { record: self.record, ..other.clone() }
    }
}

/// The Lease under which a handler runs, where replicas share the handlers out.
#[derive(Clone)]
pub struct Shard {
    pub fence: Arc<Fence>,
    /// Until then, another replica may have written for the handler.
    pub since: Instant,
}

#[derive(Clone, Debug)]
pub struct ControllerPlan {
    pub name: String,
    pub api_version: String,
    pub kind: String,
    /// The part of the selector that the API server can evaluate.
    pub labels: String,
    pub primaries: Arc<Primaries>,
    pub failure_condition: Option<String>,
    pub workers: usize,
    pub resync: Duration,
}

impl Plan {
    pub(super) fn gate(&self) -> Gate {
        let descriptor = &self.program.descriptor;
        Gate::new(&descriptor.rules, &descriptor.cluster_rules, self.access.scope.clone())
    }

    /// The API server as its account, for requests that have a rate of their own.
    pub(super) fn api(&self, host: &Api) -> Api {
        let descriptor = &self.program.descriptor;
        let declared = descriptor.rules.iter().chain(&descriptor.cluster_rules).cloned().collect();
        host.acting_as(self.access.account.clone(), declared).urgent(true)
    }

    pub(super) fn egress(&self) -> Egress {
        Egress { declared: self.program.descriptor.egress.clone(), ..self.access.egress.clone() }
    }
}
