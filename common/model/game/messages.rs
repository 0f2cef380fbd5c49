//! Handles each Munga message that the game receives.

use super::{Exit, Game, Peers};
use crate::api::v1::{self, Direction, Link, event::Detail};
use crate::model::faults::{Cue, FaultKind};
use crate::model::timers::Timer;
use crate::model::{ConnectionId, Context, Effect, frame_event};
use crate::wire::mission::MessageKind;
use crate::wire::mission::MissionState::{self, *};
use crate::wire::munga::{Message, StateReport};

impl Game {
    /// Returns the answer to a StateQuery before any fault alters it, or `None` if the game is not
    /// running.
    pub(in crate::model) fn report(&self, cx: &Context) -> Option<StateReport> {
        let state = self.state?;
        Some(StateReport {
            host_id: Some(cx.settings.host_id),
            state,
            game: Some(cx.settings.game),
        })
    }

    pub(in crate::model) fn count_query(&self) {
        self.queries.update(|count| count + 1);
    }

    /// Handles a Munga message. `bytes` is its frame, which is used only for the event.
    pub(in crate::model) fn receive(
        &mut self,
        cx: &mut Context,
        from: ConnectionId,
        message: Message,
        bytes: &[u8],
    ) -> Result<(), Exit> {
        let Some(state) = self.state else {
            return Ok(());
        };
        let kind = message.kind();
        let log = |cx: &mut Context, note: &str, unexpected| {
            cx.emit(Detail::Frame(v1::FrameEvent {
                note: note.to_owned(),
                unexpected,
                ..frame_event(from, Direction::ToPod, Some(kind), bytes)
            }));
        };
        cx.cue(Cue::Message(kind));
        let is_ignored = cx.with_faults(|faults| faults.fires(&FaultKind::Ignore(kind)));
        let ends_mission = matches!(kind, MessageKind::Stop | MessageKind::Abort);
        match (message, self.state_after(kind, state)) {
            (Message::StateQuery, _) => {
                self.count_query();
                if let Some(notice) = cx.health.query() {
                    cx.emit(Detail::Notice(notice));
                }
                if is_ignored {
                    cx.health.withhold_answer(Link::Munga, from);
                }
                if let Some(actual) = self.report(cx).filter(|_| !is_ignored) {
                    let report = cx.with_faults(|faults| faults.misreport(actual));
                    cx.effect(Effect::Send(
                        cx.outgoing(from, Message::StateResponse(report)),
                    ));
                }
            }
            _ if is_ignored => log(cx, "ignored by a fault", false),
            (_, None) => log(cx, &format!("in {state}"), true),
            _ if self.is_hung() && !ends_mission => log(cx, "ignored: the game hangs", false),
            (Message::EggFile(chunk), Some(_)) => {
                let index = chunk.index;
                let size = chunk.data.len();
                let total = chunk.egg_length;
                log(
                    cx,
                    &format!("chunk {index}, {size} of {total} bytes"),
                    false,
                );
                if let Some(pilots) = self.eggs.push(cx, from, chunk) {
                    return self.load_mission(cx, from, pilots);
                }
            }
            (Message::Stop { exit_code }, Some(next)) => {
                log(cx, &format!("exit code {exit_code}"), false);
                return self.enter(cx, next);
            }
            (_, Some(next)) => {
                log(cx, "", false);
                return self.enter(cx, next);
            }
        }
        Ok(())
    }

    /// The state that a console's message leads to, or `None` if it is unexpected now.
    fn state_after(&self, message: MessageKind, state: MissionState) -> Option<MissionState> {
        let can_end = self.is_hung() || state.can_be_stopped();
        match (message, state) {
            (MessageKind::EggFile, WaitingForEgg) => Some(LoadingMission),
            (MessageKind::Run, WaitingForLaunch) => Some(LaunchingMission),
            (MessageKind::Suspend, RunningMission) => Some(SuspendingMission),
            (MessageKind::Resume, SuspendingMission) => Some(ResumingMission),
            (MessageKind::Stop, _) if can_end => Some(EndingMission),
            (MessageKind::Abort, _) if can_end => Some(AbortingMission),
            _ => None,
        }
    }

    /// Acknowledges a complete egg, and starts loading its mission.
    fn load_mission(
        &mut self,
        cx: &mut Context,
        from: ConnectionId,
        pilots: Vec<String>,
    ) -> Result<(), Exit> {
        acknowledge_egg(cx, from);
        self.enter(cx, LoadingMission)?;
        self.peers = Peers::new(pilots);
        Ok(())
    }
}

fn acknowledge_egg(cx: &mut Context, to: ConnectionId) {
    if cx.with_faults(|faults| faults.fires(&FaultKind::DropEggAck)) {
        cx.health.withhold_answer(Link::Munga, to);
        return;
    }
    let delay = cx.with_faults(|faults| {
        faults.total_delay(|kind| match kind {
            FaultKind::DelayEggAck(delay) => Some(*delay),
            _ => None,
        })
    });
    match delay {
        Some(delay) => {
            cx.health.withhold_answer(Link::Munga, to);
            cx.start_timer(Timer::EggAck(to), delay);
        }
        None => cx.send_logged(to, Message::EggAck),
    }
}
