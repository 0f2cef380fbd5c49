//! Renames and removals that wait until a file is no longer in use.
//!
//! Windows refuses both while another program has the file open, or any file below the folder. A
//! virus scanner does that to fresh files for seconds, and a suite does it to the ready file
//! whenever it reads it.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

#[cfg(not(test))]
use std::thread::sleep;

#[cfg(test)]
use scanner::sleep;

use super::inventory;

const TIMEOUT: Duration = Duration::from_secs(30);
const MIN_PAUSE: Duration = Duration::from_millis(1);
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// Windows' "access denied", "sharing violation", "lock violation", and "directory not empty",
/// which a folder is while a deleted file in it is still open.
const IN_USE: [i32; 4] = [5, SHARING_VIOLATION, 33, 145];
const SHARING_VIOLATION: i32 = 32;

/// Retries a change for as long as it fails because `path` may be in use, up to `TIMEOUT`.
pub fn while_in_use<T>(path: &Path, change: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    while_it_fails_with(&IN_USE, path, change)
}

fn while_it_fails_with<T>(
    codes: &[i32],
    path: &Path,
    mut change: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    #[cfg(test)]
    let mut change = || scanner::check(path).and_then(|()| change());
    let mut pause = MIN_PAUSE;
    let mut waited = Duration::ZERO;
    loop {
        match change() {
            Err(error) if is_windows_error(&error, codes) && waited < TIMEOUT => {
                tracing::debug!("trying {path:?} again: {error}");
                sleep(pause);
                waited += pause;
                pause = MAX_PAUSE.min(2 * pause);
            }
            outcome => return outcome,
        }
    }
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    while_in_use(from, || fs::rename(from, to))
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    while_in_use(path, || fs::remove_file(path))
}

/// Unlike a rename, this tells a file in use from one that is read-only, which fails at once.
pub fn open_for_writing(path: &Path) -> io::Result<fs::File> {
    let open = || fs::File::options().write(true).open(path);
    while_it_fails_with(&[SHARING_VIOLATION], path, open)
}

fn is_windows_error(error: &io::Error, codes: &[i32]) -> bool {
    let code = inventory::os_error_code(error);
    cfg!(any(windows, test)) && code.is_some_and(|code| codes.contains(&code))
}

/// A fake scanner and clock, for the test's own thread.
#[cfg(test)]
pub mod scanner {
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
            Err(io::Error::from_raw_os_error(SHARING_VIOLATION))
        } else {
            Ok(())
        }
    }

    pub(super) fn sleep(pause: Duration) {
        WAITED.set(WAITED.get() + pause);
    }
}
