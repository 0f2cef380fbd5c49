//! Converts a server's time to this machine's clock. It uses the server's uptime, so the result
//! holds even if the server's wall clock is wrong or has been changed.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use super::Error;
use crate::api::client::Client;
use crate::api::v1;

const SAMPLES: usize = 5;
/// Two machines' clocks are taken to run apart by at most one second in this many seconds.
const DRIFT: u32 = 5000;

/// This machine's clock is read once, so that setting it cannot come between two measurements.
static EPOCH: LazyLock<(Instant, SystemTime)> =
    LazyLock::new(|| (Instant::now(), SystemTime::now()));

#[derive(Clone)]
pub struct Clock {
    /// When the server started.
    pub start: SystemTime,
    /// The most by which `start` can be wrong, which is half of the quickest round trip.
    pub error: Duration,
    /// The server's `GetServer` response from when its clock was measured.
    pub about: v1::GetServerResponse,
}

fn duration_of(duration: Option<prost_types::Duration>) -> Duration {
    Duration::try_from(duration.unwrap_or_default()).unwrap_or_default()
}

impl Clock {
    pub async fn measure(client: &Client) -> Result<Self, Error> {
        let mut best = Self::sample(client).await?;
        for _ in 1..SAMPLES {
            let next = Self::sample(client).await?;
            if next.error < best.error || next.about.boot_id != best.about.boot_id {
                best = next;
            }
        }
        Ok(best)
    }

    async fn sample(client: &Client) -> Result<Self, Error> {
        let (epoch, wall) = *EPOCH;
        let asked = Instant::now();
        let about = client.get_server().await?;
        let error = asked.elapsed() / 2;
        let uptime = duration_of(about.uptime);
        let start = (wall + (asked - epoch) + error).checked_sub(uptime);
        Ok(Self {
            start: start.unwrap_or(SystemTime::UNIX_EPOCH),
            error,
            about,
        })
    }

    pub fn time_of(&self, event: &v1::Event) -> SystemTime {
        let uptime = duration_of(event.uptime);
        self.start.checked_add(uptime).unwrap_or(self.start)
    }

    /// Returns the most by which an event's time can be wrong. It grows with the event's age,
    /// because clocks drift.
    pub fn error_at(&self, time: SystemTime) -> Duration {
        let age = (self.start + duration_of(self.about.uptime)).duration_since(time);
        self.error + age.unwrap_or_default() / DRIFT
    }

    /// By how many seconds the server's own clock is ahead of this machine's.
    pub fn offset(&self) -> f64 {
        let own = SystemTime::try_from(self.about.time.unwrap_or_default());
        let ours = self.start + duration_of(self.about.uptime);
        match own.unwrap_or(ours).duration_since(ours) {
            Ok(ahead) => ahead.as_secs_f64(),
            Err(behind) => -behind.duration().as_secs_f64(),
        }
    }
}
