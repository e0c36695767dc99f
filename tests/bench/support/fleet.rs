//! A cluster for `serve`, with many tenants that each run a module of their own.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use sha2::{Digest, Sha256};
use trimtab_tests::prelude::*;
use trimtab_tests::{Launch, cache_dir, documents, eventually_within};

use super::apps::app;
use super::measure::{in_parallel, patience};

const PLACEHOLDER: &str = "the-tenant";
const CHECKSUM_BYTES: usize = 32;

/// A namespace for `serve` to run in, once the Handler CRD is installed.
pub fn platform(cluster: &Cluster) -> Namespace {
    cluster.apply_crds(trimtab(["install", "--crds"]).documents());
    cluster.namespace()
}

pub struct Fleet {
    pub system: Namespace,
    pub size: usize,
}

impl Fleet {
    /// With no tenants yet.
    pub fn new() -> Self {
        let cluster = Cluster::bare(&[]);
        ["database", "myapp"].iter().for_each(|module| cluster.install_crds(module));
        let fleet = Self { system: platform(&cluster), size: 0 };
        fs::create_dir_all(fleet.compiled()).unwrap();
        fleet
    }

    pub fn with_tenants(self, size: usize) -> Self {
        self.with_tenants_of("myapp", size)
    }

    /// Of `myapp` or `database`. Each tenant is a namespace with one primary and what `trimtab manifests` prints. Its module has a digest of
    /// its own, and a copy of the compiled code.
    pub fn with_tenants_of(mut self, example: &str, size: usize) -> Self {
        let path = module(example);
        let flags = ["-n", PLACEHOLDER, "--file", "the-tenant.wasm", "--no-crds", "--no-webhooks"];
        let mut manifests = trimtab([&["manifests", &path], &flags[..]].concat()).documents();
        let sample = || documents(include_str!("../../../examples/database/sample.yaml")).remove(0);
        manifests.push(if example == "myapp" { app(0, None) } else { sample() });
        let (manifests, wasm) = (Value::from(manifests).to_string(), fs::read(path).unwrap());
        let (format, code) = compiled(&wasm);
        in_parallel(size, |n| {
            let (name, api) = (format!("tenant-{n}"), self.tenant(n));
            // A custom section with the tenant's name.
            let section = [&[0, name.len() as u8 + 1, name.len() as u8], name.as_bytes()].concat();
            let wasm = [&wasm[..], &section].concat();
            let digest = format!("{:x}", Sha256::digest(&wasm));
            let checksum = Sha256::new_with_prefix(&digest).chain_update(&code).finalize();
            fs::write(self.compiled().join(digest + &format), [&code[..], &checksum].concat()).unwrap();
            self.system.file(&format!("{name}.wasm"), wasm);

            api.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
            let objects: Vec<Value> = serde_json::from_str(&manifests.replace(PLACEHOLDER, &name)).unwrap();
            objects.into_iter().for_each(|object| _ = api.create(object));
        });
        self.size = size;
        self
    }

    pub fn cluster(&self) -> &Cluster {
        self.system.cluster()
    }

    pub fn tenant(&self, n: usize) -> Api {
        self.system.within(&format!("tenant-{n}"))
    }

    pub fn serve(&self) -> Launch {
        let dir = self.system.dir();
        let launch = self.system.launch("serve").arg("--module-dir").arg(&dir).env("TRIMTAB_CACHE_DIR", dir);
        // Too little to compile anything, so a Handler runs on the seeded code or not at all.
        launch.args(["--compile-timeout", "1ms"])
    }

    /// Waits until these hosts, between them, have run every tenant's MyApp with the seeded code.
    pub fn wait_for(&self, hosts: &[Host]) {
        eventually_within(patience(), "every Handler to run", || {
            // With a thousand Handlers, a scrape is megabytes, and would raise the peak if it were made often.
            sleep(Duration::from_millis(self.size as u64 * 2));
            let started: usize = hosts.iter().map(|host| host.logged("handler started").len()).sum();
            started >= self.size && hosts.iter().map(handlers_that_ran).sum::<usize>() == self.size
        });
        eventually("every MyApp to have a status", || {
            self.system.within("").list("MyApp").iter().all(|app| app["status"]["observedGeneration"] == 1)
        });
    }

    fn compiled(&self) -> PathBuf {
        self.system.dir().join("compiled")
    }
}

pub fn handlers_that_ran(host: &Host) -> usize {
    let counts = host.metrics().values("controller_runtime_reconcile_total", &[("result", "success")]);
    counts.iter().filter(|count| **count > 0.0).count()
}

/// The end of the name of this module's entry in the tests' cache, and the code in it.
fn compiled(wasm: &[u8]) -> (String, Vec<u8>) {
    let digest = format!("{:x}", Sha256::digest(wasm));
    // Other builds may have left entries too. The one that this binary has just used is the newest.
    let entries = fs::read_dir(cache_dir().join("compiled")).unwrap().flatten().filter_map(|entry| {
        let format = entry.file_name().to_str()?.strip_prefix(&digest)?.to_owned();
        format.ends_with(".cwasm").then_some((entry.metadata().ok()?.modified().ok()?, format, entry.path()))
    });
    let (_, format, path) = entries.max().expect("the module is not in the compile cache");
    let mut code = fs::read(path).unwrap();
    code.truncate(code.len() - CHECKSUM_BYTES);
    (format, code)
}
