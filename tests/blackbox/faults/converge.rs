//! Converge and stay: once faults stop, the state becomes right within a bound, and the writes end.

use std::time::Instant;

use fastrand::Rng;
use trimtab_tests::prelude::*;
use trimtab_tests::proxy::Storm;

use super::examples::{ALL, Example, REPLICATOR, for_each_example};
use super::scene::{Scene, cluster, install_kinds};
use super::seeds::{OnFailure, for_each_seed, is_thorough};
use super::steps::Step::*;
use super::steps::{EDITS, Move, Player, shuffled};

const MISHAPS: &[Move] = &[&[Edit, KillHost], &[EditUnseen], &[CutWatches], &[Partition]];
const OUTAGES: &[Move] = &[&[Edit, KillApiServer, Edit], &[Edit, KillEtcd, DeleteChild], &[Remake]];

fn converges_and_stays(scene: &Scene, player: &Player<'_>, after: &str) {
    let calm = Instant::now();
    scene.settle(&player.host, Some(player.variant));
    println!("{} converged {:.1?} after {after}", scene.example.module, calm.elapsed());

    let expected = Scene::afresh(scene.home.cluster(), scene.example, player.variant);
    scene.converge_to(&player.host, Some(player.variant), &expected);
    scene.falls_silent(&player.host);
    assert_eq!(player.host.logged("panicked"), [] as [Value; 0]);
}

fn weather(example: &'static Example, seed: u64, version: http::Version) {
    let (scene, storm, mut rng) = (Scene::new(&cluster(), example), Storm::new(seed), Rng::with_seed(seed));
    let _strikes = OnFailure(|| eprintln!("--- the storm:\n{}", storm.strikes().join("\n")));
    if version != http::Version::HTTP_2 {
        scene.proxy.refuse_http2();
    }
    let faults = scene.proxy.always(Match::any(), Fault::Storm(storm.clone()));
    let steps = shuffled(&mut rng, &[EDITS, MISHAPS].concat());
    let mut player = Player::new(&scene, rng);
    player.play(&steps);
    player.play(&[Edit]);
    faults.release();

    assert!(!storm.strikes().is_empty());
    assert!(scene.proxy.requests(&Match::verb("watch")).iter().all(|request| request.version == version));
    converges_and_stays(&scene, &player, &format!("{} faults", storm.strikes().len()));
}

#[test]
fn after_a_storm_of_faults_and_kills_of_the_host() {
    for_each_seed(|seed| for_each_example(&[&REPLICATOR], |example| weather(example, seed, http::Version::HTTP_2)));
}

#[test]
fn after_a_storm_behind_a_proxy_that_speaks_only_http_1() {
    for_each_seed(|seed| for_each_example(&[&REPLICATOR], |example| weather(example, seed, http::Version::HTTP_11)));
}

#[test]
fn after_kills_of_the_api_server_and_etcd() {
    let cluster = Cluster::private();
    // The fixed seed takes the replicator, which needs no CRD.
    if is_thorough() {
        install_kinds(&cluster);
    }
    for_each_seed(|seed| {
        // Each restart costs seconds of CPU, so a seed takes one example.
        let mut rng = Rng::with_seed(seed);
        let scene = Scene::new(&cluster, ALL[seed as usize % ALL.len()]);
        let steps = shuffled(&mut rng, OUTAGES);
        let mut player = Player::new(&scene, rng);
        player.play(&steps);
        converges_and_stays(&scene, &player, "the last outage");
    });
}

#[test]
fn a_throttled_write_is_sent_again_no_sooner_than_the_server_asks() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let _busy = proxy.times(2, Match::writes(), Fault::Throttle(1));
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    ns.create(probe::scripted("w", json!([probe::apply_config_map("child", json!({}))])));
    host.first_run("w").ok(0);

    let writes = proxy.requests(&Match::writes());
    assert_eq!(writes.iter().map(|write| write.code).collect::<Vec<_>>(), [None, None, Some(201)]);
    assert!(writes.windows(2).all(|pair| pair[1].received.duration_since(pair[0].received).as_secs() >= 1));
}
