//! Reading a roster, which may be late, half written, or on a share that has stalled.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::util::files;
use crate::util::format;
use crate::util::text::encoding_warning;
use crate::wire::dialect::Dialect;
use crate::wire::mission::Game;
use crate::wire::roster::{Roster, RosterError};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_READ_TIME: Duration = Duration::from_secs(2);
const MAX_MIB: u64 = 1;

/// A roster file's path, and the conditions that it must meet to be used.
pub struct RosterFile<'a> {
    pub path: &'a Path,
    pub dialect: &'a Dialect,
    pub game: Option<Game>,
    pub max_age: Duration,
    pub timeout: Duration,
}

impl RosterFile<'_> {
    /// Polls until the roster is usable, for as long as `wait`. Also returns any encoding warning.
    pub async fn read(
        &self,
        wait: Duration,
        on_wait: impl FnOnce(),
    ) -> (Result<Roster, RosterError>, Option<String>) {
        let mut bytes = Vec::new();
        let mut attempt = async || {
            bytes.clear();
            let read = read_with_timeout(self.path.to_owned(), MAX_READ_TIME.min(self.timeout));
            bytes = read
                .await
                .map_err(|error| RosterError::Unreadable(error.to_string()))?;
            let roster = self.dialect.roster.read(&bytes)?;
            roster.check(jiff::Timestamp::now(), self.max_age, self.game)?;
            Ok(roster)
        };
        let deadline = Instant::now() + wait;
        let mut outcome = attempt().await;
        if outcome.is_err() && !wait.is_zero() {
            on_wait();
        }
        while outcome.is_err()
            && let Some(remaining) = deadline.checked_duration_since(Instant::now())
        {
            tokio::time::sleep(remaining.min(POLL_INTERVAL)).await;
            outcome = attempt().await;
        }
        // A truncated file gets no encoding warning, because it may end in half a character
        // whatever its encoding.
        let is_whole = !matches!(outcome, Err(RosterError::Truncated(_)));
        let warning = encoding_warning(self.path.display(), &bytes).filter(|_| is_whole);
        (outcome, warning)
    }
}

/// Reads the file with a time limit. A read cannot be cancelled, so a stalled one is left behind on
/// its thread.
async fn read_with_timeout(path: PathBuf, timeout: Duration) -> io::Result<Vec<u8>> {
    let read = tokio::task::spawn_blocking(move || files::read(&path, MAX_MIB));
    let limit = format::duration(timeout);
    let Ok(joined) = tokio::time::timeout(timeout, read).await else {
        return Err(io::Error::other(format!(
            "reading it took more than {limit}"
        )));
    };
    joined.map_err(io::Error::from)?
}
