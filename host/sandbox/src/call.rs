//! The seam between a guest and everything else.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures::future::BoxFuture;

pub trait Host: Send + Sync + 'static {
    /// The reply to a clock, to `Seed`, `Exceeded` and `Output` must be ready at once.
    fn call(&self, call: Call) -> BoxFuture<'_, Reply>;

    /// Waits until the host can spare so many more bytes, until the run ends. False if it never will.
    fn reserve_memory(&self, _bytes: usize) -> BoxFuture<'_, bool> {
        Box::pin(std::future::ready(true))
    }

    /// The flag that would let the host spare more.
    fn memory_flag(&self) -> &'static str {
        "--max-total-memory"
    }

    /// How long the run has waited for memory so far. That time does not count against its timeout.
    fn waited(&self) -> Duration {
        Duration::ZERO
    }

    /// The instance has used so much CPU that it should leave its thread to short ones, once it has yielded.
    fn runs_long(&self) {}

    /// The instance has ended, and this is what it took.
    fn account(&self, _cpu_time: Duration, _memory: usize) {}
}

#[derive(Clone, Debug)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug)]
pub struct ObjectRef {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub type HttpRequest = http::Request<Bytes>;
pub type HttpResponse = http::Response<Bytes>;

type Json = String;
type Fields = Vec<(String, String)>;

/// The functions of the WIT world, and then what WASI needs.
#[derive(Debug)]
pub enum Call {
    Get {
        target: ObjectRef,
        options: Option<Json>,
    },
    List {
        kind: Kind,
        options: Option<Json>,
    },
    Apply {
        object: Json,
        options: Option<Json>,
    },
    Create {
        object: Json,
        options: Option<Json>,
    },
    Patch {
        target: ObjectRef,
        body: Json,
        options: Option<Json>,
    },
    Delete {
        target: ObjectRef,
        options: Option<Json>,
    },
    Post {
        target: ObjectRef,
        subresource: String,
        body: Json,
    },
    Prune {
        kind: Kind,
    },
    SetStatus {
        status: Json,
    },
    SetCondition {
        condition: Json,
    },
    RemoveCondition {
        condition_type: String,
    },
    RequeueAfter {
        delay: Duration,
    },
    Event {
        warning: bool,
        reason: String,
        message: String,
    },
    Log {
        level: Level,
        message: String,
        fields: Fields,
    },
    Count {
        name: String,
        labels: Fields,
        by: f64,
    },
    Gauge {
        name: String,
        labels: Fields,
        value: f64,
    },
    Exec {
        pod: String,
        command: Vec<String>,
        stdin: Vec<u8>,
        options: Option<Json>,
    },
    Logs {
        pod: String,
        options: Option<Json>,
    },
    Connect {
        host: String,
        port: u16,
        options: Option<Json>,
    },
    StartTls {
        connection: u32,
        options: Option<Json>,
    },
    Send {
        connection: u32,
        data: Vec<u8>,
    },
    Receive {
        connection: u32,
        most: u32,
        timeout_ms: Option<u32>,
    },
    /// Its reply must be ready at once.
    Close {
        connection: u32,
    },
    Http(Box<HttpRequest>),
    /// The sandbox has refused an HTTP request for its size, and the host must report that.
    Exceeded {
        message: String,
    },
    /// A line of standard output or standard error.
    Output {
        stream: &'static str,
        line: String,
    },
    WallClock,
    MonotonicClock,
    /// All of a run's randomness grows from this.
    Seed,
}

#[derive(Clone, Debug)]
pub struct CallError {
    pub reason: String,
    pub message: String,
    pub status: Option<Json>,
}

#[derive(Debug)]
pub enum Reply {
    Done,
    Object(Option<Json>),
    Objects(Vec<Json>),
    Refs(Vec<ObjectRef>),
    Http(Box<HttpResponse>),
    Exited { code: i32, stdout: Vec<u8>, stderr: Vec<u8> },
    Connection(u32),
    Bytes(Vec<u8>),
    Time(Duration),
    Seed([u8; 32]),
    Error(CallError),
}

impl Call {
    /// The name of its function in the WIT, or of what WASI asks for.
    pub fn function(&self) -> &'static str {
        match self {
            Self::Get { .. } => "get",
            Self::List { .. } => "list",
            Self::Apply { .. } => "apply",
            Self::Create { .. } => "create",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
            Self::Post { .. } => "post",
            Self::Prune { .. } => "prune",
            Self::SetStatus { .. } => "set-status",
            Self::SetCondition { .. } => "set-condition",
            Self::RemoveCondition { .. } => "remove-condition",
            Self::RequeueAfter { .. } => "requeue-after",
            Self::Event { .. } => "event",
            Self::Log { .. } => "log",
            Self::Count { .. } => "count",
            Self::Gauge { .. } => "gauge",
            Self::Exec { .. } => "exec",
            Self::Logs { .. } => "logs",
            Self::Connect { .. } => "connect",
            Self::StartTls { .. } => "start-tls",
            Self::Send { .. } => "send",
            Self::Receive { .. } => "receive",
            Self::Close { .. } => "close",
            Self::Http(_) | Self::Exceeded { .. } => "http",
            Self::Output { .. } => "output",
            Self::WallClock => "wall-clock",
            Self::MonotonicClock => "monotonic-clock",
            Self::Seed => "seed",
        }
    }

    /// The JSON that a write carries.
    pub fn body(&self) -> Option<&str> {
        match self {
            Self::Apply { object: body, .. }
            | Self::Create { object: body, .. }
            | Self::Patch { body, .. }
            | Self::Post { body, .. }
            | Self::SetStatus { status: body }
            | Self::SetCondition { condition: body } => Some(body),
            _ => None,
        }
    }

    /// This machine's answer, if the call is for a clock or for randomness.
    pub fn ambient_reply(&self) -> Option<Reply> {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        match self {
            Self::WallClock => Some(Reply::Time(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())),
            // Go's runtime takes a reading of zero for a broken clock.
            Self::MonotonicClock => Some(Reply::Time(START.elapsed() + Duration::from_secs(1))),
            Self::Seed => {
                let mut seed = [0; 32];
                getrandom::fill(&mut seed).ok().map(|()| Reply::Seed(seed))
            }
            _ => None,
        }
    }
}
