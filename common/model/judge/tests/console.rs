//! A model console. It acts only on what it has read, and is sound but for a planted mistake.

use std::time::Duration;

use super::link::PodLink;
use super::network::{Input, Network, Reply, Request, Socket};
use super::plan::{COCKPITS, Mistake, Plan, Planted, Policy, Trouble};
use super::site::address;
use crate::api::v1;
use crate::wire::mission::Game;
use crate::wire::mission::MissionState::{RunningMission, WaitingForEgg, WaitingForLaunch};
use crate::wire::munga::Message;

/// The console gives a phase up after this long.
const PHASE_TIMEOUT: Duration = Duration::from_millis(200);
/// After this long, each pod with no fault has answered several times since its last change.
const SETTLING_TIME: Duration = Duration::from_millis(70);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It frees the pods that are in a mission, and waits until they are idle.
    Check,
    /// It has sent an egg to this many members.
    SendEggs(usize),
    AwaitReady,
    /// It has heard that the victim is no longer ready, and is about to launch all the same.
    IgnoreBadNews,
    /// It has sent Run to this many members.
    SendRuns(usize),
    Fly,
}

pub struct Console {
    policy: Policy,
    /// The cockpits come first, and then the camera.
    links: Vec<PodLink>,
    planted: Option<Planted>,
    rounds: u32,
    round: u32,
    phase: Phase,
    phase_start: Duration,
    /// The indexes in `links` of the pods of this round's mission.
    members: Vec<usize>,
    map: &'static str,
    reloads_left: u32,
    /// The index of the pod that a strict console asked last.
    last_asked: usize,
    /// The index of a pod that it has stranded.
    forgotten: Option<usize>,
    pub period: Duration,
}

impl Console {
    pub fn new(plan: &Plan, index: usize, network: &mut Network) -> Self {
        let count = plan.pods_per_console();
        let policy = plan.policies[index];
        let period = if policy == Policy::Strict { 1..3 } else { 2..8 };
        Self {
            policy,
            links: Vec::from_iter((index * count..(index + 1) * count).map(PodLink::new)),
            planted: plan.planted.filter(|_| index == 0),
            rounds: plan.rounds,
            round: 0,
            phase: Phase::Check,
            phase_start: Duration::ZERO,
            members: Vec::new(),
            map: "canyon",
            reloads_left: 0,
            last_asked: 0,
            forgotten: None,
            period: network.random.millis(period),
        }
    }

    /// After its last round, the console only frees the pods.
    pub fn has_finished_rounds(&self) -> bool {
        self.round >= self.rounds
    }

    pub fn knows_all_idle(&self) -> bool {
        self.roster().all(|it| self.links[it].is_in(WaitingForEgg))
    }

    pub fn receive(&mut self, network: &mut Network, socket: Socket, reply: Reply) {
        let index = network.pod_of(socket) % self.links.len();
        self.links[index].receive(socket, reply);
        if self.policy != Policy::Timer {
            self.act(network);
        }
    }

    pub fn tick(&mut self, network: &mut Network) {
        for link in &mut self.links {
            network.catch_up(link.pod);
            link.keep_connected(network);
        }
        self.poll(network);
        self.act(network);
    }

    fn roster(&self) -> impl Iterator<Item = usize> + use<> {
        let forgotten = self.forgotten;
        (0..self.links.len()).filter(move |it| Some(*it) != forgotten)
    }

    /// Returns the victim's index if the console makes this mistake in this round.
    fn victim_of(&self, mistake: Mistake) -> Option<usize> {
        let planted = self.planted?;
        (planted.mistake == mistake && planted.round == self.round).then_some(planted.victim)
    }

    fn is_mistaken_round(&self) -> bool {
        self.planted.is_some_and(|it| it.round == self.round)
    }

    /// The pod that the console loads without having asked it.
    fn unchecked(&self) -> Option<usize> {
        let stale = self.victim_of(Mistake::StalePilot);
        stale.or(self.victim_of(Mistake::DeadPilot))
    }

    fn poll(&mut self, network: &mut Network) {
        let skipped = match self.phase {
            Phase::Check | Phase::SendEggs(_) => self.unchecked(),
            _ => None,
        };
        if self.policy == Policy::Strict {
            let is_sending = matches!(self.phase, Phase::SendEggs(_) | Phase::SendRuns(_));
            if is_sending || self.links.iter().any(PodLink::awaits_answer) {
                return;
            }
            self.last_asked = (self.last_asked + 1) % self.links.len();
        }
        for index in self.roster().filter(|it| Some(*it) != skipped) {
            let is_due = match self.policy {
                Policy::Strict => index == self.last_asked,
                Policy::Timer => true,
                _ => !self.links[index].awaits_answer(),
            };
            if is_due {
                self.links[index].ask(network);
            }
        }
    }

