//! Takes secrets out of text. Only the servers know them, so they are asked.

use std::sync::Arc;

use futures_util::future::join_all;

use super::Pods;
use crate::api::client::{self, Client};
use crate::client::lab::trace::redact_by_all;
use crate::util::secrets::{Secrets, hide_key_like_words};

pub struct Redactor {
    /// The tokens that the package itself holds.
    tokens: Secrets,
    answering: Vec<Arc<Client>>,
    /// The servers that did not answer, each with its index. They are not asked again.
    failures: Vec<(usize, client::Error)>,
}

impl Redactor {
    /// Finds out which servers answer.
    pub async fn new(pods: &Pods) -> Self {
        let mut tokens = Secrets::default();
        for server in &pods.targets.servers {
            for token in server.token.iter().chain(&server.lease) {
                tokens.add_text(token);
            }
        }
        let servers = pods.without_lease().servers;
        let answers = join_all(servers.iter().map(|it| it.get_server())).await;
        let mut answering = Vec::new();
        let mut failures = Vec::new();
        for (server_index, answer) in answers.into_iter().enumerate() {
            match answer {
                Ok(_) => answering.push(servers[server_index].clone()),
                Err(error) => failures.push((server_index, error)),
            }
        }
        Self {
            tokens,
            answering,
            failures,
        }
    }

    /// If a server did not answer, all that looks like a key or a token is hidden too.
    pub async fn redact_all(&self, texts: &[String]) -> Vec<String> {
        let texts = texts.iter().map(|it| self.tokens.redact(it).into_owned());
        let texts = redact_by_all(&self.answering, texts.collect()).await;
        if self.failures.is_empty() {
            return texts;
        }
        texts.iter().map(|it| hide_key_like_words(it)).collect()
    }

    pub(super) async fn redact(&self, text: &str) -> String {
        self.redact_all(&[text.to_owned()]).await.remove(0)
    }

    pub(super) fn failure_of(&self, server_index: usize) -> Option<&client::Error> {
        let mut failures = self.failures.iter();
        let (_, error) = failures.find(|(index, _)| *index == server_index)?;
        Some(error)
    }
}
