//! Black-box tests of the `trimtab` binary on a real API server: one module a topic.

mod access;
mod authoring;
mod bad_files;
mod bad_guests;
mod clusters;
#[path = "../conformance/mod.rs"]
mod conformance;
mod connections;
mod control_plane;
mod converging;
mod database;
mod deploy;
mod dev_cluster;
mod examples;
mod failures;
mod faults;
mod inspect;
mod languages;
mod leader;
mod lifecycle;
mod modules;
mod myapp;
mod new_go;
mod new_python;
mod new_ts;
mod queue;
mod reads;
mod registry;
mod restart;
mod serve;
mod telemetry;
mod tenancy;
mod watches;
mod webhooks;
mod why;
mod writes;
