//! Where work runs, so that it neither holds up other pods nor stops half done.

use tokio::task::JoinHandle;

/// Converting more bytes than this would hold up the pods that share the thread.
const INLINE_BYTES: usize = 16 << 10;

/// Runs work that blocks, or that takes long, on a thread of its own.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    result_of(tokio::task::spawn_blocking(work)).await
}

/// Runs the work on a blocking thread if its input of `bytes` is large, and inline otherwise.
pub async fn run_blocking_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes > INLINE_BYTES {
        run_blocking(work).await
    } else {
        work()
    }
}

/// Runs the work in a task of its own, so that it finishes even if the caller is cancelled.
pub async fn run_to_completion<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> T {
    result_of(tokio::spawn(work)).await
}

async fn result_of<T>(task: JoinHandle<T>) -> T {
    match task.await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Tokio is shutting down, and will drop this task too.
        Err(_) => std::future::pending().await,
    }
}
