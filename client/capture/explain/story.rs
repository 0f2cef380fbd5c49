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
    /// The state in which the last egg began.
    egg_state: Option<MissionState>,
    was_ever_idle: bool,
    /// The console's last command since the state last changed.
    command: Option<MessageKind>,
}

impl Story {
    /// After bytes that are missing, anything may have happened.
    pub fn forget(&mut self) {
        (self.state, self.egg_state) = (None, None);
        self.miss(Side::Console);
    }

    /// A console's frame that was not understood may have been any command.
    pub fn miss(&mut self, sender: Side) {
        if sender == Side::Console {
            self.heard.fill(true);
            self.fresh_egg = true;
        }
    }

    /// An error contradicts the order that the original's description states, or is the wrong
    /// answer to a command. A doubt is a change that the pod may have made by itself.
    pub fn follow(&mut self, codec: &Codec, message: &Message) -> Result<Option<String>, String> {
        self.heard[message.kind() as usize] = true;
        self.fresh_egg |= message.kind() == MessageKind::EggFile;
        let now = match message {
            Message::StateResponse(report) => report.state,
            Message::EggFile(chunk) if chunk.index == 0 => {
                self.egg_state = self.state;
                return Ok(None);
            }
            Message::EggAck => return self.check_egg_state().map(|()| None),
            Message::StateQuery | Message::EggFile(_) => return Ok(None),
            command => {
                self.command = Some(command.kind());
                return Ok(None);
            }
        };
        self.was_ever_idle |= now == MissionState::WaitingForEgg;
        let Some(before) = self.state.replace(now).filter(|&before| before != now) else {
            return Ok(None);
        };
        let fresh_egg = std::mem::take(&mut self.fresh_egg);
        let command = self.command.take();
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
        match command {
            Some(command) => Err(format!("after {command}, {reason}")),
            None if before.max(now) <= MissionState::RunningMission => Err(reason),
            None => Ok(Some(reason)),
        }
    }

    /// Only an idle pod takes an egg. One that was seen idle before may have been reset unseen.
    fn check_egg_state(&self) -> Result<(), String> {
        let was_ended = [MessageKind::Stop, MessageKind::Abort].map(|it| self.heard[it as usize]);
        match self.egg_state {
            Some(state)
                if !self.was_ever_idle
                    && state <= MissionState::RunningMission
                    && was_ended == [false; 2] =>
            {
                Err(format!(
                    "the pod took an egg in {state}; see munga.states.waiting-for-egg and munga.states.{}",
                    state.key()
                ))
            }
            _ => Ok(()),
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
        let resumes = now == RunningMission && before > RunningMission;
        let starts_over = now < before && now <= RunningMission && !resumes;
        let needed = match now {
            WaitingForEgg => return None,
            _ if starts_over && !fresh_egg => {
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
