//! Runs a future that blocks on the disk between its awaits, such as an install.
//!
//! It is polled on the blocking pool, for a slice of time at once. While it waits it holds no
//! thread, and after each slice it queues behind the pool's other work.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinHandle;

use crate::server::runtime::run_blocking;

const SLICE: Duration = Duration::from_millis(10);
/// Installs use at most this many threads of the blocking pool, so that a slow disk under many
/// installs leaves some threads for small writes.
static THREADS: Semaphore = Semaphore::const_new(16);

#[derive(Default)]
struct NotifyWaker(Notify);

impl Wake for NotifyWaker {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// Runs one piece of an install's work on the threads that installs share.
pub async fn run_on_install_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let _thread = THREADS.acquire().await;
    run_blocking(work).await
}

/// Runs `work` on the blocking pool, one time slice after another. A slice can end only at an
/// await, so long work must call `yield_now`.
pub(super) fn spawn_in_slices<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    let mut work = Box::pin(work);
    tokio::spawn(async move {
        let woken = Arc::new(NotifyWaker::default());
        loop {
            let signal = woken.clone();
            let slice = move || {
                let waker = Waker::from(signal.clone());
                let end = Instant::now() + SLICE;
                loop {
                    if let Poll::Ready(result) = work.poll_unpin(&mut Context::from_waker(&waker)) {
                        return Ok(result);
                    }
                    if Instant::now() >= end || signal.0.notified().now_or_never().is_none() {
                        return Err(work);
                    }
                }
            };
            match run_on_install_thread(slice).await {
                Ok(result) => return result,
                Err(unfinished) => work = unfinished,
            }
            woken.0.notified().await;
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn work_that_waits_or_runs_long_leaves_the_only_thread_to_others() {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        runtime.block_on(async {
            let (began, has_begun) = oneshot::channel();
            let (wake, woken) = oneshot::channel();
            let written = Arc::new(AtomicBool::new(false));
            let is_written = written.clone();
            let waiting = spawn_in_slices(woken);
            let running = spawn_in_slices(async move {
                began.send(()).unwrap();
                let deadline = Instant::now() + Duration::from_secs(60);
                while !is_written.load(Ordering::SeqCst) {
                    assert!(Instant::now() < deadline, "the small write got no thread");
                    tokio::task::yield_now().await;
                }
                wake.send(7).unwrap();
            });
            has_begun.await.unwrap();
            run_blocking(move || written.store(true, Ordering::SeqCst)).await;
            running.await.unwrap();
            assert_eq!(waiting.await.unwrap(), Ok(7));
        });
    }
}
