//! Which shard a Handler is in, and which replica should hold each shard.

use sha2::{Digest, Sha256};

use crate::Name;

/// Replicas of different releases must agree on this, so it never changes.
pub fn shard_of(handler: &Name, shards: usize) -> usize {
    let hash = Sha256::digest(handler.to_string());
    u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) as usize % shards.max(1)
}

/// Who should hold each shard, given who does: evenly, and with the fewest moves. Every replica works this
/// out for itself. A holder that is none of `replicas` is left alone.
pub fn balance<'a>(holders: &[Option<&'a str>], replicas: &[&'a str]) -> Vec<Option<&'a str>> {
    let held = |replica: &str| holders.iter().filter(|holder| **holder == Some(replica)).count();
    let ours = holders.iter().filter(|holder| holder.is_none_or(|holder| replicas.contains(&holder))).count();
    let mut replicas = replicas.to_vec();
    // Those that hold most keep the shards that do not divide evenly.
    replicas.sort_by_cached_key(|replica| (std::cmp::Reverse(held(replica)), *replica));
    let mut room: Vec<usize> =
        (0..replicas.len()).map(|rank| ours / replicas.len() + usize::from(rank < ours % replicas.len())).collect();
    let mut take = |rank: usize| room[rank].checked_sub(1).map(|left| room[rank] = left).is_some();

    let keep = |holder: &Option<&'a str>| {
        holder.filter(|holder| replicas.iter().position(|replica| replica == holder).is_none_or(&mut take))
    };
    let mut wanted: Vec<Option<&str>> = holders.iter().map(keep).collect();
    for shard in wanted.iter_mut().filter(|shard| shard.is_none()) {
        *shard = (0..replicas.len()).find(|rank| take(*rank)).map(|rank| replicas[rank]);
    }
    wanted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::for_seeds;

    #[test]
    fn the_hash_is_that_of_the_first_release() {
        let shards = ["a", "b", "c", "d"].map(|name| shard_of(&Name::new("team", name), 1000));
        assert_eq!(shards, [242, 402, 3, 551]);
    }

    /// Shards move one at a time and in any order, each through being free.
    #[test]
    fn replicas_end_even_and_only_the_share_of_one_that_comes_or_goes_moves() {
        for_seeds(200, |rng| {
            let (mut holders, mut replicas) = (vec![None; rng.usize(1..20)], vec!["first"]);
            for _ in 0..12 {
                let changed = ["a", "b", "c", "d", "e"][rng.usize(..5)];
                match replicas.iter().position(|replica| *replica == changed) {
                    Some(at) => drop(replicas.remove(at)),
                    None => replicas.push(changed),
                }
                holders.iter_mut().for_each(|holder| _ = holder.take_if(|holder| *holder == changed));
                let before = holders.clone();
                for step in 0.. {
                    let wanted = balance(&holders, &replicas);
                    let wrong: Vec<usize> = (0..holders.len()).filter(|at| holders[*at] != wanted[*at]).collect();
                    let Some(at) = rng.choice(wrong) else { break };
                    holders[at] = wanted[at].filter(|_| holders[at].is_none());
                    assert!(step < 2 * holders.len(), "it does not settle");
                }
                let counts = replicas.iter().map(|replica| holders.iter().filter(|h| **h == Some(replica)).count());
                assert!(
                    holders.iter().all(Option::is_some) && counts.clone().max().unwrap() - counts.min().unwrap() <= 1
                );
                for (before, after) in before.iter().zip(&holders) {
                    assert!(before.is_none() || before == after || *after == Some(changed), "a needless move");
                }
            }
        });
    }

    #[test]
    fn a_stranger_keeps_what_it_holds() {
        assert_eq!(balance(&[Some("x"), None, None], &["b", "a"]), [Some("x"), Some("a"), Some("b")]);
    }
}
