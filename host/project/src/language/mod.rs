//! The languages. Each is a variant here, a [`Toolchain`] beside this file and a folder under
//! `templates/`; nothing else in the crate names one.

mod go;
mod python;
mod rust;
mod ts;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow};

use crate::NewProject;
use crate::template::Files;

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    #[default]
    Rust,
    Go,
    Python,
    TypeScript,
}

impl Language {
    pub(crate) const ALL: &[Self] = &[Self::Rust, Self::Go, Self::Python, Self::TypeScript];

    pub(crate) fn toolchain(self) -> &'static dyn Toolchain {
        match self {
            Self::Rust => &rust::Rust,
            Self::Go => &go::Go,
            Self::Python => &python::Python,
            Self::TypeScript => &ts::TypeScript,
        }
    }

    /// Lists one fact about every language, for an error message.
    pub(crate) fn list(fact: fn(&dyn Toolchain) -> &'static str) -> String {
        let facts: Vec<_> = Self::ALL.iter().map(|language| fact(language.toolchain())).collect();
        facts.join(", ")
    }
}

/// All that differs between languages.
pub(crate) trait Toolchain {
    /// What `--lang` takes, in lower case. The first is the language's name.
    fn names(&self) -> &'static [&'static str];

    /// The file that marks a folder as a project in this language.
    fn manifest(&self) -> &'static str;

    /// A new project's files, the vendored SDK among them. `sample.yaml` is added to them.
    fn files(&self, project: &NewProject) -> Result<Files>;

    /// Builds the project in `dir`, which is canonical, and returns the module's path. Output
    /// belongs under `target/` or a hidden folder, where `watch` does not look.
    fn build(&self, dir: &Path) -> Result<PathBuf>;
}

impl FromStr for Language {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let mut all = Self::ALL.iter().copied();
        all.find(|language| language.toolchain().names().contains(&lower.as_str())).ok_or_else(|| {
            let known = Self::list(|toolchain| toolchain.names()[0]);
            anyhow!("there is no SDK for {name:?}: choose one of {known}")
        })
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.toolchain().names()[0])
    }
}
