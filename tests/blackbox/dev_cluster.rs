//! `trimtab dev` and the demo start a control plane, and leave nothing running.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, getpgid, kill_process};
use tempfile::TempDir;
use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, repository};

fn dev(dir: &Path) -> std::process::Command {
    let mut dev = command();
    dev.args(["dev", &module("myapp"), "--metrics-bind-address", "0", "--health-probe-bind-address", "0"]);
    dev.current_dir(dir);
    dev
}

fn start(dir: &TempDir) -> Host {
    let host = Host::spawn(dev(dir.path()).env("KUBECONFIG", dir.path().join("users-own")));
    host.wait_for_stdout("export KUBECONFIG=");
    host
}

/// The processes that work in `dir`'s control plane, with their programs' names.
fn programs_in(dir: &Path) -> Vec<(String, Pid)> {
    let dir = dir.canonicalize().unwrap();
    let program = |process: PathBuf| {
        let pid = Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?)?;
        let cwd = fs::read_link(process.join("cwd")).ok()?;
        let name = fs::read_link(process.join("exe")).ok()?.file_name()?.to_str()?.to_owned();
        (cwd.starts_with(&dir) && cwd != dir).then_some((name, pid))
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| program(entry.ok()?.path())).collect()
}

#[test]
fn dev_runs_a_module_on_its_own_cluster_until_ctrl_c() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("users-own"), "not even a kubeconfig").unwrap();
    let host = start(&dir);
    host.wait_for_log("no container starts");
    let api = Api::from_kubeconfig(&dir.path().join(".trimtab/kubeconfig"));
    api.create(crate::myapp::app("shop", json!({"message": "hello", "replicas": 1})));
    api.wait_for("MyApp", "shop", is_ready);
    let terminals_group = getpgid(Pid::from_raw(host.pid().cast_signed())).unwrap();
    let shielded = programs_in(dir.path()).into_iter().filter(|(_, pid)| getpgid(Some(*pid)) != Ok(terminals_group));
    assert_eq!(shielded.count(), 3, "Ctrl-C would reach the control plane before the host has drained");

    assert_contains(&Output::of(&mut dev(dir.path())).failure(), &["another control plane is running"]);
    api.delete("MyApp", "shop");
    api.wait_until_gone("Deployment", "shop");

    host.press_ctrl_c();
    assert!(host.wait_for_exit().success());
    assert_eq!(programs_in(dir.path()), []);
    assert_eq!(fs::read_to_string(dir.path().join("users-own")).unwrap(), "not even a kubeconfig");
}

#[test]
fn the_control_plane_ends_with_a_killed_dev_and_dev_with_a_killed_program() {
    let dir = tempfile::tempdir().unwrap();
    let host = start(&dir);
    let api = || Api::from_kubeconfig(&dir.path().join(".trimtab/kubeconfig"));
    api().create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old"}}));
    host.kill();
    eventually("the programs to end", || programs_in(dir.path()).is_empty());

    let host = start(&dir);
    assert_eq!(api().get("ConfigMap", "old"), None);
    let (_, etcd) = programs_in(dir.path()).into_iter().find(|(name, _)| name == "etcd").unwrap();
    kill_process(etcd, Signal::KILL).unwrap();
    assert!(!host.wait_for_exit().success());
    assert_contains(&host.wait_for_log("etcd ended").to_string(), &["etcd.log"]);
    assert_eq!(programs_in(dir.path()), []);
}

#[test]
fn stopping_dev_stops_the_installer_too() {
    let dir = tempfile::tempdir().unwrap();
    // `micromamba create ...` then runs the script named `create`.
    std::os::unix::fs::symlink("/bin/sh", dir.path().join("micromamba")).unwrap();
    fs::write(dir.path().join("create"), "cd cache && exec /bin/sleep 3600").unwrap();
    let mut dev = dev(dir.path());
    dev.env("PATH", dir.path()).env("TRIMTAB_CACHE_DIR", dir.path().join("cache")).env_remove("KUBEBUILDER_ASSETS");
    // With no scheme this is no URL, so a broken installer cannot lead to a download.
    let host = Host::spawn(dev.env("TRIMTAB_KUBERNETES_MIRROR", "/nowhere"));
    host.wait("the installer to start", || programs_in(dir.path()).pop());
    host.stop();
    eventually("the installer to end", || programs_in(dir.path()).is_empty());
}

#[test]
fn the_demo_checks_its_story_and_exits_when_there_is_no_terminal() {
    let dir = tempfile::tempdir().unwrap();
    module("database");
    module("myapp");
    let mut demo = std::process::Command::new(repository().join("examples/demo.sh"));
    demo.env("TRIMTAB_BIN", command().get_program()).env("TRIMTAB_CACHE_DIR", trimtab_tests::cache_dir());
    let story = Output::of(demo.env("TRIMTAB_DEMO_DIR", dir.path())).success();
    assert_contains(&story, &["WaitingForDatabase", "Available", "The Deployment is back"]);
    assert_eq!(programs_in(dir.path()), []);
}
