//! The results of decoding captured bytes with a dialect. `decode` prints these findings, and
//! `dialect check` counts them.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::file::Position;
use crate::wire::munga::StateReport;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
// For the command line, which shows the doc comments as help.
#[derive(strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    Munga,
    Launcher,
    /// Beacons, replies and the key exchange
    Provisioning,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Console,
    Pod,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Console, Self::Pod];

    pub fn other(self) -> Self {
        match self {
            Self::Console => Self::Pod,
            Self::Pod => Self::Console,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// A frame that the dialect decodes.
    Explained { name: String, detail: String },
    /// A whole egg, which is the reading's bytes.
    Egg { summary: String },
    /// Bytes that the dialect cannot read, or reads as something impossible.
    Unexplained(Problem),
    /// The pod's frames decode, but vPOD would send other frames, or encode these differently.
    Differs(Problem),
    /// A dialect setting may be wrong, but vPOD can probably still serve the console.
    Doubt(Problem),
    /// Bytes that are missing, or cannot be opened, and why.
    Unchecked(String),
    /// Something that the capture can neither prove nor refute, and why.
    Unjudged(String),
}

impl Verdict {
    pub fn label(&self) -> &'static str {
        self.into()
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Explained { detail: text, .. }
            | Self::Egg { summary: text }
            | Self::Unchecked(text)
            | Self::Unjudged(text) => text,
            Self::Unexplained(problem) | Self::Differs(problem) | Self::Doubt(problem) => {
                &problem.reason
            }
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Unexplained(problem) | Self::Differs(problem) | Self::Doubt(problem) => {
                Some(problem)
            }
            _ => None,
        }
    }

    /// Whether this verdict makes `dialect check` fail.
    pub fn fails(&self) -> bool {
        use Verdict::{Differs, Unchecked, Unexplained};
        matches!(self, Unexplained(_) | Differs(_) | Unchecked(_))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Problem {
    /// The cause, and the settings to look at.
    pub reason: String,
    /// The frame as vPOD would write it.
    pub ours: Option<Vec<u8>>,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(reason: impl ToString) -> Self {
        Self {
            reason: reason.to_string(),
            ..Self::default()
        }
    }

    pub fn with_hint(self, hint: Option<String>) -> Self {
        Self { hint, ..self }
    }
}

/// Some bytes of one side, and the verdict on them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub sender: Side,
    /// How many bytes on the wire this reading accounts for. It is 0 for a further remark on bytes
    /// that another reading has counted.
    pub size: u64,
    /// The part of the wire's bytes that is worth showing, decrypted.
    pub bytes: Vec<u8>,
    pub verdict: Verdict,
    /// What the frame reports, if it is a StateResponse.
    pub report: Option<StateReport>,
}

impl Reading {
    pub fn new(sender: Side, bytes: &[u8], verdict: Verdict) -> Self {
        use Verdict::{Explained, Unchecked, Unexplained};
        let accounts_for_bytes =
            matches!(verdict, Explained { .. } | Unexplained(_) | Unchecked(_));
        Self {
            sender,
            size: if accounts_for_bytes {
                bytes.len() as u64
            } else {
                0
            },
            bytes: bytes.to_vec(),
            verdict,
            report: None,
        }
    }

    pub fn explained(sender: Side, bytes: &[u8], name: &str, detail: impl Into<String>) -> Self {
        let name = name.to_owned();
        let detail = detail.into();
        Self::new(sender, bytes, Verdict::Explained { name, detail })
    }

    pub fn unexplained(sender: Side, bytes: &[u8], reason: impl ToString) -> Self {
        Self::new(sender, bytes, Verdict::Unexplained(Problem::new(reason)))
    }

    pub fn unchecked(sender: Side, size: u64, reason: impl Into<String>) -> Self {
        Self::new(sender, &[], Verdict::Unchecked(reason.into())).with_size(size)
    }

    pub fn with_size(self, size: u64) -> Self {
        Self { size, ..self }
    }

    pub fn to_json(&self) -> Value {
        let mut object = json!({
            "sender": self.sender.to_string(),
            "verdict": self.verdict.label(),
            "text": self.verdict.text(),
            "sizeBytes": self.size,
            "hex": hex::encode(&self.bytes),
        });
        if let Verdict::Explained { name, .. } = &self.verdict {
            object["name"] = name.as_str().into();
        }
        if let Some(ours) = self.verdict.problem().and_then(|it| it.ours.as_ref()) {
            object["oursHex"] = hex::encode(ours).into();
        }
        object
    }

    /// Makes the reading for a frame that vPOD would write differently. For a console's frame this
    /// is only a doubt, since the server never sends those.
    pub fn difference(sender: Side, theirs: &[u8], ours: Vec<u8>, reason: &str) -> Self {
        let problem = |writer: &str| Problem {
            reason: format!("{writer} would write {reason}"),
            ours: Some(ours),
            hint: None,
        };
        let verdict = match sender {
            Side::Pod => Verdict::Differs(problem("vpod-server")),
            Side::Console => {
                Verdict::Doubt(problem("vpod-server reads this, but `vpodctl console`"))
            }
        };
        Self::new(sender, theirs, verdict)
    }
}

/// The two ends of a conversation. A broadcast address may stand for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoints {
    pub console: SocketAddr,
    pub pod: SocketAddr,
}

/// A reading, and where in the capture it is.
#[derive(Debug, Clone)]
pub struct Finding {
    pub position: Position,
    pub protocol: Protocol,
    pub ends: Endpoints,
    pub reading: Reading,
}

impl Finding {
    pub fn to_json(&self) -> Value {
        let (from, to) = self.route();
        let mut object = self.reading.to_json();
        object["packet"] = self.position.packet.into();
        object["time"] = self.position.time.to_string().into();
        object["protocol"] = self.protocol.to_string().into();
        object["from"] = from.to_string().into();
        object["to"] = to.to_string().into();
        object
    }

    /// The sender's address, and the receiver's.
    pub fn route(&self) -> (SocketAddr, SocketAddr) {
        match self.reading.sender {
            Side::Console => (self.ends.console, self.ends.pod),
            Side::Pod => (self.ends.pod, self.ends.console),
        }
    }
}
