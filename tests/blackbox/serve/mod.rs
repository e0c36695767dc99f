//! `trimtab serve`: other people's controllers, each within what it was granted.

mod bounds;
mod crd;
mod egress;
mod gate;
mod install;
mod lifecycle;
mod removal;
mod rights;
mod secrecy;
pub mod support;
mod totals;
mod upgrades;
