//! A case's action as a scenario's line, for people and for the scenario of a finding.
//!
//! It has words for what `cases.rs` makes. A test of the command line parses each line back.

use std::fmt::Debug;

use crate::api::enum_words;
use crate::api::v1::fault::Effect;
use crate::api::v1::trigger::On;
use crate::api::v1::{self, MungaMessage};
use crate::client::control::Action;
use crate::util::format;

pub fn action_words(action: &Action) -> String {
    match action {
        Action::PowerOff => "power-off".to_owned(),
        Action::AddFault(fault) => format!("fault add {}", fault_words(fault)),
        Action::Set { settings, .. } => {
            let loading = settings.timings.and_then(|timings| timings.loading);
            match (loading, settings.game()) {
                (Some(_), _) => format!("set --loading-time {}", time(loading)),
                (None, v1::Game::Battletech) => "set --game bt".to_owned(),
                (None, _) => "set --game rp".to_owned(),
            }
        }
        other => format!("{other:?}"),
    }
}

fn fault_words(fault: &v1::Fault) -> String {
    let mut words = Vec::from_iter(fault.effect.as_ref().map(effect_words));
    if fault.link != 0 {
        words.push(format!("--link {}", name(fault.link())));
    }
    if fault.direction != 0 {
        words.push(format!("--direction {}", name(fault.direction())));
    }
    let trigger = fault.trigger.clone().unwrap_or_default();
    match &trigger.on {
        Some(On::OnMessage(message)) => {
            let message = MungaMessage::try_from(*message).unwrap_or_default();
            words.push(format!("--on {}", name(message)));
        }
        Some(On::OnState(state)) => {
            let state = v1::MissionState::try_from(*state).unwrap_or_default();
            words.push(format!("--on {}", name(state)));
        }
        Some(On::OnMethod(method)) => words.push(format!("--on {method}")),
        None => {}
    }
    if trigger.while_state != 0 {
        words.push(format!("--while {}", name(trigger.while_state())));
    }
    if trigger.skip != 0 {
        words.push(format!("--skip {}", trigger.skip));
    }
    words.extend(trigger.times.map(|times| format!("--times {times}")));
    words.join(" ")
}

fn effect_words(effect: &Effect) -> String {
    match effect {
        Effect::Latency(it) => format!("latency --delay {}", time(it.delay)),
        Effect::Slice(it) => format!("slice --bytes {}", it.size_bytes),
        Effect::Stall(_) => "stall".to_owned(),
        Effect::ResetConnection(_) => "reset-connection".to_owned(),
        Effect::CloseAfter(it) => format!("close-after --bytes {}", it.size_bytes),
        Effect::Refuse(_) => "refuse".to_owned(),
        Effect::Corrupt(_) => "corrupt".to_owned(),
        Effect::Hang(it) => format!("hang --in {}", name(it.state())),
        Effect::Crash(it) if it.state == 0 => "crash".to_owned(),
        Effect::Crash(it) => format!("crash --in {}", name(it.state())),
        Effect::Ignore(it) => format!("ignore --message {}", name(it.message())),
        Effect::DropEggAck(_) => "drop-egg-ack".to_owned(),
        Effect::Misreport(it) => format!("misreport --state {}", name(it.state())),
        Effect::FailCall(it) => format!("fail-call --method {}", it.method),
        Effect::FailInstall(it) => format!("fail-install --at {}", it.percent),
        Effect::StallInstall(it) => format!("stall-install --at {}", it.percent),
        Effect::LoseBeacons(_) => "lose-beacons".to_owned(),
        Effect::PowerCut(_) => "power-cut".to_owned(),
        Effect::SlowExtract(it) => format!("slow-extract --for {}", time(it.duration)),
        // Explore does not try these.
        Effect::Bandwidth(_)
        | Effect::SlowClose(_)
        | Effect::DelayEggAck(_)
        | Effect::SlowBoot(_) => {
            format!("{effect:?}")
        }
    }
}

fn name(value: impl Debug) -> String {
    enum_words(value).replace(' ', "-")
}

pub fn time(duration: Option<prost_types::Duration>) -> String {
    format::duration(duration.unwrap_or_default()).replace(' ', "")
}
