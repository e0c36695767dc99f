//! `include_dir!` does not tell Cargo about files that are added to the folders it embeds.

fn main() {
    for embedded in ["templates", "../../guest-sdk/rust/src"] {
        println!("cargo::rerun-if-changed={embedded}");
    }
}
