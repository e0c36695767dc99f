//! Recordings: all that one run's guest was told, from which the run can be repeated with no cluster.
//!
//! Invariant: what is read here as version 1 is read so in every later release.

mod compare;
mod exchange;
mod recorder;
mod redact;
mod replay;

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_core::json;
use trimtab_core::text::{clip, decode_checked};

pub use recorder::{Recorder, Subject};
pub use replay::{Guess, Replay, replay};

const FORMAT: &str = "trimtab-recording";
const VERSION: u64 = 1;
/// What a guest passed and was told, before it is written as JSON.
const MAX_RUN_BYTES: usize = 8 << 20;
pub const MAX_FILE_BYTES: u64 = 64 << 20;
/// Stands for what was left out. In a call, it matches anything.
const LEFT_OUT: &str = "[left out]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
pub enum Runs {
    Failures,
    All,
}

/// A Handler's `spec.record`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub runs: Runs,
    /// Keep the data of Secrets, and tokens.
    #[serde(default)]
    pub secrets: bool,
    /// Keep the headers, queries and bodies of HTTP.
    #[serde(default)]
    pub http: bool,
    /// Keep the arguments, input and output of exec, logs, and what passes over connections.
    #[serde(default)]
    pub streams: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Omission {
    /// Secret data that the run was given.
    SecretsRead,
    SecretsWritten,
    HttpRequests,
    HttpResponses,
    StreamsSent,
    StreamsReceived,
    /// It could have made a secret that the run sent.
    Randomness,
    /// Those past the first so many.
    ClockReadings,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    format: String,
    version: u64,
    pub handler: String,
    pub module: ModuleId,
    pub controller: String,
    function: Function,
    /// JSON as text, here and in calls, so that the guest gets the very bytes again.
    pub object: String,
    config: String,
    limits: RecordedLimits,
    seed: Option<String>,
    /// Each reading, in nanoseconds.
    wall_clock: Vec<u64>,
    monotonic_clock: Vec<u64>,
    calls: Vec<Exchange>,
    pub result: Ending,
    pub left_out: BTreeSet<Omission>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ModuleId {
    pub name: String,
    pub version: String,
    pub digest: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Function {
    Reconcile,
    Finalize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordedLimits {
    memory: u64,
    cpu_millis: u64,
    timeout_millis: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Exchange {
    /// `function`, and its arguments by name.
    call: Value,
    /// Absent if the run ended while it waited.
    reply: Option<exchange::Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "lowercase")]
pub enum Ending {
    Done,
    Pending,
    Failed {
        reason: String,
        message: String,
        retry: String,
    },
    /// A panic, or a limit.
    Fault {
        reason: String,
        message: String,
    },
}

impl Ending {
    fn of(ended: &Result<trimtab_sandbox::Verdict, trimtab_sandbox::Fault>) -> Self {
        use trimtab_sandbox::{Retry, Verdict};
        let short = |text: &str| clip(text, 16 << 10).into_owned();
        match ended {
            Ok(Verdict::Done) => Self::Done,
            Ok(Verdict::Pending) => Self::Pending,
            Ok(Verdict::Failed(failure)) => Self::Failed {
                reason: short(&failure.reason),
                message: short(&failure.message),
                retry: match failure.retry {
                    Retry::Backoff => "backoff".into(),
                    Retry::OnChange => "on-change".into(),
                    Retry::After(delay) => format!("after {}ms", delay.as_millis()),
                },
            },
            Err(fault) => Self::Fault { reason: fault.reason.into(), message: short(&fault.message) },
        }
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Done | Self::Pending)
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Done => f.write_str("succeeded"),
            Self::Pending => f.write_str("had more clean-up to do"),
            Self::Failed { reason, message, .. } | Self::Fault { reason, message } => {
                write!(f, "failed ({reason}): {}", message.trim().lines().next().unwrap_or_default())
            }
        }
    }
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Recording {
    /// Gzipped JSON, whose checksum tells of damage.
    pub fn to_file(&self) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let json = serde_json::to_vec(self).unwrap_or_default();
        let mut file = encoder.write_all(&json).and_then(|()| encoder.finish()).unwrap_or_default();
        file.shrink_to_fit();
        file
    }

    /// Takes plain JSON too, as that is easier to review and to edit.
    pub fn from_file(file: &[u8]) -> Result<Self> {
        const REMEDY: &str = "Save it again with `trimtab why --save`";
        let mut unpacked = Vec::new();
        let bytes = if file.starts_with(&[0x1f, 0x8b]) {
            let read = flate2::read::GzDecoder::new(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut unpacked);
            read.map_err(|error| anyhow!("it is cut short or damaged ({error}). {REMEDY}"))?;
            &unpacked[..]
        } else {
            file
        };
        if bytes.len() as u64 > MAX_FILE_BYTES {
            bail!("it holds more than {} MiB, which no recording does", MAX_FILE_BYTES >> 20);
        }
        let (text, had_errors) = decode_checked(bytes);
        let text = if had_errors { "binary" } else { text.trim() };
        if text.is_empty() {
            bail!("it is empty. {REMEDY}");
        }
        if let (true, Err(error)) = (text.starts_with('{'), json::members(text)) {
            bail!("it is cut short or damaged ({error}). {REMEDY}");
        }
        if json::member(text, "format").and_then(json::text).as_deref() != Some(FORMAT) {
            bail!("it is not a recording. Pass a file that `trimtab why --save` wrote, and then the module");
        }
        if let Some(newer) =
            json::member(text, "version").and_then(|it| it.parse::<u64>().ok()).filter(|it| *it > VERSION)
        {
            bail!("it is of format version {newer}, and this trimtab reads up to {VERSION}. Upgrade trimtab");
        }
        let recording: Self =
            json::parse(text).map_err(|why| anyhow!("it is damaged at {}. {REMEDY}", clip(&why, 300)))?;
        recording.check().map_err(|why| anyhow!("it is damaged at {why}. {REMEDY}"))?;
        Ok(recording)
    }

    fn check(&self) -> Result<(), String> {
        if self.seed.is_some() && self.seed().is_none() {
            return Err("seed: it must be 32 bytes in hex".into());
        }
        self.calls.iter().enumerate().try_for_each(|(at, Exchange { call, reply })| {
            call["function"].as_str().ok_or_else(|| format!("calls[{at}].call: it names no function"))?;
            reply
                .iter()
                .try_for_each(|reply| reply.to_reply().map(drop))
                .map_err(|why| format!("calls[{at}].reply: {why}"))
        })
    }

    fn seed(&self) -> Option<[u8; 32]> {
        hex::decode(self.seed.as_ref()?).ok()?.try_into().ok()
    }
}
