//! A new project's files, in memory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, File};

use crate::NewProject;

/// The contract, for vendoring.
pub(crate) const WIT: &str = include_str!("../../../wit/controller.wit");

#[derive(Default)]
pub(crate) struct Files(BTreeMap<PathBuf, Vec<u8>>);

impl Files {
    /// Fills in a language's `common` folder, and its `custom` or `built-in` one.
    ///
    /// A file name loses the suffix `.in`, which hides a template from tools. Its text may use
    /// `{{name}}`, `{{kind}}`, `{{singular}}`, `{{plural}}`, `{{group}}`, `{{version}}`,
    /// `{{apiVersion}}` and `{{rules}}` (`rules` or `clusterRules`), and the keys in `extra`.
    pub(crate) fn from_templates(language: &Dir, project: &NewProject, extra: &[(&str, &str)]) -> Result<Self> {
        let primary = project.primary()?;
        let values = [
            ("name", &*project.name),
            ("kind", primary.name),
            ("singular", &primary.name.to_ascii_lowercase()),
            ("plural", &primary.plural()),
            ("group", primary.group),
            ("version", primary.version),
            ("apiVersion", &primary.api_version()),
            ("rules", if primary.namespaced { "rules" } else { "clusterRules" }),
        ];
        let variant = if project.group.is_some() { "custom" } else { "built-in" };
        let mut files = Self::default();
        for file in walk(language) {
            let path = file.path();
            let Ok(path) = path.strip_prefix("common").or(path.strip_prefix(variant)) else {
                continue;
            };
            let mut text = String::from_utf8_lossy(file.contents()).into_owned();
            for (key, value) in values.iter().chain(extra) {
                text = text.replace(&format!("{{{{{key}}}}}"), value);
            }
            let path = path.to_string_lossy();
            files.add(path.strip_suffix(".in").unwrap_or(&path), text);
        }
        Ok(files)
    }

    pub(crate) fn add(&mut self, path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) {
        self.0.insert(path.into(), contents.into());
    }

    /// Copies an embedded folder as it is.
    pub(crate) fn add_dir(&mut self, to: &str, dir: &Dir) {
        for file in walk(dir) {
            self.add(Path::new(to).join(file.path()), file.contents());
        }
    }

    pub(crate) fn write(&self, dir: &Path) -> Result<()> {
        for (path, contents) in &self.0 {
            let path = dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(dir))
                .and_then(|()| fs::write(&path, contents))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

fn walk<'a>(dir: &Dir<'a>) -> Vec<&'a File<'a>> {
    let files = dir.entries().iter().flat_map(|entry| match entry {
        DirEntry::Dir(dir) => walk(dir),
        DirEntry::File(file) => vec![file],
    });
    files.collect()
}
