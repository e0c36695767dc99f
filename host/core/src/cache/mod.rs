//! The shared cache: one store for each watch, and who reads what from it.

mod bodies;
mod held;
mod listing;
mod primaries;
mod store;
mod stream;
mod subscribers;
mod unconfirmed;
mod wakes;

use std::time::Duration;

pub use held::Held;
pub use listing::Listing;
pub use primaries::{Finalizing, Primaries};
pub(crate) use store::Store;
pub use store::{Candidates, IndexSeed};
pub use stream::Unreadable;
pub(crate) use stream::{Stream, User};
pub use subscribers::{Interest, Query, Subscription};
pub use unconfirmed::UnconfirmedWrites;
pub(crate) use wakes::Wakes;

/// By now a write has landed or timed out in the API server (60 s), and a watch has delivered it or
/// has been replaced for its silence (at most 120 s).
pub const WATCH_CATCHES_UP: Duration = Duration::from_secs(180);
