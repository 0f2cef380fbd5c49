//! One thing that a case does to one pod, and what a console may be expected to do about it.

use super::words::action_words;
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Link, MungaMessage};
use crate::client::control::Action;
use crate::client::testbed::{PodIndex, Step};

/// The classes that excuse more come later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// A console must do all that it does on healthy pods.
    Harmless,
    /// A console may fail, but must not claim success falsely, break a rule or leave a mess.
    Harmful,
    /// The pod sends false data. A console may believe it, so the rules are not judged.
    Lie,
}

/// The family of an injection. Those that are likeliest to find something come first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    /// A pod loses power or reboots, or its game exits.
    LostPod,
    /// A pod hangs in a state, or an install stalls.
    StuckPod,
    /// A pod reports the other game.
    OtherGame,
    /// Replies come in several pieces.
    SlicedWrites,
    /// A link is slow.
    Latency,
    /// A pod takes longer to load.
    SlowLoad,
    /// A pod's game takes longer to restart.
    SlowRestart,
    /// An install takes longer.
    SlowInstall,
    /// A launcher call gets an error.
    FailedCall,
    /// An install fails.
    FailedInstall,
    /// A command, an EggAck or a beacon is lost.
    LostMessage,
    /// A connection is reset, closed or refused.
    LostConnection,
    /// A connection stays open, and gets no answer.
    Silence,
    /// An answer comes late.
    LateReply,
    /// Bytes are corrupt, or a pod reports what is not so.
    BadData,
}

impl Cause {
    pub fn class(self) -> Class {
        match self {
            Self::SlicedWrites | Self::Latency => Class::Harmless,
            Self::SlowLoad | Self::SlowRestart | Self::SlowInstall => Class::Harmless,
            Self::BadData => Class::Lie,
            _ => Class::Harmful,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Injection {
    pub pod: PodIndex,
    pub action: Action,
}

impl Injection {
    /// The injection as a scenario's line.
    pub fn line(&self) -> String {
        format!("{} --pod {}", action_words(&self.action), self.pod)
    }

    pub fn to_step(&self) -> Step {
        Step::of_action(&self.line(), self.action.clone(), vec![self.pod])
    }

    /// Returns the fault that it adds, or `None` if it acts at once.
    pub fn fault(&self) -> Option<&v1::Fault> {
        match &self.action {
            Action::AddFault(fault) => Some(fault),
            _ => None,
        }
    }

    pub fn effect(&self) -> Option<&Effect> {
        self.fault()?.effect.as_ref()
    }

    /// The link on which the console meets it first.
    pub fn link(&self) -> Link {
        match (self.effect(), self.fault().map(v1::Fault::link)) {
            (Some(Effect::FailCall(_)), _) => Link::Launcher,
            (_, None | Some(Link::Unspecified)) => Link::Munga,
            (_, Some(link)) => link,
        }
    }

    /// Whether the fault stops firing by itself.
    pub fn is_passing(&self) -> bool {
        let trigger = self.fault().and_then(|fault| fault.trigger.as_ref());
        trigger.is_some_and(|it| it.times.is_some()) || self.action == Action::Reboot
    }

    pub fn cause(&self) -> Cause {
        let Some(effect) = self.effect() else {
            return match &self.action {
                Action::Set { settings, .. } if settings.game.is_some() => Cause::OtherGame,
                Action::Set { settings, .. } => match settings.timings.and_then(|it| it.loading) {
                    Some(_) => Cause::SlowLoad,
                    None => Cause::SlowRestart,
                },
                _ => Cause::LostPod,
            };
        };
        match effect {
            Effect::PowerCut(_) | Effect::Crash(_) | Effect::SlowBoot(_) => Cause::LostPod,
            Effect::Hang(_) | Effect::StallInstall(_) => Cause::StuckPod,
            Effect::Slice(_) => Cause::SlicedWrites,
            Effect::Latency(_) | Effect::Bandwidth(_) | Effect::SlowClose(_) => Cause::Latency,
            Effect::SlowExtract(_) => Cause::SlowInstall,
            Effect::FailCall(_) => Cause::FailedCall,
            Effect::FailInstall(_) => Cause::FailedInstall,
            Effect::Ignore(ignore) if ignore.message() == MungaMessage::StateQuery => {
                Cause::Silence
            }
            Effect::Ignore(_) | Effect::DropEggAck(_) | Effect::LoseBeacons(_) => {
                Cause::LostMessage
            }
            Effect::ResetConnection(_) | Effect::CloseAfter(_) | Effect::Refuse(_) => {
                Cause::LostConnection
            }
            Effect::Stall(stall) if stall.duration.is_none() => Cause::Silence,
            Effect::Stall(_) | Effect::DelayEggAck(_) => Cause::LateReply,
            Effect::Corrupt(_) | Effect::Misreport(_) => Cause::BadData,
        }
    }

    /// Whether it can foil an attempt to free the pod from a mission, or to see that it needs that.
    pub fn interrupts_the_console(&self) -> bool {
        match self.effect() {
            Some(Effect::Ignore(ignore)) => matches!(
                ignore.message(),
                MungaMessage::StateQuery | MungaMessage::Stop | MungaMessage::Abort
            ),
            Some(Effect::DelayEggAck(_)) => false,
            _ => {
                let cuts_the_link = matches!(
                    self.cause(),
                    Cause::LostConnection | Cause::Silence | Cause::LateReply | Cause::BadData
                );
                cuts_the_link && self.link() == Link::Munga
            }
        }
    }

    /// Whether it can foil every such attempt.
    pub fn blocks_the_console(&self) -> bool {
        self.interrupts_the_console() && (!self.is_passing() || self.cause() == Cause::BadData)
    }
}
