use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};

use super::*;

const RELEASE: &str = "/kubernetes/v1.34.3/bin/linux/arm64";
const ARCHIVE: &str = "etcd-v3.6.5-linux-arm64.tar.gz";

/// A loopback server with the layout of the official releases. Each program's content is its name.
struct Mirror {
    url: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mirror {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mirror = Self { url, files: Arc::new(Mutex::new(releases())), requests: Arc::default() };
        let (files, requests) = (mirror.files.clone(), mirror.requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = head.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                requests.lock().unwrap().push(path.into());
                let file = files.lock().unwrap().get(path).cloned();
                let (code, body) = file.map_or((404, Vec::new()), |file| (200, file));
                let head = format!("HTTP/1.1 {code} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
                let _ = stream.write_all(&[head.into_bytes(), body].concat());
            }
        });
        mirror
    }

    fn machine(&self, path: &[&TempDir]) -> Machine {
        let releases = Releases {
            kubernetes: format!("{}/kubernetes", self.url),
            etcd: format!("{}/etcd", self.url),
            os: "linux",
            arch: "aarch64",
        };
        Machine { assets: None, path: path.iter().map(|dir| dir.path().into()).collect(), releases }
    }

    fn request_count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

fn releases() -> HashMap<String, Vec<u8>> {
    let sum = |content: &[u8]| hex::encode(Sha256::digest(content));
    let mut files = HashMap::new();
    for name in [API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
        files.insert(format!("{RELEASE}/{name}"), name.into());
        files.insert(format!("{RELEASE}/{name}.sha256"), sum(name.as_bytes()).into());
    }
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for name in ["etcdctl", ETCD] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("etcd-v3.6.5/{name}"), name.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let sums = format!("{}  another.zip\r\n{}  {ARCHIVE}\r\n", sum(b""), sum(&archive));
    files.insert("/etcd/v3.6.5/SHA256SUMS".into(), sums.into());
    files.insert(format!("/etcd/v3.6.5/{ARCHIVE}"), archive);
    files
}

fn folder_with(names: &[&str]) -> TempDir {
    let dir = tempdir().unwrap();
    for name in names {
        std::os::unix::fs::symlink("/bin/sh", dir.path().join(name)).unwrap();
    }
    dir
}

/// A folder with a `micromamba` that is this script, which has the prefix in `$PREFIX`.
fn installer(script: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let script = format!("#!/bin/sh\nwhile [ \"$1\" != --prefix ]; do shift; done\nPREFIX=$2\n{script}\n");
    // A file that this process wrote could be open in another test's fork, and so not executable.
    let write = "printf %s \"$1\" > micromamba && chmod +x micromamba";
    let status = std::process::Command::new("/bin/sh").args(["-c", write, "-", &script]).current_dir(&dir).status();
    assert!(status.unwrap().success());
    dir
}

/// Also returns what the user was told.
fn locate(machine: &Machine, cache: &TempDir) -> (Result<Programs, String>, String) {
    let said = Mutex::new(String::new());
    let programs = machine.locate(cache.path(), &|line| *said.lock().unwrap() += &(line + "\n"));
    (programs.map_err(|error| format!("{error:#}")), said.into_inner().unwrap())
}

#[test]
fn the_assets_come_before_the_path_which_fills_in_the_rest() {
    let (mirror, cache) = (Mirror::start(), tempdir().unwrap());
    let (assets, path) = (folder_with(&[ETCD, API_SERVER]), folder_with(&[ETCD, API_SERVER, KUBECTL]));
    let mut machine = mirror.machine(&[&path]);
    assert_eq!(locate(&machine, &cache).0.unwrap().etcd, path.path().join(ETCD));

    machine.assets = Some(assets.path().into());
    let programs = locate(&machine, &cache).0.unwrap();
    assert_eq!(programs.etcd, assets.path().join(ETCD));
    assert_eq!(programs.kubectl(), Some(&*path.path().join(KUBECTL)));
    assert_eq!(programs.controller_manager, None);
    assert_eq!(mirror.request_count(), 0);
}

