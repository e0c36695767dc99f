//! Decides which key runs next: tenants take turns, then each tenant's controllers do.

mod churn;
mod ending;
mod outages;
mod queue;
mod wakeups;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

pub use churn::Effects;
pub use ending::{Ending, Outcome};
use queue::Queue;
pub use queue::{Prospect, QueueStats};
pub use wakeups::Wake;

pub use crate::Retry;

use crate::history::Cause;
use crate::{ControllerId, Key, Pool, Tenant};

/// The right to run a key. `finish` consumes it, so no run ends twice.
#[derive(Debug)]
pub struct Ticket {
    key: Key,
    tenant: Tenant,
    waited: Duration,
    causes: Vec<Cause>,
}

impl Ticket {
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// How long the key was ready before it started.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// Why it runs.
    pub fn take_causes(&mut self) -> Vec<Cause> {
        std::mem::take(&mut self.causes)
    }
}

struct Lane {
    tenant: Tenant,
    workers: usize,
    queue: Queue,
    in_turn: bool,
    deadline: Option<Instant>,
}

pub(crate) struct Scheduler {
    lanes: HashMap<ControllerId, Lane>,
    /// Tenants that have work to start, in turn.
    turns: VecDeque<Tenant>,
    startable: HashMap<Tenant, VecDeque<ControllerId>>,
    deadlines: BTreeSet<(Instant, ControllerId)>,
    slots: Pool,
    seed: u64,
}

impl Scheduler {
    pub fn new(slots: usize, seed: u64) -> Self {
        Self {
            lanes: HashMap::new(),
            turns: VecDeque::new(),
            startable: HashMap::new(),
            deadlines: BTreeSet::new(),
            slots: Pool::with_reserve(slots),
            seed,
        }
    }

    /// Adds a controller, or changes one and runs all of its keys afresh.
    pub fn configure(&mut self, id: ControllerId, tenant: &Tenant, workers: usize, resync: Duration, now: Instant) {
        let queue = Queue::new(resync, self.seed ^ id.0);
        let lane = self.lanes.entry(id).or_insert(Lane {
            tenant: tenant.clone(),
            workers,
            queue,
            in_turn: false,
            deadline: None,
        });
        (lane.workers, lane.queue.resync) = (workers, resync);
        let names: Vec<_> = lane.queue.names().cloned().collect();
        self.with_queue(id, |queue| {
            queue.forget_failures();
            names.iter().for_each(|name| queue.wake(name, Wake::Background, Cause::Start, now));
        });
    }

    pub fn remove(&mut self, id: ControllerId) {
        if let Some(deadline) = self.lanes.remove(&id).and_then(|lane| lane.deadline) {
            self.deadlines.remove(&(deadline, id));
        }
    }

    pub fn wake(&mut self, key: &Key, wake: Wake, now: Instant) {
        self.wake_for(key, wake, wake.cause(), now);
    }

    pub fn wake_for(&mut self, key: &Key, wake: Wake, cause: Cause, now: Instant) {
        self.with_queue(key.controller, |queue| queue.wake(&key.name, wake, cause, now));
    }

    /// With the key's failures in a row.
    pub fn prospect(&self, key: &Key) -> Option<(Prospect, u32)> {
        self.lanes.get(&key.controller)?.queue.prospect(&key.name)
    }

    pub fn start(&mut self, now: Instant) -> Option<Ticket> {
        while let Some(&(_, id)) = self.deadlines.first().filter(|(due, _)| *due <= now) {
            self.with_queue(id, |queue| queue.advance(now));
        }
        // Spares a look at each of a thousand waiting tenants.
        if self.slots.is_full() {
            return None;
        }
        loop {
            let turn = self.turns.iter().position(|tenant| self.slots.has_room(tenant, 1))?;
            let tenant = self.turns.remove(turn)?;
            let lanes = self.startable.get_mut(&tenant)?;
            let id = lanes.pop_front()?;
            if lanes.is_empty() {
                self.startable.remove(&tenant);
            } else {
                self.turns.push_back(tenant.clone());
            }
            let Some(lane) = self.lanes.get_mut(&id) else { continue };
            lane.in_turn = false;
            let workers = lane.workers;
            let started = self.with_queue(id, |queue| (queue.running() < workers).then(|| queue.start(now))?);
            if let Some((name, waited, causes)) = started.flatten() {
                self.slots.take(&tenant, 1);
                return Some(Ticket { key: Key { controller: id, name }, tenant, waited, causes });
            }
        }
    }

