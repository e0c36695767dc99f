//! A project that does not exist yet.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::Language;
use crate::kind::Kind;

/// The host's limit on a module's or a controller's name.
const MAX_NAME: usize = 48;

/// What `trimtab new` is asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewProject {
    /// The name of the module and of its folder.
    pub name: String,
    /// The primary kind.
    pub kind: String,
    /// The API group of a kind that the project defines. Without one, the kind is a built-in one.
    pub group: Option<String>,
    pub language: Language,
}

impl NewProject {
    /// A built-in kind may be in any case, and may come with its own group.
    pub fn new(name: &str, kind: &str, group: Option<&str>, language: Language) -> Self {
        let built_in = Kind::built_in(kind).filter(|found| group.is_none_or(|group| group == found.group));
        Self {
            name: name.into(),
            kind: built_in.map_or(kind, |found| found.name).into(),
            group: group.filter(|_| built_in.is_none()).map(Into::into),
            language,
        }
    }

    /// Makes the folder `parent/NAME` and returns it. It must not exist, unless it is empty.
    pub fn create(&self, parent: &Path) -> Result<PathBuf> {
        let name = &self.name;
        ensure!(
            is_label(name) && name.starts_with(char::is_lowercase) && name.len() <= MAX_NAME,
            "{name:?} cannot name a module: use at most {MAX_NAME} lower-case letters, digits and \
             inner hyphens, starting with a letter, as in my-operator"
        );
        let mut files = self.language.toolchain().files(self)?;
        files.add("sample.yaml", self.primary()?.sample());

        let dir = parent.join(name);
        match fs::create_dir(&dir) {
            // Half a project would be in the way of the next try.
            Ok(()) => files.write(&dir).inspect_err(|_| drop(fs::remove_dir_all(&dir)))?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let empty = fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_none());
                ensure!(empty, "{} already exists: choose another name, or move it", dir.display());
                files.write(&dir)?;
            }
            Err(error) => return Err(error).context(format!("cannot create {}", dir.display())),
        }
        Ok(dir)
    }

    pub(crate) fn primary(&self) -> Result<Kind<'_>> {
        let kind = &self.kind;
        let Some(group) = &self.group else {
            return Kind::built_in(kind).with_context(|| {
                format!(
                    "{kind:?} is not a built-in kind that there is a template for. To define it, \
                     add --group, as in --group example.com. The built-in kinds are {}",
                    Kind::built_in_names().join(", ")
                )
            });
        };
        ensure!(
            kind.starts_with(|first: char| first.is_ascii_uppercase())
                && kind.chars().all(|letter| letter.is_ascii_alphanumeric())
                && kind.len() <= MAX_NAME,
            "{kind:?} cannot name a kind: use at most {MAX_NAME} letters and digits, starting with \
             a capital, as in MyApp"
        );
        let custom = Kind::custom(kind, group);
        ensure!(
            group.contains('.') && group.split('.').all(is_label) && custom.plural().len() + group.len() < 253,
            "{group:?} cannot name an API group: use a lower-case domain with a dot, as in example.com"
        );
        for reserved in [".k8s.io", ".kubernetes.io"] {
            if format!(".{group}").ends_with(reserved) {
                bail!("the group {group} is reserved for Kubernetes: use a domain of your own");
            }
        }
        Ok(custom)
    }
}

fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'))
        && text.trim_matches('-') == text
}
