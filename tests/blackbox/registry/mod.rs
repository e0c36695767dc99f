//! Modules in OCI registries, and their signatures.

mod commands;
mod handlers;
mod mock;
mod protocol;
mod real;
mod signatures;
mod upgrades;
