//! Handles the signals that ask `vpodctl` to stop, and decides which to pass on to a user's
//! command.

use std::io;

use tokio::sync::watch;

/// Tells whether a stop signal has come. Once set, it stays set.
#[derive(Clone)]
pub struct Interrupt(watch::Sender<Option<StopRequest>>);

impl Interrupt {
    /// Starts listening for the stop signals, which then no longer end the program.
    pub fn listen() -> io::Result<Self> {
        let first = first_signal()?;
        let interrupt = Self(watch::Sender::new(None));
        let sender = interrupt.0.clone();
        tokio::spawn(async move { sender.send_replace(Some(first.await)) });
        Ok(interrupt)
    }

    /// Stops all that listens, as a signal would.
    pub fn trigger(&self) {
        self.0.send_replace(Some(TERMINATE));
    }

    pub fn is_set(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub async fn wait(&self) -> StopRequest {
        let mut receiver = self.0.subscribe();
        let request = receiver.wait_for(Option::is_some).await.ok();
        request.and_then(|it| *it).unwrap_or(TERMINATE)
    }
}

/// The signal to pass on, unless the command has had it already.
#[cfg(unix)]
pub type StopRequest = Option<rustix::process::Signal>;
#[cfg(unix)]
pub const TERMINATE: StopRequest = Some(rustix::process::Signal::TERM);

#[cfg(unix)]
fn first_signal() -> io::Result<impl Future<Output = StopRequest>> {
    use std::io::IsTerminal;

    use rustix::process::Signal;
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = crate::util::os::hangups()?;
    Ok(async move {
        tokio::select! {
            // A terminal sends Ctrl-C to the command too, and a second one cuts clean-ups short.
            _ = interrupt.recv() => (!io::stdin().is_terminal()).then_some(Signal::INT),
            _ = terminate.recv() => TERMINATE,
            Some(()) = async { hangup.as_mut()?.recv().await } => Some(Signal::HUP),
        }
    })
}

/// Whether to end the command. The console's own events reach it without help.
#[cfg(windows)]
pub type StopRequest = bool;
#[cfg(windows)]
pub const TERMINATE: StopRequest = true;

#[cfg(windows)]
fn first_signal() -> io::Result<impl Future<Output = StopRequest>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    let mut interrupt = ctrl_c()?;
    let mut pause = ctrl_break()?;
    let mut close = ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => false,
            _ = pause.recv() => false,
            _ = close.recv() => false,
        }
    })
}
