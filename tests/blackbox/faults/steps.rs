//! What users, vandals and failing machines do to a scene, in an order that a seed decides.

use fastrand::Rng;
use trimtab_tests::prelude::*;

use super::examples::{NAME, Variant};
use super::scene::Scene;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Sets a new spec, and goes on as soon as the host begins to write.
    Edit,
    /// Sets a new spec while the host is in the middle of a run for the one before.
    Overtake,
    /// Sets a spec that cannot be served.
    Spoil,
    /// Deletes the primary, and makes a namesake.
    Remake,
    DeleteChild,
    Drift,
    Settle,
    KillHost,
    /// Sets a new spec while no host runs.
    EditUnseen,
    CutWatches,
    /// Sets a new spec while the host, in the middle of a write, is cut off.
    Partition,
    KillApiServer,
    KillEtcd,
}

use Step::*;

/// Steps that belong together.
pub type Move = &'static [Step];

pub const EDITS: &[Move] = &[
    &[Edit, Edit],
    &[Settle, Spoil, Edit],
    &[Remake],
    &[DeleteChild],
    &[Settle, DeleteChild, Settle],
    &[Settle, Drift],
];

/// Each move once, in the seed's order.
pub fn shuffled(rng: &mut Rng, moves: &[Move]) -> Vec<Step> {
    let mut moves = moves.to_vec();
    rng.shuffle(&mut moves);
    moves.concat()
}

/// If the test is failing, its steps are printed.
pub struct Player<'a> {
    scene: &'a Scene,
    rng: Rng,
    taken: Vec<Step>,
    pub host: Host,
    /// The last spec that was set.
    pub variant: Variant,
}

impl<'a> Player<'a> {
    /// Starts a host, and creates the primary.
    pub fn new(scene: &'a Scene, mut rng: Rng) -> Self {
        let player = Self { scene, variant: Variant(rng.u16(..4)), rng, taken: Vec::new(), host: scene.start() };
        scene.apply(player.variant);
        player
    }

    pub fn play(&mut self, steps: &[Step]) {
        for step in steps {
            self.taken.push(*step);
            self.take(*step);
        }
    }

    fn take(&mut self, step: Step) {
        let (scene, example) = (self.scene, self.scene.example);
        let (home, proxy) = (&scene.home, &scene.proxy);
        match step {
            Edit => self.provoke(|_| {}),
            Spoil => self.provoke(example.spoil),
            Overtake => {
                let held = proxy.once(Match::writes(), Fault::HoldReply);
                self.edit();
                scene.converge(|| !held.hits().is_empty());
                let version = self.edit()["metadata"]["resourceVersion"].take();
                let watches = Match::verb("watch").and(move |watch| {
                    watch.events.iter().any(|event| event["object"]["metadata"]["resourceVersion"] == version)
                });
                proxy.wait_for_reply(&watches);
            }
            Remake => {
                home.delete(example.kind, NAME);
                scene.converge(|| home.get(example.kind, NAME).is_none());
                self.edit();
            }
            DeleteChild => {
                let children: Vec<&str> = example.children_of(self.variant).collect();
                let child = children[self.rng.usize(..children.len())];
                self.meddle("DELETE", child, json!({"propagationPolicy": "Background"}));
            }
            Drift => self.meddle("PATCH", example.children[0], (example.drift)()),
            Settle => drop(scene.settle(&self.host, Some(self.variant))),
            KillHost | EditUnseen => {
                self.host.kill();
                if matches!(step, EditUnseen) {
                    self.edit();
                }
                self.host = scene.start();
            }
            CutWatches => proxy.cut_all_watches(),
            Partition => {
                self.provoke(|_| {});
                let _partition = proxy.partition();
                self.edit();
                proxy.cut_all_watches();
            }
            KillApiServer => home.cluster().restart_api_server(),
            KillEtcd => home.cluster().restart_etcd(),
        }
    }

    /// The two low bits choose the spec's shape, and the rest makes its mark new.
    fn next_primary(&mut self) -> Value {
        self.variant = Variant((self.variant.0 | 3) + 1 + self.rng.u16(..4));
        self.scene.primary(self.variant)
    }

    fn edit(&mut self) -> Value {
        self.scene.home.apply(self.next_primary())
    }

    fn provoke(&mut self, change: fn(&mut Value)) {
        let (scene, mut primary) = (self.scene, self.next_primary());
        change(&mut primary);
        let before = scene.proxy.requests(&Match::writes()).len();
        scene.home.apply(primary);
        scene.converge(|| scene.proxy.requests(&Match::writes()).len() > before);
    }

    /// The child may not be there yet.
    fn meddle(&self, method: &str, child: &str, body: Value) {
        if let Err(refusal) = self.scene.home.request(method, &self.scene.path(child), &body) {
            assert_eq!(refusal.code, 404, "{}", refusal.message);
        }
    }
}

impl Drop for Player<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the steps of {} so far: {:?}", self.scene.example.module, self.taken);
        }
    }
}
