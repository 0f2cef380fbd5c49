//! The calls that describe a server and list its pods, leases, events and missions. They fetch and
//! join all pages.

use super::{Client, Error};
use crate::api::v1;

impl v1::PodSelector {
    pub fn of(numbers: Vec<u32>) -> Self {
        let all = false;
        Self { numbers, all }
    }
}

impl Client {
    pub async fn list_pods(&self, pods: &v1::PodSelector) -> Result<v1::ListPodsResponse, Error> {
        let page = |page_token| {
            let request = v1::ListPodsRequest {
                pods: Some(pods.clone()),
                page_size: 0,
                page_token,
            };
            async move { self.call(self.fleet().list_pods(request)).await }
        };
        // The first page's cursor is kept, so that a watch from it misses no change made while the
        // later pages were read.
        let mut all = page(String::new()).await?;
        while !all.next_page_token.is_empty() {
            let next = page(all.next_page_token).await?;
            all.pods.extend(next.pods);
            all.next_page_token = next.next_page_token;
        }
        Ok(all)
    }

    pub async fn list_leases(&self) -> Result<v1::ListLeasesResponse, Error> {
        let mut all = v1::ListLeasesResponse::default();
        loop {
            let request = v1::ListLeasesRequest {
                page_size: 0,
                page_token: all.next_page_token,
            };
            let mut page = self.call(self.leases().list_leases(request)).await?;
            page.leases.splice(0..0, all.leases);
            all = page;
            if all.next_page_token.is_empty() {
                return Ok(all);
            }
        }
    }

    /// Up to `limit` missions. The response has a page token if there may be more.
    pub async fn list_missions(
        &self,
        query: v1::ListMissionsRequest,
        limit: usize,
    ) -> Result<v1::ListMissionsResponse, Error> {
        let mut all = v1::ListMissionsResponse::default();
        loop {
            let wanted = limit - all.missions.len();
            let request = v1::ListMissionsRequest {
                page_size: wanted.max(1).try_into().unwrap_or(i32::MAX),
                page_token: all.next_page_token,
                ..query.clone()
            };
            let page = self.call(self.missions().list_missions(request)).await?;
            all.missions.extend(page.missions.into_iter().take(wanted));
            // The first page's cursor is kept, so that a watch from it misses no change.
            if all.cursor.is_empty() {
                all.cursor = page.cursor;
            }
            all.dropped = page.dropped;
            all.next_page_token = page.next_page_token;
            if all.next_page_token.is_empty() || all.missions.len() == limit {
                return Ok(all);
            }
        }
    }

    /// Up to `limit` events. The response has a page token if there may be more.
    pub async fn list_events(
        &self,
        query: v1::ListEventsRequest,
        limit: usize,
    ) -> Result<v1::ListEventsResponse, Error> {
        let mut all = v1::ListEventsResponse::default();
        loop {
            let wanted = limit - all.events.len();
            let request = v1::ListEventsRequest {
                page_size: wanted.max(1).try_into().unwrap_or(i32::MAX),
                page_token: all.next_page_token,
                ..query.clone()
            };
            let page = self.call(self.journal().list_events(request)).await?;
            all.events.extend(page.events.into_iter().take(wanted));
            all.cursor = page.cursor;
            all.next_page_token = page.next_page_token;
            if all.next_page_token.is_empty() || all.events.len() == limit {
                return Ok(all);
            }
        }
    }
}
