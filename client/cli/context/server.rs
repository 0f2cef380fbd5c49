//! A server as the command line sees it: its client, and how output names it and its pods.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tonic::Response;

use crate::api::client::{Call, Client, Error, PodNumber};
use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::failure::{Failure, Outcome};
use crate::client::lab::names;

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

    /// Turns an error into a failure that names an invalid field by the argument that filled it.
    pub fn explain(&self, error: Error) -> Failure {
        self.given.explain(error)
    }

    /// Names this server in a failure, where there is more than one.
    pub fn prefix(&self, failure: Failure) -> Failure {
        if self.is_one_of_several {
            failure.about(&self.name)
        } else {
            failure
        }
    }

    /// Returns a lease's id in the form that `lease release --force` takes.
    pub fn lease_name(&self, id: u32) -> String {
        names::qualified(self, self.is_one_of_several, id)
    }

    pub fn pods_name(&self, numbers: &[PodNumber]) -> String {
        names::pods_name(self, self.is_one_of_several, numbers)
    }

    pub fn pods_label(&self, numbers: &[PodNumber]) -> String {
        names::pods_label(self, self.is_one_of_several, numbers)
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
