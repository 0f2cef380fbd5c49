//! The lab's joined missions, which all the page's tabs share.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::api::client::Client;
use crate::client::lab::missions::{self, LabMissions};

/// After a fetch the servers are left alone for this many times as long as it took, since after a
/// long day it is much work for them.
const REST_FACTOR: u32 = 3;
/// A fetch that waited for a silent server was no work, so the rest has a limit.
const MAX_REST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct MissionCache(Mutex<Option<Fetch>>);

struct Fetch {
    start: Instant,
    rest_end: Instant,
    missions: Arc<LabMissions>,
}

impl MissionCache {
    /// Returns missions that are at least as new as this call. Callers that wait share one fetch.
    pub async fn get(&self, servers: &[Arc<Client>]) -> Arc<LabMissions> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        if let Some(fetch) = &*last {
            if fetch.start >= asked {
                return fetch.missions.clone();
            }
            sleep_until(fetch.rest_end).await;
        }
        let start = Instant::now();
        let missions = Arc::new(missions::fetch(servers, &[], &[], None).await);
        *last = Some(Fetch {
            start,
            rest_end: Instant::now() + MAX_REST.min(REST_FACTOR * start.elapsed()),
            missions: missions.clone(),
        });
        missions
    }
}
