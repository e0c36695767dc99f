//! Tells the test about a run, through the host's log.

use serde_json::{Value, json};
use trimtab_sdk::raw::{self, Level};

use crate::step::map_strings;

const PART_CODE_POINTS: usize = 1500;
const LONGEST_STRING: usize = 1024;

pub fn begin(call: &str, metadata: &Value) {
    let mut header = json!({"call": call});
    for key in ["uid", "resourceVersion", "generation"] {
        header[key] = metadata[key].clone();
    }
    say("begin", &header.to_string());
}

pub fn end(results: Vec<Value>) {
    let report = Value::from(results).to_string();
    let mut rest = report.as_str();
    while let Some((cut, _)) = rest.char_indices().nth(PART_CODE_POINTS) {
        say("more", &rest[..cut]);
        rest = &rest[cut..];
    }
    say("end", rest);
}

pub fn abridge(result: &Value) -> Value {
    map_strings(result, &|text| match text.len() {
        ..=LONGEST_STRING => text.into(),
        length => format!("<{length} bytes, crc32 {:08x}>", crc32fast::hash(text.as_bytes())).into(),
    })
}

fn say(what: &str, text: &str) {
    raw::log(Level::Info, &format!("probe:{what} {text}"), &[]);
}
