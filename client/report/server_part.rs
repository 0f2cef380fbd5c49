//! One server's part of a report: its pods' last events, and its log. Breaches are left out of
//! both, since the report tells their stories.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::api::client::Client;
use crate::api::v1::{self, EventKind, PodSelector};
use crate::client::control::{Targets, log_tail};
use crate::client::lab::{self, names};
use crate::util::text::short_list;

const SHOWN_EVENTS: usize = 40;
const SHOWN_FAULTY_PODS: usize = 4;
const EVENTS_OF_A_FAULTY_POD: usize = 10;
/// The pods with faults are looked for in this many of the newest fault events.
const SEARCHED_FAULT_EVENTS: usize = 1000;

pub(super) struct ServerPart<'a> {
    pub targets: &'a Targets,
    pub server_index: usize,
}

impl ServerPart<'_> {
    fn server(&self) -> &Client {
        &self.targets.servers[self.server_index]
    }

    pub fn of_server(&self) -> String {
        self.targets.of_server(self.server_index)
    }

    pub fn pod_name(&self, number: u32) -> String {
        names::qualified(self.server(), self.targets.spans_servers(), number)
    }

    /// If the events or the log cannot be read, a line in their place says why.
    pub async fn lines(&self, events_after: Option<&str>, log_after: Option<&str>) -> Vec<String> {
        let of_server = self.of_server();
        let mut lines = Vec::new();
        if let Err(error) = self.add_events(&mut lines, events_after).await {
            lines.push(format!("The events{of_server} cannot be read: {error}"));
        }
        match self.read_log(log_after).await {
            Ok(log) => lines.extend(log_tail(log, &of_server)),
            Err(error) => lines.push(format!(
                "The server's log{of_server} cannot be read: {error}"
            )),
        }
        lines
    }

    async fn add_events(
        &self,
        lines: &mut Vec<String>,
        after: Option<&str>,
    ) -> Result<(), lab::Error> {
        let mut selectors = self.targets.pods.iter();
        let Some((_, pods)) = selectors.find(|(index, _)| *index == self.server_index) else {
            return Ok(());
        };
        let of_server = self.of_server();
        let newest = v1::ListEventsRequest {
            pods: Some(pods.clone()),
            after_cursor: self.targets.position(after, self.server())?,
            newest_first: true,
            ..Default::default()
        };
        let events = self.event_lines(newest.clone(), SHOWN_EVENTS).await?;
        if events.is_empty() {
            lines.push(format!("The pods{of_server} had no events."));
            return Ok(());
        }
        lines.push(format!(
            "The last events{of_server}, each at its pod's own time:"
        ));
        lines.extend(events);

        // A pod that hangs falls silent, so the others' events crowd out its own.
        let of_faults = v1::ListEventsRequest {
            kinds: vec![EventKind::Fault.into()],
            ..newest.clone()
        };
        let faults = self.server().list_events(of_faults, SEARCHED_FAULT_EVENTS);
        let faulty_pods = BTreeSet::from_iter(faults.await?.events.iter().map(|it| it.pod));
        for &pod in faulty_pods.iter().take(SHOWN_FAULTY_PODS) {
            let name = self.pod_name(pod);
            lines.push(format!("The last of pod {name}, which had a fault:"));
            let of_pod = v1::ListEventsRequest {
                pods: Some(PodSelector::of(vec![pod])),
                ..newest.clone()
            };
            lines.extend(self.event_lines(of_pod, EVENTS_OF_A_FAULTY_POD).await?);
        }
        if faulty_pods.len() > SHOWN_FAULTY_PODS {
            let others = faulty_pods.iter().skip(SHOWN_FAULTY_PODS);
            let names = short_list(others.map(|pod| self.pod_name(*pod)));
            lines.push(format!("These pods had faults too: {names}."));
        }
        Ok(())
    }

    /// The lines are oldest first, though the request asks for the newest events.
    async fn event_lines(
        &self,
        request: v1::ListEventsRequest,
        limit: usize,
    ) -> Result<Vec<String>, lab::Error> {
        let events = self.server().list_events(request, limit).await?.events;
        let shown = events.iter().filter(|it| it.kind() != EventKind::Breach);
        let lines = shown.rev().map(|event| {
            let pod = self.pod_name(event.pod);
            let elapsed = Duration::try_from(event.clock_elapsed.unwrap_or_default());
            let seconds = elapsed.unwrap_or_default().as_secs_f64();
            format!("  pod {pod} at {seconds:.3}s: {}", event.text)
        });
        Ok(lines.collect())
    }

    async fn read_log(&self, after: Option<&str>) -> Result<v1::GetServerLogResponse, lab::Error> {
        let after = self.targets.position(after, self.server())?;
        Ok(self.server().server_log(&after).await?)
    }
}
