//! Drives one pod's game. A message is sent only after the pod has reported a state that accepts
//! it.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use super::munga::MungaConnection;
use super::tcp::{Backoff, Tcp};
use super::{Error, Options, Pod, Result, tcp};
use crate::api::reason::Reason;
use crate::api::v1::Link;
use crate::api::v1::{self, advance_clock_request::Amount};
use crate::wire::mission::MissionState::{self, *};
use crate::wire::munga::{Message, StateReport};

const MAX_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The least time allowed for one answer, so that a short `--within` does not fail on a busy host.
const MIN_TIMEOUT: Duration = Duration::from_secs(2);

pub const STOP: Message = Message::Stop { exit_code: 0 };

/// The state that accepts a command, the command, and the state that it leads to.
#[derive(Clone, Copy)]
pub struct Transition(pub MissionState, pub Message<'static>, pub MissionState);

pub const RUN: Transition = Transition(WaitingForLaunch, Message::Run, RunningMission);
pub const SUSPEND: Transition = Transition(RunningMission, Message::Suspend, SuspendingMission);
pub const RESUME: Transition = Transition(SuspendingMission, Message::Resume, RunningMission);

pub struct GameSession<'a> {
    pub pod: &'a Pod,
    pub options: Options,
    connection: Option<MungaConnection<'a>>,
    /// The pod's latest answer.
    pub report: Option<StateReport>,
}

impl<'a> GameSession<'a> {
    pub fn new(pod: &'a Pod, options: Options) -> Self {
        Self {
            pod,
            options,
            connection: None,
            report: None,
        }
    }

