//! The errors of an exchange between the console and one pod.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::{Pod, tcp};
use crate::api::{self, v1};
use crate::util::format::duration;
use crate::util::text::printable;
use crate::wire::launcher::{DecodeError, Reply};
use crate::wire::mission::{Game, MissionState};
use crate::wire::secure::StreamError;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}: {cause}", cause = tcp::describe(.1))]
    Connection(SocketAddr, io::Error),
    #[error("{0}: {cause}, last seen in {2}", cause = tcp::describe(.1))]
    GameLost(SocketAddr, io::Error, MissionState),
    #[error("{0}: {1}")]
    SecureStream(SocketAddr, StreamError),
    #[error("{0}")]
    Unencodable(String),
    #[error(transparent)]
    Api(#[from] api::client::Error),
    #[error("{0}")]
    ClockRefused(String),

    #[error("an adapter serves its {link} link, and this console speaks only the dialect", link = api::enum_words(.0))]
    Adapted(v1::Link),

    #[error("is in {0}, not {1}")]
    WrongState(MissionState, MissionState),
    #[error("plays {0}, not {1}")]
    WrongGame(Game, Game),
    #[error("fell back to WaitingForEgg before {0}")]
    FellBack(MissionState),
    #[error("loaded the egg, and never acknowledged it")]
    NoEggAck,
    #[error("did not reach {0} within {limit}, and is in {2}", limit = duration(*.1))]
    StateTimeout(MissionState, Duration, &'static str),
    #[error("did not come back: {0}")]
    NoRestart(Box<Error>),

    #[error("cannot listen for beacons on UDP port {0}: {1}")]
    BeaconPort(u16, io::Error),
    #[error("no beacon came within {}", duration(*.0))]
    NoBeacon(Duration),
    #[error("its passphrase is not known")]
    NoPassphrase,
    #[error("cannot send the reply: {0}")]
    ReplyNotSent(io::Error),
    #[error("{0} ended the handshake: the passphrase seems to be wrong")]
    WrongPassphrase(SocketAddr),
    #[error("the pod sent no public key, so it may have another request ID: {0}")]
    NoPublicKey(Box<Error>),
    #[error("the pod did not confirm the key; see provisioning.confirmation")]
    NoConfirmation,
    #[error("another console has provisioned it")]
    ProvisionedElsewhere,
    #[error("it is provisioned, but the key is not confirmed: {0}")]
    KeyNotConfirmed(Box<Error>),
    #[error("cannot {0} the key {1}: {2}")]
    KeyFile(&'static str, PathBuf, String),

    #[error("it has no launcher, since it runs with -nomanage")]
    NoLauncher,
    #[error("it is not provisioned")]
    NotProvisioned,
    #[error("this console has no key for it")]
    NoKey,
    #[error("{0} ended the handshake: it seems to hold another key")]
    WrongKey(SocketAddr),
    #[error("{0} failed: {cause}", cause = printable(.1))]
    CallFailed(String, String),
    #[error("{0} got a reply that makes no sense: {1}")]
    BadReply(String, DecodeError),
    #[error("the launcher gave the wrong kind of reply: {0:?}")]
    WrongReply(Reply),
    #[error("took {0}, and did not close the connection")]
    StillOpen(String),
    #[error("no app is registered")]
    NoApps,
    #[error("no app is called \"{0}\"; it has {1}")]
    UnknownApp(String, String),
    #[error("say which app is meant; it has {0}")]
    AmbiguousApp(String),
    #[error("cannot read the package {0}: {1}")]
    UnreadablePackage(PathBuf, io::Error),
    #[error("the install failed at {0}%: {cause}", cause = printable(.1))]
    InstallFailed(u8, String),
    #[error("the install has stood at {0}% for {limit}", limit = duration(*.1))]
    InstallStalled(u8, Duration),
}

impl Error {
    pub(super) fn stream(address: SocketAddr, error: StreamError) -> Self {
        match error {
            StreamError::Io(error) => Self::Connection(address, error),
            error => Self::SecureStream(address, error),
        }
    }
}

/// An error on one pod. If the pod has a server, `status` is what the server reported just after
/// the error.
pub struct PodError<'a> {
    pub pod: &'a Pod,
    pub error: Error,
    pub status: Option<std::result::Result<v1::Pod, api::client::Error>>,
}

impl<'a> PodError<'a> {
    pub async fn diagnose(failed: impl IntoIterator<Item = (&'a Pod, Error)>) -> Vec<Self> {
        let errors = failed.into_iter().map(|(pod, error)| async move {
            let status = pod.fetch_status().await;
            Self { pod, error, status }
        });
        futures_util::future::join_all(errors).await
    }
}
