//! Explains the launcher's calls, and pairs each reply with its call.

use std::collections::VecDeque;

use super::reencode::json_difference;
use super::secure::InnerProtocol;
use crate::client::capture::finding::{Reading, Side, Verdict};
use crate::util::text::{self, clip};
use crate::wire::dialect::Dialect;
use crate::wire::launcher::{Codec, DecodeError, Reply, Request};

const MAX_JSON_DEPTH: usize = 64;
const MAX_UNANSWERED: usize = 4096;
const MAX_SHOWN_BYTES: usize = 2000;

#[derive(Default)]
pub struct Calls {
    /// The calls that await a reply, oldest first. `None` stands for a call that was not
    /// understood.
    unanswered: VecDeque<Option<Request>>,
    /// Whether some calls are missing from `unanswered`, so that a reply with no call is not an
    /// error.
    calls_lost: bool,
    /// Whether the console's next bytes are a raw package, as they are after BeginInstall.
    package_is_next: bool,
}

impl InnerProtocol for Calls {
    fn frame(&mut self, dialect: &Dialect, sender: Side, payload: &[u8]) -> Vec<Reading> {
        match sender {
            Side::Console => self.call(&dialect.launcher, payload),
            Side::Pod => self.answer(&dialect.launcher, payload),
        }
    }

    fn take_expects_package(&mut self) -> bool {
        std::mem::take(&mut self.package_is_next)
    }

    fn lose(&mut self, sender: Side) {
        self.calls_lost |= sender == Side::Console;
    }
}

impl Calls {
    fn call(&mut self, codec: &Codec, payload: &[u8]) -> Vec<Reading> {
        let request = codec.decode_request(payload, MAX_JSON_DEPTH);
        self.package_is_next = request == Ok(Request::BeginInstall);
        self.calls_lost |= self.unanswered.len() == MAX_UNANSWERED;
        if !self.calls_lost {
            self.unanswered.push_back(request.clone().ok());
        }
        let request = match request {
            Ok(request) => request,
            Err(error) => return vec![unexplained(Side::Console, payload, error)],
        };
        let Some(method) = request.method() else {
            return vec![explained(Side::Console, payload, request.name())];
        };
        let settings = format!(
            "launcher.methods.{}, launcher.envelope and launcher.app",
            method.key()
        );
        let ours = codec.encode_request(&request);
        explain_and_compare(Side::Console, payload, request.name(), ours, &settings)
    }

    fn answer(&mut self, codec: &Codec, payload: &[u8]) -> Vec<Reading> {
        let request = match self.unanswered.pop_front() {
            Some(Some(request)) => request,
            None if !self.calls_lost => {
                let reason =
                    "the pod sent a frame that answers no call, which no dialect can express";
                return vec![Reading::unexplained(Side::Pod, payload, reason)];
            }
            _ => {
                let verdict =
                    Verdict::Unchecked("the reply to a call that was not read".to_owned());
                return vec![Reading::new(Side::Pod, payload, verdict)];
            }
        };
        let readings = Self::explain_reply(codec, &request, payload);
        if request == Request::BeginInstall {
            let is_refused = matches!(codec.decode_reply(&request, payload), Ok(Err(_)));
            self.package_is_next &= !is_refused;
        }
        readings
    }

    /// The readings of a pod's reply to a known request.
    fn explain_reply(codec: &Codec, request: &Request, payload: &[u8]) -> Vec<Reading> {
        let (reply, settings) = match (codec.decode_reply(request, payload), request) {
            (Err(error), _) => return vec![unexplained(Side::Pod, payload, error)],
            (Ok(Ok(_)), Request::Fixed { result, .. }) => {
                (Ok(Reply::Value(result.clone())), "launcher.fixed-methods")
            }
            (Ok(reply), _) => {
                let settings = match reply {
                    Ok(Reply::Apps(_)) => "launcher.envelope and launcher.app",
                    Ok(Reply::Running(_)) => "launcher.envelope and launcher.running-app",
                    Ok(Reply::Progress(_)) => "launcher.envelope and launcher.progress",
                    _ => "launcher.envelope, and this call's name under launcher.methods",
                };
                (reply, settings)
            }
        };
        let name = format!("{} reply", request.name());
        let ours = codec.encode_reply(&reply);
        explain_and_compare(Side::Pod, payload, &name, ours, settings)
    }
}

fn explained(sender: Side, payload: &[u8], name: &str) -> Reading {
    let text = text::decode(payload);
    Reading::explained(sender, payload, name, clip(&text, MAX_SHOWN_BYTES))
}

fn unexplained(sender: Side, payload: &[u8], error: DecodeError) -> Reading {
    let reason = match error {
        DecodeError::Json(_) => {
            format!("{error}; see secure.length-width, secure.byte-order and secure.proof")
        }
        _ => error.to_string(),
    };
    Reading::unexplained(sender, payload, reason)
}

fn explain_and_compare(
    sender: Side,
    payload: &[u8],
    name: &str,
    ours: Vec<u8>,
    settings: &str,
) -> Vec<Reading> {
    let mut readings = vec![explained(sender, payload, name)];
    if let Some(difference) = json_difference(&ours, payload) {
        let reason = format!("{difference} in {name}; see {settings}");
        readings.push(Reading::difference(sender, payload, ours, &reason));
    }
    readings
}
