//! The game process, and the states of its mission.

mod eggs;
mod messages;
mod peers;

use std::cell::Cell;
use std::net::Ipv4Addr;
use std::time::Duration;

use super::faults::{Cue, FaultKind};
use super::timers::Timer;
use super::{ConnectionId, Context};
use crate::api::v1::{self, EventKind, event::Detail};
use crate::wire::mission::MissionState::{self, *};
pub use eggs::Egg;
use eggs::Eggs;
use peers::Peers;

/// Says that the game's process has exited by itself, and why. The pod then closes the game's port.
pub struct Exit(pub(super) &'static str);

#[derive(Default)]
pub struct Game {
    /// `None` while the game is not running.
    state: Option<MissionState>,
    /// The ids of the hang faults that keep the game in its state.
    hung_by: Vec<u32>,
    /// Whether the loading timer has fired. The game stays in LoadingMission until its peers are
    /// present too.
    loading_time_over: bool,
    peers: Peers,
    pub eggs: Eggs,
    /// The number of StateQuery messages. It is a `Cell` so that answering a query needs no mutable
    /// access to the pod.
    queries: Cell<i64>,
}

impl Game {
    pub fn state(&self) -> Option<MissionState> {
        self.state
    }

    #[cfg(test)]
    pub(super) fn hung_by(&self) -> &[u32] {
        &self.hung_by
    }

    pub(super) fn is_hung(&self) -> bool {
        !self.hung_by.is_empty()
    }

    pub(super) fn query_count(&self) -> i64 {
        self.queries.get()
    }

    pub(super) fn restore(&mut self, cx: &mut Context) {
        self.eggs.clear(cx);
        self.queries.set(0);
    }

    /// Starts the game. The caller emits the events, with `announce` and `begin_state`.
    pub(super) fn start(&mut self, cx: &mut Context) {
        self.set_state(cx, Some(WaitingForEgg));
    }

    /// Stops the game, and returns whether it was running. The caller emits the event, with
    /// `announce`.
    pub(super) fn stop(&mut self, cx: &mut Context) -> bool {
        self.eggs.drop_partial();
        cx.timers
            .cancel(|timer| matches!(timer, Timer::GameRestart | Timer::EggAck(_)));
        self.set_state(cx, None).is_some()
    }

    pub(super) fn announce(&self, cx: &mut Context, cause: &str) {
        let running = self.state.is_some();
        let cause = cause.to_owned();
        cx.emit(Detail::Game(v1::GameEvent { running, cause }));
    }

    /// Whether `reset` would change nothing.
    pub(super) fn is_reset(&self, cx: &Context) -> bool {
        let ack_pending = cx.timers.any(|timer| matches!(timer, Timer::EggAck(_)));
        self.state == Some(WaitingForEgg)
            && !(self.is_hung() || self.eggs.has_partial() || ack_pending)
    }

    pub(super) fn reset(&mut self, cx: &mut Context) -> Result<(), Exit> {
        self.eggs.drop_partial();
        cx.timers.cancel(|timer| matches!(timer, Timer::EggAck(_)));
        self.enter(cx, WaitingForEgg)
    }

    pub(super) fn connection_closed(&mut self, cx: &mut Context, id: ConnectionId) {
        self.eggs.connection_closed(cx, id);
        cx.timers.cancel(|timer| timer == Timer::EggAck(id));
    }

    /// Sets the state, and clears the timer, hangs and peers of the previous one. Returns the
    /// previous state.
    fn set_state(&mut self, cx: &mut Context, state: Option<MissionState>) -> Option<MissionState> {
        cx.timers.cancel(|timer| timer == Timer::State);
        self.hung_by.clear();
        self.loading_time_over = false;
        self.peers = Peers::default();
        cx.facts.state = state;
        cx.last_sent_report = None;
        std::mem::replace(&mut self.state, state)
    }

    fn enter(&mut self, cx: &mut Context, state: MissionState) -> Result<(), Exit> {
        let hangs = std::mem::take(&mut self.hung_by);
        let previous = self.set_state(cx, Some(state));
        if previous == Some(state) {
            // A command has ended a hang in the state that it leads to, which is no change of state.
            cx.with_faults(|faults| faults.end_hangs(&hangs));
            self.start_state_timer(cx);
            return Ok(());
        }
        self.begin_state(cx, previous)
    }

    /// Emits the event for a new state, lets the faults for that state fire, and starts its timer.
    pub(super) fn begin_state(
        &mut self,
        cx: &mut Context,
        previous: Option<MissionState>,
    ) -> Result<(), Exit> {
        let Some(state) = self.state else {
            return Ok(());
        };
        cx.emit(Detail::State(v1::StateEvent {
            state: state.into(),
            previous: previous.map_or(0, i32::from),
        }));
        cx.cue(Cue::Entry(state));
        if cx.with_faults(|faults| faults.fires(&FaultKind::Crash(Some(state)))) {
            return Err(Exit("crash"));
        }
        self.start_state_timer(cx);
        self.try_hangs(cx, None);
        Ok(())
    }

    /// Lets the hang faults for the present state fire. With `only`, just the fault with that id
    /// may fire.
    pub(super) fn try_hangs(&mut self, cx: &mut Context, only: Option<u32>) {
        let Some(state) = self.state else { return };
        let fired = cx.with_faults(|faults| faults.hangs_in(state, only));
        self.hung_by.extend(fired);
        if self.is_hung() {
            cx.timers.cancel(|timer| timer == Timer::State);
        }
    }

    pub(super) fn end_hangs(&mut self, cx: &mut Context, which: impl Fn(u32) -> bool) {
        let was_hung = self.is_hung();
        self.hung_by.retain(|id| !which(*id));
        if was_hung && !self.is_hung() {
            self.start_state_timer(cx);
        }
    }

    /// Starts the state's timer. The end of a hang calls this too, so it can run twice in one state.
    fn start_state_timer(&self, cx: &mut Context) {
        let timings = &cx.settings.timings;
        let duration: Duration = match self.state {
            Some(LoadingMission) => timings.loading,
            Some(LaunchingMission) => timings.launching,
            Some(ResumingMission) => timings.resuming,
            Some(EndingMission) => timings.ending,
            Some(AbortingMission) => timings.aborting,
            Some(WaitingForEgg | WaitingForLaunch | RunningMission | SuspendingMission) | None => {
                return;
            }
        };
        cx.start_timer(Timer::State, duration);
    }

    pub(super) fn state_elapsed(&mut self, cx: &mut Context) -> Result<(), Exit> {
        let Some(state) = self.state else {
            return Ok(());
        };
        let exits = cx.settings.watchdog;
        match state {
            LoadingMission => {
                self.loading_time_over = true;
                self.finish_loading(cx)
            }
            LaunchingMission | ResumingMission => self.enter(cx, RunningMission),
            EndingMission if exits => Err(Exit("the mission ended")),
            AbortingMission if exits && cx.settings.exit_on_abort => {
                Err(Exit("the mission was aborted"))
            }
            EndingMission | AbortingMission => self.enter(cx, WaitingForEgg),
            WaitingForEgg | WaitingForLaunch | RunningMission | SuspendingMission => Ok(()),
        }
    }

    pub(super) fn settings_changed(&mut self, cx: &mut Context) -> Result<(), Exit> {
        self.peers.invalidate(cx.settings.wait_for_peers);
        self.finish_loading(cx)
    }

    /// Leaves LoadingMission if nothing holds the pod there any more.
    fn finish_loading(&mut self, cx: &mut Context) -> Result<(), Exit> {
        let has_peers = !cx.settings.wait_for_peers || self.peers.all_present();
        if self.loading_time_over && has_peers && !self.is_hung() {
            self.enter(cx, WaitingForLaunch)
        } else {
            Ok(())
        }
    }

    /// Whether this pod counts as present for other pods that wait for their peers.
    pub fn is_in_mission(&self) -> bool {
        self.state.is_some_and(MissionState::can_be_stopped)
    }

    pub fn waits_for_peers(&self, cx: &Context) -> bool {
        cx.settings.wait_for_peers && self.state == Some(LoadingMission)
    }

    pub fn must_scan_peers(&self, cx: &Context) -> bool {
        self.waits_for_peers(cx) && self.peers.needs_scan()
    }

    pub fn has_missing_peers(&self) -> bool {
        !self.peers.all_present()
    }

    pub(super) fn missing_peers(&self) -> Vec<String> {
        self.peers.missing()
    }

    /// Finds the missing peers by calling `is_present` once for each address. The caller reports
    /// later changes through `peer_changed`.
    pub fn scan_peers(
        &mut self,
        cx: &mut Context,
        is_present: impl FnMut(Ipv4Addr) -> bool,
    ) -> Result<(), Exit> {
        if self.peers.scan(&cx.settings.assumed_peers, is_present) {
            self.emit_missing_peers(cx);
        }
        self.finish_loading(cx)
    }

    pub fn peer_changed(
        &mut self,
        cx: &mut Context,
        address: Ipv4Addr,
        is_present: bool,
    ) -> Result<(), Exit> {
        if !self.peers.update(address, is_present) {
            return Ok(());
        }
        if self.peers.logs_updates() {
            self.emit_missing_peers(cx);
        } else {
            cx.left_out.push(EventKind::Peers);
        }
        self.finish_loading(cx)
    }

    fn emit_missing_peers(&self, cx: &mut Context) {
        let missing = self.missing_peers();
        cx.emit(Detail::Peers(v1::PeersEvent { missing }));
    }
}
