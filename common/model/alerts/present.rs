//! Works out from the pods' statuses the alerts that end by themselves.

use std::time::Duration;

use super::{new_alert, sort};
use crate::api::v1::{self, alert::Cause, alert::Kind};
use crate::model::health::link_name;
use crate::util::format::duration;
use crate::util::text::{printable, short_list};

/// A console may have a connection for its polls, one for an upload, and a spare for each.
const MAX_USUAL_CONNECTIONS: u32 = 4;
/// Two links are of one console only if they were both in use for this many polls. A busy server may
/// read a closed console's last poll after the next console's first.
const MIN_SHARED_POLLS: u32 = 2;

/// The links that are being polled now. They tell a console that has dropped one link from a
/// console that was closed.
#[derive(Clone, Default)]
pub struct Pollers(Vec<Poller>);

#[derive(Clone)]
struct Poller {
    /// Each holder of a lease has a console of its own.
    lease_holder: String,
    since_first_poll: Duration,
    since_last_poll: Duration,
}

fn time_of(time: Option<prost_types::Duration>) -> Duration {
    time.unwrap_or_default().try_into().unwrap_or_default()
}

impl Pollers {
    pub fn of<'a>(pods: impl IntoIterator<Item = &'a v1::Pod>) -> Self {
        let mut pollers = Self::default();
        for pod in pods {
            pollers.add(&pod.lease_holder, &pod.health);
        }
        pollers
    }

    pub fn add(&mut self, lease_holder: &str, links: &[v1::LinkHealth]) {
        let is_current = |it: &&v1::LinkHealth| it.usual_interval.is_some() && !it.overdue;
        self.0
            .extend(links.iter().filter(is_current).map(|link| Poller {
                lease_holder: lease_holder.to_owned(),
                since_first_poll: time_of(link.since_first_poll),
                since_last_poll: time_of(link.since_last_poll),
            }));
    }

    /// Whether a console that was polling before this silence began has gone on since. The links of
    /// a console that was closed all had their last polls at about the same time.
    fn outlast(&self, lease_holder: &str, silent: &v1::LinkHealth) -> bool {
        let silence = time_of(silent.since_last_poll);
        let overlap = time_of(silent.usual_interval).saturating_mul(MIN_SHARED_POLLS);
        self.0.iter().any(|poller| {
            poller.lease_holder == lease_holder
                && poller.since_first_poll > silence.saturating_add(overlap)
                && poller.since_last_poll < silence / 2
        })
    }
}

/// Whether the pod's alerts depend on the other pods' links.
pub fn is_unconnected_and_silent(pod: &v1::Pod) -> bool {
    let mut links = pod.health.iter();
    links.any(|link| link.silent && link.connection_count == 0)
}

pub fn add_present_alerts(pod: &mut v1::Pod, pollers: &Pollers) {
    let mut alerts = Vec::new();
    let mut add = |kind, cause, title| alerts.push(new_alert(kind, cause, title, String::new()));
    if pod.hung {
        add(
            Kind::Hang,
            Cause::Fault,
            format!("hung in {:?}", pod.state()),
        );
    }
    if !pod.missing_peers.is_empty() {
        let title = format!("waits for {}", printable(&short_list(&pod.missing_peers)));
        add(Kind::MissingPeers, Cause::Other, title);
    }
    for warning in &pod.warnings {
        add(Kind::Warning, Cause::Other, warning.clone());
    }
    alerts.extend(pod.health.iter().filter_map(pile_up));
    pod.alerts.extend(alerts);
    add_silences(pod, pollers);
}

fn pile_up(link: &v1::LinkHealth) -> Option<v1::Alert> {
    (link.connection_count > MAX_USUAL_CONNECTIONS).then(|| {
        let title = format!("connections pile up on the {} link", link_name(link.link()));
        let details = format!("the console has {} open", link.connection_count);
        new_alert(Kind::Connections, Cause::Console, title, details)
    })
}

/// Adds an alert for each silent link whose console is still there, unless the pod has that alert.
pub fn add_silences(pod: &mut v1::Pod, pollers: &Pollers) {
    for link in pod.health.iter().filter(|link| link.silent) {
        let name = link_name(link.link());
        let silence = time_of(link.since_last_poll);
        let (title, sign_of_life) = if link.connection_count > 0 {
            (
                format!("console silent on the {name} link"),
                "it is still connected",
            )
        } else if pollers.outlast(&pod.lease_holder, link) {
            (
                format!("console has dropped the {name} link"),
                "it has not reconnected, and still polls other links",
            )
        } else {
            continue;
        };
        // Whole seconds are enough, and keep the text still on a page.
        let mut details = format!(
            "last poll {} ago",
            duration(Duration::from_secs(silence.as_secs()))
        );
        if let Some(usual) = link.usual_interval {
            details += &format!(", usually every {}", duration(usual));
        }
        details += &format!("; {sign_of_life}");
        if pod.alerts.iter().all(|known| known.title != title) {
            pod.alerts
                .push(new_alert(Kind::Silence, Cause::Console, title, details));
        }
    }
    sort(&mut pod.alerts);
}
