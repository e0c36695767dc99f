//! Takes back from the greediest tenant what a late one's fair share has overdrawn.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use trimtab_core::Pool;
use trimtab_core::state::Reclaimed;

use super::Engine;
use super::handler::Handler;

impl Engine {
    /// After a run, which may have added metric series, history or a recording.
    pub(super) fn mind_totals(&self) {
        if [&self.series, &self.past.history, &self.past.recordings].iter().any(|pool| pool.lock().is_overdrawn()) {
            self.overdrawn.notify_one();
        }
    }

    pub(super) async fn reclaim(self: Arc<Self>) {
        loop {
            self.overdrawn.notified().await;
            while self.reclaim_from_state() {
                tokio::task::yield_now().await;
            }
            self.work.notify_one();
            self.collect(&self.series, |handler, count| handler.drop_series(&self, |series| series.shed(count)));
            self.collect(&self.past.history, |handler, bytes| handler.past.shed_history(bytes));
            self.collect(&self.past.recordings, |handler, bytes| handler.past.shed_recordings(bytes));
        }
    }

    /// Returns whether there may be more to do.
    fn reclaim_from_state(self: &Arc<Self>) -> bool {
        let mut locked = self.locked.lock();
        let Some(reclaimed) = locked.state.reclaim(Instant::now()) else { return false };
        match reclaimed {
            Reclaimed::Subscriptions => {}
            Reclaimed::Watch(handler, stream) => {
                locked.release(handler, stream);
                locked.announce(stream, [handler].into_iter());
            }
            Reclaimed::Cache(stream, target) => {
                self.start_watch(&mut locked, stream, target, self.pause_at_limit());
                locked.announce(stream, locked.state.users(stream));
            }
        }
        true
    }

    /// Has each handler of the pool's debtor give back, until nothing is owed.
    fn collect(&self, pool: &Mutex<Pool>, shed: impl Fn(&Handler, usize)) {
        let debt = || pool.lock().debtor();
        while let Some(before) = debt() {
            let handlers: Vec<Arc<Handler>> = (self.registry.handlers.lock().values())
                .filter(|record| record.tenant == before.0)
                .filter_map(|record| record.running.upgrade())
                .collect();
            for handler in handlers {
                debt().filter(|(debtor, _)| *debtor == handler.tenant).inspect(|(_, owed)| shed(&handler, *owed));
            }
            if debt() == Some(before) {
                return;
            }
        }
    }
}
