//! The kinds of fault, and each in words.

use std::fmt;
use std::time::Duration;

use humantime::format_duration;

use crate::api::enum_words;
use crate::api::v1::{Direction, Link};
use crate::wire::launcher::Method;
use crate::wire::mission::{Game, MessageKind, MissionState};

#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    Transfer(Link, Direction, TransferFault),
    SlowClose(Link, Duration),
    Refuse(Link),
    Hang(MissionState),
    /// The game crashes in this state or, if none is given, when the trigger's cue comes.
    Crash(Option<MissionState>),
    /// The power goes off for this long, or for good if no time is given.
    PowerCut(Option<Duration>),
    Ignore(MessageKind),
    DropEggAck,
    DelayEggAck(Duration),
    Misreport(Misreport),
    /// A call of this method fails with this error.
    FailCall(Method, String),
    /// An install fails when it reaches this percentage.
    FailInstall(u8),
    StallInstall(u8, Option<Duration>),
    SlowExtract(Duration),
    LoseBeacons,
    SlowBoot(Duration),
}

/// What happens to a read or a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransferFault {
    Latency {
        delay: Duration,
        jitter: Option<Duration>,
    },
    /// The link carries at most this many bytes a second.
    Bandwidth(u32),
    Slice {
        size: usize,
        gap: Duration,
    },
    /// `None` is until the fault is removed.
    Stall(Option<Duration>),
    Reset,
    CloseAfter(usize),
    /// The offset of the byte, or `None` for a random one.
    Corrupt(Option<usize>),
}

/// What a StateResponse says in place of the truth.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Misreport {
    pub state: Option<MissionState>,
    pub game: Option<Game>,
    pub host_id: Option<u32>,
}

impl FaultKind {
    /// Whether the fault acts only when its trigger's cue comes.
    pub fn needs_cue(&self) -> bool {
        matches!(self, Self::Crash(None) | Self::PowerCut(_))
    }

    /// The state in which it has all its chances, if there is one.
    pub fn only_state(&self) -> Option<MissionState> {
        match self {
            Self::Hang(state) | Self::Crash(Some(state)) => Some(*state),
            Self::DropEggAck | Self::DelayEggAck(_) => Some(MissionState::WaitingForEgg),
            _ => None,
        }
    }

    pub fn needs_site_management(&self) -> bool {
        match self {
            Self::FailCall(..)
            | Self::FailInstall(_)
            | Self::StallInstall(..)
            | Self::SlowExtract(_)
            | Self::LoseBeacons => true,
            _ => self.link().is_some_and(|link| link != Link::Munga),
        }
    }

    pub fn link(&self) -> Option<Link> {
        match self {
            Self::Transfer(link, ..) | Self::SlowClose(link, _) | Self::Refuse(link) => Some(*link),
            _ => None,
        }
    }
}

fn lasting(duration: Option<Duration>) -> String {
    duration.map_or(String::new(), |time| {
        format!(" for {}", format_duration(time))
    })
}

impl TransferFault {
    pub fn default_direction(self) -> Direction {
        match self {
            Self::Bandwidth(_) | Self::Stall(_) => Direction::Both,
            _ => Direction::FromPod,
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Transfer(link, direction, fault) => {
                write!(out, "{fault} on {}", enum_words(link))?;
                if *direction == fault.default_direction() {
                    Ok(())
                } else {
                    write!(out, " ({})", enum_words(direction))
                }
            }
            Self::SlowClose(link, delay) => {
                let delay = format_duration(*delay);
                write!(out, "slow close by {delay} on {}", enum_words(link))
            }
            Self::Refuse(link) => write!(out, "refuse connections on {}", enum_words(link)),
            Self::Hang(state) => write!(out, "hang in {state}"),
            Self::Crash(Some(state)) => write!(out, "crash in {state}"),
            Self::Crash(None) => write!(out, "crash"),
            Self::PowerCut(duration) => write!(out, "power cut{}", lasting(*duration)),
            Self::Ignore(message) => write!(out, "ignore {message}"),
            Self::DropEggAck => write!(out, "drop EggAck"),
            Self::DelayEggAck(delay) => write!(out, "delay EggAck by {}", format_duration(*delay)),
            Self::Misreport(misreport) => {
                let claims = [
                    misreport.state.map(|state| state.to_string()),
                    misreport.game.map(|game| game.to_string()),
                    misreport.host_id.map(|id| format!("host id {id}")),
                ];
                let claims = Vec::from_iter(claims.into_iter().flatten());
                write!(out, "report {}", claims.join(", "))
            }
            Self::FailCall(method, _) => write!(out, "fail {method}"),
            Self::FailInstall(percent) => write!(out, "fail installs at {percent}%"),
            Self::StallInstall(percent, duration) => {
                write!(out, "stall installs at {percent}%{}", lasting(*duration))
            }
            Self::SlowExtract(time) => write!(out, "slow extraction{}", lasting(Some(*time))),
            Self::LoseBeacons => write!(out, "lose beacons"),
            Self::SlowBoot(delay) => write!(out, "slow boot by {}", format_duration(*delay)),
        }
    }
}

impl fmt::Display for TransferFault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Latency { delay, jitter } => {
                write!(out, "latency of {}", format_duration(delay))?;
                jitter.map_or(Ok(()), |jitter| {
                    write!(out, " with jitter of {}", format_duration(jitter))
                })
            }
            Self::Bandwidth(rate) => write!(out, "bandwidth of {rate} bytes a second"),
            Self::Slice { size, .. } => write!(out, "slices of {size} bytes"),
            Self::Stall(duration) => write!(out, "stall{}", lasting(duration)),
            Self::Reset => write!(out, "reset connection"),
            Self::CloseAfter(size) => write!(out, "close after {size} bytes"),
            Self::Corrupt(_) => write!(out, "corrupt bytes"),
        }
    }
}
