//! Tells when sources have changed.
//!
//! File system events only say when to look. What counts is a difference between two looks, so it
//! does not matter how an editor saves, or what else goes on in the folder.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use notify::{ErrorKind, Event, RecommendedWatcher, RecursiveMode, Watcher as _};

/// How long the files must stay as they are before a change is reported.
const QUIET: Duration = Duration::from_millis(100);
/// Larger files are compared by size and time alone.
const MAX_HASHED: u64 = 1 << 20;
const OUTPUT_FOLDERS: &[&str] = &["target", "node_modules", "__pycache__", "venv"];
const NOT_SOURCES: &[&str] = &["~", "#", ".swp", ".tmp", ".bak", ".log", ".out", ".wasm"];

/// Watches until it is dropped. A callback that is under way then still runs to its end.
#[derive(Debug)]
#[must_use = "watching stops when this is dropped"]
pub struct Watcher {
    stopped: Arc<AtomicBool>,
    wake: SyncSender<()>,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = self.wake.try_send(());
    }
}

/// Calls `on_change`, on a thread of its own, once for each burst of changes to a file or to a
/// project folder's sources. Build output, hidden files and editors' backups are not sources.
pub fn watch(path: &Path, on_change: impl Fn() + Send + 'static) -> Result<Watcher> {
    let failed = || format!("cannot watch {}", path.display());
    // One waiting wake-up stands for any number of them.
    let (wake, woken) = mpsc::sync_channel(1);
    let sender = wake.clone();
    let events = notify::recommended_watcher(move |event: notify::Result<Event>| {
        // Looking reads the files, which must not be a reason to look again.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _ = sender.try_send(());
        }
    });
    let mut observer = Observer {
        is_project: fs::metadata(path).with_context(failed)?.is_dir(),
        path: std::path::absolute(path).with_context(failed)?,
        events: events.with_context(failed)?,
    };
    let first = observer.look();
    observer.follow(&first).with_context(failed)?;
    // Covers what changed between that look and the start of events.
    let _ = wake.try_send(());

    let stopped = Arc::new(AtomicBool::new(false));
    let watcher = Watcher { stopped: Arc::clone(&stopped), wake };
    thread::Builder::new()
        .name("watch".into())
        .spawn(move || observer.run(first, &woken, &stopped, on_change))
        .with_context(failed)?;
    Ok(watcher)
}

struct Observer {
    path: PathBuf,
    is_project: bool,
    events: RecommendedWatcher,
}

#[derive(Default, PartialEq)]
struct Look {
    /// Each is watched alone: a recursive watch would spend a handle on every folder of output.
    folders: BTreeSet<PathBuf>,
    files: BTreeMap<PathBuf, u64>,
}

impl Observer {
    fn run(mut self, first: Look, woken: &Receiver<()>, stopped: &AtomicBool, on_change: impl Fn()) {
        let mut reported = first.files;
        while woken.recv().is_ok() {
            let Some(Look { files, .. }) = self.settle(stopped) else {
                return;
            };
            // With nothing there, a replacement is on its way.
            if files != reported && !files.is_empty() {
                reported = files;
                on_change();
            }
        }
    }

    /// Looks until two looks in a row agree, or the watch is stopped.
    fn settle(&mut self, stopped: &AtomicBool) -> Option<Look> {
        let mut previous = None;
        loop {
            let look = self.look();
            if stopped.load(Ordering::SeqCst) {
                return None;
            }
            if previous.as_ref() == Some(&look) {
                return Some(look);
            }
            if let Err(error) = self.follow(&look) {
                tracing::warn!(%error, path = %self.path.display(), "some changes may go unnoticed");
            }
            previous = Some(look);
            thread::sleep(QUIET);
        }
    }

    fn follow(&mut self, look: &Look) -> notify::Result<()> {
        for folder in &look.folders {
            match self.events.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if !matches!(error.kind, ErrorKind::PathNotFound) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn look(&self) -> Look {
        let mut look = Look::default();
        if self.is_project {
            look.add_folder(&self.path);
        } else {
            look.add_file(&self.path);
        }
        // A file is replaced through its folder, and that folder may itself be made anew.
        look.folders.extend(self.path.ancestors().find(|path| path.is_dir()).map(Into::into));
        look
    }
}

impl Look {
    fn add_folder(&mut self, folder: &Path) {
        let Ok(entries) = fs::read_dir(folder) else {
            return;
        };
        self.folders.insert(folder.into());
        for entry in entries.flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let name = name.to_string_lossy();
            if name.starts_with('.') {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                // The tag marks Cargo's output, whatever the folder is called.
                if !OUTPUT_FOLDERS.contains(&&*name) && !path.join("CACHEDIR.TAG").exists() {
                    self.add_folder(&path);
                }
            } else if !NOT_SOURCES.iter().any(|suffix| name.ends_with(suffix)) {
                self.add_file(&path);
            }
        }
    }

    fn add_file(&mut self, path: &Path) {
        let Some(metadata) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else {
            return;
        };
        if path.is_symlink()
            && let Ok(target) = path.canonicalize()
        {
            self.folders.extend(target.parent().map(Into::into));
        }
        // Times are too coarse to tell two quick saves apart.
        let contents = (metadata.len() <= MAX_HASHED).then(|| fs::read(path).ok());
        let mut hasher = DefaultHasher::new();
        (metadata.len(), metadata.modified().ok(), contents).hash(&mut hasher);
        self.files.insert(path.into(), hasher.finish());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sources_are_looked_at() {
        let dir = tempfile::tempdir().unwrap();
        let others = "target/a.rs node_modules/a.js .git/HEAD .trimtab/kubeconfig out/CACHEDIR.TAG out/a.rs \
                      src/.lib.rs.swp src/lib.rs~ src/#lib.rs# dev.log module.wasm";
        for file in others.split(' ').chain(["Cargo.toml", "src/lib.rs"]).map(|name| dir.path().join(name)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }

        let mut look = Look::default();
        look.add_folder(dir.path());

        assert_eq!(
            Vec::from_iter(look.files.into_keys()),
            ["Cargo.toml", "src/lib.rs"].map(|name| dir.path().join(name))
        );
        assert_eq!(Vec::from_iter(look.folders), [dir.path().into(), dir.path().join("src")]);
    }
}
