//! Describes the events that a wait or an assertion is about.

use std::fmt;

use super::Entry;
use crate::api::enum_words;
use crate::api::v1::{self, EventKind, event::Detail};
use crate::model::{Refusal, classify, no_such_event};
use crate::wire::launcher::Method;
use crate::wire::mission::{MessageKind, MissionState};

const POLLS_ARE_COUNTED: &str =
    "status polls are not in the journal; the pod's status counts them under polls";

pub struct Pattern {
    subject: Subject,
    /// The text is kept in lower case.
    text: String,
}

enum Subject {
    Any,
    Kind(EventKind),
    Message(MessageKind),
    Call(String),
    State(MissionState),
    Install(v1::InstallPhase),
}

impl Pattern {
    pub fn new(field: &str, pattern: &v1::EventPattern) -> Result<Self, Refusal> {
        let invalid =
            |name: &str, problem: &str| Refusal::invalid(&format!("{field}{name}"), problem);
        let mut subjects = Vec::new();
        if pattern.message != 0 {
            subjects.push(match pattern.message().known() {
                None => return Err(invalid(".message", "is no known message")),
                Some(MessageKind::StateQuery | MessageKind::StateResponse) => {
                    return Err(invalid(".message", POLLS_ARE_COUNTED));
                }
                Some(message) => Subject::Message(message),
            });
        }
        if !pattern.method.is_empty() {
            subjects.push(match pattern.method.parse::<Method>() {
                Err(error) if field.ends_with(".order.events") => {
                    return Err(invalid(".method", &no_such_event(error)));
                }
                Err(error) => return Err(invalid(".method", &error.to_string())),
                Ok(method) if method.is_poll() => {
                    return Err(invalid(".method", POLLS_ARE_COUNTED));
                }
                Ok(method) => Subject::Call(method.to_string()),
            });
        }
        if pattern.state != 0 {
            let state = pattern.state().known();
            let state = state.ok_or_else(|| invalid(".state", "is no known state"))?;
            subjects.push(Subject::State(state));
        }
        if pattern.install_phase != 0 {
            if pattern.install_phase() == v1::InstallPhase::Unspecified {
                return Err(invalid(".install_phase", "is no known phase"));
            }
            subjects.push(Subject::Install(pattern.install_phase()));
        }
        match pattern.kind() {
            EventKind::Unspecified if pattern.kind != 0 => {
                return Err(invalid(".kind", "is no known kind"));
            }
            EventKind::Unspecified => {}
            kind if subjects.iter().any(|each| each.kind() == Some(kind)) => {}
            kind => subjects.push(Subject::Kind(kind)),
        }
        if subjects.len() > 1 {
            return Err(invalid("", "no event is all of these at once"));
        }
        if subjects.is_empty() && pattern.text.is_empty() {
            return Err(invalid("", "give a kind, message, method, state or text"));
        }
        Ok(Self {
            subject: subjects.pop().unwrap_or(Subject::Any),
            text: pattern.text.to_lowercase(),
        })
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        let is_subject = match (&self.subject, &entry.detail) {
            (Subject::Message(kind), Detail::Frame(frame)) => frame.message == i32::from(*kind),
            (Subject::Call(method), Detail::Call(call)) => call.method == *method,
            (Subject::State(state), Detail::State(change)) => change.state == i32::from(*state),
            (Subject::Install(phase), Detail::Install(install)) => install.phase() == *phase,
            _ => self.matches_kind(entry),
        };
        is_subject && (self.text.is_empty() || entry.text().to_lowercase().contains(&self.text))
    }

    /// Whether the entry is of the kind that the pattern is about.
    pub fn matches_kind(&self, entry: &Entry) -> bool {
        self.subject.covers(entry.kind())
    }

    /// Whether the entry stands for rate-limited events, or lost input, that might have matched.
    pub fn may_be_hidden_by(&self, entry: &Entry) -> bool {
        let Detail::LeftOut(gap) = &entry.detail else {
            return false;
        };
        if classify::is_lost_input(&entry.detail) {
            return self.subject.may_follow_from(gap.kind());
        }
        match self.subject {
            Subject::Message(kind) => gap.message == i32::from(kind),
            _ => self.subject.covers(gap.kind()),
        }
    }
}

impl Subject {
    /// A report is a status poll, and names a state just as that state's own event does. So it is
    /// counted only by a pattern that asks for its kind.
    fn covers(&self, kind: EventKind) -> bool {
        self.kind()
            .map_or(kind != EventKind::Report, |own| own == kind)
    }

    /// Whether a console's input of this kind can bring about such an event.
    fn may_follow_from(&self, input: EventKind) -> bool {
        use EventKind::*;
        match self.kind() {
            Some(Frame | Egg | Peers | Report) => input == Frame,
            Some(Call | Install | App | Output | Volume | Power) => input == Call,
            Some(Fleet | Settings | Connection | Clock | Lease | LeftOut) => false,
            _ => true,
        }
    }

    fn kind(&self) -> Option<EventKind> {
        match self {
            Self::Any => None,
            Self::Kind(kind) => Some(*kind),
            Self::Message(_) => Some(EventKind::Frame),
            Self::Call(_) => Some(EventKind::Call),
            Self::State(_) => Some(EventKind::State),
            Self::Install(_) => Some(EventKind::Install),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Subject::Any => write!(out, "an event"),
            Subject::Kind(kind) => write!(out, "an event of kind {}", enum_words(kind)),
            Subject::Message(kind) => write!(out, "the message {kind}"),
            Subject::Call(method) => write!(out, "the call {method}"),
            Subject::State(state) => write!(out, "the entry to {state}"),
            Subject::Install(phase) => write!(out, "an install that is {}", enum_words(phase)),
        }?;
        if !self.text.is_empty() {
            write!(out, " with {:?}", self.text)?;
        }
        Ok(())
    }
}
