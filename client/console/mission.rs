//! Runs the phases of a mission. All pods go through a phase at once, and the next phase starts
//! when the last pod is done.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::game::{GameSession, RUN, STOP};
use super::{Error, Options, Pod, PodError, Result};
use crate::wire::dialect::Dialect;
use crate::wire::egg::Pilot;
use crate::wire::mission::Game;
use crate::wire::mission::MissionState::{self, *};
use crate::wire::munga::Message;

/// The pods of a mission, each with its pilot.
#[derive(Default)]
pub struct Lineup {
    pub pods: Vec<Pod>,
    pilots: Vec<Pilot>,
}

impl Lineup {
    /// Adds a pod and its pilot. A pilot with no name is named by a number.
    pub fn add(&mut self, pod: Pod, name: &str) {
        let name = match (name, pod.status()) {
            ("", Some(status)) => format!("Pilot {}", status.number),
            ("", None) => format!("Pilot {}", self.pods.len() + 1),
            (name, _) => name.to_owned(),
        };
        let address = pod.ip.to_string();
        self.pilots.push(Pilot { address, name });
        self.pods.push(pod);
    }
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Check,
    Load,
    Run,
    Fly,
    Stop,
    Abort,
}

pub struct PhaseError<'a> {
    pub phase: Phase,
    pub errors: Vec<PodError<'a>>,
    /// How long the other pods took to abort, if any did.
    pub abort_time: Option<Duration>,
}

pub type PhaseResult<'a> = std::result::Result<(), PhaseError<'a>>;

pub struct Mission<'a> {
    /// The pods that have not failed.
    sessions: Vec<GameSession<'a>>,
}

impl<'a> Mission<'a> {
    pub fn new(pods: &'a [Pod], options: Options) -> Self {
        let sessions = Vec::from_iter(pods.iter().map(|pod| GameSession::new(pod, options)));
        Self { sessions }
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.sessions.iter().map(|session| session.pod)
    }

    /// Drops the pods that are not in `state`.
    pub async fn expect(&mut self, state: MissionState) -> Vec<PodError<'a>> {
        self.on_each(async |it| it.expect(state).await).await
    }

    /// Checks that every pod is idle and plays `game` or, if that is `None`, the pods' most common
    /// game. Returns that game, and the pods that failed.
    pub async fn check(&mut self, game: Option<Game>) -> (Game, Vec<PodError<'a>>) {
        let mut errors = self.expect(WaitingForEgg).await;
        let game = game.unwrap_or_else(|| self.most_common_game());
        let check_game = async |it: &mut GameSession| match it.report.and_then(|it| it.game) {
            Some(own) if own != game => Err(Error::WrongGame(own, game)),
            _ => Ok(()),
        };
        errors.extend(self.on_each(check_game).await);
        (game, errors)
    }

    fn most_common_game(&self) -> Game {
        let games = || {
            self.sessions
                .iter()
                .filter_map(|session| session.report?.game)
        };
        let dissenters = |game: &Game| games().filter(|own| own != game).count();
        Game::ALL
            .into_iter()
            .min_by_key(dissenters)
            .unwrap_or(Game::RedPlanet)
    }

    /// Sends `egg` to every pod, and waits until they have loaded it. With no `egg`, one is
    /// composed from the lineup for each dialect.
    pub async fn load(
        &mut self,
        egg: Option<&[u8]>,
        lineup: &Lineup,
        game: Game,
    ) -> PhaseResult<'a> {
        let mut eggs: Vec<(&Arc<Dialect>, Vec<u8>)> = Vec::new();
        for Pod { dialect, .. } in self.pods().filter(|_| egg.is_none()) {
            if !eggs.iter().any(|(it, _)| Arc::ptr_eq(it, dialect)) {
                eggs.push((dialect, dialect.egg.compose(game, &lineup.pilots)));
            }
        }
        // The pods are checked again, because one may have died while `check` waited for the
        // slowest.
        let errors = self.expect(WaitingForEgg).await;
        phase_result(Phase::Check, errors, None)?;
        let send = async |session: &mut GameSession| {
            let own = eggs
                .iter()
                .find(|(it, _)| Arc::ptr_eq(it, &session.pod.dialect));
            let egg = own.map_or(egg.unwrap_or_default(), |(_, egg)| egg);
            session.send_egg(egg).await
        };
        self.phase(Phase::Load, send).await?;
        // Peers may wait for ever for a pod that has died, so its death cancels their wait.
        let cancelled = Cell::new(false);
        let wait = async |session: &mut GameSession| {
            let result = session.reach(WaitingForLaunch, &cancelled).await;
            let is_slow = matches!(result, Err(Error::NoEggAck | Error::StateTimeout(..)));
            let has_died = result.is_err() && (!is_slow || session.is_in(WaitingForEgg));
            if has_died {
                cancelled.set(true);
            }
            result
        };
        self.phase(Phase::Load, wait).await
    }

    pub async fn run(&mut self) -> PhaseResult<'a> {
        self.phase(Phase::Run, async |it| it.apply(RUN).await).await
    }

    pub async fn fly(&mut self, duration: Duration) -> PhaseResult<'a> {
        let cancelled = Cell::new(false);
        let fly = async |session: &mut GameSession| {
            let result = session.fly(duration, &cancelled).await;
            result.inspect_err(|_| cancelled.set(true))
        };
        self.phase(Phase::Fly, fly).await
    }

    pub async fn stop(&mut self) -> PhaseResult<'a> {
        let stop = async |session: &mut GameSession| {
            session.expect(RunningMission).await?;
            session.return_to_idle(STOP).await.map(drop)
        };
        phase_result(Phase::Stop, self.on_each(stop).await, None)
    }

    /// Runs one phase on all pods. A pod that fails is left as it is for inspection, and the others
    /// are aborted.
    async fn phase(
        &mut self,
        phase: Phase,
        action: impl AsyncFn(&mut GameSession<'a>) -> Result,
    ) -> PhaseResult<'a> {
        let mut errors = self.on_each(action).await;
        if errors.is_empty() {
            return Ok(());
        }
        let started = Instant::now();
        let abort = async |session: &mut GameSession| {
            session.options.within = session.options.within.max(session.options.timeout);
            session.return_to_idle(Message::Abort).await.map(drop)
        };
        errors.extend(self.on_each(abort).await);
        let any_aborted = !self.sessions.is_empty();
        let abort_time = any_aborted.then(|| started.elapsed());
        phase_result(phase, errors, abort_time)
    }

    /// Acts on all pods at once, and drops those that fail.
    async fn on_each(
        &mut self,
        action: impl AsyncFn(&mut GameSession<'a>) -> Result,
    ) -> Vec<PodError<'a>> {
        let results = join_all(self.sessions.iter_mut().map(|session| action(session))).await;
        let mut failed = Vec::new();
        for (session, result) in std::mem::take(&mut self.sessions).into_iter().zip(results) {
            match result {
                Ok(()) => self.sessions.push(session),
                Err(error) => failed.push((session.pod, error)),
            }
        }
        PodError::diagnose(failed).await
    }
}

fn phase_result(phase: Phase, errors: Vec<PodError>, abort_time: Option<Duration>) -> PhaseResult {
    if errors.is_empty() {
        return Ok(());
    }
    Err(PhaseError {
        phase,
        errors,
        abort_time,
    })
}
