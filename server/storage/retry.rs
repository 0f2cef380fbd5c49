//! Renames and removals that wait for a virus scanner.
//!
//! Windows refuses both while another program has the file open, or any file below the folder. A
//! scanner does that to fresh files, for seconds.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

#[cfg(not(test))]
use std::thread::sleep;

#[cfg(test)]
use scanner::sleep;

use crate::util::inventory;

const TIMEOUT: Duration = Duration::from_secs(30);
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// Windows' "access denied", "sharing violation", "lock violation", and "directory not empty",
/// which a folder is while a deleted file in it is still open.
const IN_USE: [i32; 4] = [5, 32, 33, 145];

/// Retries a change for as long as it fails because `path` may be in use, up to `TIMEOUT`.
pub(super) fn while_in_use<T>(
    path: &Path,
    mut change: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    #[cfg(test)]
    let mut change = || scanner::check(path).and_then(|()| change());
    let mut pause = MIN_PAUSE;
    let mut waited = Duration::ZERO;
    loop {
        match change() {
            Err(error) if may_be_in_use(&error) && waited < TIMEOUT => {
                tracing::debug!("trying {path:?} again: {error}");
                sleep(pause);
                waited += pause;
                pause = MAX_PAUSE.min(2 * pause);
            }
            outcome => return outcome,
        }
    }
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    while_in_use(from, || fs::rename(from, to))
}

pub(super) fn remove_file(path: &Path) -> io::Result<()> {
    while_in_use(path, || fs::remove_file(path))
}

fn may_be_in_use(error: &io::Error) -> bool {
    let code = inventory::os_error_code(error);
    cfg!(any(windows, test)) && code.is_some_and(|code| IN_USE.contains(&code))
}

/// A fake scanner and clock, for the test's own thread.
#[cfg(test)]
pub(super) mod scanner {
    use std::cell::{Cell, RefCell};

    use super::*;

    thread_local! {
        static HELD: RefCell<(&'static str, Duration)> = RefCell::default();
        static WAITED: Cell<Duration> = Cell::default();
    }

    /// Runs `work` while names with this prefix are in use. Returns the seconds that it waited.
    pub fn holding(name: &'static str, seconds: u64, work: impl FnOnce()) -> u64 {
        HELD.set((name, Duration::from_secs(seconds)));
        WAITED.take();
        work();
        HELD.take();
        WAITED.take().as_secs()
    }

    pub(super) fn check(path: &Path) -> io::Result<()> {
        let (name, until) = HELD.with_borrow(|held| *held);
        let found = path.file_name().unwrap_or_default().to_string_lossy();
        if found.starts_with(name) && WAITED.get() < until {
            Err(io::Error::from_raw_os_error(IN_USE[0]))
        } else {
            Ok(())
        }
    }

    pub(super) fn sleep(pause: Duration) {
        WAITED.set(WAITED.get() + pause);
    }
}