    async fn try_query(&mut self) -> io::Result<StateReport> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let phase_limit = self.options.within.max(MIN_TIMEOUT);
                let timeout = self.options.timeout.min(phase_limit);
                let tcp = Tcp::connect(self.pod.munga, timeout).await?;
                MungaConnection::new(tcp, &self.pod.dialect.munga)
            }
        };
        let report = connection.query().await?;
        self.connection = Some(connection);
        self.report = Some(report);
        Ok(report)
    }

    pub async fn query(&mut self) -> Result<StateReport> {
        self.pod.check_dialect(Link::Munga)?;
        self.try_query()
            .await
            .map_err(|error| self.connection_error(error))
    }

    fn connection_error(&self, error: io::Error) -> Error {
        match self.report {
            Some(report) => Error::GameLost(self.pod.munga, error, report.state),
            None => Error::Connection(self.pod.munga, error),
        }
    }

    /// Whether the pod's latest report matches `state`. A dialect may give two states one number.
    pub fn is_in(&self, state: MissionState) -> bool {
        let reported = self.pod.dialect.munga.reported_state(state);
        self.report.is_some_and(|report| report.state == reported)
    }

    pub async fn expect(&mut self, state: MissionState) -> Result {
        let found = self.query().await?.state;
        if self.is_in(state) {
            Ok(())
        } else {
            Err(Error::WrongState(found, state))
        }
    }

    fn connection(&mut self) -> Result<&mut MungaConnection<'a>> {
        let error = self.connection_error(io::ErrorKind::NotConnected.into());
        self.connection.as_mut().ok_or(error)
    }

    async fn send(&mut self, message: Message<'_>) -> Result {
        let sent = self.connection()?.send([message]).await;
        sent.map_err(|error| self.connection_error(error))
    }

    /// Sends the egg and then a query, whose answer shows that the pod has read the egg.
    pub async fn send_egg(&mut self, egg: &[u8]) -> Result {
        let sent = self.connection()?.send_egg(egg).await;
        sent.map_err(|error| self.connection_error(error))?;
        self.query().await.map(drop)
    }

    /// Checks the pod's state, sends the command, and waits for its effect.
    pub async fn apply(&mut self, Transition(from, message, goal): Transition) -> Result {
        self.expect(from).await?;
        self.send(message).await?;
        self.query().await?;
        self.reach(goal, &Cell::new(false)).await
    }

    /// Polls until the pod is in `goal`. Returns `Ok` early once `cancelled` is set.
    pub async fn reach(&mut self, goal: MissionState, cancelled: &Cell<bool>) -> Result {
        let started = Instant::now();
        let mut backoff = Backoff::up_to(MAX_POLL_INTERVAL);
        let mut was_in_mission = false;
        loop {
            let has_ack = self.connection.as_ref().is_some_and(|it| it.has_egg_ack);
            let lacks_ack = goal == WaitingForLaunch && !has_ack;
            if (self.is_in(goal) && !lacks_ack) || cancelled.get() {
                return Ok(());
            }
            if was_in_mission && self.is_in(WaitingForEgg) {
                return Err(Error::FellBack(goal));
            }
            was_in_mission = !self.is_in(WaitingForEgg);
            if started.elapsed() > self.options.within {
                return Err(if self.is_in(goal) {
                    Error::NoEggAck
                } else {
                    self.timed_out(goal)
                });
            }
            self.let_time_pass(&mut backoff).await?;
            self.query().await?;
        }
    }

    fn timed_out(&self, goal: MissionState) -> Error {
        let state = self.report.map_or("no state", |report| report.state.name());
        Error::StateTimeout(goal, self.options.within, state)
    }

    /// Lets the mission run for `duration`. Fails if the pod leaves RunningMission meanwhile.
    pub async fn fly(&mut self, duration: Duration, cancelled: &Cell<bool>) -> Result {
        if self.options.drive_clock {
            let duration = crate::api::duration_to_proto(duration);
            self.advance_clock(Amount::Duration(duration)).await?;
            return self.expect(RunningMission).await;
        }
        let end = Instant::now() + duration;
        while !cancelled.get()
            && let Some(remaining) = end.checked_duration_since(Instant::now())
        {
            tokio::time::sleep(remaining.min(Duration::from_millis(250))).await;
            self.expect(RunningMission).await?;
        }
        Ok(())
    }

    /// Brings the pod to WaitingForEgg from wherever it is, with Stop or Abort if it needs one.
    /// Returns whether it was in another state.
    pub async fn return_to_idle(&mut self, message: Message<'_>) -> Result<bool> {
        let mut deadline = Instant::now() + self.options.within;
        let mut backoff = Backoff::up_to(MAX_POLL_INTERVAL);
        let mut was_busy = false;
        let mut was_sent = false;
        let mut is_down = false;
        loop {
            let was_connected = self.connection.is_some();
            let error = match self.try_query().await {
                Ok(_) if self.is_in(WaitingForEgg) => return Ok(was_busy),
                Ok(report) if report.state.can_be_stopped() && !was_sent => {
                    self.send(message).await?;
                    was_busy = true;
                    was_sent = true;
                    continue;
                }
                Ok(_) => self.timed_out(WaitingForEgg),
                // The game exits at a mission's end, and its watchdog starts it again.
                Err(error) if tcp::is_hang_up(&error) => {
                    if !is_down {
                        deadline = Instant::now() + self.restart_timeout(was_connected);
                        was_busy = true;
                        is_down = true;
                        continue;
                    }
                    Error::NoRestart(self.connection_error(error).into())
                }
                Err(error) => return Err(self.connection_error(error)),
            };
            was_busy = true;
            if Instant::now() > deadline {
                return Err(error);
            }
            self.let_time_pass(&mut backoff).await?;
        }
    }

    /// Returns how long to wait for a game that is down. A game that was seen to exit gets the full
    /// time. A game that was down from the start is waited for only while a timer could restart it.
    fn restart_timeout(&self, was_seen_to_exit: bool) -> Duration {
        let within = self.options.within;
        let timeout = self.options.timeout;
        if was_seen_to_exit {
            return within.max(timeout);
        }
        let Some(pod) = self.pod.status() else {
            return within.min(timeout);
        };
        let timings = pod.settings.as_ref().and_then(|settings| settings.timings);
        let timer = match pod.power() {
            v1::Power::On => timings.and_then(|timings| timings.game_restart),
            v1::Power::Booting => return within,
            _ => return Duration::ZERO,
        };
        let timer = Duration::try_from(timer.unwrap_or_default()).unwrap_or_default();
        let speed = pod.clock.map_or(1.0, |clock| clock.speed);
        let real_time = Duration::try_from_secs_f64(timer.as_secs_f64() / speed).unwrap_or(within);
        within.min(real_time.saturating_add(Duration::from_secs(1)))
    }

    async fn let_time_pass(&self, backoff: &mut Backoff) -> Result {
        if self.options.drive_clock {
            let has_moved = self.advance_clock(Amount::UntilIdle(true)).await?;
            if has_moved {
                return Ok(());
            }
        }
        backoff.pause().await;
        Ok(())
    }

    /// Advances the pod's clock through its server. Returns whether the clock moved.
    async fn advance_clock(&self, amount: Amount) -> Result<bool> {
        let Some((server, pod)) = &self.pod.server else {
            return Ok(false);
        };
        let request = v1::AdvanceClockRequest {
            pods: Some(v1::PodSelector::of(vec![pod.number])),
            return_partial_success: true,
            amount: Some(amount),
        };
        let answer = server.call(server.clocks().advance_clock(request)).await?;
        let result = answer.results.into_iter().next().unwrap_or_default();
        match result.error {
            None => Ok(result.changed),
            // The pod's timers never end, as in a loop of crashes. The phase's deadline will report
            // that.
            Some(error) if error.reason.parse() == Ok(Reason::LimitReached) => Ok(false),
            Some(error) => Err(Error::ClockRefused(error.message)),
        }
    }
}
