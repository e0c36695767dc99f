//! Code in the manual is taken from files that are compiled and tested.
//!
//! `<!-- from: PATH -->` on the line before a fence says that the block is an excerpt of PATH,
//! which is relative to the repository's root. The excerpt may be indented differently as a whole,
//! and a line that holds only `// ...` or `# ...` stands for any number of lines.

use std::fs;
use std::path::{Path, PathBuf};

const GAPS: [&str; 2] = ["// ...", "# ..."];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let paths = entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn dedent<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let filled = lines.iter().filter(|line| !line.trim().is_empty());
    let margin = filled.map(|line| line.len() - line.trim_start().len()).min().unwrap_or(0);
    lines.iter().map(|line| line.get(margin..).unwrap_or_default().trim_end()).collect()
}

/// The first line of the first part of `excerpt` that `source` lacks.
fn first_stale<'a>(excerpt: &[&'a str], source: &str) -> Option<&'a str> {
    let source: Vec<_> = source.lines().collect();
    let mut rest = &source[..];
    for part in excerpt.split(|line| GAPS.contains(&line.trim())).filter(|part| !part.is_empty()) {
        let wanted = dedent(part);
        match rest.windows(part.len()).position(|window| dedent(window) == wanted) {
            Some(start) => rest = &rest[start + part.len()..],
            None => return Some(part[0]),
        }
    }
    None
}

/// For each excerpt in `page`, its line number and what is wrong with it.
fn check(page: &str, read: impl Fn(&str) -> Option<String>) -> Vec<(usize, Result<(), String>)> {
    let lines: Vec<_> = page.lines().collect();
    let excerpts = lines.iter().enumerate().filter_map(|(index, line)| {
        let path = line.trim().strip_prefix("<!-- from:")?.strip_suffix("-->")?.trim();
        Some((index + 1, check_excerpt(&lines[index + 1..], path, read(path))))
    });
    excerpts.collect()
}

fn check_excerpt(after_mark: &[&str], path: &str, source: Option<String>) -> Result<(), String> {
    let is_fence = |line: &&str| line.trim_start().starts_with("```");
    let (_, rest) = after_mark.split_first().filter(|(first, _)| is_fence(first)).ok_or("no fence follows")?;
    let length = rest.iter().position(is_fence).filter(|length| *length > 0).ok_or("the block is empty or open")?;
    match first_stale(&rest[..length], &source.ok_or(format!("cannot read {path}"))?) {
        Some(line) => Err(format!("{path} lacks the part that starts with {:?}", line.trim())),
        None => Ok(()),
    }
}

#[test]
fn every_excerpt_matches_its_source() {
    let root = root();
    let (mut excerpts, mut problems) = (0, Vec::new());
    for page in pages(&root.join("docs")).into_iter().chain([root.join("README.md")]) {
        let name = page.strip_prefix(&root).unwrap().display();
        let text = fs::read_to_string(&page).unwrap_or_else(|error| {
            problems.push(format!("{name}: {error}"));
            String::new()
        });
        for (line, outcome) in check(&text, |path| fs::read_to_string(root.join(path)).ok()) {
            excerpts += 1;
            problems.extend(outcome.err().map(|problem| format!("{name}:{line}: {problem}")));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(excerpts > 0, "no excerpt was found");
}

#[test]
fn only_a_true_excerpt_passes() {
    let source = "fn a() {\r\n    if b {\r\n        c();\r\n    }\r\n    d();\r\n}\r\n";
    for (block, passes) in [
        ("```rust\nif b {\n    c();\n}\n```", true),
        ("```rust\nfn a() {\n    // ...\n    d();\n}\n```", true),
        ("```rust\nif b {\n    e();\n}\n```", false),
        ("```rust\nif b {\nc();\n}\n```", false),
        ("```rust\nd();\n// ...\nc();\n```", false),
        ("```rust\n```", false),
        ("\n```rust\nd();\n```", false),
    ] {
        let found = check(&format!("<!-- from: a.rs -->\n{block}"), |_| Some(source.into()));
        assert_eq!(found[0].1.is_ok(), passes, "{block}");
    }
    assert!(check("<!-- from: gone.rs -->\n```\nd();\n```", |_| None)[0].1.is_err());
}
