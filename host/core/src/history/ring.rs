//! One handler's latest runs.
//!
//! Invariant: it never weighs more than its bound, and all but a little of its weight is charged to its tenant.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use super::{Cost, Run};
use crate::{Name, ObjectId, Pool, Tenant};

/// So that one busy object does not push out all the others.
const RUNS_OF_A_KEY: usize = 50;
/// Not charged, so that a handler keeps its last few runs however full the total is.
const FREE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct History {
    /// By number, each with its weight.
    runs: BTreeMap<u64, (Arc<Run>, usize)>,
    by_key: HashMap<(Arc<str>, Name), VecDeque<u64>>,
    /// The run that last changed each object. It explains the object as it is, so it outlasts the others.
    last_changes: HashMap<ObjectId, u64>,
    /// The runs that are no object's last change, and their weight.
    ordinary: BTreeSet<u64>,
    ordinary_bytes: usize,
    bytes: usize,
    /// Runs so far, kept or not. It is the number of the last.
    pub total: u64,
    pub failures: u64,
    /// The most that any run has taken.
    pub peak: Cost,
}

fn changed_by(run: &Run) -> impl Iterator<Item = ObjectId> {
    let changed = run.steps.iter().filter(|step| step.wrote()).filter_map(|step| step.object.as_ref());
    changed.map(|(resource, name)| name.id(resource))
}

impl History {
    /// Returns the run's number.
    pub fn push(&mut self, run: Run, most: usize, pool: &mut Pool, tenant: &Tenant) -> u64 {
        self.total += 1;
        self.failures += u64::from(run.result.failure().is_some());
        self.peak = Cost {
            time: self.peak.time.max(run.cost.time),
            cpu_time: self.peak.cpu_time.max(run.cost.cpu_time),
            memory: self.peak.memory.max(run.cost.memory),
        };
        let (weight, key) = (run.weight(), (run.controller.clone(), run.name.clone()));
        if weight > most {
            return self.total;
        }
        let charged = self.charge();
        let changed: Vec<ObjectId> = changed_by(&run).collect();
        changed.iter().for_each(|object| self.supersede(*object));
        let numbers = self.by_key.get(&key).into_iter().flatten();
        let ordinary = numbers.copied().filter(|number| self.ordinary.contains(number));
        if let Some(oldest) = ordinary.clone().next().filter(|_| ordinary.count() >= RUNS_OF_A_KEY) {
            self.remove(oldest);
        }
        while self.bytes + weight > most
            || !pool.resize(tenant, charged, (self.bytes + weight).saturating_sub(FREE_BYTES))
        {
            let Some(oldest) = self.least_needed() else {
                pool.give_back(tenant, charged);
                return self.total;
            };
            self.remove(oldest);
        }
        self.bytes += weight;
        if changed.is_empty() {
            self.ordinary.insert(self.total);
            self.ordinary_bytes += weight;
        }
        self.last_changes.extend(changed.into_iter().map(|object| (object, self.total)));
        self.by_key.entry(key).or_default().push_back(self.total);
        self.runs.insert(self.total, (Arc::new(run), weight));
        self.total
    }

    /// Forgets its oldest runs until it has given up `bytes` of its charge, or all. Returns how much that was.
    pub fn shed(&mut self, bytes: usize) -> usize {
        let before = self.charge();
        while let Some(oldest) = self.least_needed().filter(|_| self.charge() > before.saturating_sub(bytes)) {
            self.remove(oldest);
        }
        before - self.charge()
    }

    /// What it holds of its tenant's share.
    pub fn charge(&self) -> usize {
        self.bytes.saturating_sub(FREE_BYTES)
    }

    /// The latest first, each with its number.
    pub fn runs(&self) -> impl Iterator<Item = (u64, &Arc<Run>)> {
        self.runs.iter().rev().map(|(number, (run, _))| (*number, run))
    }