    /// Returns whether the key's churn should be reported.
    pub fn finish(&mut self, ticket: Ticket, ending: Ending, now: Instant) -> bool {
        self.slots.give_back(&ticket.tenant, 1);
        self.with_queue(ticket.key.controller, |queue| queue.finish(&ticket.key.name, ending, now)).unwrap_or(false)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(due, _)| *due)
    }

    pub fn has_ready(&self) -> bool {
        !self.turns.is_empty()
    }

    /// Nothing runs and nothing is ready, though timers may be set.
    pub fn is_idle(&self) -> bool {
        self.slots.used() == 0 && self.turns.is_empty()
    }

    pub fn stats(&self, id: ControllerId, now: Instant) -> Option<QueueStats> {
        Some(self.lanes.get(&id)?.queue.stats(now))
    }

    /// Every change to a queue passes here, which keeps the turns and the deadlines true.
    fn with_queue<T>(&mut self, id: ControllerId, change: impl FnOnce(&mut Queue) -> T) -> Option<T> {
        let lane = self.lanes.get_mut(&id)?;
        let result = change(&mut lane.queue);
        let deadline = lane.queue.next_deadline();
        if deadline != lane.deadline {
            if let Some(old) = std::mem::replace(&mut lane.deadline, deadline) {
                self.deadlines.remove(&(old, id));
            }
            self.deadlines.extend(deadline.map(|new| (new, id)));
        }
        if !lane.in_turn && lane.queue.has_ready() && lane.queue.running() < lane.workers {
            lane.in_turn = true;
            let lanes = self.startable.entry(lane.tenant.clone()).or_default();
            if lanes.is_empty() {
                self.turns.push_back(lane.tenant.clone());
            }
            lanes.push_back(id);
        }
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Name;

    fn flood(scheduler: &mut Scheduler, id: u64, tenant: &str, workers: usize, keys: usize, now: Instant) {
        let controller = ControllerId(id);
        scheduler.configure(controller, &tenant.into(), workers, Duration::from_secs(60), now);
        for n in 0..keys {
            scheduler.wake(&Key { controller, name: Name::new("ns", &n.to_string()) }, Wake::Urgent, now);
        }
    }

    #[test]
    fn workers_cap_a_controller() {
        let (mut scheduler, now) = (Scheduler::new(100, 0), Instant::now());
        flood(&mut scheduler, 0, "a", 3, 10, now);
        let mut tickets: Vec<_> = std::iter::from_fn(|| scheduler.start(now)).collect();
        assert_eq!(tickets.len(), 3);
        scheduler.finish(tickets.remove(0), Outcome::Gone.into(), now);
        assert!(scheduler.start(now).is_some() && scheduler.start(now).is_none());
    }

    #[test]
    fn tenants_that_hold_all_they_can_leave_room_for_another() {
        let (mut scheduler, now) = (Scheduler::new(256, 0), Instant::now());
        let mut held = 0;
        for id in 0..100 {
            flood(&mut scheduler, id, &format!("hog-{}", id / 10), 64, 100, now);
            held += std::iter::from_fn(|| scheduler.start(now)).count();
        }
        assert!((192..256).contains(&held), "{held}");
        // Several, so that a new change does not wait for the last one's write.
        flood(&mut scheduler, 100, "good", 3, 3, now);
        for _ in 0..3 {
            assert_eq!(scheduler.start(now).unwrap().key().controller, ControllerId(100));
        }
    }

    #[test]
    fn a_removed_controller_gives_its_slots_back() {
        let (mut scheduler, now) = (Scheduler::new(4, 0), Instant::now());
        flood(&mut scheduler, 0, "a", 4, 10, now);
        let ticket = scheduler.start(now).unwrap();
        scheduler.remove(ControllerId(0));
        scheduler.finish(ticket, Outcome::Done { requeue: None }.into(), now);
        assert!(scheduler.start(now).is_none() && scheduler.is_idle() && scheduler.next_deadline().is_none());
    }
}
