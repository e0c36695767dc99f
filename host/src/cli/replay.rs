//! `trimtab replay`.

use std::fmt::Write;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;
use trimtab_core::json;
use trimtab_core::text::one_line;

use super::bounds::Bounds;
use super::flags::ModuleFlags;
use super::inspect::Output;
use super::registry::PullFlags;
use super::stdout::print;
use trimtab_cluster::offline::Offline;
use trimtab_engine::Live;
use trimtab_recording::{self as recording, Ending, Guess, MAX_FILE_BYTES, Omission, Recording};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Expect {
    /// The recorded calls and result
    Same,
    /// That the run succeeds, whatever it calls: a test that a failure is fixed
    Success,
}

#[derive(clap::Args)]
pub struct Replay {
    /// A recording, as `trimtab why --save` writes it
    file: PathBuf,
    /// The .wasm file or oci:// name to run
    #[arg(value_name = "MODULE")]
    path: PathBuf,
    /// What makes the exit code 0
    #[arg(long, default_value = "same")]
    expect: Expect,
    #[arg(short, long, default_value = "text")]
    output: Output,
    #[command(flatten)]
    registry: PullFlags,
}

fn read(path: &Path) -> Result<Recording> {
    let mut file = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut file)?;
    Recording::from_file(&file)
}

impl Replay {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let recording = Arc::new(read(&self.file).with_context(|| format!("cannot replay {}", self.file.display()))?);
        let loader = Bounds::default().loader(Offline::new().api(), Arc::new(Live), cache_dir, false)?;
        let loaded = ModuleFlags::default()
            .local(loader.clone())?
            .pulling_from(self.registry.registries()?)
            .compile(&self.path)
            .await?;
        let replay = recording::replay(recording.clone(), &loaded.module, &loader.engine.sandbox().turns()).await;
        let (is_same_module, notes) = (loaded.digest == recording.module.digest, notes(&recording, replay.is_same));
        print(&match self.output {
            Output::Text => describe(&recording, &replay, is_same_module, &notes)?,
            Output::Json => {
                let mut report = json!(replay);
                (report["recordedResult"], report["leftOut"]) = (json!(recording.result), json!(recording.left_out));
                (report["isSameModule"], report["notes"]) = (is_same_module.into(), json!(notes));
                format!("{report:#}\n")
            }
        })?;
        match self.expect {
            Expect::Same if !replay.is_same => bail!("the run differs from the recording"),
            Expect::Success if !replay.result.as_ref().is_some_and(Ending::is_success) => {
                bail!("the run did not succeed")
            }
            Expect::Success => match replay.doubt(&recording, is_same_module) {
                Some(why) => bail!("the run succeeded, but that shows nothing: {why}"),
                None => Ok(()),
            },
            Expect::Same => Ok(()),
        }
    }
}

/// What was left out matters only if the run differs, and only if the guest had been given it.
fn notes(recording: &Recording, is_same: bool) -> Vec<String> {
    let note = |omission: &Omission| {
        let (what, remedy) = match omission {
            Omission::SecretsRead => {
                ("the data of the Secrets that it read, so it got a stand-in", ". To keep it, record with secrets")
            }
            Omission::HttpResponses => {
                ("the HTTP responses' bodies and headers, so it got empty ones", ". To keep them, record with http")
            }
            Omission::StreamsReceived => {
                ("what exec, logs and connections gave it, so it got nothing", ". To keep that, record with streams")
            }
            Omission::StreamsSent => {
                return "What it sent by exec and over connections was left out, and is not compared".into();
            }
            Omission::Randomness => ("its randomness, which could give away a secret that it sent", ""),
            Omission::ClockReadings => ("its later clock readings, as there were too many", ""),
            Omission::SecretsWritten => {
                return "The Secret data that it wrote was left out, and is not compared".into();
            }
            Omission::HttpRequests => {
                return "Its HTTP credentials and bodies were left out, and are not compared".into();
            }
        };
        match is_same {
            true => format!("The recording left out {what}. That made no difference"),
            false => format!("This may be why it differs: the recording left out {what}{remedy}"),
        }
    };
    recording.left_out.iter().map(note).collect()
}

fn describe(
    recording: &Recording,
    replay: &recording::Replay,
    is_same_module: bool,
    notes: &[String],
) -> Result<String> {
    let mut text = String::new();
    let mut line = |line: String| writeln!(text, "{}", one_line(&line));
    let part = |path| json::at(&recording.object, path).and_then(json::text).unwrap_or_default();
    let name = format!("{}/{}", part("metadata.namespace"), part("metadata.name"));
    let module = if is_same_module { "the module that was recorded" } else { "another module than was recorded" };
    line(format!(
        "{} {}, by controller {} of handler {}, on {module}:",
        part("kind"),
        name.trim_start_matches('/'),
        recording.controller,
        recording.handler
    ))?;
    line(String::new())?;
    for (at, step) in replay.calls.iter().enumerate() {
        let verdict = match &step.recorded {
            _ if step.is_same => "same".into(),
            _ if !step.differences.is_empty() => "DIFFERS".into(),
            Some(recorded) => format!("DIFFERS: the recording has {recorded} here"),
            None => "DIFFERS: the recording has no more calls".into(),
        };
        line(format!("{:>4}. {}: {verdict}", at + 1, step.call))?;
        let answer =
            step.failure.as_ref().map(|failure| format!("failed ({failure})")).or(step.guess.map(
                |guess| match guess {
                    Guess::Succeeds | Guess::MayFail => "not in the recording, and taken to succeed".into(),
                    Guess::NoAnswer => "failed, as the recording has no reply to it".into(),
                },
            ));
        answer.into_iter().try_for_each(|answer| line(format!("        {answer}")))?;
        for difference in &step.differences {
            line(format!("        {}: recorded {}, now {}", difference.path, difference.recorded, difference.now))?;
        }
    }
    replay.not_made.iter().try_for_each(|call| line(format!("      {call}: recorded, and not called now")))?;
    line(String::new())?;
    match &replay.result {
        None => line(format!("It reached the call in which the recorded run {}", recording.result))?,
        Some(result) if replay.is_same_result => line(format!("As recorded, it {result}"))?,
        Some(result) => {
            line(format!("Recorded: it {}", recording.result)).and_then(|()| line(format!("Now:      it {result}")))?
        }
    }
    replay.backtrace.lines().try_for_each(|frame| line(format!("    | {}", frame.replace('\t', "    "))))?;
    match replay.calls.iter().position(|step| !step.is_same) {
        _ if replay.is_same => line("The calls and the result are the same.".into())?,
        Some(at) => line(format!("The two diverge at call {}.", at + 1))?,
        None if replay.calls.is_empty() => line("The two diverge before any call.".into())?,
        None => line(format!("The two diverge after call {}.", replay.calls.len()))?,
    }
    notes.iter().try_for_each(|note| line(format!("{note}.")))?;
    Ok(text)
}
