//! Adds to the pods' statuses the reasons that they need attention.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Fleet;
use crate::api::v1;
use crate::model::alerts::{Pollers, add_present_alerts, is_unconnected_and_silent};

/// Finding the polled links takes a look at every pod, so the answer is used for this long. The
/// silences that it judges are far longer.
const POLLERS_LIFETIME: Duration = Duration::from_millis(250);

impl Fleet {
    /// The caller must hold no pod's lock.
    pub fn add_alerts(&self, pods: &mut [v1::Pod]) {
        self.journal().add_past_alerts(pods);
        if self.shared.pauses.has_just_resumed() {
            let links = pods.iter_mut().flat_map(|pod| &mut pod.health);
            links.for_each(|link| link.silent = false);
        }
        let mut pollers = Arc::default();
        if pods.iter().any(is_unconnected_and_silent) {
            pollers = self.pollers();
        }
        for pod in pods {
            add_present_alerts(pod, &pollers);
        }
    }

    fn pollers(&self) -> Arc<Pollers> {
        let now = Instant::now();
        if let Some((time, pollers)) = &*self.recent_pollers.lock()
            && now - *time < POLLERS_LIFETIME
        {
            return pollers.clone();
        }
        let mut pollers = Pollers::default();
        for instance in self.all() {
            instance.read(|pod, _| {
                pollers.add(
                    pod.lease.holder().unwrap_or_default(),
                    &pod.link_health(now),
                );
            });
        }
        let pollers = Arc::new(pollers);
        *self.recent_pollers.lock() = Some((now, pollers.clone()));
        pollers
    }
}
