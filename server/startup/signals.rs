//! The signals that shut the server down.

use std::io;

use futures_util::future::{BoxFuture, select_all};

use crate::util::os;

/// Installs the handlers before it returns. The future yields the cause of the shutdown.
pub fn shutdown_signal(watch_stdin: bool) -> io::Result<impl Future<Output = &'static str>> {
    let mut causes: Vec<BoxFuture<'static, &'static str>> = Vec::new();
    macro_rules! on {
        ($name:literal, $signal:expr) => {
            let mut signal = $signal;
            causes.push(Box::pin(async move {
                signal.recv().await;
                $name
            }));
        };
    }
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        on!("SIGTERM", signal(SignalKind::terminate())?);
        on!("SIGINT", signal(SignalKind::interrupt())?);
        if let Some(hangups) = os::hangups()? {
            on!("SIGHUP", hangups);
        }
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows;
        on!("Ctrl+C", windows::ctrl_c()?);
        on!("Ctrl+Break", windows::ctrl_break()?);
        on!("the console's close", windows::ctrl_close()?);
        on!("the system's shutdown", windows::ctrl_shutdown()?);
    }
    if watch_stdin && os::stdin_is_pipe() {
        let (closed, has_closed) = tokio::sync::oneshot::channel::<()>();
        // This needs a thread of its own, because a read of standard input cannot be cancelled.
        std::thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            drop(closed);
        })?;
        causes.push(Box::pin(async move {
            let _ = has_closed.await;
            "the end of standard input"
        }));
    }
    Ok(async move { select_all(causes).await.0 })
}
