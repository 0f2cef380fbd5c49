//! A server as the command line sees it: its client, and how output names it and its pods.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tonic::Response;

use crate::api::client::{Call, Client, Error};
use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::failure::{Failure, Outcome};

pub struct Server {
    pub client: Arc<Client>,
    /// Whether the command has other servers too.
    pub is_one_of_several: bool,
    pub(super) given: Rc<GivenArgs>,
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Server {
    pub async fn call<R>(&self, call: impl Call<Response<R>>) -> Outcome<R> {
        self.long_call(Duration::ZERO, call).await
    }

    pub async fn long_call<R>(&self, wait: Duration, call: impl Call<Response<R>>) -> Outcome<R> {
        (self.client.long_call(wait, call).await).map_err(|error| self.explain(error))
    }

    /// For a request with a field that the first release would pass over in silence.
    pub async fn refuse_if_first_release(&self, what: &str) -> Outcome {
        let version = self.get_server().await?.version;
        match version.starts_with("0.1.") {
            true => Err(Failure::failed(format!(
                "vPOD {version} is too old for {what}; update the server"
            ))),
            false => Ok(()),
        }
    }

    /// Words an error, and names an invalid field by the argument that filled it.
    pub fn explain(&self, error: Error) -> Failure {
        if let Error::Refused(refusal) = &error
            && let Some(violation) = &refusal.violation
            && let Some(argument) = self.given.argument_for(&violation.field)
        {
            let problem = violation.description.replace('\n', "\n  ");
            return match &*violation.field {
                // The fault is in what the files hold, not in the command line.
                "files" => Failure::failed(problem).about(argument),
                _ => Failure::usage(problem).about(argument),
            };
        }
        error.into()
    }

    /// Names this server in a failure, where there is more than one.
    pub fn prefix(&self, failure: Failure) -> Failure {
        match self.is_one_of_several {
            true => failure.about(&self.name),
            false => failure,
        }
    }

    /// Pods as `--pod` takes them: `3`, or `bay2/1-4`.
    pub fn pods_name(&self, numbers: &[u32]) -> String {
        match self.is_one_of_several {
            true => format!("{}/{}", self.name, ranges(numbers)),
            false => ranges(numbers),
        }
    }

    /// "pod 3", or "pods bay2/1-4".
    pub fn pods_label(&self, numbers: &[u32]) -> String {
        let noun = if numbers.len() == 1 { "pod" } else { "pods" };
        format!("{noun} {}", self.pods_name(numbers))
    }
}

impl PartialEq for Server {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Server {}

impl Hash for Server {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Numbers as `--pod` takes them: `1-4,7`.
fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|left, right| left.checked_add(1) == Some(*right));
    let parts = runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    parts.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbouring_numbers_print_as_a_range() {
        assert_eq!(ranges(&[1, 2, 3, 4, 7, 9, 10]), "1-4,7,9-10");
    }
}
