//! The pods that an action is for, and asking all their servers at once.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use crate::api::client::{Client, PodNumber};
use crate::api::v1::PodSelector;
use crate::client::lab::{Error, cursor, names};

#[derive(Clone)]
pub struct Targets {
    /// These are all the servers, since a rule may look at pods that are not selected.
    pub servers: Vec<Arc<Client>>,
    /// The selected pods, each selector with the index of its server.
    pub pods: Vec<(usize, PodSelector)>,
}

/// The servers' replies. Each entry has the index of its server.
pub struct Replies<R> {
    pub answers: Vec<(usize, R)>,
    pub failures: Vec<(usize, Error)>,
}

impl<R> FromIterator<(usize, Result<R, Error>)> for Replies<R> {
    fn from_iter<I: IntoIterator<Item = (usize, Result<R, Error>)>>(results: I) -> Self {
        let mut answers = Vec::new();
        let mut failures = Vec::new();
        for (server_index, result) in results {
            match result {
                Ok(answer) => answers.push((server_index, answer)),
                Err(error) => failures.push((server_index, error)),
            }
        }
        Self { answers, failures }
    }
}

impl<R> Replies<R> {
    pub fn map<T>(self, convert: impl Fn(R) -> T) -> Replies<T> {
        let answers = self.answers.into_iter();
        Replies {
            answers: answers.map(|(index, it)| (index, convert(it))).collect(),
            failures: self.failures,
        }
    }
}

impl Targets {
    pub fn spans_servers(&self) -> bool {
        self.servers.len() > 1
    }

    /// Such as " of bay2". It is empty if there is only one server.
    pub fn of_server(&self, server_index: usize) -> String {
        if self.spans_servers() {
            format!(" of {}", self.servers[server_index].name)
        } else {
            String::new()
        }
    }

    /// The part of a cursor that is for this server.
    pub fn position(&self, cursor: Option<&str>, server: &Client) -> Result<String, Error> {
        Ok(cursor::position(cursor, server, self.pods.len() == 1)?)
    }

    /// One cursor for the servers of these answers.
    pub fn cursor_of<R>(&self, answers: &[(usize, R)], own: impl Fn(&R) -> &str) -> String {
        let answers = answers.iter();
        let positions = answers.map(|(index, answer)| (&*self.servers[*index], own(answer)));
        cursor::combine(positions, self.spans_servers())
    }

    pub fn pods_label(&self, server_index: usize, numbers: &[PodNumber]) -> String {
        names::pods_label(&self.servers[server_index], self.spans_servers(), numbers)
    }

    /// Asks all the servers at once, and waits for each.
    pub async fn ask<R>(
        &self,
        call: impl AsyncFn(&Client, &PodSelector) -> Result<R, Error>,
    ) -> Replies<R> {
        let calls = self.pods.iter().map(|target| self.ask_one(target, &call));
        join_all(calls).await.into_iter().collect()
    }

    /// Asks all the servers at once, and takes the first answer with the failures before it.
    pub async fn first_answer<R>(
        &self,
        call: impl AsyncFn(&Client, &PodSelector) -> Result<R, Error>,
    ) -> Replies<R> {
        let calls = self.pods.iter().map(|target| self.ask_one(target, &call));
        let mut pending = FuturesUnordered::from_iter(calls);
        let mut results = Vec::new();
        while !matches!(results.last(), Some((_, Ok(_))))
            && let Some(result) = pending.next().await
        {
            results.push(result);
        }
        results.into_iter().collect()
    }

    async fn ask_one<R>(
        &self,
        (server_index, pods): &(usize, PodSelector),
        call: &impl AsyncFn(&Client, &PodSelector) -> Result<R, Error>,
    ) -> (usize, Result<R, Error>) {
        (
            *server_index,
            call(&self.servers[*server_index], pods).await,
        )
    }
}