    /// The latest first.
    pub fn runs_of(&self, controller: &str, name: &Name) -> impl Iterator<Item = (u64, &Arc<Run>)> + use<'_> {
        let numbers = self.by_key.get(&(controller.into(), name.clone())).into_iter().flatten().rev();
        numbers.map(|number| (*number, &self.runs[number].0))
    }

    /// A key's last run, with its number and how many of the key's are kept.
    pub fn last_run(&self, controller: &Arc<str>, name: &Name) -> Option<(u64, &Arc<Run>, usize)> {
        let numbers = self.by_key.get(&(controller.clone(), name.clone()))?;
        Some((*numbers.back()?, &self.runs[numbers.back()?].0, numbers.len()))
    }

    /// Ordinary runs go first, but keep a quarter of the room, so that there are recent ones.
    fn least_needed(&self) -> Option<u64> {
        let has_many = self.ordinary_bytes > self.bytes / 4;
        self.ordinary.first().filter(|_| has_many).or(self.runs.keys().next()).copied()
    }

    fn supersede(&mut self, object: ObjectId) {
        let Some(number) = self.last_changes.remove(&object) else { return };
        let Some((run, weight)) = self.runs.get(&number) else { return };
        if changed_by(run).all(|other| self.last_changes.get(&other) != Some(&number)) {
            self.ordinary.insert(number);
            self.ordinary_bytes += weight;
        }
    }

    fn remove(&mut self, number: u64) {
        let Some((run, weight)) = self.runs.remove(&number) else { return };
        if self.ordinary.remove(&number) {
            self.ordinary_bytes -= weight;
        }
        for object in changed_by(&run) {
            if self.last_changes.get(&object) == Some(&number) {
                self.last_changes.remove(&object);
            }
        }
        let key = (run.controller.clone(), run.name.clone());
        if let Some(numbers) = self.by_key.get_mut(&key) {
            numbers.iter().position(|held| *held == number).map(|at| numbers.remove(at));
            if numbers.is_empty() {
                self.by_key.remove(&key);
            }
        }
        self.bytes -= weight;
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::fixtures::{for_seeds, things};
    use crate::history::{Effect, Step};

    fn run(name: &str, effects: Vec<Effect>) -> Run {
        Run {
            controller: "main".into(),
            resource: things(),
            name: Name::new("ns", name),
            is_finalize: false,
            began: SystemTime::UNIX_EPOCH,
            waited: Duration::ZERO,
            cost: Cost::default(),
            causes: Vec::new(),
            steps: effects.into_iter().map(|effect| Step { effect, ..Step::default() }).collect(),
            steps_left_out: 0,
            result: crate::RunResult::Done { requeue: None },
        }
    }

    #[test]
    fn it_stays_within_its_bounds_and_its_charge_is_its_weight() {
        for_seeds(40, |rng| {
            let (most, total) = (rng.usize(..100_000), rng.usize(..200_000));
            let (mut history, mut pool) = (History::default(), Pool::new(total));
            for _ in 0..400 {
                let run = run(&rng.u8(..4).to_string(), vec![Effect::Found; rng.usize(..20)]);
                history.push(run, most, &mut pool, &"tenant".into());
                assert!(history.bytes <= most && pool.used() == history.charge());
            }
            assert_eq!(history.runs().map(|(_, run)| run.weight()).sum::<usize>(), history.bytes);
            assert_eq!(history.by_key.values().map(VecDeque::len).sum::<usize>(), history.runs().count());
        });
    }

    #[test]
    fn past_its_fair_share_of_a_full_total_it_keeps_its_size_and_its_latest_runs() {
        let (mut history, mut pool, tenant) = (History::default(), Pool::new(1 << 20), "tenant".into());
        (0..200).for_each(|name| _ = history.push(run(&name.to_string(), Vec::new()), 1 << 20, &mut pool, &tenant));
        let mut pool = Pool::new(2 * history.charge());
        assert!(pool.take(&tenant, history.charge()) && pool.take(&"other".into(), history.charge()));
        let last = history.push(run("new", Vec::new()), 1 << 20, &mut pool, &tenant);
        assert_eq!((history.runs().next().unwrap().0, history.runs().count()), (last, 200));
    }

    #[test]
    fn a_busy_key_pushes_out_neither_another_nor_the_last_change_of_a_child() {
        let (mut history, mut pool) = (History::default(), Pool::new(1 << 20));
        let mut push = |run| history.push(run, 1 << 18, &mut pool, &"tenant".into());
        let writing = |object: &str| {
            let step =
                Step { object: Some((things(), Name::new("ns", object))), effect: Effect::Sent, ..Step::default() };
            Run { steps: vec![step], ..run("busy", Vec::new()) }
        };
        let (quiet, write) = (push(run("quiet", Vec::new())), push(writing("child")));
        (0..5000).for_each(|_| _ = [push(writing("busy")), push(run("busy", vec![Effect::Skipped]))]);
        let oldest = |name| history.runs_of("main", &Name::new("ns", name)).last().unwrap().0;
        assert_eq!((oldest("quiet"), oldest("busy"), history.runs().count()), (quiet, write, RUNS_OF_A_KEY + 3));
    }
}
