//! Random faults that a seed repeats.
//!
//! A request's fate depends only on the seed, on what it asks, and on how often that has been asked. So it
//! does not move when other requests come in another order, or when the namespace has another name.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::Fault;
use crate::Request;

/// Watches are few and last long, so most of them must be struck for any to matter.
const SHARE_OF_WATCHES: f64 = 0.7;
const SHARE_OF_OTHERS: f64 = 0.3;

/// Give it to a proxy as [`Fault::Storm`].
#[derive(Clone)]
pub struct Storm(Arc<Mutex<Record>>);

struct Record {
    seed: u64,
    asked: HashMap<String, u32>,
    strikes: Vec<String>,
}

impl Storm {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Record { seed, asked: HashMap::new(), strikes: Vec::new() })))
    }

    /// A line for each fault so far.
    pub fn strikes(&self) -> Vec<String> {
        self.0.lock().strikes.clone()
    }

    /// Decides what becomes of a request.
    pub fn strike(&self, request: &Request) -> Option<Fault> {
        let Request { verb, resource, subresource, name, uri, .. } = request;
        let parts = [verb, if resource.is_empty() { uri } else { resource }, name, subresource];
        let what = parts.map(String::as_str).join(" ").trim_end().to_owned();
        let mut record = self.0.lock();
        let count = *record.asked.entry(what.clone()).and_modify(|count| *count += 1).or_insert(1);
        let digest = Sha256::digest(format!("{} {what} {count}", record.seed));
        let rng = &mut Rng::with_seed(u64::from_le_bytes(digest[..8].try_into().unwrap()));

        let is_watch = verb == "watch";
        if rng.f64() >= if is_watch { SHARE_OF_WATCHES } else { SHARE_OF_OTHERS } {
            return None;
        }
        let (label, fault) = if is_watch { for_watch(rng) } else { for_request(rng) };
        record.strikes.push(format!("{what} #{count}: {label}"));
        Some(fault)
    }
}

fn for_request(rng: &mut Rng) -> (&'static str, Fault) {
    let time = Duration::from_millis(rng.u64(20..400));
    match rng.u8(..8) {
        0 => ("late reply", Fault::DelayReply(time)),
        1 => ("lost request", Fault::DropRequest),
        2 => ("lost reply", Fault::DropReply),
        3 => ("half a reply", Fault::CutReply),
        4 => ("arrives after the connection has closed", Fault::Straggle(time)),
        5 => ("500", Fault::Refuse(500, "InternalError")),
        6 => ("504 after it has landed", Fault::FailReply(504, "Timeout")),
        _ => ("429", Fault::Throttle(1)),
    }
}

fn for_watch(rng: &mut Rng) -> (&'static str, Fault) {
    match rng.u8(..12) {
        0..4 => ("lagging events", Fault::LagEvents(Duration::from_millis(rng.u64(20..300)))),
        4..7 => ("cut", Fault::CutAfter(rng.usize(..4))),
        7..9 => ("410", Fault::Expire),
        9 => ("silence", Fault::SilenceAfter(rng.usize(..4))),
        10 => ("500", Fault::Refuse(500, "InternalError")),
        _ => ("429", Fault::Throttle(1)),
    }
}
