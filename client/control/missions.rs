//! Fetches the missions of one server, or the joined missions of a lab.

use super::answer::Problem;
use super::targets::Targets;
use crate::api::client::{Client, PodNumber};
use crate::api::v1::{self, PodSelector};
use crate::client::lab::{self, missions::Selection};

pub struct MissionQuery<'a> {
    /// Only the missions that began or changed after this cursor are wanted.
    pub after: Option<&'a str>,
    pub only_broken: bool,
    /// Only this many of the newest missions are wanted.
    pub limit: usize,
}

pub struct FoundMissions {
    /// The missions are oldest first. The list has a page token if there may be older ones. A lab's
    /// list has no cursor.
    pub list: v1::ListMissionsResponse,
    /// The list lacks the missions of these servers.
    pub problems: Vec<Problem>,
}

impl Targets {
    pub async fn missions(&self, query: &MissionQuery<'_>) -> FoundMissions {
        if self.spans_servers() {
            return Box::pin(self.missions_of_lab(query)).await;
        }
        let newest = async |server: &Client, pods: &PodSelector| {
            let request = v1::ListMissionsRequest {
                pods: Some(pods.clone()),
                after_cursor: self.position(query.after, server)?,
                only_broken: query.only_broken,
                newest_first: true,
                ..Default::default()
            };
            Ok(server.list_missions(request, query.limit).await?)
        };
        let mut replies = self.ask(newest).await;
        let (_, mut list) = replies.answers.pop().unwrap_or_default();
        list.missions.reverse();
        FoundMissions {
            list,
            problems: Problem::of_servers(self, replies.failures),
        }
    }

    async fn missions_of_lab(&self, query: &MissionQuery<'_>) -> FoundMissions {
        let mut selections = Vec::new();
        let mut failures = Vec::new();
        for (server_index, pods) in &self.pods {
            match self.position(query.after, &self.servers[*server_index]) {
                Ok(after_cursor) => selections.push(Selection {
                    server_index: *server_index,
                    pods: PodNumber::list(&pods.numbers),
                    after_cursor,
                }),
                Err(error) => failures.push((*server_index, error)),
            }
        }
        let joined = lab::missions::list(&self.servers, &selections).await;
        let dropped = joined.total_dropped();
        failures.extend(joined.failures);

        let mut list = v1::ListMissionsResponse {
            missions: joined.missions,
            dropped,
            ..Default::default()
        };
        query.narrow(&mut list);
        FoundMissions {
            list,
            problems: Problem::of_servers(self, failures),
        }
    }
}

impl MissionQuery<'_> {
    /// Applies `only_broken` and `limit` to a whole list, which is oldest first.
    pub fn narrow(&self, list: &mut v1::ListMissionsResponse) {
        if self.only_broken {
            list.missions.retain(|it| !it.breaches.is_empty());
        }
        let left_out = list.missions.len().saturating_sub(self.limit);
        if left_out > 0 {
            list.missions.drain(..left_out);
            // No server takes this token. It only marks that there are older missions.
            list.next_page_token = "older".to_owned();
        }
    }
}
