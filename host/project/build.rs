//! `include_dir!` does not tell Cargo about files that are added to the folders it embeds.

fn main() {
    for embedded in [
        "../../guest-sdk/js/bin",
        "../../guest-sdk/js/src",
        "../../guest-sdk/js/wit",
        "templates",
        "../../guest-sdk/go",
        "../../guest-sdk/python/src",
        "../../guest-sdk/rust/src",
    ] {
        println!("cargo::rerun-if-changed={embedded}");
    }
}
