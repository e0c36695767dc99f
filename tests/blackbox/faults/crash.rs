//! Crash anywhere: the host is killed after each write of a create, an update and a deletion, in turn.

use trimtab_tests::Request;
use trimtab_tests::prelude::*;

use super::examples::{DATABASE, Example, HOME, NAME, REPLICATOR, Variant, for_each_example};
use super::scene::{Scene, cluster};
use super::seeds::OnFailure;
use super::snapshot::Snapshot;

/// A create, an update that changes one child and drops another, and a deletion.
const LIFE: [Option<Variant>; 3] = [Some(Variant(1)), Some(Variant(4)), None];

/// What an undisturbed host did in one stage of [`LIFE`].
struct Stage {
    writes: Vec<String>,
    created: Vec<String>,
    end: Snapshot,
}

/// Names a write in the same words in every scene.
fn describe(write: &Request, home: &str) -> String {
    let Request { verb, resource, namespace, name, subresource, .. } = write;
    format!("{verb} {resource} {}/{name} {subresource}", namespace.replace(home, HOME))
}

/// Begins a stage, and returns a filter for its writes.
fn begin(scene: &Scene, variant: Option<Variant>) -> Match {
    let began = jiff::Timestamp::now();
    match variant {
        Some(variant) => drop(scene.apply(variant)),
        None => scene.home.delete(scene.example.kind, NAME),
    }
    Match::writes().and(move |write| write.received >= began)
}

fn described(scene: &Scene, filter: &Match) -> Vec<String> {
    scene.proxy.requests(filter).iter().map(|write| describe(write, scene.home.name())).collect()
}

fn created(scene: &Scene, writes: Match) -> Vec<String> {
    described(scene, &writes.and(|write| write.code == Some(201)))
}

fn undisturbed(example: &'static Example) -> [Stage; 3] {
    let scene = Scene::new(&cluster(), example);
    let host = scene.start();
    LIFE.map(|variant| {
        let writes = begin(&scene, variant);
        let end = scene.settle(&host, variant);
        Stage { writes: described(&scene, &writes), created: created(&scene, writes), end }
    })
}

/// No crash may leave a child that only a finalizer would remove, with no finalizer on its primary.
fn assert_guarded(scene: &Scene) {
    let Some(finalizer) = scene.example.finalizer else { return };
    let (state, primary) = (scene.snapshot(), scene.home.get(scene.example.kind, NAME).unwrap_or_default());
    let child = scene.example.children.iter().find(|child| state.0.contains_key(**child));
    let is_guarded = items(&primary["metadata"]["finalizers"]).contains(&json!(finalizer));
    assert!(is_guarded || child.is_none(), "{child:?} is left with no finalizer to remove it");
}

/// Takes a scene through a stage, and kills its host after the write that was number `turn` of the
/// undisturbed one. Returns whether that write came.
fn crash_in(scene: &Scene, host: &mut Host, variant: Option<Variant>, stage: &Stage, turn: usize) -> bool {
    let fatal = stage.writes.get(turn).cloned();
    let _place = OnFailure(|| eprintln!("--- on the way to {variant:?}, with a kill after {fatal:?}"));
    let repeat = stage.writes.iter().take(turn + 1).filter(|write| Some(*write) == fatal.as_ref()).count();
    let (home, wanted) = (scene.home.name().to_owned(), fatal.clone());
    let is_fatal = Match::writes().and(move |write| Some(describe(write, &home)) == wanted);
    let trap = scene.proxy.nth(repeat, is_fatal, Fault::HoldReply);

    let writes = begin(scene, variant);
    let caught = scene.converge(|| match trap.hits().pop() {
        Some(write) => Ok(Some(write.received)),
        None => scene.settled(host, variant).map(|_| None),
    });
    if let Some(received) = caught {
        scene.proxy.wait_for_reply(&Match::writes().and(move |write| write.received == received));
        host.kill();
        assert_guarded(scene);
        *host = scene.start();
    }
    trap.release();
    scene.converge_to(host, variant, &stage.end);

    // How often a write is repeated depends on timing, and so does any race with garbage collection.
    if variant.is_some() || scene.example.finalizer.is_some() {
        assert!(caught.is_some() || repeat != 1, "the write never came");
        assert_eq!(created(scene, writes), stage.created, "an object was made twice");
    }
    caught.is_some()
}

#[test]
fn a_kill_after_any_write_changes_nothing_in_the_end() {
    for_each_example(&[&REPLICATOR, &DATABASE], |example| {
        let stages = undisturbed(example);
        let mut kills = 0;
        for turn in 0..stages.iter().map(|stage| stage.writes.len()).max().unwrap() {
            let scene = Scene::new(&cluster(), example);
            let mut host = scene.start();
            // A stage with fewer writes is still needed, as the way to a later one that has enough.
            let needed = stages.iter().rposition(|stage| turn < stage.writes.len()).unwrap();
            let needed = if turn == 0 { LIFE.len() } else { needed + 1 };
            for (variant, stage) in LIFE.into_iter().zip(&stages).take(needed) {
                kills += usize::from(crash_in(&scene, &mut host, variant, stage, turn));
            }
        }
        assert!(kills > example.children.len());
        println!("{} came through {kills} kills", example.module);
    });
}
