//! A real registry with TLS and a password, and the tools of those who publish in it.

use std::fs::{self, File};
use std::process::{Child, Command};

use base64::Engine;
use tempfile::TempDir;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};
use trimtab_tests::{Launch, Output, command, tool};

pub const PASSWORD: &str = "sesame";
/// The user `vendor` with that password, as `htpasswd -B` writes it.
const HTPASSWD: &str = "vendor:$2b$04$A/r9WEp1hwiqveCwGOKChu8sP81UrRgS2.QuidKPgRNfm7bE9lmZu\n";

/// How cosign stores a signature.
#[derive(Clone, Copy)]
pub enum Format {
    Bundle,
    SigTag,
}

pub struct Registry {
    server: Child,
    dir: TempDir,
    /// `127.0.0.1:PORT`.
    pub address: String,
}

/// A `config.json` of Docker's.
pub fn docker_config(address: &str, password: &str) -> String {
    let auth = base64::engine::general_purpose::STANDARD.encode(format!("vendor:{password}"));
    json!({"auths": {address: {"auth": auth}}}).to_string()
}

/// Makes or replaces the Secret `regcred`.
pub fn pull_secret(ns: &Namespace, config: &str) {
    ns.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "regcred"}, "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": base64::engine::general_purpose::STANDARD.encode(config)},
    }));
}

/// The probe's manifests, with this `spec.module` and the right to get `regcred`.
pub fn manifests(ns: &Namespace, module: Value) -> Manifests {
    let placeholder = format!("registry.example.com/probe@sha256:{}", "0".repeat(64));
    let args = ["--image", &placeholder, "--pull-secret", "regcred"];
    Manifests::probe(ns, &Probe::widgets(), &args).spec(json!({"module": module}))
}

pub fn digest_of(image: &str) -> &str {
    image.split_once('@').expect("the image has no digest").1
}

impl Registry {
    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let config = json!({
            "version": "0.1", "storage": {"filesystem": {"rootdirectory": dir.path().join("storage")}},
            "auth": {"htpasswd": {"realm": "tests", "path": "htpasswd"}},
            "http": {"addr": "127.0.0.1:0", "tls": {"certificate": "ca.pem", "key": "key.pem"}},
        });
        for (name, content) in [
            ("ca.pem", identity.cert.pem()),
            ("key.pem", identity.signing_key.serialize_pem()),
            ("htpasswd", HTPASSWD.into()),
            ("registry.yml", config.to_string()),
            ("probe.json", Probe::widgets().config().to_string()),
        ] {
            fs::write(dir.path().join(name), content).unwrap();
        }
        let log = File::create(dir.path().join("log")).unwrap();
        let mut server = tool("docker-registry");
        server.args(["serve", "registry.yml"]).current_dir(&dir).stdout(log.try_clone().unwrap()).stderr(log);
        let mut registry = Self { server: server.spawn().unwrap(), dir, address: String::new() };
        registry.address = eventually("the registry to listen", || {
            let log = registry.read("log");
            log.split_once("listening on ").and_then(|(_, rest)| Some(rest.split_once(',')?.0.to_owned())).ok_or(log)
        });
        registry.file("config.json", docker_config(&registry.address, PASSWORD));
        registry
    }

    /// A file in the folder that commands run in.
    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.address)
    }

    /// `program`, logged in.
    fn client(&self, mut program: Command, args: &[&str]) -> Command {
        program.args(args).current_dir(&self.dir).env("DOCKER_CONFIG", self.dir.path()).env("HOME", self.dir.path());
        program
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.client(command(), &[args, &["--registry-ca-bundle", "ca.pem"]].concat())
    }

    pub fn trimtab(&self, args: &[&str]) -> Output {
        Output::of(&mut self.command(args))
    }

    /// `trimtab inspect` of an image of the probe.
    pub fn inspect(&self, image: &str, args: &[&str]) -> Output {
        self.trimtab(&[&["inspect", &format!("oci://{image}"), "--config", "probe.json"], args].concat())
    }

    #[track_caller]
    pub fn oras(&self, args: &[&str]) -> String {
        Output::of(&mut self.client(tool("oras"), &[args, &["--ca-file", "ca.pem"]].concat())).success()
    }

    /// Pushes the probe as `NAME:TAG`, and returns its pinned name. Each `mark` gives another digest.
    #[track_caller]
    pub fn push(&self, name: &str, mark: &str) -> String {
        let (image, mark) = (format!("oci://{}", self.image(name)), format!("mark={mark}"));
        self.trimtab(&["push", &module("probe"), &image, "--annotation", &mark]).success().trim().into()
    }

    /// Pushes half of the probe, as a publisher with a full disk might.
    pub fn push_truncated(&self, name: &str) -> String {
        let wasm = fs::read(module("probe")).unwrap();
        self.file("cut.wasm", &wasm[..wasm.len() / 2]);
        self.oras(&["push", &self.image(name), "cut.wasm:application/wasm"]);
        self.image(name)
    }

    #[track_caller]
    fn cosign(&self, args: &[&str]) {
        let mut cosign = self.client(tool("cosign"), args);
        Output::of(cosign.env("COSIGN_PASSWORD", "").env("SSL_CERT_FILE", self.path("ca.pem"))).success();
    }

    /// Makes `NAME.key` and `NAME.pub`, and returns the latter's content.
    pub fn key_pair(&self, name: &str) -> String {
        self.cosign(&["generate-key-pair", "--output-key-prefix", name]);
        self.read(&format!("{name}.pub"))
    }

    /// Makes `NAME.key` and `NAME.pub` of a private key.
    pub fn import_key(&self, name: &str, pem: &str) {
        self.cosign(&["import-key-pair", "--key", &self.file("imported.pem", pem), "--output-key-prefix", name]);
    }

    /// With no transparency log, and no other service of Sigstore's.
    #[track_caller]
    pub fn cosign_offline(&self, key: &str, args: &[&str]) {
        let key = format!("{key}.key");
        self.cosign(&[args, &["--key", &key, "--use-signing-config=false", "--tlog-upload=false", "--yes"]].concat());
    }

    #[track_caller]
    pub fn sign(&self, image: &str, key: &str, format: Format) {
        match format {
            Format::Bundle => self.cosign_offline(key, &["sign", image]),
            Format::SigTag => self.cosign_offline(key, &["sign", image, "--new-bundle-format=false"]),
        }
    }

    /// A host that may reach this registry. Its user is logged in to it, which must help no Handler.
    pub fn serve(&self, platform: &Platform) -> Launch {
        let flags = ["--poll-interval", "1s", "--allow-registry-network", "127.0.0.1", "--registry-ca-bundle"];
        platform.serve().args(flags).arg(self.path("ca.pem")).env("DOCKER_CONFIG", self.dir.path())
    }

    /// A namespace that has the password.
    pub fn customer(&self, platform: &Platform) -> Namespace {
        let ns = platform.cluster().namespace();
        pull_secret(&ns, &docker_config(&self.address, PASSWORD));
        ns
    }

    pub fn stop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
    }
}