    fn enter(&mut self, network: &Network, phase: Phase) {
        self.phase = phase;
        self.phase_start = network.now();
    }

    fn act(&mut self, network: &mut Network) {
        let elapsed = network.now() - self.phase_start;
        match self.phase {
            Phase::Check => self.check(network, elapsed),
            _ if elapsed > PHASE_TIMEOUT => self.end_round(network, Message::Abort),
            Phase::SendEggs(sent) => self.send_eggs(network, sent),
            Phase::AwaitReady => self.await_ready(network),
            Phase::IgnoreBadNews if elapsed > SETTLING_TIME => self.send_runs(network, 0),
            Phase::IgnoreBadNews => {}
            Phase::SendRuns(sent) => self.send_runs(network, sent),
            Phase::Fly => {
                let is_running = |it: &usize| self.links[*it].is_in(RunningMission);
                if self.members.iter().all(is_running) || elapsed > SETTLING_TIME {
                    self.end_round(network, Message::Stop { exit_code: 0 });
                }
            }
        }
    }

    fn check(&mut self, network: &mut Network, elapsed: Duration) {
        for index in self.roster() {
            let link = &mut self.links[index];
            if link.known.is_some_and(|it| it.state.can_be_stopped()) {
                link.command(network, Request::Message(Message::Abort));
            }
        }
        if self.has_finished_rounds() || (self.is_mistaken_round() && elapsed < SETTLING_TIME) {
            return;
        }
        let is_fit = |index: &usize| {
            let link = &self.links[*index];
            let has_game = link
                .known
                .is_some_and(|it| it.game == Some(Game::RedPlanet))
                || self.victim_of(Mistake::MixedGames).is_some();
            (link.is_in(WaitingForEgg) && has_game) || self.unchecked() == Some(*index)
        };
        let mut fit = Vec::from_iter(self.roster().filter(is_fit));
        let is_everyone_fit = fit.len() == self.roster().count();
        let sits_out = self.policy == Policy::SitsOut && !self.is_mistaken_round();
        let flies_without_some = sits_out && elapsed > SETTLING_TIME && fit.len() >= 2;
        if !is_everyone_fit && !flies_without_some {
            if elapsed > PHASE_TIMEOUT {
                self.next_round(network);
            }
            return;
        }
        // The pod that is to go unchecked must have flown just before.
        if sits_out && self.planted.is_none() && fit.len() > 2 && network.random.one_in(2) {
            fit.remove(network.random.below(fit.len()));
        }
        let first = network.random.below(fit.len());
        fit.rotate_left(first);
        self.members = fit;
        self.map = network.random.pick(&["canyon", "canyon", "crater"]);
        self.reloads_left = 2;
        self.enter(network, Phase::SendEggs(0));
        self.send_eggs(network, 0);
    }

    fn send_eggs(&mut self, network: &mut Network, sent: usize) {
        let is_strict = self.policy == Policy::Strict;
        if is_strict && sent > 0 {
            let is_alive = |it: usize| self.links[it].is_connected || self.unchecked() == Some(it);
            if !self.members.iter().all(|it| is_alive(*it)) {
                return self.end_round(network, Message::Abort);
            }
            let last = self.members[sent - 1];
            if !self.links[last].has_acknowledged && self.unchecked() != Some(last) {
                return;
            }
        }
        let end = if is_strict {
            sent + 1
        } else {
            self.members.len()
        };
        for position in sent..end {
            self.send_egg(network, self.members[position]);
        }
        if end < self.members.len() {
            return self.enter(network, Phase::SendEggs(end));
        }
        self.enter(network, Phase::AwaitReady);
        // The operator changes their mind, so one pod's Abort may overtake another's egg.
        let is_mistake_near = self
            .planted
            .is_some_and(|it| (self.round..=self.round + 1).contains(&it.round));
        if !is_mistake_near && network.random.one_in(8) {
            self.end_round(network, Message::Abort);
        }
    }

