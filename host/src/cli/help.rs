//! The examples at the end of each command's help, and shell completions.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::stdout::print;

/// Each is shown by the command that it runs, and fits a line of 80 columns.
const EXAMPLES: &[&str] = &[
    "trimtab new hello --kind Greeting --group example.com",
    "trimtab new labeller --kind Pod --lang go",
    "trimtab build hello",
    "trimtab dev",
    "trimtab dev myapp database --config config.yaml",
    "trimtab render myapp.wasm -f sample.yaml",
    "trimtab run myapp.wasm -n team-a",
    "trimtab run oci://registry.example.com/myapp:1.0 -A --dry-run",
    "trimtab serve --leader-elect --module-dir /modules",
    "trimtab serve --allow-registry example.com/vendor --signature-key cosign.pub",
    "trimtab why myapp/web",
    "trimtab why deployment/web -n team-a --server https://localhost:8082",
    "trimtab why myapp/web --save failure.json.gz",
    "trimtab replay failure.json.gz myapp.wasm",
    "trimtab replay failure.json.gz myapp.wasm --expect success",
    "trimtab inspect myapp.wasm",
    "trimtab inspect oci://example.com/myapp:1.0 oci://example.com/myapp:2.0",
    "trimtab push myapp.wasm oci://registry.example.com/myapp:1.0",
    "trimtab manifests oci://example.com/myapp:1.0 -n team-a --pull-secret regcred",
    "trimtab manifests myapp.wasm -n team-a | kubectl apply -f -",
    "trimtab manifests database.wasm -n team-a --inject-ca --conversion",
    "trimtab manifests database.wasm -n team-b --inject-ca --no-crds",
    "trimtab install --image example.com/trimtab:0.1.0 | kubectl apply -f -",
    "trimtab uninstall myapp -n team-a",
    "trimtab uninstall myapp -n team-a --yes",
    "trimtab release myapps.example.com --finalizer example.com/cleanup -n team-a",
    "trimtab completions bash > /etc/bash_completion.d/trimtab",
    "trimtab completions fish > ~/.config/fish/completions/trimtab.fish",
];

fn examples_of(command: &Command) -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().copied().filter(|example| example.split(' ').nth(1) == Some(command.get_name()))
}

/// The command line, with its examples.
pub fn command() -> Command {
    Cli::command().mut_subcommands(|command| {
        let examples: String = examples_of(&command).map(|example| format!("\n  {example}")).collect();
        let note = command.get_after_help().map(|note| format!("{note}\n\n")).unwrap_or_default();
        command.after_help(format!("{note}Examples:{examples}"))
    })
}

pub fn completions(shell: Shell) -> Result<()> {
    // The generator would offer hidden commands too.
    let whole = command();
    let visible = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut offered =
        Command::new("trimtab").version(env!("CARGO_PKG_VERSION")).args(whole.get_arguments()).subcommands(visible);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "trimtab", &mut script);
    print(&String::from_utf8_lossy(&script))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_visible_command_shows_an_example_and_every_example_parses() {
        for subcommand in command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = subcommand.clone().term_width(80).render_help().to_string();
            assert!(examples_of(subcommand).next().is_some(), "add an example of {}", subcommand.get_name());
            assert!(examples_of(subcommand).all(|example| help.contains(example)), "{help}");
        }
        for example in EXAMPLES {
            let words = example.split(' ').take_while(|word| !matches!(*word, "|" | ">"));
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}
