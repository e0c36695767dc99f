use super::*;
use crate::Selector;
use crate::fixtures::{for_seeds, thing};

fn listing(objects: impl IntoIterator<Item = Arc<Object>>) -> Listing {
    let mut listing = Listing::default();
    objects.into_iter().for_each(|object| listing.push(object));
    listing
}

#[test]
fn a_reply_that_lost_the_race_with_a_deletion_revives_nothing() {
    let mut store = Store::default();
    store.observe(thing("a", 1, 5, "red"), false);
    store.observe(thing("a", 1, 6, "red"), true);
    assert!(store.overlay(thing("a", 1, 5, "red"), true, Instant::now()).is_none());
    assert_eq!((store.len(), store.bytes()), (0, 0));
}

#[test]
fn a_relist_reports_only_what_differs_even_at_the_same_version() {
    let mut store = Store::default();
    store.replace(listing(["same", "gone", "defaulted"].map(|name| thing(name, 1, 1, "red"))), 1);
    let changes = store.replace(listing([thing("same", 1, 1, "red"), thing("defaulted", 1, 1, "blue")]), 2);
    let names: Vec<_> = changes.iter().map(|change| change.old.as_ref().unwrap().name().name()).collect();
    assert_eq!(names, ["gone", "defaulted"]);
}

#[test]
fn a_relist_that_holds_a_buried_object_does_not_keep_its_older_namesake() {
    let mut store = Store::default();
    store.replace(listing([thing("a", 1, 1, "red")]), 1);
    store.mark_deleted(&Name::new("ns", "a"), &["3"], Instant::now());
    assert_eq!((store.replace(listing([thing("a", 3, 3, "red")]), 3).len(), store.len()), (1, 0));
}

#[test]
fn a_restored_cluster_replaces_what_seemed_newer() {
    let mut store = Store::default();
    store.replace(listing([thing("a", 1, 90, "new"), thing("b", 2, 95, "new")]), 100);
    store.replace(listing([thing("a", 1, 10, "old")]), 20);
    assert_eq!(store.iter().map(|object| object.version()).collect::<Vec<_>>(), [10]);
}

#[test]
fn a_large_store_is_packed_whether_it_was_listed_or_grew_and_reads_the_same() {
    let objects: Vec<_> = (1..=90).map(|n| thing(&format!("{n:02}"), n, n, &format!("é{n}").repeat(20_000))).collect();
    let (mut listed, mut grown) = (Store::default(), Store::default());
    listed.replace(listing(objects.clone()), 90);
    objects.iter().for_each(|object| _ = grown.observe(object.clone(), false));
    let bytes = grown.bytes();
    grown.pack(&mut { usize::MAX });
    for store in [&mut listed, &mut grown] {
        assert!(store.iter().all(Held::is_packed) && store.bytes() == bytes);
        assert!(store.iter().zip(&objects).all(|(held, object)| held.open().json() == object.json()));
        assert!(store.replace(listing(objects.clone()), 91).is_empty());
    }
}

#[test]
fn graves_do_not_pile_up() {
    let (mut store, now) = (Store::default(), Instant::now());
    store.mark_deleted(&Name::new("ns", "a"), &["1"], now);
    store.expire(now + WATCH_CATCHES_UP);
    assert!(store.tombstones.is_empty() && store.tombstones_by_age.is_empty());
}

/// A server, a lagging watch, late replies and slow relists, in any order.
#[test]
fn no_read_is_older_than_a_settled_write_and_the_store_converges() {
    enum Settle {
        Wrote(Arc<Object>),
        Deleted(Arc<Object>, Option<Arc<Object>>),
    }
    for_seeds(300, |rng| {
        let (mut store, now) = (Store::default(), Instant::now());
        let color = Path::Label("color".into());
        let mut server: BTreeMap<Name, Arc<Object>> = BTreeMap::new();
        let mut log: Vec<(Arc<Object>, bool)> = Vec::new();
        let (mut delivered, mut replies, mut relist, mut seed) = (0, Vec::new(), None, None);
        let (mut floors, mut dead) = (HashMap::new(), Vec::new());
        for _ in 0..150 {
            let (text, version) = (["a", "b", "c"][rng.usize(..3)], log.len() as u64 + 1);
            let name = Name::new("ns", text);
            match rng.u8(..9) {
                0 | 1 => {
                    let uid = server.get(&name).map_or(version, |held| held.uid().parse().unwrap());
                    let object = thing(text, uid, version, ["red", "blue"][rng.usize(..2)]);
                    server.insert(name, object.clone());
                    log.push((object.clone(), false));
                    replies.extend(rng.bool().then_some(Settle::Wrote(object)));
                }
                2 if server.contains_key(&name) => {
                    let object = server.remove(&name).unwrap();
                    log.push((thing(text, object.uid().parse().unwrap(), version, "red"), true));
                    replies.extend(rng.bool().then(|| Settle::Deleted(object, store.get(&name))));
                }
                3 | 4 if !replies.is_empty() => match replies.swap_remove(rng.usize(..replies.len())) {
                    Settle::Wrote(object) => {
                        let floor = floors.entry(object.name().clone()).or_insert(0);
                        *floor = object.version().max(*floor);
                        store.overlay(object, true, now);
                    }
                    Settle::Deleted(object, seen) => {
                        let uids: Vec<_> =
                            [Some(&object), seen.as_ref()].into_iter().flatten().map(|o| o.uid()).collect();
                        store.mark_deleted(object.name(), &uids, now);
                        dead.push(object.uid().to_string());
                    }
                },
                5 | 6 if relist.is_none() && delivered < log.len() => {
                    store.observe(log[delivered].0.clone(), log[delivered].1);
                    delivered += 1;
                }
                7 => match relist.take() {
                    None => relist = Some((listing(server.values().cloned()), log.len())),
                    Some((listing, version)) => {
                        store.replace(listing, version as u64);
                        delivered = version;
                    }
                },
                8 => match &seed {
                    None => {
                        let seed = seed.insert(IndexSeed::new(color.clone()));
                        store.iter().for_each(|object| seed.push(object, &object.open()));
                    }
                    Some(seed) => store.add_index(seed),
                },
                _ => {}
            }
            if rng.u8(..8) == 0 {
                let dictionary = store.dictionary.get_or_insert_with(|| Dictionary::of(store.objects.values()));
                store.objects.values_mut().for_each(|held| held.pack(dictionary));
            }
            for held in store.iter() {
                assert!(held.version() >= floors.get(held.name()).copied().unwrap_or(0), "an older state");
                assert!(!dead.iter().any(|uid| uid == held.open().uid()), "a deleted object");
            }
            let query = Query { namespace: Some("ns".into()), selector: Selector::parse("color=red", "").unwrap() };
            let red = |objects: Vec<Held>| -> Vec<u64> {
                objects.iter().filter(|object| query.matches(&object.open())).map(|object| object.version()).collect()
            };
            assert_eq!(red(store.candidates(&query).objects), red(store.iter().cloned().collect()));
        }
        for (object, deleted) in &log[delivered..] {
            store.observe(object.clone(), *deleted);
        }
        assert!(store.iter().map(|held| held.open().value()).eq(server.values().map(|object| object.value())));
    });
}
