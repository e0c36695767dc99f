//! Stands in for a kubelet: runs a Pod's container in the image's own files, with its volumes and its token.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, repository};

use super::support::{Release, credentials, read};

/// What follows this word in the Containerfile's last stage.
pub fn instruction(word: &str) -> String {
    let file = read("deploy/Containerfile");
    let found = file.rsplit("\nFROM ").next().unwrap().lines().find_map(|line| line.strip_prefix(word));
    found.unwrap_or_else(|| panic!("the Containerfile has no {word}")).trim().into()
}

fn image_root() -> &'static Path {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
        let root = Release::first().dir().join("image");
        let mut script = Command::new(repository().join("deploy/image-root.sh"));
        Output::of(script.arg(command().get_program()).arg(&root)).success();
        root
    });
    &ROOT
}

pub struct Container {
    pub host: Host,
    /// Holds a folder for each volume.
    pub volumes: PathBuf,
}

/// The Pod's arguments are its own, except that it listens on free ports of loopback.
pub fn run(home: &Namespace, pod: &Value) -> Container {
    let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
    let volumes = home.dir().join(text(&pod["metadata"]["name"]));
    let (cluster, token) = credentials(&home.account(text(&spec["serviceAccountName"])));
    let authority = STANDARD.decode(text(&cluster["certificate-authority-data"])).unwrap();
    let identity = [("token", token.into()), ("ca.crt", authority), ("namespace", home.name().into())];

    let mut runtime = Command::new("unshare");
    runtime.args(["--map-root-user", "--mount"]).arg(repository().join("tests/blackbox/deploy/pod.sh"));
    runtime.arg(image_root()).args(["runAsUser", "runAsGroup"].map(|id| spec["securityContext"][id].to_string()));
    runtime.arg(folder(volumes.join("token"), identity)).args(["/var/run/secrets/kubernetes.io/serviceaccount", "ro"]);
    for mount in items(&container["volumeMounts"]) {
        let volume = items(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
        runtime.arg(folder(volumes.join(text(&mount["name"])), content(home, volume)));
        runtime.args([text(&mount["mountPath"]), if mount["readOnly"] == true { "ro" } else { "rw" }]);
    }

    let entry_point: Vec<String> = serde_json::from_str(&instruction("ENTRYPOINT")).unwrap();
    runtime.arg("--").args(entry_point);
    runtime.args(items(&container["args"]).iter().map(|arg| match text(arg).split_once("-bind-address=:") {
        Some((server, port)) => {
            assert!(items(&container["ports"]).iter().any(|declared| declared["containerPort"] == json(port)), "{arg}");
            format!("{server}-bind-address=127.0.0.1:0")
        }
        None => text(arg).replace("$(POD_IP)", "127.0.0.1"),
    }));

    let (address, port) = text(&cluster["server"]).trim_start_matches("https://").split_once(':').unwrap();
    runtime.env_clear().envs(instruction("ENV").split(' ').filter_map(|pair| pair.split_once('=')));
    runtime.env("KUBERNETES_SERVICE_HOST", address).env("KUBERNETES_SERVICE_PORT", port);
    runtime.envs(items(&container["env"]).iter().map(|variable| (text(&variable["name"]), text(&variable["value"]))));
    // For the script's sake.
    runtime.env("PATH", std::env::var_os("PATH").unwrap());
    Container { host: Host::spawn(&mut runtime), volumes }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn folder(dir: PathBuf, files: impl IntoIterator<Item = (impl AsRef<Path>, Vec<u8>)>) -> PathBuf {
    fs::create_dir_all(&dir).unwrap();
    files.into_iter().for_each(|(name, bytes)| fs::write(dir.join(name), bytes).unwrap());
    dir
}

fn content(home: &Namespace, volume: &Value) -> Vec<(String, Vec<u8>)> {
    let files = |kind: &str, name: &Value, decode: fn(&str) -> Vec<u8>| {
        let object = home.get(kind, text(name)).unwrap();
        object["data"].as_object().unwrap().iter().map(|(key, value)| (key.clone(), decode(text(value)))).collect()
    };
    if volume["configMap"].is_object() {
        files("ConfigMap", &volume["configMap"]["name"], |plain| plain.into())
    } else if volume["secret"].is_object() {
        files("Secret", &volume["secret"]["secretName"], |encoded| STANDARD.decode(encoded).unwrap())
    } else {
        assert!(volume["emptyDir"].is_object(), "cannot mount {volume}");
        Vec::new()
    }
}
