//! Black-box tests of the `trimtab` binary on a real API server: one module a topic.

mod access;
mod bad_files;
mod bad_guests;
mod control_plane;
mod database;
mod dev_cluster;
mod examples;
mod inspect;
mod leader;
mod modules;
mod myapp;
mod new_go;
mod new_python;
mod new_ts;
mod queue;
mod reads;
mod telemetry;
mod watches;
mod writes;
