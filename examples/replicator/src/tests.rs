use serde_json::json;
use trimtab_sdk::testing::{Call, Harness, Run, object};

use super::*;

fn source(selector: &str) -> Secret {
    object(json!({
        "metadata": {
            "name": "registry", "namespace": "platform", "uid": "1",
            "labels": { REPLICATE: "true" }, "annotations": { TO: selector },
        },
        "type": "example.com/login", "immutable": true, "data": { "password": "c2VjcmV0" },
    }))
}

fn namespace(name: &str, team: &str, accepts: &str) -> Namespace {
    object(json!({ "metadata": { "name": name, "labels": { "team": team }, "annotations": { ACCEPT_FROM: accepts } } }))
}

fn two_targets() -> Harness {
    Harness::new().with(&namespace("a", "web", "platform")).with(&namespace("b", "web", "other, platform"))
}

fn copied_to<T>(run: &Run<T>) -> Vec<String> {
    run.applied::<Secret>().iter().filter_map(Secret::namespace).collect()
}

#[test]
fn a_copy_goes_only_where_both_sides_want_it() {
    let mut terminating = namespace("terminating", "web", "platform");
    terminating.metadata.deletion_timestamp = object(json!("2030-01-01T00:00:00Z"));
    let harness = two_targets()
        .with(&terminating)
        .with(&namespace("platform", "web", "platform"))
        .with(&namespace("not-chosen", "db", "platform"))
        .with(&namespace("not-accepting", "web", "platform-2"));

    let run = harness.run(replicate, &source("team=web"));
    assert_eq!(copied_to(&run), ["a", "b"]);
    assert_eq!(run.events(), ["NotAccepted"]);
}

#[test]
fn a_copy_has_the_content_and_is_no_source() {
    let source = source("team=web");
    let copy = two_targets().run(replicate, &source).applied::<Secret>().remove(0);

    assert_eq!((&copy.data, &copy.type_, copy.immutable), (&source.data, &source.type_, None));
    assert!(!copy.labels().contains_key(REPLICATE));
    assert!(!copy.annotations().contains_key(TO));
}

#[test]
fn an_empty_selector_chooses_no_namespace() {
    let run = two_targets().run(replicate, &source(" "));

    assert!(copied_to(&run).is_empty());
    assert!(run.pruned::<Secret>());
    assert_eq!(run.events(), ["NoSelector"]);
}

#[test]
fn a_selector_that_cannot_be_used_removes_no_copy() {
    let harness = two_targets().fail("Invalid", |call| matches!(call, Call::List { .. }));
    let run = harness.try_run(replicate, &source("team web"));

    assert!(run.writes().is_empty());
    assert!(run.result.unwrap_err().message().contains(TO));
}

#[test]
fn a_namespace_that_refuses_holds_up_neither_other_copies_nor_pruning() {
    let in_a = |call: &Call| matches!(call, Call::Apply { object, .. } if object["metadata"]["namespace"] == "a");
    for (reason, is_retried) in [("Forbidden", true), ("AlreadyOwned", false)] {
        let run = two_targets().fail(reason, in_a).try_run(replicate, &source("team=web"));

        assert!(matches!(run.writes()[0], Call::Prune { .. }));
        assert_eq!(copied_to(&run), ["a", "b"]);
        assert_eq!(run.result.is_err(), is_retried);
    }
}

#[test]
fn finalizing_removes_every_copy() {
    let run = two_targets().run(remove_copies, &source("team=web"));

    assert!(matches!(run.calls[..], [Call::Prune { .. }]));
    assert_eq!(run.result, Cleanup::Done);
}

#[test]
fn a_copy_stays_only_while_its_very_source_is_labelled() {
    let source = source("team=web");
    let copy = source.copy(copy_metadata(&source, "a"));
    let (mut unlabelled, mut namesake) = (source.clone(), source.clone());
    unlabelled.labels_mut().clear();
    namesake.metadata.uid = Some("2".into());

    assert!(Harness::new().with(&source).run(remove_if_disowned, &copy).writes().is_empty());
    for harness in [Harness::new(), Harness::new().with(&unlabelled), Harness::new().with(&namesake)] {
        assert_eq!(harness.run(remove_if_disowned, &copy).deleted::<Secret>(), ["registry"]);
    }
}

#[test]
fn a_clone_that_someone_made_of_a_copy_is_not_deleted() {
    let source = source("team=web");
    let mut clone = source.copy(copy_metadata(&source, "a"));
    clone.metadata.name = Some("my-backup".into());

    assert!(Harness::new().run(remove_if_disowned, &clone).writes().is_empty());
}
