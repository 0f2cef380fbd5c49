//! Converts a server's time to this machine's clock. It uses the server's uptime, so the result
//! holds even if the server's wall clock is wrong or has been changed.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use super::Error;
use crate::api::client::Client;
use crate::api::v1;

const MIN_SAMPLES: usize = 5;
/// On a busy machine every one of a few round trips can be slow. More are then made, until the
/// error is this small or the time is up.
const GOOD_ERROR: Duration = Duration::from_micros(400);
const SAMPLING_TIME: Duration = Duration::from_millis(200);

/// This machine's clock is read once, so that setting it cannot come between two measurements.
static EPOCH: LazyLock<(Instant, SystemTime)> =
    LazyLock::new(|| (Instant::now(), SystemTime::now()));

#[derive(Clone)]
pub struct Clock {
    /// When the server started.
    pub start: SystemTime,
    /// The most by which `start` can be wrong, which is at most the quickest round trip.
    pub error: Duration,
    /// The server's `GetServer` response from when its clock was measured.
    pub about: v1::GetServerResponse,
}

fn duration_of(duration: Option<prost_types::Duration>) -> Duration {
    Duration::try_from(duration.unwrap_or_default()).unwrap_or_default()
}

impl Clock {
    pub async fn measure(client: &Client) -> Result<Self, Error> {
        let began = Instant::now();
        let mut best = Self::sample(client).await?;
        for count in 1.. {
            if count >= MIN_SAMPLES && (best.error <= GOOD_ERROR || began.elapsed() > SAMPLING_TIME)
            {
                break;
            }
            let next = Self::sample(client).await?;
            best = best.narrowed_by(next);
        }
        Ok(best.preferring_wall_clock())
    }

    /// If the server's wall clock agrees with the measurement, it is most likely this machine's own
    /// or synchronised with it. It is then far more exact than the middle of a slow round trip.
    fn preferring_wall_clock(self) -> Self {
        let now = self
            .about
            .time
            .and_then(|time| SystemTime::try_from(time).ok());
        let Some(start) = now.and_then(|now| now.checked_sub(self.uptime())) else {
            return self;
        };
        let distance = start
            .duration_since(self.start)
            .unwrap_or_else(|it| it.duration());
        if distance > self.error {
            return self;
        }
        Self {
            start,
            error: self.error + distance,
            ..self
        }
    }

    /// Each sample bounds the start on both sides. On a busy machine, the quickest way there and the
    /// quickest way back are seldom in one round trip, so the bounds of all samples are combined.
    fn narrowed_by(self, next: Self) -> Self {
        if next.about.boot_id != self.about.boot_id {
            return next;
        }
        let earliest_of = |it: &Self| it.start.checked_sub(it.error).unwrap_or(it.start);
        let earliest = earliest_of(&self).max(earliest_of(&next));
        let latest = (self.start + self.error).min(next.start + next.error);
        let Ok(span) = latest.duration_since(earliest) else {
            // The bounds contradict each other, so a clock has drifted or jumped between them.
            return next;
        };
        let quicker = if next.error < self.error { next } else { self };
        Self {
            start: earliest + span / 2,
            error: span / 2,
            about: quicker.about,
        }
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

    /// The server's uptime when its clock was measured.
    pub fn uptime(&self) -> Duration {
        duration_of(self.about.uptime)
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
