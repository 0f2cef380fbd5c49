//! Turns the API's message into a fault, or refuses it by its field.

use super::fields::invalid;
use super::kind::{FaultKind, TransferFault, effect_kind};
use super::trigger::{Cue, Trigger};
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, Link};
use crate::model::Refusal;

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

    pub fn acts_on_provisioning(&self) -> bool {
        self.kind == FaultKind::LoseBeacons || self.kind.link() == Some(Link::Provisioning)
    }

    pub fn to_proto(&self) -> v1::Fault {
        self.message.clone()
    }
}

/// Refuses a fault that is limited to a state in which it can never fire.
fn check_state(kind: &FaultKind, trigger: &Trigger) -> Result<(), Refusal> {
    // If a cue arms the fault, the state applies only to the cue. The fault may then fire in a
    // later state.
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
