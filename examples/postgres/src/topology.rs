//! The record that makes fail-over safe. It changes first, and the servers follow.

use std::collections::BTreeSet;

use trimtab_sdk::prelude::*;

pub type Names = BTreeSet<String>;

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// Counts changes. A server refuses an order from an earlier epoch than its last.
    pub epoch: u32,
    /// Counts primaries. Data from an earlier term must be rewound.
    pub term: u32,
    pub primary: String,
    /// A commit is to wait for any one of these. With none, it does not wait.
    pub synchronous: Names,
    /// Every replica that a commit may still be waiting for, or may have waited for.
    pub voters: Names,
    /// Each acknowledged commit is on some voter. Without this there is no fail-over.
    pub protected: bool,
    /// The primary is deposed, and the next is not chosen yet.
    pub electing: bool,
    /// There has been data, so an empty primary is a loss and not a beginning.
    pub initialized: bool,
}

impl Topology {
    pub fn first(cluster: &str, instances: u8) -> Self {
        Self::default().led_by(format!("{cluster}-0"), cluster, instances)
    }

    /// The next term. Its commits wait from the start, but no replica is known to have the earlier ones.
    pub fn led_by(&self, primary: String, cluster: &str, instances: u8) -> Self {
        let next = Self { term: self.term + 1, primary, protected: false, electing: false, ..self.clone() };
        let replicas = next.replicas(cluster, instances);
        Self { synchronous: replicas.clone(), voters: replicas, ..next }
    }

    /// The replicas that there should be.
    pub fn replicas(&self, cluster: &str, instances: u8) -> Names {
        let names = (0..).map(|number| format!("{cluster}-{number}"));
        names.filter(|name| *name != self.primary).take(usize::from(instances) - 1).collect()
    }

    /// Those that commits waited for until now stay voters, as they may hold the only other copy.
    pub fn waiting_for(&self, synchronous: Names) -> Self {
        let protected = self.protected && !synchronous.is_empty();
        Self { voters: &self.voters | &synchronous, synchronous, protected, ..self.clone() }
    }

    /// For when the synchronous replicas have every commit that others acknowledged.
    pub fn settled(&self) -> Self {
        Self { voters: self.synchronous.clone(), protected: !self.synchronous.is_empty(), ..self.clone() }
    }
}
