//! History does not matter: any sequence of edits ends as creating the last spec afresh does.

use fastrand::Rng;

use super::examples::{REPLICATOR, TEMPLATE, for_each_example};
use super::scene::{Scene, cluster};
use super::seeds::for_each_seed;
use super::steps::{EDITS, Player, Step, shuffled};

#[test]
fn any_sequence_of_edits_ends_as_the_last_spec_alone_does() {
    for_each_seed(|seed| {
        for_each_example(&[&REPLICATOR, &TEMPLATE], |example| {
            let (scene, mut rng) = (Scene::new(&cluster(), example), Rng::with_seed(seed));
            let steps = shuffled(&mut rng, EDITS);
            let mut player = Player::new(&scene, rng);
            player.play(&steps);
            // Edits come last, since a child that is made again has no history to show.
            player.play(&[Step::Edit, Step::Settle, Step::Overtake]);

            let expected = Scene::afresh(&cluster(), example, player.variant);
            scene.converge_to(&player.host, Some(player.variant), &expected);
        });
    });
}
