use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use tempfile::tempdir;
use trimtab_project::{Watcher, watch};

const DEADLINE: Duration = Duration::from_secs(60);

/// Each report is what `file` held at the time.
fn reports(path: &Path, file: PathBuf) -> (Watcher, Receiver<String>) {
    let (sender, receiver) = mpsc::channel();
    let report = move || drop(sender.send(fs::read_to_string(&file).unwrap_or_default()));
    (watch(path, report).unwrap(), receiver)
}

fn wait_for(reports: &Receiver<String>, text: &str) {
    while reports.recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("{text:?} was not reported")) != text {}
}

fn save(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

fn save_by_rename(file: &Path, text: &str) {
    let temporary = file.with_extension("tmp");
    save(&temporary, text);
    fs::rename(temporary, file).unwrap();
}

#[test]
fn a_file_is_followed_however_it_is_replaced() {
    let dir = tempdir().unwrap();
    let file = dir.path().join("out/module.wasm");
    save(&file, "0");
    let (_watcher, reports) = reports(&file, file.clone());

    for (text, save) in [("1", save as fn(&Path, &str)), ("2", save_by_rename), ("3", save_by_rename), ("4", save)] {
        save(&file, text);
        wait_for(&reports, text);
    }
    for text in ["5", "6"] {
        fs::remove_dir_all(file.parent().unwrap()).unwrap();
        save(&file, text);
        wait_for(&reports, text);
    }
}

#[test]
fn a_project_is_followed_into_new_folders() {
    let dir = tempdir().unwrap();
    save(&dir.path().join("Cargo.toml"), "");
    let file = dir.path().join("src/deep/lib.rs");
    let (_watcher, reports) = reports(dir.path(), file.clone());

    for text in ["1", "2"] {
        save_by_rename(&file, text);
        wait_for(&reports, text);
    }
    fs::remove_file(&file).unwrap();
    wait_for(&reports, "");
}

#[test]
fn dropping_the_watcher_ends_its_thread() {
    let dir = tempdir().unwrap();
    let file = dir.path().join("lib.rs");
    let (watcher, reports) = reports(dir.path(), file.clone());

    drop(watcher);
    save(&file, "too late");
    assert_eq!(reports.recv_timeout(DEADLINE), Err(RecvTimeoutError::Disconnected));
}

#[test]
fn a_missing_path_is_refused() {
    let error = watch(&tempdir().unwrap().path().join("gone"), || ()).unwrap_err();
    assert!(error.to_string().contains("cannot watch"), "{error}");
}
