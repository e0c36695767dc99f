//! A project that exists.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::Language;

/// A folder that builds to one module.
#[derive(Clone, Debug)]
pub struct Project {
    dir: PathBuf,
    language: Language,
}

impl Project {
    /// Tells the project's language by its manifest.
    pub fn open(dir: &Path) -> Result<Self> {
        let shown = dir.display();
        let dir = dir.canonicalize().with_context(|| format!("cannot open the project {shown}"))?;
        ensure!(dir.is_dir(), "{shown} is a file: name the project's folder");
        let mut languages = Language::ALL.iter().copied();
        let language =
            languages.find(|language| dir.join(language.toolchain().manifest()).is_file()).with_context(|| {
                let manifests = Language::list(|toolchain| toolchain.manifest());
                format!("{} is not a project: it holds none of {manifests}. `trimtab new` starts one", dir.display())
            })?;
        Ok(Self { dir, language })
    }

    /// Builds the module and returns its path. It blocks, and the compiler writes to stderr.
    pub fn build(&self) -> Result<PathBuf> {
        self.language.toolchain().build(&self.dir)
    }
}
