//! trimtab runs Kubernetes controllers as sandboxed WebAssembly components.
//!
//! Imports point one way: `telemetry`, `server` < `cluster` < `engine`, `fetch` < `supervisor` < `manifests` < `dev` < `cli`.

mod cli;
mod cluster;
mod dev;
mod engine;
mod fetch;
mod manifests;
mod server;
mod supervisor;
mod telemetry;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
