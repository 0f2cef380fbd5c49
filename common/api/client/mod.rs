//! A client of the API, for either program. It prints nothing, and knows no flag or variable.

mod address;
mod connection;
mod connector;
mod credentials;
mod error;
mod lab;
mod paging;
mod pod_ids;
mod slots;
mod texts;
mod tls;
mod trace;
mod version;
mod watch;

pub use self::address::Address;
pub use self::connection::{Call, Client, ServerConfig};
pub use self::credentials::CredentialFiles;
pub use self::error::{ConfigError, Error, LinkError, Refusal};
pub use self::lab::{Lab, LabError};
pub use self::pod_ids::{LabPodId, NumberTooLarge, PodIds, PodNumber};
pub use self::slots::{PodAddress, PodRef, slot_number};
pub use self::trace::{MAX_OUTPUT_BYTES, end_of_output};
pub use self::watch::{Update, Watcher};

// This checks at compile time that the client can be used from the server's tasks, which run on a
// pool of threads.
const _: fn(&Client, &mut Watcher, Error) = |client, watcher, error| {
    fn shared(_: impl Send + Sync) {}
    fn sent(_: impl Send) {}
    shared((client, error));
    sent((client.list_pods(&Default::default()), watcher.next()));
};
