//! What every folder in `examples/` must have.

use std::fs;
use std::path::{Path, PathBuf};

use trimtab_tests::repository;

/// How a test begins in Rust, Go, Python and TypeScript.
const TEST_MARKS: [&str; 4] = ["#[test]", "func Test", "def test_", "test("];

/// What is in a folder, less what tools have put there.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !name(path).starts_with('.') && !["target", "node_modules"].contains(&name(path)));
    paths
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn any_file(folder: &Path, test: &dyn Fn(&str, &str) -> bool) -> bool {
    entries(folder).iter().any(|path| match fs::read_to_string(path) {
        Ok(content) => test(name(path), &content),
        Err(_) => path.is_dir() && any_file(path, test),
    })
}

#[test]
fn every_example_has_a_sample_a_readme_a_unit_test_and_a_black_box_test() {
    let mut folders = entries(&repository().join("examples"));
    folders.retain(|path| path.is_dir());
    assert!(!folders.is_empty());

    let mut missing = Vec::new();
    for folder in &folders {
        let has_test = |content: &str| TEST_MARKS.iter().any(|mark| content.contains(mark));
        let quoted = format!("{:?}", name(folder));
        let parts = [
            ("a sample.yaml", folder.join("sample.yaml").is_file()),
            ("a README.md", folder.join("README.md").is_file()),
            ("a unit test", any_file(folder, &|file, content| file.contains("test") && has_test(content))),
            (
                "a test in tests/blackbox that names it",
                any_file(&repository().join("tests/blackbox"), &|_, content| content.contains(&quoted)),
            ),
        ];
        missing
            .extend(parts.iter().filter(|(_, is_there)| !is_there).map(|(part, _)| format!("{quoted} needs {part}")));
    }
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}
