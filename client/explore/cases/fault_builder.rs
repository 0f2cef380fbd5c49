//! A short way to write a fault of the API.

use std::time::Duration;

use crate::api::duration_to_proto;
use crate::api::v1::fault::Effect;
use crate::api::v1::trigger::On;
use crate::api::v1::{self, Direction, Link, MissionState, MungaMessage};
use crate::client::control::Action;

#[derive(Clone)]
pub struct FaultBuilder(pub v1::Fault);

impl From<FaultBuilder> for Action {
    fn from(builder: FaultBuilder) -> Self {
        Self::AddFault(builder.0)
    }
}

impl FaultBuilder {
    pub fn link(mut self, link: Link) -> Self {
        self.0.set_link(link);
        self
    }

    pub fn direction(mut self, direction: Direction) -> Self {
        self.0.set_direction(direction);
        self
    }

    pub fn on_message(mut self, message: MungaMessage, state: MissionState) -> Self {
        self.trigger().on = Some(On::OnMessage(message.into()));
        self.while_in(state)
    }

    pub fn on_entry(mut self, state: MissionState) -> Self {
        self.trigger().on = Some(On::OnState(state.into()));
        self
    }

    pub fn on_call(mut self, method: &str) -> Self {
        self.trigger().on = Some(On::OnMethod(method.to_owned()));
        self
    }

    pub fn while_in(mut self, state: MissionState) -> Self {
        self.trigger().set_while_state(state);
        self
    }

    pub fn once(mut self) -> Self {
        self.trigger().times = Some(1);
        self
    }

    pub fn skip(mut self, count: u32) -> Self {
        // A trigger that is empty would not survive the way through a scenario's line.
        if count > 0 {
            self.trigger().skip = count;
        }
        self
    }

    fn trigger(&mut self) -> &mut v1::Trigger {
        self.0.trigger.get_or_insert_default()
    }
}

pub fn fault(effect: Effect) -> FaultBuilder {
    FaultBuilder(v1::Fault {
        effect: Some(effect),
        ..Default::default()
    })
}

/// A scenario's line has a time in whole milliseconds.
pub fn whole_millis(time: Duration) -> Option<prost_types::Duration> {
    let millis = time.as_millis().max(1) as u64;
    Some(duration_to_proto(Duration::from_millis(millis)))
}

pub fn stall() -> FaultBuilder {
    fault(Effect::Stall(Default::default()))
}

pub fn refuse() -> FaultBuilder {
    fault(Effect::Refuse(Default::default()))
}

pub fn power_cut() -> FaultBuilder {
    fault(Effect::PowerCut(Default::default()))
}

pub fn reboot(time: Duration) -> FaultBuilder {
    let duration = whole_millis(time);
    fault(Effect::PowerCut(v1::PowerCutFault { duration })).once()
}

pub fn reset() -> FaultBuilder {
    fault(Effect::ResetConnection(Default::default()))
}

pub fn corrupt_once(offset: Option<u32>) -> FaultBuilder {
    fault(Effect::Corrupt(v1::CorruptFault { offset })).once()
}

pub fn close_after(size_bytes: i64) -> FaultBuilder {
    fault(Effect::CloseAfter(v1::CloseAfterFault { size_bytes }))
}

pub fn ignore(message: MungaMessage) -> FaultBuilder {
    let message = message.into();
    fault(Effect::Ignore(v1::IgnoreFault { message }))
}

pub fn fail_call(method: &str) -> FaultBuilder {
    fault(Effect::FailCall(v1::FailCallFault {
        method: method.to_owned(),
        error: String::new(),
    }))
}

pub fn misreport(state: MissionState) -> FaultBuilder {
    fault(Effect::Misreport(v1::MisreportFault {
        state: state.into(),
        ..Default::default()
    }))
}
