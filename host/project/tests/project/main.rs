//! Projects as their authors meet them.

mod new;
mod rust;
mod watch;

use std::path::{Path, PathBuf};

use trimtab_project::{Language, NewProject};

fn create(parent: &Path, name: &str, kind: &str, group: Option<&str>) -> anyhow::Result<PathBuf> {
    NewProject::new(name, kind, group, Language::Rust).create(parent)
}
