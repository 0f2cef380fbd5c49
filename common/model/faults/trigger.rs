//! A fault's trigger, which decides when the fault may fire, and on which of those occasions it
//! does.

use std::time::Duration;

use humantime::format_duration;

use super::fields::{invalid, optional_time, positive, state};
use crate::api::v1::{self, trigger::On};
use crate::model::{Refusal, no_such_event};
use crate::wire::launcher::Method;
use crate::wire::mission::{MessageKind, MissionState};

/// Something that happens to a pod, and that a fault can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    Message(MessageKind),
    Call(Method),
    Entry(MissionState),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Trigger {
    pub skip: u32,
    pub times: Option<u32>,
    pub probability: Option<f64>,
    /// The state in which the cue must come. If there is no cue, the fault fires only in this state.
    pub state: Option<MissionState>,
    /// The event that arms the fault. If there is one, `skip` counts cues and not occasions.
    pub cue: Option<Cue>,
    pub delay: Duration,
}

impl Trigger {
    pub fn parse(trigger: &v1::Trigger) -> Result<Self, Refusal> {
        let cue = trigger.on.as_ref().map(cue).transpose()?;
        let delay = optional_time("trigger.delay", trigger.delay)?;
        if delay.is_some() && cue.is_none() {
            return Err(invalid(
                "trigger.delay",
                "say which message, call or state it follows",
            ));
        }
        if trigger
            .probability
            .is_some_and(|share| !(share > 0.0 && share <= 1.0))
        {
            return Err(invalid("trigger.probability", "must be above 0, up to 1"));
        }
        let during =
            (trigger.while_state != 0).then(|| state("trigger.while_state", trigger.while_state()));
        let during = during.transpose()?;
        if during.is_some() && matches!(cue, Some(Cue::Entry(_))) {
            return Err(invalid(
                "trigger.while_state",
                "cannot go with the entry to a state",
            ));
        }
        Ok(Self {
            skip: trigger.skip,
            times: trigger
                .times
                .map(|times| positive("trigger.times", times))
                .transpose()?,
            probability: trigger.probability,
            state: during,
            cue,
            delay: delay.unwrap_or_default(),
        })
    }

    /// The link of a link fault that names none.
    pub fn default_link(&self) -> v1::Link {
        match self.cue {
            Some(Cue::Call(_)) => v1::Link::Launcher,
            _ => v1::Link::Munga,
        }
    }

    /// The end of a fault's description.
    pub fn words(&self) -> String {
        let cue = self.cue.map(|cue| match cue {
            Cue::Message(message) => message.to_string(),
            Cue::Call(method) => method.to_string(),
            Cue::Entry(state) => format!("entering {state}"),
        });
        let parts = [
            cue.map(|cue| {
                if self.delay.is_zero() {
                    format!("on {cue}")
                } else {
                    format!("{} after {cue}", format_duration(self.delay))
                }
            }),
            self.state.map(|state| format!("while in {state}")),
            (self.skip > 0).then(|| format!("skipping {}", self.skip)),
            self.times.map(|times| match times {
                1 => "once".to_owned(),
                times => format!("{times} times"),
            }),
            self.probability.map(|share| format!("probability {share}")),
        ];
        parts
            .iter()
            .flatten()
            .map(|part| format!(", {part}"))
            .collect()
    }
}

fn cue(on: &On) -> Result<Cue, Refusal> {
    Ok(match on {
        On::OnMessage(number) => {
            let message = v1::MungaMessage::try_from(*number).unwrap_or_default();
            let message = message.known().filter(|it| !it.is_from_pod());
            let wrong = || invalid("trigger.on_message", "must be one that a console sends");
            Cue::Message(message.ok_or_else(wrong)?)
        }
        On::OnMethod(name) => Cue::Call(
            name.parse()
                .map_err(|error| invalid("trigger.on_method", no_such_event(error)))?,
        ),
        On::OnState(number) => {
            let entered = v1::MissionState::try_from(*number).unwrap_or_default();
            Cue::Entry(state("trigger.on_state", entered)?)
        }
    })
}
