//! Runs the fuzz targets without a fuzzer: on their seed corpus, and on seeded mutations of it.

// The targets are compiled as they are, so this crate stands in for the two that they name.
extern crate self as libfuzzer_sys;
extern crate self as trimtab_fuzz;

#[path = "../../../tests/fuzz/properties.rs"]
mod properties;

#[path = "../../../tests/fuzz/targets/descriptor.rs"]
mod descriptor;
#[path = "../../../tests/fuzz/targets/list_frames.rs"]
mod list_frames;
#[path = "../../../tests/fuzz/targets/object.rs"]
mod object;
#[path = "../../../tests/fuzz/targets/options.rs"]
mod options;
#[path = "../../../tests/fuzz/targets/selector.rs"]
mod selector;
#[path = "../../../tests/fuzz/targets/watch_frames.rs"]
mod watch_frames;

use std::path::PathBuf;

use fastrand::Rng;
use properties::*;

const MUTATIONS: u64 = 1500;
/// Separated by spaces.
const TOKENS: &str = r#"" \ { } [ ] , : . = ! ( ) / * é A 0 -1 1e999 null true [] {} "" \u0000 \ud800 in"#;

#[macro_export]
macro_rules! fuzz_target {
    ($target:expr) => {
        #[test]
        fn holds_on_its_corpus_and_on_mutations() {
            $crate::run(module_path!().rsplit("::").next().unwrap(), $target);
        }
    };
}

fn files(folder: &str) -> Vec<PathBuf> {
    let folder = format!("{}/../../tests/fuzz/{folder}", env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn run(name: &str, target: fn(&[u8])) {
    let corpus: Vec<_> = files(&format!("corpus/{name}")).iter().map(|file| std::fs::read(file).unwrap()).collect();
    let mutations = (0..MUTATIONS).map(|seed| mutation(&corpus, &mut Rng::with_seed(seed)));
    for input in corpus.iter().cloned().chain(mutations) {
        assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "the input was b\"{}\"", input.escape_ascii());
    }
}

fn mutation(corpus: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let (mut input, tokens) = (rng.choice(corpus).unwrap().clone(), TOKENS.split(' ').collect::<Vec<_>>());
    for _ in 0..rng.usize(1..3) {
        let start = rng.usize(..=input.len());
        let end = input.len().min(start + [0, 0, 1, 8][rng.usize(..4)]);
        let new = match rng.u8(..40) {
            0..5 => Vec::new(),
            5..10 => vec![rng.u8(..)],
            10 => rng.choice(&tokens).unwrap().repeat(2100).into(),
            11..16 => {
                let other = rng.choice(corpus).unwrap();
                other.iter().skip(rng.usize(..=other.len())).take(rng.usize(..40)).copied().collect()
            }
            _ => rng.choice(&tokens).unwrap().as_bytes().into(),
        };
        input.splice(start..end, new);
    }
    input
}

#[test]
fn every_target_is_run_here_and_by_cargo_fuzz() {
    for target in files("targets") {
        let path = format!("targets/{}\"", target.file_name().unwrap().display());
        assert!(include_str!("parsers.rs").contains(&path), "add a module for {path} to this file");
        assert!(include_str!("../../../tests/fuzz/Cargo.toml").contains(&path), "add a [[bin]] for {path}");
    }
}
