//! Turns the API client's errors into messages, with advice and an exit code.

use tokio_rustls::rustls::{self, CertificateError};
use tonic::Code;

use super::{Exit, Failure};
use crate::api::client::{ConfigError, Error, LinkError, Refusal};
use crate::api::reason::Reason;
use crate::client::lab;

const COPY_TOKEN: &str = "copy the file that the server's --token-file names";

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::usage(match &error {
            ConfigError::BadToken(..) => format!("{error}; {COPY_TOKEN}"),
            ConfigError::NoCa(address) => format!(
                "TLS to {address} needs --ca FILE: the server's certificate, or that of its issuer"
            ),
            ConfigError::NoCertificate(_) => {
                format!("{error}; --ca takes PEM, which has a BEGIN CERTIFICATE line")
            }
            ConfigError::HalfIdentity => "--client-cert and --client-key go together".to_owned(),
            ConfigError::BadIdentity(..) => format!(
                "{error}; check that --client-cert and --client-key are a PEM certificate and its key"
            ),
            _ => error.to_string(),
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let advice = match &error {
            Error::Refused(refusal) => return refused_call(refusal),
            Error::Link(error) => link_advice(error),
            Error::TokenNeeded(_) => "name its file with --token-file",
            Error::TokenRefused(..) => COPY_TOKEN,
        };
        if error.is_transient() {
            Self::unreachable(error).advise(advice)
        } else {
            Self::failed(error).advise(advice)
        }
    }
}

impl From<lab::Error> for Failure {
    fn from(error: lab::Error) -> Self {
        match error {
            lab::Error::Call(error) => error.into(),
            lab::Error::Cursor(error) => Self::usage(error),
            other => Self::failed(other),
        }
    }
}

impl From<&Refusal> for Failure {
    fn from(refusal: &Refusal) -> Self {
        let exit = match refusal.reason {
            Some(Reason::WaitTimeout | Reason::ExpectationFailed) => Exit::Unmet,
            Some(Reason::InvalidField | Reason::SelectionNeeded) => Exit::Usage,
            Some(Reason::ServerStopping) => Exit::Unreachable,
            _ => Exit::Failed,
        };
        Self {
            reason: refusal.reason,
            ..Self::new(exit, refusal)
        }
    }
}

fn refused_call(refusal: &Refusal) -> Failure {
    let mut failure = Failure::from(refusal);
    failure.message = failure.message.replace('\n', "\n  ");
    let advice = match refusal.reason {
        _ if refusal.code == Code::Unimplemented => "use a vpod-server as new as this vpodctl",
        Some(Reason::SelectionNeeded) => "use --pod N or --all",
        Some(Reason::PodNotFound) => "`vpodctl status` lists the pods",
        Some(Reason::MissionNotFound) => "`vpodctl missions` shows the numbers",
        Some(Reason::FaultNotFound) => "`vpodctl fault list` shows the ids",
        Some(Reason::HistoryLost | Reason::ServerRestarted) => {
            "`vpodctl status --cursor` prints a fresh cursor"
        }
        _ => return failure,
    };
    failure.message += &format!("\n  Next: {advice}.");
    failure
}

fn link_advice(error: &LinkError) -> &'static str {
    use LinkError::*;
    match error {
        Timeout(..) => "check the server and the network, or raise --timeout",
        NoServer(_) => "start `vpod-server`, or name another with --server",
        Connect(..) => "check the address and the network",
        ConnectTls(..) => "check the address, and that the server has --tls-cert",
        Tls(_, error) => tls_advice(error),
        ClosedAfterTls(..) => {
            "if it asks for a client certificate, give one that it trusts with --client-cert and --client-key"
        }
        NotGrpc(..) => "if the server has stopped, start it, and if it uses TLS, add --ca FILE",
        Lost(_) | WatchEnded(_) | ForeignStatus(..) | NoIpv4(_) => "",
    }
}

fn tls_advice(error: &rustls::Error) -> &'static str {
    use CertificateError::*;
    match error {
        rustls::Error::InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
            "check this machine's clock, or give the server a new certificate"
        }
        rustls::Error::InvalidCertificate(NotValidForNameContext { .. }) => {
            "use a name that the certificate lists, or make one that lists this name"
        }
        rustls::Error::InvalidCertificate(_) => {
            "--ca must name the server's certificate, or that of its issuer"
        }
        rustls::Error::AlertReceived(_) => {
            "give a client certificate that it trusts, with --client-cert and --client-key"
        }
        _ => "if the server has no --tls-cert, leave out --ca and https://",
    }
}
