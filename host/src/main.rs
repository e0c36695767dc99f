//! trimtab runs Kubernetes controllers as sandboxed WebAssembly components.
//!
//! Imports point one way: `tls` < `telemetry`, `server` < `cluster`, `recording` < `engine`, `fetch` < `webhooks` <
//! `supervisor` < `manifests`, `console` < `dev`, `uninstall` < `cli`.

mod cli;
mod cluster;
mod console;
mod dev;
mod engine;
mod fetch;
mod manifests;
mod recording;
mod server;
mod supervisor;
mod telemetry;
mod tls;
mod uninstall;
mod webhooks;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
