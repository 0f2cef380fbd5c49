//! Translates between the bytes of each link and its messages, with the dialect's codecs or an
//! adapter. The layers below know neither.

pub mod adapted;
pub mod datagrams;
mod exchange;
mod launcher;
pub mod munga;
mod udp;
mod upload;

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytesize::ByteSize;
use tokio::task::JoinHandle;

use super::net::connection::Connection;
use super::site::CallError;
use super::{Instance, run_blocking};
use crate::api::v1::{Link, event::Detail};
use crate::model::{Event, Identity, Limits, Refusal};
use crate::server::adapter::AdapterError;
use crate::server::journal::Entry;
use crate::wire::provisioning::ExchangeError;
use crate::wire::secure::{SecureStream, StreamError};

type Stream<'a> = SecureStream<&'a mut Connection>;

/// The cause in a connection's closing event when the console closed it.
const BY_CONSOLE: &str = "by the console";
/// An event keeps at most this much of a text that came from a console or an adapter.
const MAX_EVENT_TEXT: usize = 2048;

/// Why a connection ends. Its closing event has this text.
#[derive(Debug, thiserror::Error)]
enum LinkError {
    #[error("{what} within {} (limits.{})", humantime::format_duration(limit.duration), limit.key)]
    Timeout {
        what: &'static str,
        limit: TimeLimit,
    },
    #[error("by the pod, after an impossible length")]
    BadLength,
    #[error("{0} (limits.launcher-frame)")]
    FrameTooLong(StreamError),
    #[error("the pod has no key")]
    NoKey,
    #[error("the pod has a key already")]
    HasKey,
    #[error("by the console, before it sent a session key")]
    KeyNotSent,
    #[error("the package's length did not arrive: {0}")]
    NoPackageLength(Box<Self>),
    #[error("the package has {0} bytes, and the limit is {1} (limits.package)")]
    PackageTooLarge(u64, ByteSize),
    #[error("{cause} after {received} of {length} bytes")]
    PackageCut {
        cause: Box<Self>,
        received: u64,
        length: u64,
    },
    #[error("a part of a package came, and the install {0} takes none")]
    NoUpload(uuid::Uuid),
    #[error(transparent)]
    Adapter(#[from] AdapterError),
    #[error("the connection closed")]
    Closed,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Stream(#[from] StreamError),
    #[error(transparent)]
    Exchange(#[from] ExchangeError),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Starts the task that serves a connection to its end.
pub fn serve(mut connection: Connection) -> JoinHandle<()> {
    // Each kind of link has its own type of task, so that a Munga connection does not take as much
    // memory as the largest kind.
    macro_rules! spawn {
        ($serve:path, $normal_end:expr) => {
            tokio::spawn(async move {
                let cause = match $serve(&mut connection).await {
                    Ok(end) => Cow::Borrowed($normal_end(end)),
                    Err(error) => Cow::Owned(error.to_string()),
                };
                connection.close(&cause).await;
            })
        };
    }
    match connection.link {
        link if connection.instance.shared.adapted(link).is_some() => {
            spawn!(adapted::serve, |cause| cause)
        }
        Link::Launcher => spawn!(launcher::serve, |()| BY_CONSOLE),
        Link::Provisioning => spawn!(exchange::serve, |()| ""),
        _ => spawn!(munga::serve, |()| BY_CONSOLE),
    }
}

/// How long a peer may stay silent, in real time.
#[derive(Clone, Copy, Debug)]
struct TimeLimit {
    duration: Duration,
    /// The name of this limit in `[limits]`.
    key: &'static str,
}

impl TimeLimit {
    fn handshake(limits: &Limits) -> Self {
        let duration = limits.handshake_timeout;
        let key = "handshake-timeout";
        Self { duration, key }
    }

    fn upload(limits: &Limits) -> Self {
        let duration = limits.stalled_upload_timeout;
        let key = "stalled-upload-timeout";
        Self { duration, key }
    }

    /// Runs `work` within the limit. For the timeout's message, `what` says what failed to happen.
    async fn run<T>(
        self,
        what: &'static str,
        work: impl Future<Output = T>,
    ) -> Result<T, LinkError> {
        let result = tokio::time::timeout(self.duration, work).await;
        result.map_err(|_| LinkError::Timeout { what, limit: self })
    }
}

async fn handshake<'a>(
    connection: &'a mut Connection,
    key: &[u8; 32],
) -> Result<Stream<'a>, LinkError> {
    let shared = connection.instance.shared.clone();
    let what = "the handshake failed: the console's IV and proof (secure.proof) did not come";
    let accept = SecureStream::accept(connection, key, &shared.dialect.secure);
    let limit = TimeLimit::handshake(&shared.config.limits);
    let accepted = limit.run(what, accept).await?;
    Ok(accepted?)
}

/// Returns the key that is derived from the pod's passphrase. Deriving it is slow, so that is done
/// once, on the blocking pool.
async fn passphrase_key(instance: &Instance, identity: &Arc<Identity>) -> [u8; 32] {
    if let Some(key) = identity.passphrase_key.get() {
        return *key;
    }
    let shared = instance.shared.clone();
    let identity = identity.clone();
    run_blocking(move || {
        let format = &shared.dialect.provisioning;
        let derive = || format.passphrase_key(&identity.passphrase);
        *identity.passphrase_key.get_or_init(derive)
    })
    .await
}

/// Sends a poll to the clients that watch polls. Polls are too many to keep in the journal. The
/// caller reads `wall` under the pod's lock, which puts the poll in order with the pod's events.
fn publish_poll(instance: &Instance, wall: SystemTime, detail: Detail) {
    let (time, facts) =
        instance.read(|pod, _| (pod.clock.read(Instant::now()), pod.context.facts()));
    let event = Event::new(detail, time, facts);
    let entry = Entry::new(instance.number(), wall, facts, event);
    instance.shared.journal.polls.send(entry);
}
