//! A file that is not a module is refused with the cause, and a damaged cache is rebuilt.

use std::fs;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command};

/// A component that exports these interfaces, each with nothing in it.
fn component(interfaces: &[&str]) -> Vec<u8> {
    let exports: String = interfaces.iter().map(|name| format!(r#"(export "{name}" (instance $empty))"#)).collect();
    wat::parse_str(format!("(component (instance $empty) {exports})")).unwrap()
}

#[test]
fn each_command_refuses_a_file_that_is_not_a_module_and_says_why() {
    let ns = Namespace::fresh();
    let whole = fs::read(module("probe")).unwrap();
    let cases = [
        (Vec::new(), "is empty"),
        (b"apiVersion: v1\n".to_vec(), "not WebAssembly"),
        (whole[..6].to_vec(), "cut short"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (wat::parse_str("(module)").unwrap(), "core WebAssembly module"),
        (component(&["wasi:cli/run@0.2.0"]), "another world"),
        (component(&["trimtab:controller/descriptor@1.9.0", "trimtab:controller/reconciler@1.9.0"]), "newer contract"),
        (component(&["trimtab:controller/descriptor@2.0.0", "trimtab:controller/reconciler@2.0.0"]), "newer contract"),
        (component(&["trimtab:controller/descriptor@1.0.0", "trimtab:controller/reconciler@1.0.0"]), "describe"),
    ];
    let account = ns.admin_account();
    for (content, cause) in cases {
        let file = ns.file("bad.wasm", content);
        let run = ns.launch("run").arg(&file).account(&account).output();
        for output in [run, trimtab(["inspect", &file]), trimtab(["manifests", &file, "--crds"])] {
            assert_contains(&output.failure(), &["bad.wasm", cause]);
        }
    }
}

#[test]
fn a_path_that_is_no_file_is_named() {
    let dir = tempfile::tempdir().unwrap();
    for path in [dir.path().join("absent.wasm"), dir.path().into()] {
        let path = path.to_str().unwrap();
        assert_contains(&trimtab(["inspect", path]).failure(), &[path]);
    }
}

#[test]
fn a_bad_descriptor_is_refused_by_the_field_at_fault() {
    let good = Probe::widgets;
    let main = &good().config()["descriptor"]["controllers"][0];
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "smuggled"}});
    let cases = [
        (good().set("descriptor", json!("{not json")), "descriptor"),
        (good().set("descriptor", json!({"name": "probe", "controllers": [main]})), "rules"),
        (good().descriptor("colour", json!("red")), "colour"),
        (good().descriptor("name", json!("Not A Label")), "Not A Label"),
        (good().descriptor("controllers", json!([main, main])), "main"),
        (good().descriptor("crds", json!([secret])), "CustomResourceDefinition"),
        (good().controller("for", json!({"apiVersion": "v1"})), "kind"),
        (good().controller("workers", json!("many")), "workers"),
        (good().controller("resync", json!("soon")), "soon"),
        (good().labels("a in (b"), "a in (b"),
        (
            good().set("describe", json!([{"op": "fail", "message": "no colour in the config"}])),
            "no colour in the config",
        ),
        (good().set("describe", json!([{"op": "panic", "message": "no idea"}])), "no idea"),
        (good().set("describe", json!([{"op": "allocate"}])), "MiB of memory"),
    ];
    let config = tempfile::NamedTempFile::new().unwrap();
    for (probe, cause) in cases {
        fs::write(&config, probe.config().to_string()).unwrap();
        let output = Output::of(command().args(["manifests", &module("probe"), "--config"]).arg(config.path()));
        assert_contains(&output.failure(), &["probe.wasm", cause]);
    }
}

#[test]
fn compiled_code_is_kept_and_a_damaged_entry_is_rebuilt() {
    let cache = tempfile::tempdir().unwrap();
    let (probe, config) = (module("probe"), cache.path().join("config.json"));
    fs::write(&config, Probe::widgets().config().to_string()).unwrap();
    let inspect = || {
        Output::of(command().args(["inspect", &probe, "--config"]).arg(&config).env("TRIMTAB_CACHE_DIR", cache.path()))
            .success()
    };
    let entry = || {
        let files = fs::read_dir(cache.path().join("compiled")).unwrap().map(|file| file.unwrap().path());
        files.max_by_key(|file| file.metadata().unwrap().len()).unwrap()
    };
    let inode = || std::os::unix::fs::MetadataExt::ino(&entry().metadata().unwrap());
    let report = inspect();
    let first = inode();
    assert_eq!(inspect(), report);
    assert_eq!(inode(), first, "it was compiled again");

    let damages: [fn(&mut Vec<u8>); 2] = [|code| code.truncate(code.len() / 2), |code| code[20_000..21_000].fill(0xcc)];
    for damage in damages {
        let (path, mut code) = (entry(), fs::read(entry()).unwrap());
        damage(&mut code);
        fs::write(path, &code).unwrap();
        assert_eq!(inspect(), report);
        assert!(fs::read(entry()).unwrap() != code, "the damaged entry is still there");
    }
}
