//! What a module may reach. Default deny, and every refusal names its remedy.

mod cluster_host;
mod egress;
mod gate;
mod request;
mod rule;

pub use cluster_host::ClusterHost;
pub use egress::{Egress, Endpoint, Network, Protocol, is_public};
pub use gate::{Gate, Scope};
pub use request::{PatchType, Request, Verb};
pub use rule::Rule;
