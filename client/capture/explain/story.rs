//! Follows one pod's mission, to catch numbers that decode but are swapped.

use crate::client::capture::finding::Side;
use crate::wire::mission::{MessageKind, MissionState};
use crate::wire::munga::{Codec, Message};

#[derive(Default)]
pub struct Story {
    state: Option<MissionState>,
    /// The messages seen so far. They are never forgotten, so that no race can look like a fault.
    heard: [bool; MessageKind::ALL.len()],
    /// Whether an egg has come since the state last changed.
    fresh_egg: bool,
}

impl Story {
    /// After bytes that are missing, anything may have happened.
    pub fn forget(&mut self) {
        self.state = None;
        self.miss(Side::Console);
    }

    /// A console's frame that was not understood may have been any command.
    pub fn miss(&mut self, sender: Side) {
        if sender == Side::Console {
            self.heard.fill(true);
            self.fresh_egg = true;
        }
    }

    /// An error contradicts the order that the original's description states. A doubt contradicts
    /// only what vPOD chose.
    pub fn follow(&mut self, codec: &Codec, message: &Message) -> Result<Option<String>, String> {
        self.heard[message.kind() as usize] = true;
        self.fresh_egg |= message.kind() == MessageKind::EggFile;
        let Message::StateResponse(report) = message else {
            return Ok(None);
        };
        let now = report.state;
        let Some(before) = self.state.replace(now).filter(|&before| before != now) else {
            return Ok(None);
        };
        let fresh_egg = std::mem::take(&mut self.fresh_egg);
        let sharing = MissionState::ALL.into_iter();
        let mut meanings = sharing.filter(|&state| codec.reported_state(state) == now);
        if meanings.any(|state| self.lacking(before, state, fresh_egg).is_none()) {
            return Ok(None);
        }
        let lacking = self
            .lacking(before, now, fresh_egg)
            .unwrap_or(MessageKind::EggFile);
        let reason = format!(
            "the pod went from {before} to {now} with no {lacking}; see munga.states.{}, \
             munga.states.{} and munga.messages.{}.id",
            before.key(),
            now.key(),
            lacking.key()
        );
        match before.max(now) <= MissionState::RunningMission {
            true => Err(reason),
            false => Ok(Some(reason)),
        }
    }

    /// The message that this change needs, if it never came.
    fn lacking(
        &self,
        before: MissionState,
        now: MissionState,
        fresh_egg: bool,
    ) -> Option<MessageKind> {
        use MissionState::*;
        let starts_over =
            now < before && (now, before <= RunningMission) != (RunningMission, false);
        let needed = match now {
            WaitingForEgg => return None,
            _ if starts_over && now <= RunningMission && !fresh_egg => {
                return Some(MessageKind::EggFile);
            }
            LaunchingMission | RunningMission if before < LaunchingMission => MessageKind::Run,
            LoadingMission | WaitingForLaunch if before == WaitingForEgg => MessageKind::EggFile,
            RunningMission if before == SuspendingMission => MessageKind::Resume,
            LoadingMission | WaitingForLaunch | LaunchingMission | RunningMission => return None,
            SuspendingMission => MessageKind::Suspend,
            ResumingMission => MessageKind::Resume,
            EndingMission => MessageKind::Stop,
            AbortingMission => MessageKind::Abort,
        };
        Some(needed).filter(|&needed| !self.heard[needed as usize])
    }
}
