//! The API server's audit log: the witness for "wrote nothing" and "as whom".

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::Value;

use crate::namespace::unique;
use crate::{Api, Match, Request, eventually, text};

pub(crate) struct AuditLog(Mutex<Reader>);

struct Reader {
    file: BufReader<File>,
    /// A line that is still being written.
    partial: Vec<u8>,
    entries: Vec<Request>,
}

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        let file = File::options().read(true).append(true).create(true).open(path).unwrap();
        Self(Mutex::new(Reader { file: BufReader::new(file), partial: Vec::new(), entries: Vec::new() }))
    }

    /// An entry is written after its reply, so this first waits for that of a later request.
    pub fn query(&self, api: &Api, filter: &Match) -> Vec<Request> {
        let barrier = unique("audit-barrier");
        api.get("ConfigMap", &barrier);
        eventually("the audit log to catch up", || {
            let mut reader = self.0.lock();
            reader.catch_up();
            let matching = || reader.entries.iter().filter(|entry| filter.matches(entry)).cloned().collect();
            reader.entries.iter().rev().any(|entry| entry.name == barrier).then(matching)
        })
    }
}

impl Reader {
    fn catch_up(&mut self) {
        while self.file.read_until(b'\n', &mut self.partial).unwrap() > 0 && self.partial.ends_with(b"\n") {
            // A line is torn if the API server was killed while writing it.
            let entry: Value = serde_json::from_slice(&self.partial).unwrap_or_default();
            self.partial.clear();
            let is_open_watch = entry["verb"] == "watch" && entry["responseStatus"]["code"] == 200;
            if entry["stage"] == if is_open_watch { "ResponseStarted" } else { "ResponseComplete" } {
                self.entries.push(request(&entry));
            }
        }
    }
}

fn request(entry: &Value) -> Request {
    let object = |key: &str| text(&entry["objectRef"][key]).to_owned();
    Request {
        verb: text(&entry["verb"]).into(),
        resource: object("resource"),
        subresource: object("subresource"),
        namespace: object("namespace"),
        name: object("name"),
        uri: text(&entry["requestURI"]).into(),
        user: text(&entry["user"]["username"]).into(),
        impersonated: text(&entry["impersonatedUser"]["username"]).into(),
        code: entry["responseStatus"]["code"].as_u64().map(|code| code as u16),
        received: text(&entry["requestReceivedTimestamp"]).parse().unwrap(),
        ..Request::default()
    }
}
