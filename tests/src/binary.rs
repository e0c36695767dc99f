//! The built binary and modules, and commands that run to their end.

use std::collections::HashMap;
use std::env;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Once};

use parking_lot::Mutex;
use serde_json::Value;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in a folder")
}

/// Holds compiled modules, and the control plane if the machine has none. It outlives a test run.
pub fn cache_dir() -> PathBuf {
    repository().join("target/test-cache")
}

/// `trimtab`, with the tests' cache and no way to the user's cluster.
pub fn command() -> Command {
    let binary = env::var_os("TRIMTAB_BIN").map_or_else(|| repository().join("target/debug/trimtab"), PathBuf::from);
    assert!(binary.exists(), "{} is not built: run `make test`", binary.display());
    let mut command = Command::new(binary);
    command.env("TRIMTAB_CACHE_DIR", cache_dir()).env("KUBECONFIG", cache_dir().join("no-kubeconfig"));
    for variable in ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "RUST_BACKTRACE"] {
        command.env_remove(variable);
    }
    command.stdin(Stdio::null());
    command
}

/// A program that `tests/tools.sh` provides.
pub fn tool(name: &str) -> Command {
    let path = repository().join("target/tools/bin").join(name);
    assert!(path.exists(), "{} is not installed: run `make tools`", path.display());
    let mut command = Command::new(path);
    for variable in ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"] {
        command.env_remove(variable);
    }
    command.stdin(Stdio::null());
    command
}

/// The path of `target/modules/NAME.wasm`. It is compiled into the cache first, once, so that
/// tests that start together do not each compile it.
pub fn module(name: &str) -> String {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Once>>>> = LazyLock::new(Mutex::default);
    let path = repository().join(format!("target/modules/{name}.wasm"));
    assert!(path.exists(), "{} is not built: run `make modules`", path.display());
    let once = COMPILED.lock().entry(name.into()).or_insert_with(|| Arc::new(Once::new())).clone();
    // It may fail after compiling, if the module needs a config.
    once.call_once(|| drop(Output::of(command().arg("inspect").arg(&path))));
    path.display().to_string()
}

/// Runs `trimtab` to its end.
pub fn trimtab(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
    Output::of(command().args(args))
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs any command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Runs a command to its end on this standard input.
    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Self::of(command.stdin(file))
    }

    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "the command failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts an orderly failure, neither a panic nor a signal, and returns standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "expected a refusal: {self:#?}");
        self.stderr
    }

    /// Asserts success, and parses standard output as YAML documents.
    #[track_caller]
    pub fn documents(self) -> Vec<Value> {
        documents(&self.success())
    }
}

/// Parses YAML documents.
#[track_caller]
pub fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap_or_else(|error| panic!("{error} in:\n{yaml}"))
}