#[test]
fn wrong_assets_are_refused_rather_than_passed_over() {
    let (mirror, assets) = (Mirror::start(), folder_with(&[ETCD]));
    let machine = Machine { assets: Some(assets.path().into()), ..mirror.machine(&[]) };
    let error = locate(&machine, &tempdir().unwrap()).0.unwrap_err();
    assert!(error.contains("KUBEBUILDER_ASSETS") && error.contains("unset it"), "{error}");
}

#[test]
fn releases_are_downloaded_once_with_progress_however_many_ask_at_once() {
    let (mirror, cache) = (Mirror::start(), tempdir().unwrap());
    let machine = mirror.machine(&[]);
    let results = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| locate(&machine, &cache))).map(|asker| asker.join().unwrap())
    });
    assert!(results.iter().any(|(_, said)| said.contains("kube-apiserver: 100%")));
    for (programs, _) in results {
        let programs = programs.unwrap();
        assert_eq!(fs::read_to_string(programs.etcd).unwrap(), ETCD);
        assert_eq!(fs::read_to_string(programs.controller_manager.unwrap()).unwrap(), CONTROLLER_MANAGER);
    }
    assert_eq!(mirror.request_count(), releases().len());
}

#[test]
fn a_damaged_download_is_refused_and_never_executable() {
    for file in [format!("{RELEASE}/{KUBECTL}"), format!("/etcd/v3.6.5/{ARCHIVE}")] {
        let (mirror, cache) = (Mirror::start(), tempdir().unwrap());
        mirror.files.lock().unwrap().get_mut(&file).unwrap().push(0);
        let error = locate(&mirror.machine(&[]), &cache).0.unwrap_err();
        assert!(error.contains(&file) && error.contains("not the published"), "{error}");
        assert_eq!(find(KUBECTL, &[cache.path().join("kubernetes-1.34/bin")]), None);

        *mirror.files.lock().unwrap() = releases();
        locate(&mirror.machine(&[]), &cache).0.unwrap();
    }
}

#[test]
fn a_missing_checksum_stops_the_download() {
    let mirror = Mirror::start();
    mirror.files.lock().unwrap().insert(format!("{RELEASE}/{API_SERVER}.sha256"), "<html>".into());
    let error = locate(&mirror.machine(&[]), &tempdir().unwrap()).0.unwrap_err();
    assert!(error.contains("has no checksum") && error.contains("KUBEBUILDER_ASSETS"), "{error}");
    assert_eq!(mirror.request_count(), 1);
}

#[test]
fn micromamba_comes_before_the_releases() {
    let (mirror, cache) = (Mirror::start(), tempdir().unwrap());
    let path = installer(
        r#"mkdir -p "$PREFIX/bin" && cd "$PREFIX/bin" && ln -s /bin/sh etcd && ln -s /bin/sh kube-apiserver"#,
    );
    assert!(locate(&mirror.machine(&[&path]), &cache).0.unwrap().etcd.starts_with(&cache));
    assert_eq!(mirror.request_count(), 0);
}

#[test]
fn the_releases_stand_in_when_micromamba_fails() {
    let (mirror, cache) = (Mirror::start(), tempdir().unwrap());
    let path = installer("echo nothing provides etcd >&2; exit 1");
    let (programs, said) = locate(&mirror.machine(&[&path]), &cache);
    assert_eq!(fs::read_to_string(programs.unwrap().etcd).unwrap(), ETCD);
    assert!(said.contains("nothing provides etcd"), "{said}");
}

#[test]
fn a_platform_with_no_releases_is_told_about_envtest() {
    let mut machine = Mirror::start().machine(&[]);
    machine.releases.os = "macos";
    let error = locate(&machine, &tempdir().unwrap()).0.unwrap_err();
    assert!(error.contains("macos") && error.contains("setup-envtest"), "{error}");
}
