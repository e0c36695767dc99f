//! The threads that run guests. Long runs have their own, so that a short one finds a thread that is asleep.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures::FutureExt;
use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;

pub(super) struct Threads {
    pub short: Handle,
    pub long: Handle,
}

/// For tasks whose slices last milliseconds.
pub(super) fn builder(name: &str, threads: usize) -> Builder {
    let mut builder = Builder::new_multi_thread();
    // Work from other threads and a thread's own take turns: with an interval of 1, a flood would starve the latter.
    builder.worker_threads(threads).thread_name(name).global_queue_interval(2).event_interval(8).enable_time();
    builder
}

impl Threads {
    /// They live as long as the process.
    pub fn start(threads: usize) -> std::io::Result<Self> {
        let start = |name| builder(name, threads).build().map(|runtime| Box::leak(Box::new(runtime)).handle().clone());
        Ok(Self { short: start("guest")?, long: start("long-guest")? })
    }

    /// Runs `work` where it is until it `is_long`, and then among the long runs. Absent if it panicked.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        is_long: &AtomicBool,
    ) -> Option<T> {
        let mut work = Box::pin(AssertUnwindSafe(work).catch_unwind());
        let early = poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Pending if is_long.load(Ordering::Relaxed) => Poll::Ready(None),
            polled => polled.map(Some),
        });
        match early.await {
            Some(ended) => ended.ok(),
            None => AbortOnDropHandle::new(self.long.spawn(work)).await.ok()?.ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn a_run_moves_once_it_is_long_and_a_panic_ends_it_alone() {
        let (threads, is_long) = (Threads::start(1).unwrap(), Arc::new(AtomicBool::new(false)));
        let has_moved = async || {
            tokio::task::yield_now().await;
            std::thread::current().name() == Some("long-guest")
        };
        let flag = is_long.clone();
        let work = async move {
            let before = has_moved().await;
            flag.store(true, Ordering::Relaxed);
            [before, has_moved().await]
        };
        assert_eq!(threads.run(work, &is_long).await, Some([false, true]));
        assert_eq!(threads.run(async move { assert!(!has_moved().await) }, &is_long).await, None);
    }
}
