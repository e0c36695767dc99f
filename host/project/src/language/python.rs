//! Python: the SDK's own build script drives componentize-py, so the two always match.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use include_dir::{Dir, include_dir};

use super::Toolchain;
use crate::NewProject;
use crate::template::Files;
use crate::tool::Tool;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/python");
static SDK_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/python/src");
const SDK_MANIFEST: &str = include_str!("../../../../guest-sdk/python/pyproject.toml");

const INSTALL: &str = "install Python 3.11 or later, with pip (https://www.python.org/downloads)";
const PYTHON: Tool = Tool { program: "python3", install: INSTALL };

/// Prints the project's `sdk` setting, or nothing if this Python is too old to read it.
const FIND_SDK: &str = r#"
import sys
if sys.version_info >= (3, 11):
    import pathlib, tomllib
    try:
        manifest = tomllib.loads(pathlib.Path("pyproject.toml").read_text("utf-8-sig"))
    except ValueError as error:
        sys.exit("error: pyproject.toml is not TOML: %s" % error)
    print(manifest.get("tool", {}).get("trimtab", {}).get("sdk") or "vendor/trimtab-sdk")
"#;

/// Keywords, and names that the template uses, which a class of the same name would hide.
const TAKEN: &str = "Annotated Condition Context CustomResource False Field Harness Metadata Module None True";

pub(super) struct Python;

impl Toolchain for Python {
    fn names(&self) -> &'static [&'static str] {
        &["python", "py"]
    }

    fn manifest(&self) -> &'static str {
        "pyproject.toml"
    }

    fn files(&self, project: &NewProject) -> Result<Files> {
        let kind = &project.kind;
        let (class, keywords) = if TAKEN.split(' ').any(|name| name == kind) {
            (format!("My{kind}"), format!("\n    kind=\"{kind}\","))
        } else {
            (kind.clone(), String::new())
        };
        let mut files = Files::from_templates(&TEMPLATES, project, &[("type", &class), ("keywords", &keywords)])?;
        files.add("vendor/trimtab-sdk/pyproject.toml", SDK_MANIFEST);
        vendor(&mut files, &SDK_SOURCE);
        Ok(files)
    }

    fn build(&self, dir: &Path) -> Result<PathBuf> {
        let sdk = PYTHON.run(dir, |python| python.args(["-I", "-X", "utf8", "-c", FIND_SDK]))?;
        ensure!(!sdk.is_empty(), "`python3` is too old: {INSTALL}");
        let sdk = dir.join(sdk.trim_end());
        let script = sdk.join("src/trimtab/_build.py");
        ensure!(
            script.is_file(),
            "the Python SDK is not in {}: copy vendor/trimtab-sdk from a project made by `trimtab new --lang python`, \
             or name its folder as `sdk` under [tool.trimtab] in pyproject.toml",
            sdk.display()
        );
        // Without -P, the SDK's `http` would hide the standard library's.
        let module = PYTHON.run(dir, |python| python.args(["-P", "-X", "utf8"]).arg(script))?;
        Ok(module.trim_end().into())
    }
}

/// Leaves out the bytecode that running the SDK in its own folder may have left there.
fn vendor(files: &mut Files, dir: &Dir) {
    for file in dir.files() {
        files.add(Path::new("vendor/trimtab-sdk/src").join(file.path()), file.contents());
    }
    for dir in dir.dirs().filter(|dir| !dir.path().ends_with("__pycache__")) {
        vendor(files, dir);
    }
}
