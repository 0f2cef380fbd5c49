//! Turns the API's message into a fault, or refuses it by its field.

use std::time::Duration;

use super::kind::{FaultKind, Misreport, TransferFault};
use super::trigger::{Cue, Trigger};
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, Link};
use crate::model::{Refusal, checked_duration};
use crate::wire::launcher::{EXTRACTED_PERCENT, Method};
use crate::wire::mission::MissionState;

const MAX_ERROR_BYTES: usize = 1000;
const DEFAULT_SLICE_GAP: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub struct Fault {
    pub(super) kind: FaultKind,
    pub(super) trigger: Trigger,
    /// The fault as the API shows it, with its id, its description and its defaults filled in.
    pub(super) message: v1::Fault,
}

impl Fault {
    pub fn parse(mut message: v1::Fault, id: u32) -> Result<Self, Refusal> {
        let mut trigger = Trigger::parse(&message.trigger.clone().unwrap_or_default())?;
        let kind = kind(&message, trigger.default_link())?;
        check_state(&kind, &trigger)?;
        if kind.needs_cue() && trigger.cue.is_none() {
            let (field, problem) = match kind {
                FaultKind::Crash(_) => ("crash.state", "name a state, or a moment in the trigger"),
                _ => (
                    "trigger",
                    "say on which message, call or state the power fails",
                ),
            };
            trigger.cue = Some(Cue::Entry(
                trigger
                    .state
                    .take()
                    .ok_or_else(|| invalid(field, problem))?,
            ));
        }
        message.id = id;
        message.fire_count = 0;
        message.description = format!("{kind}{}", trigger.words());
        message.set_link(kind.link().unwrap_or_default());
        match (&kind, &mut message.effect) {
            (FaultKind::Transfer(_, direction, _), _) => message.direction = (*direction).into(),
            (FaultKind::FailCall(method, _), Some(Effect::FailCall(call))) => {
                call.method = method.to_string();
            }
            _ => {}
        }
        Ok(Self {
            kind,
            trigger,
            message,
        })
    }

    pub fn id(&self) -> u32 {
        self.message.id
    }

    /// Whether it can fire only on a pod that has a launcher and provisioning.
    pub fn needs_site_management(&self) -> bool {
        self.kind.needs_site_management() || matches!(self.trigger.cue, Some(Cue::Call(_)))
    }

    pub fn to_proto(&self) -> v1::Fault {
        self.message.clone()
    }
}

/// Refuses a fault that is limited to a state in which it has no chance.
fn check_state(kind: &FaultKind, trigger: &Trigger) -> Result<(), Refusal> {
    // With a cue, the state limits the cue and not the chances.
    if let (None, Some(given), Some(needed)) = (trigger.cue, trigger.state, kind.only_state())
        && given != needed
    {
        let problem = format!("this fault acts only in {needed}, so in {given} it can never fire");
        return Err(invalid("trigger.while_state", problem));
    }
    Ok(())
}

fn kind(message: &v1::Fault, default_link: Link) -> Result<FaultKind, Refusal> {
    let effect = message.effect.as_ref();
    let effect = effect.ok_or_else(|| invalid("effect", "say what goes wrong"))?;
    let link = Link::try_from(message.link).map_err(|error| invalid("link", error))?;
    let direction = Direction::try_from(message.direction);
    let direction = direction.map_err(|error| invalid("direction", error))?;
    let link = Some(link).filter(|link| *link != Link::Unspecified);
    let direction = Some(direction).filter(|direction| *direction != Direction::Unspecified);
    let kind = effect_kind(effect, link.unwrap_or(default_link), direction)?;

    const NO_CHOICE: &str = "this fault has no choice of direction";
    match kind {
        FaultKind::Transfer(_, way, TransferFault::Slice { .. }) if way != Direction::FromPod => {
            Err(invalid("direction", NO_CHOICE))
        }
        FaultKind::Transfer(..) => Ok(kind),
        FaultKind::SlowClose(..) | FaultKind::Refuse(_) if direction.is_some() => {
            Err(invalid("direction", NO_CHOICE))
        }
        FaultKind::SlowClose(..) | FaultKind::Refuse(_) => Ok(kind),
        _ if link.is_some() => Err(invalid("link", "is only for link faults")),
        _ if direction.is_some() => Err(invalid("direction", "is only for link faults")),
        _ => Ok(kind),
    }
}

fn effect_kind(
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
        Effect::Stall(v1::StallFault { duration }) => {
            transfer(TransferFault::Stall(lasting("stall.duration", *duration)?))
        }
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
        Effect::PowerCut(cut) => FaultKind::PowerCut(lasting("power_cut.duration", cut.duration)?),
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
            lasting("stall_install.duration", stall.duration)?,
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

pub(super) fn invalid(field: &str, problem: impl std::fmt::Display) -> Refusal {
    Refusal::invalid(&format!("fault.{field}"), problem)
}

pub(super) fn optional_time(
    field: &str,
    value: Option<prost_types::Duration>,
) -> Result<Option<Duration>, Refusal> {
    let check = |value| checked_duration(&format!("fault.{field}"), value);
    value.map(check).transpose()
}

fn time(field: &str, value: Option<prost_types::Duration>) -> Result<Duration, Refusal> {
    let time = optional_time(field, value)?.filter(|time| !time.is_zero());
    time.ok_or_else(|| invalid(field, "must be above zero"))
}

/// `None` is for ever.
fn lasting(field: &str, value: Option<prost_types::Duration>) -> Result<Option<Duration>, Refusal> {
    value.map(|_| time(field, value)).transpose()
}

pub(super) fn positive(field: &str, value: u32) -> Result<u32, Refusal> {
    match value {
        0 => Err(invalid(field, "must be 1 or more")),
        _ => Ok(value),
    }
}

fn percent(field: &str, value: u32) -> Result<u8, Refusal> {
    let percent = u8::try_from(value).ok();
    let percent = percent.filter(|percent| *percent <= EXTRACTED_PERCENT);
    percent.ok_or_else(|| invalid(field, format!("must be from 0 to {EXTRACTED_PERCENT}")))
}

pub(super) fn state(field: &str, value: v1::MissionState) -> Result<MissionState, Refusal> {
    value.known().ok_or_else(|| invalid(field, "name a state"))
}
