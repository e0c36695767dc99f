use trimtab_tests::prelude::*;

use super::support::{Installed, read};

const REPLICATE: &str = "replicator.example.com/replicate";
const ACCEPT_FROM: &str = "replicator.example.com/accept-from";

/// The Secret `login` in `home`, which selects the two `targets`. Both accept it.
struct Scene {
    home: Namespace,
    targets: [Namespace; 2],
    replicator: Installed,
}

impl Scene {
    fn new() -> Self {
        let (home, targets) = (Namespace::fresh(), [Namespace::fresh(), Namespace::fresh()]);
        for target in &targets {
            edit(target, json!({"labels": {"group": home.name()}, "annotations": {ACCEPT_FROM: home.name()}}));
        }
        home.create(json!({
            "apiVersion": "v1", "kind": "Secret", "data": {"user": "b25l", "password": "b25l"},
            "metadata": {
                "name": "login", "labels": {REPLICATE: "true"},
                "annotations": {"replicator.example.com/to": format!("group={}", home.name())},
            },
        }));
        Self { replicator: Installed::new(&home, "replicator"), home, targets }
    }

    fn start(&self) -> Host {
        let scope = self.targets.iter().chain([&self.home]).flat_map(|ns| ["-n", ns.name()]);
        self.replicator.launch().args(scope).start()
    }

    fn copies(&self) -> [Value; 2] {
        self.targets.each_ref().map(|target| target.wait_until_present("Secret", "login"))
    }
}

fn edit(ns: &Namespace, metadata: Value) {
    ns.patch("Namespace", ns.name(), json!({"metadata": metadata}));
}

#[test]
fn the_sample_is_copied_across_the_cluster_until_its_namespace_is_no_longer_selected() {
    let ns = Cluster::private().namespace();
    let _host = Installed::new(&ns, "replicator").launch().arg("-A").start();
    let source = ns.apply_yaml(&read("replicator", "sample.yaml")).pop().unwrap();

    let shop = ns.within("shop");
    assert_eq!(shop.wait_until_present("ConfigMap", "endpoints")["data"], source["data"]);
    ns.patch("Namespace", "shop", json!({"metadata": {"labels": {"team": null}}}));
    shop.wait_until_gone("ConfigMap", "endpoints");
}

#[test]
fn a_copy_follows_its_source_and_is_put_back() {
    let scene = Scene::new();
    let _host = scene.start();
    let [copy, _] = scene.copies();
    let target = &scene.targets[0];

    let source = scene.home.patch("Secret", "login", json!({"data": {"user": null, "password": "dHdv"}}));
    target.wait_for("Secret", "login", |now| {
        now["data"] == source["data"] && now["metadata"]["uid"] == copy["metadata"]["uid"]
    });
    target.delete("Secret", "login");
    target.wait_for("Secret", "login", |now| now["data"] == source["data"]);
}

#[test]
fn a_namespace_has_a_copy_only_while_it_accepts_the_source() {
    let scene = Scene::new();
    let [reluctant, willing] = &scene.targets;
    edit(reluctant, json!({"annotations": {ACCEPT_FROM: "someone-else"}}));
    let _host = scene.start();
    scene.home.wait_for_event("login", "NotAccepted");
    willing.wait_until_present("Secret", "login");

    edit(willing, json!({"annotations": {ACCEPT_FROM: null}}));
    willing.wait_until_gone("Secret", "login");
    assert!(reluctant.audit(Match::writes().resource("secrets")).is_empty());
}

#[test]
fn a_namesake_is_left_alone_and_does_not_keep_a_withdrawn_copy_alive() {
    let scene = Scene::new();
    let [taken, free] = &scene.targets;
    let theirs = taken.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}));
    let _host = scene.start();
    scene.home.wait_for_event("login", "NameTaken");
    free.wait_until_present("Secret", "login");

    edit(free, json!({"labels": {"group": null}}));
    free.wait_until_gone("Secret", "login");
    assert_eq!(taken.get("Secret", "login"), Some(theirs));

    taken.delete("Secret", "login");
    taken.wait_for("Secret", "login", |copy| copy["data"]["user"] == "b25l");
}

#[test]
fn taking_the_label_off_removes_the_copies_and_putting_it_back_restores_them() {
    let scene = Scene::new();
    let _host = scene.start();
    scene.copies();

    scene.home.patch("Secret", "login", json!({"metadata": {"labels": {REPLICATE: null}}}));
    for target in &scene.targets {
        target.wait_until_gone("Secret", "login");
    }
    scene.home.patch("Secret", "login", json!({"metadata": {"labels": {REPLICATE: "true"}}}));
    scene.copies();
}

#[test]
fn a_source_that_is_deleted_while_the_host_is_down_goes_after_its_copies() {
    let scene = Scene::new();
    let host = scene.start();
    scene.copies();
    host.kill();
    scene.home.delete("Secret", "login");
    assert!(scene.home.get("Secret", "login").is_some());

    let _host = scene.start();
    scene.home.wait_until_gone("Secret", "login");
    assert!(scene.targets.iter().all(|target| target.get("Secret", "login").is_none()));
}
