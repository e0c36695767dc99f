//! Gives back what has not been used for a while: watches, modules' code, and free memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Engine;

const INTERVAL: Duration = Duration::from_secs(15);
const IDLE_CODE: Duration = Duration::from_secs(30);
/// About a millisecond under the lock.
const BYTES_PACKED_AT_ONCE: usize = 256 << 10;

impl Engine {
    pub(super) async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            {
                let mut locked = self.locked.lock();
                for (handler, stream) in locked.state.sweep(Instant::now()) {
                    locked.release(handler, stream);
                }
            }
            while self.locked.lock().state.pack(BYTES_PACKED_AT_ONCE) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            let engine = self.clone();
            let freed = tokio::task::spawn_blocking(move || {
                engine.sandbox.unload_idle_code(IDLE_CODE);
                return_free_memory();
            });
            let _ = freed.await;
        }
    }
}

/// By itself, glibc returns only what is free at the very end of a heap.
fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[allow(unsafe_code)]
        // SAFETY: this is glibc's signature, and the function has no preconditions.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
