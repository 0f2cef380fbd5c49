//! The kinds of fault: what each holds, how it is read from the API's message, and its words.

use std::fmt;
use std::time::Duration;

use humantime::format_duration;

use super::fields::{duration_or_forever, invalid, optional_time, percent, positive, state, time};
use crate::api::enum_words;
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, Link};
use crate::model::Refusal;
use crate::wire::launcher::Method;
use crate::wire::mission::{Game, MessageKind, MissionState};

const MAX_ERROR_BYTES: usize = 1000;
const DEFAULT_SLICE_GAP: Duration = Duration::from_millis(1);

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

/// The effect of a link fault on a read or a write.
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

/// The false values that a fault puts into a StateResponse.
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

    /// Returns the only state in which the fault can fire, if it is limited to one.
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

/// Reads the effect's own fields. `link` and `direction` are for a link fault.
pub(super) fn effect_kind(
    effect: &Effect,
    link: Link,
    direction: Option<Direction>,
) -> Result<FaultKind, Refusal> {
    let transfer = |fault: TransferFault| {
        FaultKind::Transfer(link, direction.unwrap_or(fault.default_direction()), fault)
    };
    Ok(match effect {
        Effect::Latency(latency) => {
            let delay = optional_time("latency.delay", latency.delay)?.unwrap_or_default();
            let jitter = optional_time("latency.jitter", latency.jitter)?;
            if (delay + jitter.unwrap_or_default()).is_zero() {
                return Err(invalid("latency.delay", "must be above zero"));
            }
            transfer(TransferFault::Latency { delay, jitter })
        }
        Effect::Bandwidth(cap) => {
            let rate = positive("bandwidth.bytes_per_second", cap.bytes_per_second)?;
            transfer(TransferFault::Bandwidth(rate))
        }
        Effect::Slice(slice) => transfer(TransferFault::Slice {
            gap: optional_time("slice.gap", slice.gap)?.unwrap_or(DEFAULT_SLICE_GAP),
            size: positive("slice.size_bytes", slice.size_bytes)? as usize,
        }),
        Effect::Stall(v1::StallFault { duration }) => transfer(TransferFault::Stall(
            duration_or_forever("stall.duration", *duration)?,
        )),
        Effect::ResetConnection(_) => transfer(TransferFault::Reset),
        Effect::CloseAfter(close) => {
            let negative = |_| invalid("close_after.size_bytes", "must not be negative");
            let size = close.size_bytes.try_into().map_err(negative)?;
            transfer(TransferFault::CloseAfter(size))
        }
        Effect::Corrupt(corrupt) => {
            transfer(TransferFault::Corrupt(corrupt.offset.map(|at| at as usize)))
        }
        Effect::SlowClose(slow) => {
            FaultKind::SlowClose(link, time("slow_close.delay", slow.delay)?)
        }
        Effect::Refuse(_) => FaultKind::Refuse(link),
        Effect::Hang(hang) => FaultKind::Hang(state("hang.state", hang.state())?),
        Effect::Crash(v1::CrashFault { state: 0 }) => FaultKind::Crash(None),
        Effect::Crash(crash) => FaultKind::Crash(Some(state("crash.state", crash.state())?)),
        Effect::PowerCut(cut) => {
            FaultKind::PowerCut(duration_or_forever("power_cut.duration", cut.duration)?)
        }
        Effect::SlowExtract(slow) => {
            FaultKind::SlowExtract(time("slow_extract.duration", slow.duration)?)
        }
        Effect::Ignore(ignore) => {
            let message = ignore.message().known().filter(|it| !it.is_from_pod());
            let wrong = || invalid("ignore.message", "must be one that a console sends");
            FaultKind::Ignore(message.ok_or_else(wrong)?)
        }
        Effect::DropEggAck(_) => FaultKind::DropEggAck,
        Effect::DelayEggAck(late) => {
            FaultKind::DelayEggAck(time("delay_egg_ack.delay", late.delay)?)
        }
        Effect::Misreport(message) => FaultKind::Misreport(misreport(message)?),
        Effect::FailCall(call) => fail_call(call)?,
        Effect::FailInstall(fail) => {
            FaultKind::FailInstall(percent("fail_install.percent", fail.percent)?)
        }
        Effect::StallInstall(stall) => FaultKind::StallInstall(
            percent("stall_install.percent", stall.percent)?,
            duration_or_forever("stall_install.duration", stall.duration)?,
        ),
        Effect::LoseBeacons(_) => FaultKind::LoseBeacons,
        Effect::SlowBoot(slow) => FaultKind::SlowBoot(time("slow_boot.delay", slow.delay)?),
    })
}

fn misreport(misreport: &v1::MisreportFault) -> Result<Misreport, Refusal> {
    if misreport.state != 0 {
        state("misreport.state", misreport.state())?;
    }
    if misreport.game != 0 && misreport.game().known().is_none() {
        return Err(invalid("misreport.game", "is no known game"));
    }
    let misreport = Misreport {
        state: misreport.state().known(),
        game: misreport.game().known(),
        host_id: misreport.host_id,
    };
    if misreport == Misreport::default() {
        return Err(invalid("misreport", "give a state, a game or a host id"));
    }
    Ok(misreport)
}

fn fail_call(call: &v1::FailCallFault) -> Result<FaultKind, Refusal> {
    let method = call.method.parse::<Method>();
    let method = method.map_err(|error| invalid("fail_call.method", error))?;
    let error = match call.error.len() {
        0 => format!("{method} failed because of an injected fault"),
        1..=MAX_ERROR_BYTES => call.error.clone(),
        _ => {
            let problem = format!("the limit is {MAX_ERROR_BYTES} bytes");
            return Err(invalid("fail_call.error", problem));
        }
    };
    Ok(FaultKind::FailCall(method, error))
}

fn for_time(duration: Option<Duration>) -> String {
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
            Self::PowerCut(duration) => write!(out, "power cut{}", for_time(*duration)),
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
                write!(out, "stall installs at {percent}%{}", for_time(*duration))
            }
            Self::SlowExtract(time) => write!(out, "slow extraction{}", for_time(Some(*time))),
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
            Self::Stall(duration) => write!(out, "stall{}", for_time(duration)),
            Self::Reset => write!(out, "reset connection"),
            Self::CloseAfter(size) => write!(out, "close after {size} bytes"),
            Self::Corrupt(_) => write!(out, "corrupt bytes"),
        }
    }
}
