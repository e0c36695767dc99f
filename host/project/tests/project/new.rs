use std::fs;

use tempfile::tempdir;
use trimtab_project::{Language, Project};

use crate::create;

#[test]
fn bad_names_are_refused_with_the_remedy_and_leave_nothing() {
    let parent = tempdir().unwrap();
    let long = "a".repeat(49);
    for (name, kind, group, remedy) in [
        ("My App", "Pod", None, "as in my-operator"),
        ("../up", "Pod", None, "as in my-operator"),
        ("", "Pod", None, "as in my-operator"),
        ("9lives", "Pod", None, "starting with a letter"),
        ("app-", "Pod", None, "inner hyphens"),
        (&long, "Pod", None, "at most 48"),
        ("app", "MyApp", None, "add --group"),
        ("app", "myApp", Some("example.com"), "as in MyApp"),
        ("app", "My\"App", Some("example.com"), "as in MyApp"),
        ("app", "MyApp", Some("apps"), "as in example.com"),
        ("app", "MyApp", Some("Example.com"), "as in example.com"),
        ("app", "MyApp", Some("example.com/v1"), "as in example.com"),
        ("app", "MyApp", Some("mine.k8s.io"), "a domain of your own"),
    ] {
        let error = create(parent.path(), name, kind, group).unwrap_err().to_string();
        assert!(error.contains(remedy), "{name} {kind} {group:?}: {error}");
    }
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}

#[test]
fn an_empty_folder_is_used_but_nothing_is_overwritten() {
    let parent = tempdir().unwrap();
    fs::create_dir(parent.path().join("app")).unwrap();
    let readme = create(parent.path(), "app", "Pod", None).unwrap().join("README.md");
    fs::write(&readme, "mine").unwrap();

    let error = create(parent.path(), "app", "Pod", None).unwrap_err();
    assert!(error.to_string().contains("already exists"), "{error}");
    assert_eq!(fs::read_to_string(readme).unwrap(), "mine");
}

#[test]
fn the_sample_is_of_the_kind_that_was_asked_for() {
    for (kind, group, start) in [
        ("pod", None, "apiVersion: v1\nkind: Pod\n"),
        ("Node", None, "apiVersion: v1\nkind: Node\n"),
        ("Deployment", Some("apps"), "apiVersion: apps/v1\nkind: Deployment\n"),
        ("Deployment", Some("example.com"), "apiVersion: example.com/v1\nkind: Deployment\n"),
    ] {
        let parent = tempdir().unwrap();
        let dir = create(parent.path(), "app", kind, group).unwrap();
        let sample = fs::read_to_string(dir.join("sample.yaml")).unwrap();
        assert!(sample.starts_with(start), "{sample}");
    }
}

#[test]
fn what_is_not_a_project_is_refused_with_the_cause() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("file"), "").unwrap();
    for (path, cause) in [("", "Cargo.toml"), ("file", "is a file"), ("missing", "cannot open")] {
        let error = Project::open(&dir.path().join(path)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn an_unknown_language_is_refused_with_the_known_ones() {
    assert_eq!("Rust".parse::<Language>().unwrap(), Language::Rust);
    let error = "cobol".parse::<Language>().unwrap_err();
    assert!(error.to_string().contains("one of rust"), "{error}");
}
