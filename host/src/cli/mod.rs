//! The command line. It turns flags into settings, and prints; the layers below it decide.

mod bounds;
mod console;
mod dev;
mod dry_run;
mod endpoints;
mod flags;
mod help;
mod host;
mod inspect;
mod install;
mod manifests;
mod once;
mod push;
mod registry;
mod release;
mod render;
mod replay;
mod run;
mod serve;
mod stdout;
mod totals;
mod uninstall;
mod values;
mod webhooks;
mod why;
mod wiring;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{FromArgMatches, Parser, Subcommand};
use stdout::print;
use tracing::level_filters::LevelFilter;
use trimtab_core::text::one_line;
use trimtab_project::{Language, NewProject, Project};

use trimtab_telemetry::logs;

/// Runs Kubernetes controllers as sandboxed WebAssembly components.
#[derive(Parser)]
#[command(name = "trimtab", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The form of log lines, which go to standard error
    #[arg(long, global = true, default_value = "text", help_heading = "Global options")]
    log_format: logs::Format,
    /// error, warn, info or debug
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL", help_heading = "Global options")]
    log_level: LevelFilter,
    /// Where compiled code and downloaded programs are kept [default: ~/.cache/trimtab]
    #[arg(long, global = true, env = "TRIMTAB_CACHE_DIR", value_name = "DIR", help_heading = "Global options")]
    cache_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Start a project, with a sample, a test and a README
    New {
        /// The name of the module, and of the folder that is made
        name: String,
        /// The kind to reconcile: a new one, such as MyApp, or a built-in one
        #[arg(long)]
        kind: String,
        /// The API group of a new kind, such as myapp.mycompany.com
        #[arg(long)]
        group: Option<String>,
        /// rust, go, python or ts
        #[arg(long, default_value = "rust")]
        lang: String,
    },
    /// Build a project, and print the path of its module
    Build {
        #[arg(default_value = ".")]
        path: PathBuf,
    },
    /// Run projects on a local control plane, and swap them on each save
    Dev(dev::Dev),
    /// Run a module on the objects in files, with no cluster, and print the result
    Render(render::Render),
    /// Run modules on a cluster, as the kubeconfig's user
    Run(run::Run),
    /// Run every Handler in the cluster, each as its own ServiceAccount
    Serve(serve::Serve),
    /// Say what woke an object, what its run did, and what it waits on
    Why(why::Why),
    /// Repeat a recorded run with no cluster, and show where a module differs
    Replay(replay::Replay),
    /// Show what a module is and what it asks for, or how two versions differ
    Inspect(inspect::Inspect),
    /// Publish a module in an OCI registry, and print its name with its digest
    Push(push::Push),
    /// Print a module's CRDs, ServiceAccount, RBAC, webhook configurations and Handler
    Manifests(manifests::Manifests),
    /// Print the host's own manifests
    Install(install::Install),
    /// List all of one installation, or what a deleted one left behind, and remove it
    Uninstall(uninstall::Uninstall),
    /// List the objects that a departed handler left stuck, and free them
    Release(release::Release),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(name = trimtab_fetch::COMPILE_COMMAND, hide = true)]
    Compile { memory: u64 },
}

pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    logs::start(cli.log_format, cli.log_level);
    let Err(error) = execute(cli.command, &cli.cache_dir.unwrap_or_else(default_cache_dir)) else {
        return ExitCode::SUCCESS;
    };
    let message = format!("{error:#}");
    match cli.log_format {
        logs::Format::Json => tracing::error!("{message}"),
        logs::Format::Text => {
            let lines: Vec<_> = message.lines().map(one_line).collect();
            let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n  "));
        }
    }
    ExitCode::FAILURE
}

fn execute(command: Command, cache_dir: &Path) -> Result<()> {
    match command {
        Command::New { name, kind, group, lang } => {
            let language: Language = lang.parse().map_err(|error| anyhow::anyhow!("{error}"))?;
            NewProject::new(&name, &kind, group.as_deref(), language).create(Path::new("."))?;
            print(&format!(
                "Made {name}/. Its README says how to test it. To run it on a local cluster:\n\n  cd {name}\n  trimtab dev\n"
            ))
        }
        Command::Build { path } => print(&format!("{}\n", Project::open(&path)?.build()?.display())),
        Command::Compile { memory } => trimtab_fetch::compile_here(memory),
        Command::Completions { shell } => help::completions(shell),
        Command::Push(push) => block_on(push.execute()),
        Command::Install(install) => install.execute(),
        Command::Dev(dev) => block_on(dev.execute(cache_dir)),
        Command::Render(render) => block_on(render.execute(cache_dir)),
        Command::Run(run) => block_on(run.execute(cache_dir)),
        Command::Serve(serve) => block_on(serve.execute(cache_dir)),
        Command::Why(why) => block_on(why.execute(cache_dir)),
        Command::Replay(replay) => block_on(replay.execute(cache_dir)),
        Command::Inspect(inspect) => block_on(inspect.execute(cache_dir)),
        Command::Manifests(manifests) => block_on(manifests.execute(cache_dir)),
        Command::Uninstall(uninstall) => block_on(uninstall.execute()),
        Command::Release(release) => block_on(release.execute()),
    }
}

/// The runtime of watches, writes and the lease.
fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    // Two at least, so that parsing a large list never holds up the lease.
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 8);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).thread_name("io").enable_all().build()?;
    let result = runtime.block_on(command);
    trimtab_telemetry::traces::flush();
    // Neither a build under way nor a guest is waited for, and guests' tasks may still use it.
    std::mem::forget(runtime);
    result
}

fn default_cache_dir() -> PathBuf {
    let xdg = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    xdg.or_else(|| Some(std::env::home_dir()?.join(".cache"))).unwrap_or_else(std::env::temp_dir).join("trimtab")
}
