//! The errors from creating an API client and from making a call.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio_rustls::rustls;
use tonic::{Code, Status};
use tonic_types::{FieldViolation, StatusExt};

use super::{Address, Client};
use crate::api::reason::{OLDEST_CURSOR, Reason};
use crate::api::v1;
use crate::util::{format, named_file};

type DynError = dyn StdError;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("\"{0}\" is not a server's address; write HOST:PORT, or https://HOST:PORT for TLS")]
    BadAddress(String),
    #[error("{0}: {1}")]
    BadUri(Address, tonic::transport::Error),
    #[error("the lab has no server called {0}; choose from {1}, or write HOST:PORT")]
    NotInLab(String, String),
    #[error(transparent)]
    Unreadable(#[from] named_file::ReadError),
    #[error("the token file {0} {1}")]
    BadToken(PathBuf, &'static str),
    #[error("the {0} token is not plain text")]
    BadMetadata(&'static str),
    #[error("TLS to {0} needs a certificate to trust")]
    NoCa(Address),
    #[error("{0} holds no certificate")]
    NoCertificate(PathBuf),
    #[error("a client certificate and its key go together")]
    HalfIdentity,
    #[error("cannot set up TLS to {0}: {1}")]
    BadIdentity(Address, String),
    #[error("the {0} is given as PEM text; save that, and give the file's name")]
    PemAsPath(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("{0} needs a token")]
    TokenNeeded(Address),
    #[error("{0} refused the token in {1}")]
    TokenRefused(Address, PathBuf),
    #[error(transparent)]
    Refused(Box<Refusal>),
}

/// No vpod-server answered.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("no answer from {0} within {limit}", limit = format::duration(*.1))]
    Timeout(Address, Duration),
    #[error("no server at {0}")]
    NoServer(Address),
    #[error("cannot reach {0}: {1}")]
    Connect(Address, String),
    #[error("cannot reach {0} over TLS: {1}")]
    ConnectTls(Address, String),
    #[error("TLS to {0} failed: {1}")]
    Tls(Address, rustls::Error),
    #[error("{0} closed the connection: {1}")]
    ClosedAfterTls(Address, String),
    #[error("{0} gave no gRPC answer: {1}")]
    NotGrpc(Address, String),
    #[error("lost the connection to {0}, which closed it or went silent")]
    Lost(Address),
    #[error("{0} ended the watch")]
    WatchEnded(Address),
    /// Every refusal of vpod-server has a reason, so this status came from a proxy or the transport.
    #[error("the call to {0} failed: {2}")]
    ForeignStatus(Address, Code, String),
    #[error("{0} has no IPv4 address")]
    NoIpv4(String),
}

/// A server's answer that it will not do what was asked.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    /// The reason is `None` if the server lacks the method, or gave a reason that is newer than
    /// this program.
    pub reason: Option<Reason>,
    pub message: String,
    /// The invalid field of the request, and its problem.
    pub violation: Option<FieldViolation>,
    /// Where the journal starts, if the request's cursor is not in it.
    pub oldest_cursor: Option<String>,
}

/// A pod's error has no field violation, because a request's fields are checked before any pod is.
impl From<&v1::PodError> for Refusal {
    fn from(error: &v1::PodError) -> Self {
        Self {
            code: error.code.into(),
            reason: error.reason.parse().ok(),
            message: error.message.clone(),
            violation: None,
            oldest_cursor: None,
        }
    }
}

impl Error {
    /// Whether the server is out of reach or stopping, so that the same call may work later.
    pub fn is_transient(&self) -> bool {
        use Code::{Cancelled, Internal, Unavailable, Unknown};
        match self {
            Self::Link(LinkError::ForeignStatus(_, code, _)) => {
                matches!(code, Unavailable | Unknown | Internal | Cancelled)
            }
            Self::Link(error) => !matches!(error, LinkError::Tls(..) | LinkError::NoIpv4(_)),
            Self::Refused(refusal) => refusal.reason == Some(Reason::ServerStopping),
            Self::TokenNeeded(_) | Self::TokenRefused(..) => false,
        }
    }

    pub(super) fn from_status(client: &Client, status: &Status) -> Self {
        if let Some(error) = status.source() {
            return LinkError::from_transport(client, error).into();
        }
        let code = status.code();
        let message = status.message().to_owned();
        let address = client.address.clone();
        let info = status.get_details_error_info();
        if code == Code::Unauthenticated {
            return match &client.files.token_file {
                Some(file) => Self::TokenRefused(address, file.clone()),
                None => Self::TokenNeeded(address),
            };
        }
        if info.is_none() && code != Code::Unimplemented {
            return LinkError::ForeignStatus(address, code, message).into();
        }
        let bad_request = status.get_details_bad_request();
        Self::Refused(Box::new(Refusal {
            code,
            reason: info.as_ref().and_then(|info| info.reason.parse().ok()),
            message,
            violation: bad_request.and_then(|it| it.field_violations.into_iter().next()),
            oldest_cursor: info.and_then(|mut info| info.metadata.remove(OLDEST_CURSOR)),
        }))
    }
}

impl LinkError {
    fn from_transport(client: &Client, error: &DynError) -> Self {
        let address = client.address.clone();
        let cause = root_cause(error);
        if let Some(error) = causes(error).find_map(|error| error.downcast_ref()) {
            return Self::Tls(address, rustls::Error::clone(error));
        }
        let kinds = causes(error).filter_map(|error| error.downcast_ref().map(io::Error::kind));
        let ping_timed_out =
            causes(error).any(|error| error.downcast_ref().is_some_and(hyper::Error::is_timeout));
        let never_connected = causes(error).any(|error| error.is::<tonic::ConnectError>());
        match kinds.last() {
            _ if ping_timed_out => Self::Timeout(address, client.timeout),
            Some(ErrorKind::TimedOut) => Self::Timeout(address, client.timeout),
            Some(ErrorKind::ConnectionRefused) => Self::NoServer(address),
            // A stream gets "broken pipe" both when the server closes and when it goes silent.
            _ if client.has_answered.load(Ordering::Relaxed) => Self::Lost(address),
            _ if never_connected && client.tls => Self::ConnectTls(address, cause),
            _ if never_connected => Self::Connect(address, cause),
            _ if client.tls => Self::ClosedAfterTls(address, cause),
            _ => Self::NotGrpc(address, cause),
        }
    }
}

fn causes(error: &DynError) -> impl Iterator<Item = &DynError> {
    std::iter::successors(Some(error), |&error| {
        // An io::Error's source() skips the error that it wraps.
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => error.source(),
        }
    })
}

pub fn root_cause(error: &DynError) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
