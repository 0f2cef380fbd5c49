//! The ports of a pod, and what it does when one is taken.

use std::fmt::Display;

use super::{Context, Effect};
use crate::api::v1::Link;
use crate::wire::ports;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    Munga,
    Launcher,
    /// The TCP provisioning port, for the key exchange.
    Exchange,
    /// The UDP provisioning port, for beacons and replies.
    Datagrams,
}

impl Port {
    pub const ALL: [Self; 4] = [Self::Munga, Self::Launcher, Self::Exchange, Self::Datagrams];

    /// Returns the link that the port carries, or `None` for the UDP port, which has no
    /// connections.
    pub fn link(self) -> Option<Link> {
        match self {
            Self::Munga => Some(Link::Munga),
            Self::Launcher => Some(Link::Launcher),
            Self::Exchange => Some(Link::Provisioning),
            Self::Datagrams => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortNumbers {
    pub munga: u16,
    pub launcher: u16,
    pub provisioning: u16,
}

impl PortNumbers {
    pub const STANDARD: Self = Self {
        munga: ports::MUNGA,
        launcher: ports::LAUNCHER,
        provisioning: ports::PROVISIONING,
    };

    pub fn of(self, port: Port) -> u16 {
        match port {
            Port::Munga => self.munga,
            Port::Launcher => self.launcher,
            Port::Exchange | Port::Datagrams => self.provisioning,
        }
    }
}

#[derive(Default, PartialEq, Eq)]
enum PortState {
    #[default]
    Closed,
    Opening {
        is_retry: bool,
    },
    Open,
    /// The port could not be bound. The text is the warning for the pod's status.
    Taken(Box<str>),
}

#[derive(Default)]
pub struct Ports([PortState; 4]);

impl Ports {
    pub(super) fn is_open(&self, port: Port) -> bool {
        self.0[port as usize] == PortState::Open
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|state| match state {
            PortState::Taken(warning) => Some(warning.to_string()),
            _ => None,
        })
    }

    pub(super) fn set_wanted(&mut self, cx: &mut Context, port: Port, wanted: bool) {
        let state = &mut self.0[port as usize];
        if wanted && *state == PortState::Closed {
            *state = PortState::Opening { is_retry: false };
            cx.effect(Effect::Open(port));
        } else if !wanted && std::mem::take(state) != PortState::Closed {
            cx.effect(Effect::Close(port));
        }
    }

    pub fn retry(&mut self, cx: &mut Context) {
        for (port, state) in Port::ALL.into_iter().zip(&mut self.0) {
            if let PortState::Taken(_) = state {
                *state = PortState::Opening { is_retry: true };
                cx.effect(Effect::Open(port));
            }
        }
    }

    /// Records that the port is open. Returns false if the port is no longer wanted.
    pub(super) fn opened(&mut self, cx: &mut Context, port: Port) -> bool {
        let PortState::Opening { is_retry } = self.0[port as usize] else {
            return false;
        };
        self.0[port as usize] = PortState::Open;
        if is_retry {
            let number = cx.spec.ports.of(port);
            cx.note(format!("port {number} is free again, and open"));
        }
        true
    }

    /// Records that the port could not be bound, warns the first time, and schedules a retry.
    /// `cause` must name the address and the port.
    pub(super) fn failed(&mut self, cx: &mut Context, port: Port, cause: impl Display) {
        let PortState::Opening { is_retry } = self.0[port as usize] else {
            return;
        };
        let warning = match port {
            Port::Munga => format!("{cause}; the game keeps trying"),
            _ => format!(
                "{cause}; site management keeps trying for it, and -nomanage turns site \
                 management off"
            ),
        };
        self.0[port as usize] = PortState::Taken(warning.as_str().into());
        if !is_retry {
            cx.warn(warning);
        }
        cx.effect(Effect::RetryPorts);
    }
}