    fn send_egg(&mut self, network: &mut Network, index: usize) {
        let unlisted = self.victim_of(Mistake::UnlistedCockpit);
        let members = self.members.iter().copied();
        let mut pilots =
            Vec::from_iter(members.filter(|it| *it < COCKPITS && Some(*it) != unlisted));
        pilots.extend(self.victim_of(Mistake::ListedTwice));
        // The order of the pilots may differ between the eggs.
        let first = index % pilots.len();
        pilots.rotate_left(first);
        let is_odd = self.victim_of(Mistake::DifferentEggs) == Some(index);
        let map = if is_odd { "glacier" } else { self.map };
        let mut egg = format!("[mission]\0map={map}\0[pilots]\0");
        for pilot in pilots {
            egg += &format!("pilot={}\0", address(self.links[pilot].pod));
        }
        egg += &format!("[test]\0load={}.{}\0", self.links[0].pod, self.round);
        let link = &mut self.links[index];
        link.has_acknowledged = false;
        link.command(network, Request::Egg(egg.into_bytes()));
    }

    fn await_ready(&mut self, network: &mut Network) {
        let links = || self.members.iter().map(|it| &self.links[*it]);
        let is_ready = |link: &PodLink| link.has_acknowledged && link.is_in(WaitingForLaunch);
        let is_early = self.victim_of(Mistake::EarlyRun).is_some() && links().any(is_ready);
        if is_early || links().all(is_ready) {
            return self.launch(network);
        }
        if self.policy == Policy::Strict && links().any(|link| !link.is_connected) {
            return self.end_round(network, Message::Abort);
        }
        let mut members = self.members.iter().copied();
        let Some(failed) = members.find(|it| self.links[*it].is_in(WaitingForEgg)) else {
            return;
        };
        // It loads a pod again only while it knows that all the others have their eggs.
        let is_loaded = |link: &&PodLink| {
            link.has_acknowledged && link.known.is_some_and(|it| it.state.can_be_stopped())
        };
        let failures = links().filter(|link| link.is_in(WaitingForEgg)).count();
        let has_game = self.links[failed]
            .known
            .is_some_and(|it| it.game == Some(Game::RedPlanet));
        if self.policy != Policy::Retries || self.reloads_left == 0 || failures > 1 || !has_game {
            self.end_round(network, Message::Abort);
        } else if links().filter(is_loaded).count() + 1 == self.members.len() {
            self.reloads_left -= 1;
            self.send_egg(network, failed);
        }
    }

    fn launch(&mut self, network: &mut Network) {
        if let Some(victim) = self.victim_of(Mistake::RunAfterBadNews) {
            network.cause(victim, Trouble::Reset);
            return self.enter(network, Phase::IgnoreBadNews);
        }
        if let Some(victim) = self.victim_of(Mistake::StrandedPod) {
            self.forgotten = Some(victim);
            self.members.retain(|it| *it != victim);
            return self.end_round(network, Message::Abort);
        }
        self.send_runs(network, 0);
    }

    fn send_runs(&mut self, network: &mut Network, sent: usize) {
        let is_strict = self.policy == Policy::Strict;
        let end = if is_strict {
            sent + 1
        } else {
            self.members.len()
        };
        for index in &self.members[sent..end] {
            self.links[*index].command(network, Request::Message(Message::Run));
        }
        if end < self.members.len() {
            self.enter(network, Phase::SendRuns(end));
        } else {
            self.enter(network, Phase::Fly);
        }
    }

    fn end_round(&mut self, network: &mut Network, message: Message<'static>) {
        for index in std::mem::take(&mut self.members) {
            self.links[index].command(network, Request::Message(message));
        }
        self.next_round(network);
    }

    fn next_round(&mut self, network: &mut Network) {
        self.tidy_up_mistake(network);
        self.round += 1;
        self.prepare_mistake(network);
        self.enter(network, Phase::Check);
        let note = format!("its console begins round {}", self.round);
        network.site.note(self.links[0].pod, note);
    }

    fn prepare_mistake(&self, network: &mut Network) {
        if let Some(victim) = self.victim_of(Mistake::DeadPilot) {
            network.cause(victim, Trouble::PowerOff);
        }
        if let Some(victim) = self.victim_of(Mistake::MixedGames) {
            network.cause(victim, Trouble::SetGame(v1::Game::Battletech));
        }
    }

    fn tidy_up_mistake(&self, network: &mut Network) {
        // In a lab, a pod that answers within the clocks' error of the egg may not have been dead.
        if let Some(victim) = self.victim_of(Mistake::DeadPilot) {
            network.schedule(SETTLING_TIME, Input::Undo(victim, Trouble::PowerOn));
        }
        if let Some(victim) = self.victim_of(Mistake::MixedGames) {
            network.cause(victim, Trouble::SetGame(v1::Game::RedPlanet));
        }
    }
}
