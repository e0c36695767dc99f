//! The steps that need nothing but the language and WASI.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::step::Step;

static INSTANCE: AtomicU64 = AtomicU64::new(1);

/// `None` if the step is not one of these.
pub fn perform(step: &Step) -> Option<Value> {
    let time = step.number("ms").map(Duration::from_millis);
    Some(match step.text("op") {
        "echo" => step.value("value").clone(),
        "length" => step.value("value").as_array().map_or(step.text("value").len(), Vec::len).into(),
        "text" => step.text("value").repeat(step.number("times").unwrap_or(1) as usize).into(),
        "random" => format!("{:016x}", RandomState::new().hash_one(0)).into(),
        "now" => (UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64).into(),
        "instance" => INSTANCE.fetch_add(1, Ordering::Relaxed).into(),
        "ambient" => json!({
            "variables": std::env::vars_os().count(),
            "files": std::fs::read_dir("/").map_or(0, Iterator::count),
        }),
        "panic" => panic!("{}", step.text("message")),
        "print" => {
            let mut stream: Box<dyn Write> = match step.text("stream") {
                "stderr" => Box::new(std::io::stderr()),
                _ => Box::new(std::io::stdout()),
            };
            let _ = stream.write_all(step.text("text").as_bytes()).and_then(|()| stream.flush());
            Value::Null
        }
        "sleep" => {
            std::thread::sleep(time.unwrap_or_default());
            Value::Null
        }
        "spin" => spin(time),
        "allocate" => allocate(step.number("mib").unwrap_or(u64::MAX)),
        "recurse" => recurse(0).into(),
        _ => return None,
    })
}

/// Without a time it never calls the host, so only preemption can end it.
fn spin(time: Option<Duration>) -> Value {
    let end = time.map(|time| Instant::now() + time);
    while end.is_none_or(|end| Instant::now() < end) {
        for turn in 0..100_000 {
            black_box(turn);
        }
    }
    Value::Null
}

fn allocate(mebibytes: u64) -> Value {
    for _ in 0..mebibytes {
        black_box(vec![1_u8; 1 << 20]).leak();
    }
    Value::Null
}

/// Keeps nothing in linear memory, so it is Wasm's own stack that runs out.
#[inline(never)]
fn recurse(depth: u64) -> u64 {
    if depth == INSTANCE.load(Ordering::Relaxed).wrapping_neg() {
        return depth;
    }
    recurse(depth + 1).rotate_left(1) ^ INSTANCE.load(Ordering::Relaxed)
}
