//! trimtab runs Kubernetes controllers as sandboxed WebAssembly components.
//!
//! This crate holds the commands. docs/architecture.md has a map of the crates below it.

mod cli;
mod console;
mod dev;
mod manifests;
mod uninstall;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
