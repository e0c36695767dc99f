//! A recorded call.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::raw::{EventType, Kind, Level, ObjectRef};

/// One call to the host, with its arguments as the [contract](crate::raw) has them. Absent
/// `options` are `null`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant and field has the name of a function or its argument")]
pub enum Call {
    Get {
        target: ObjectRef,
        options: Value,
    },
    List {
        kind: Kind,
        options: Value,
    },
    Apply {
        object: Value,
        options: Value,
    },
    Create {
        object: Value,
        options: Value,
    },
    Patch {
        target: ObjectRef,
        body: Value,
        options: Value,
    },
    Delete {
        target: ObjectRef,
        options: Value,
    },
    Post {
        target: ObjectRef,
        subresource: String,
        body: Value,
    },
    Prune {
        kind: Kind,
    },
    SetStatus {
        status: Value,
    },
    SetCondition {
        condition: Value,
    },
    RemoveCondition {
        type_: String,
    },
    RequeueAfter {
        delay: Duration,
    },
    Event {
        type_: EventType,
        reason: String,
        message: String,
    },
    Log {
        level: Level,
        message: String,
        fields: BTreeMap<String, String>,
    },
    Count {
        name: String,
        labels: BTreeMap<String, String>,
        by: f64,
    },
    Gauge {
        name: String,
        labels: BTreeMap<String, String>,
        value: f64,
    },
    Exec {
        pod: String,
        command: Vec<String>,
        stdin: Vec<u8>,
        options: Value,
    },
    Logs {
        pod: String,
        options: Value,
    },
    Connect {
        host: String,
        port: u16,
    },
    StartTls {
        connection: u32,
        options: Value,
    },
    Send {
        connection: u32,
        data: Vec<u8>,
    },
    /// Header names are in lower case.
    Http {
        method: String,
        url: String,
        headers: BTreeMap<String, String>,
        body: Vec<u8>,
    },
}

impl Call {
    /// Whether it writes an object. The primary's status and Events do not count.
    pub fn is_write(&self) -> bool {
        matches!(
            self,
            Self::Apply { .. }
                | Self::Create { .. }
                | Self::Patch { .. }
                | Self::Delete { .. }
                | Self::Post { .. }
                | Self::Prune { .. }
        )
    }
}
