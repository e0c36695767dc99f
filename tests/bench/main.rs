//! `make bench`: measures the release binary on a real API server. `ONLY="run idle"` picks benchmarks.
//!
//! It prints each figure beside its goal. A missed goal is a finding and no error; a benchmark whose
//! work did not happen as it claims panics.

mod cache;
mod measure;
mod runs;
mod tenants;

const BENCHMARKS: [(&str, fn()); 5] = [
    ("run", runs::a_run_that_changes_nothing),
    ("idle", runs::the_idle_host),
    ("list", cache::a_selective_list),
    ("fairness", tenants::a_good_tenant_beside_ten_bad_ones),
    ("swap", tenants::a_swap_to_a_compiled_module),
];

fn main() {
    // Cargo passes `--bench`.
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = BENCHMARKS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no benchmark {unknown:?}; there are: {}", names.join(", "));
        std::process::exit(2);
    }
    println!("{:<64} {:>12} {:>21} {:>12}", "", "measured", "range", "goal");
    for (name, benchmark) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            benchmark();
        }
    }
}
