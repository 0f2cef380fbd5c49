//! Adds an egg to its mission, and judges it by live-pilots, one-game and one-egg.

use std::time::{Duration, SystemTime};

use super::grouping::difference;
use super::mission::{Arrival, Finding, Load, Mission, Pilot, PilotOwner, Readiness};
use super::{Judge, Moment, Rule, story};
use crate::api::v1::{self, MissionState, Role};
use crate::model::pilot_address;

/// These rules are about a mission as a whole, so they are broken on every pod that gets its egg.
const EGG_RULES: [Rule; 3] = [Rule::LivePilots, Rule::OneGame, Rule::OneEgg];

impl Judge {
    pub(super) fn egg_arrived(
        &mut self,
        pod: u32,
        at: Moment,
        time: SystemTime,
        egg: &v1::EggEvent,
    ) {
        let number = self.mission_to_join(pod, at, egg).unwrap_or_else(|| {
            let number = self.missions.next_number();
            let summary = egg.summary.clone().unwrap_or_default();
            self.missions.add(Mission::new(number, at, time, summary));
            number
        });
        let arrival = Arrival {
            at,
            sent: self.record(pod).interference.earliest_sending(at.uptime),
        };
        let Some(mission) = self.missions.get(number) else {
            return;
        };
        let first_new_pilot = mission.pilots.len();
        let is_first_egg = mission.loads.is_empty();
        let is_new = |it: &&v1::EggPilot| {
            is_first_egg
                || !mission
                    .pilots
                    .iter()
                    .any(|known| *known.address == it.address)
        };
        let new_pilots = egg.pilots.iter().filter(is_new);
        let new_pilots = Vec::from_iter(new_pilots.map(|listed| {
            let mut pilot = self.new_pilot(listed, arrival);
            if pilot.idle_game.is_none() {
                pilot.idle_game = self.idle_game_at_own_egg(listed.pod, pod, egg);
            }
            pilot
        }));
        // A console that has ended a pod's load must see it idle before it loads that pod again.
        let is_blind_reload = mission.load(pod).is_some_and(Load::was_ended_by_console)
            && self
                .record(pod)
                .idle_game(arrival.sent, at.uptime)
                .is_none();

        self.add_egg(number, pod, arrival, egg, new_pilots);
        for finding in self.judge_egg(number, pod, at, egg, first_new_pilot, is_blind_reload) {
            self.report(finding, at);
        }
        self.judge_pods_left_behind(pod, number, at);
        self.enter_mission(pod, number, at, first_new_pilot);
    }

    fn new_pilot(&self, listed: &v1::EggPilot, egg: Arrival) -> Pilot {
        let owner = self.owner_of(listed);
        let record = match owner {
            PilotOwner::Pod(pod) => self.pods.get(&pod),
            _ => None,
        };
        Pilot {
            address: listed.address.as_str().into(),
            idle_game: record.and_then(|it| it.idle_game(egg.sent, egg.at.uptime)),
            answer_age: answer_age(listed),
            segment_start: record.map_or(0, |it| it.segment_start),
            owner,
        }
    }

    /// The pilot's egg of this same load may have been counted in an earlier mission that lacked it.
    /// If so, this returns the game that the console knew when that egg came.
    fn idle_game_at_own_egg(&self, pilot: u32, pod: u32, egg: &v1::EggEvent) -> Option<v1::Game> {
        let mission = self.mission_of(pilot)?;
        let load = mission.load(pilot)?;
        let own_check = self.record(pod).open_idle_span()?;
        let last_span = self.record(pilot).idle_spans.back()?;
        let is_of_this_load = own_check.start < load.egg.uptime
            && last_span.end == Some(load.egg.uptime)
            && load.launch.is_none()
            && difference(mission, egg).is_none();
        is_of_this_load.then_some(last_span.game)
    }

    /// Returns the pod, or else the pilot, if a fault has held its egg for an unknown time. A pilot's
    /// held egg can come after the console has given it up, and has seen the pilot idle.
    fn pod_with_held_egg(&self, pod: u32, pilot: &Pilot, at: Moment) -> Option<u32> {
        if self.record(pod).interference.holds_bytes(at.uptime) {
            return Some(pod);
        }
        let PilotOwner::Pod(pilot) = pilot.owner else {
            return None;
        };
        let load = self.mission_of(pilot)?.load(pilot)?;
        let was_late = load.first_egg.sent < load.first_egg.at.uptime;
        (was_late && load.is_disturbed && load.launch.is_none()).then_some(pilot)
    }

    fn owner_of(&self, listed: &v1::EggPilot) -> PilotOwner {
        if listed.assumed {
            return PilotOwner::Assumed;
        }
        if listed.pod != 0 {
            return PilotOwner::Pod(listed.pod);
        }
        if listed.ambiguous {
            return PilotOwner::Ambiguous;
        }
        let Some((address, _)) = pilot_address(&listed.address) else {
            return PilotOwner::NoAddress;
        };
        if !listed.other_server.is_empty() {
            return PilotOwner::OtherServer(listed.other_server.as_str().into());
        }
        // To a console, a pod that has been removed is like one that has lost its power.
        let address = address.to_string();
        let mut removed = self.removed_pods.iter().rev();
        let removed =
            removed.find(|pod| self.pods.get(pod).is_some_and(|it| it.address == address));
        removed.map_or(PilotOwner::Nobody, |pod| PilotOwner::Pod(*pod))
    }

    fn add_egg(
        &mut self,
        number: u32,
        pod: u32,
        arrival: Arrival,
        egg: &v1::EggEvent,
        new_pilots: Vec<Pilot>,
    ) {
        let at = arrival.at;
        let record = self.record(pod);
        let load = Load {
            pod,
            role: record.role,
            state: MissionState::LoadingMission,
            segment_start: record.segment_start,
            first_egg: arrival,
            egg: at,
            first_ready: None,
            readiness: Readiness::NotYet,
            first_run: None,
            last_run: None,
            launch: None,
            flight_position: None,
            end: None,
            left: None,
            last_seen: at,
            previous_flight_end: record.last_flight_end,
            is_disturbed: record.interference.blocks_console(at.uptime),
            is_garbled: record.doubt_since(at.position).is_some(),
        };
        let own_entry = egg.pilots.iter().find(|it| it.pod == pod);
        self.missions.change(number, at, |mission| {
            mission.pilots.reserve_exact(new_pilots.len());
            mission.pilots.extend(new_pilots);
            for finding in &mut mission.findings {
                if EGG_RULES.contains(&finding.rule) {
                    finding.add_pod(pod, at.position);
                }
            }
            if mission.load(pod).is_some() {
                return mission.change_load(pod, |earlier| *earlier = reloaded(earlier, load));
            }
            mission.add_load(load);
            let mut pilots = mission.pilots.iter_mut();
            if let Some(pilot) = pilots.find(|it| it.owner == PilotOwner::Pod(pod)) {
                pilot.answer_age = own_entry.map_or(pilot.answer_age, answer_age);
            }
        });
    }

    /// Updates the records of the pod, and of the pilots that its egg is the first to name.
    fn enter_mission(&mut self, pod: u32, number: u32, at: Moment, first_new_pilot: usize) {
        let Some(mission) = self.missions.get(number) else {
            return;
        };
        for pilot in &mission.pilots[first_new_pilot..] {
            if let PilotOwner::Pod(named) = pilot.owner {
                self.pods.entry(named).or_default().expected_by = Some(number);
            }
        }
        let record = self.pods.entry(pod).or_default();
        record.end_idle(at.uptime);
        record.expected_by = None;
        if record.mission != Some(number) {
            record.earlier_mission = record.mission.replace(number);
        }
        if mission.is_broken() {
            record.protect_events(record.segment_start + 1..=u64::MAX, number);
        }
    }

    fn judge_egg(
        &self,
        number: u32,
        pod: u32,
        at: Moment,
        egg: &v1::EggEvent,
        first_new_pilot: usize,
        is_blind_reload: bool,
    ) -> Vec<Finding> {
        let Some(mission) = self.missions.get(number) else {
            return Vec::new();
        };
        let finding = |rule: Rule, story: String| {
            let mut finding = Finding::new(rule, number, pod, at.position, story);
            for load in &mission.loads {
                finding.add_pod(load.pod, at.position);
            }
            finding
        };
        let doubt = |rule: Rule, cause: &str| finding(rule, String::new()).doubted(cause);
        if egg.pilots.is_empty() {
            let cause = story::unreadable_pilots(&egg.summary.clone().unwrap_or_default());
            return Vec::from(EGG_RULES.map(|rule| doubt(rule, &cause)));
        }
        let breach = |rule: Rule, what: &str, culprit: &Pilot| {
            let mut breach = finding(rule, self.story(mission, rule, what, culprit));
            breach.is_about_other_pilot = culprit.may_be_elsewhere();
            self.unless_doubtful(breach, mission, culprit)
        };

        let mut findings = Vec::new();
        let new_pilots = &mission.pilots[first_new_pilot..];
        let reloaded = mission
            .local_pilots()
            .filter(|(own, _)| is_blind_reload && *own == pod);
        let not_idle = new_pilots.iter().filter(|it| it.idle_game.is_none());
        // One pilot of each kind is enough, since a mission keeps one finding of each kind.
        let mut seen_kinds = Vec::new();
        for pilot in not_idle.chain(reloaded.map(|(_, pilot)| pilot)) {
            let kind = std::mem::discriminant(&pilot.owner);
            if pilot.owner == PilotOwner::Assumed || seen_kinds.contains(&kind) {
                continue;
            }
            seen_kinds.push(kind);
            if let Some(cause) = pilot.why_unjudged() {
                findings.extend(EGG_RULES.map(|rule| Finding {
                    is_about_other_pilot: pilot.may_be_elsewhere(),
                    ..doubt(rule, &cause)
                }));
                continue;
            }
            let problem = match pilot.owner {
                PilotOwner::Nobody => "is no pod of this server, and not in assumed-peers",
                _ => story::NOT_IDLE,
            };
            let what = format!("the egg names {}, which {problem}", pilot.name());
            let mut dead_pilot = breach(Rule::LivePilots, &what, pilot);
            if let Some(pod) = self.pod_with_held_egg(pod, pilot, at) {
                let cause = format!("a fault has held the egg of pod {pod} for an unknown time");
                dead_pilot = dead_pilot.doubted(&cause);
            }
            findings.push(dead_pilot);
        }
        if !new_pilots.is_empty() {
            let game_of = |it: &Pilot| (it.name(), it.idle_game.unwrap_or_default());
            let games = Vec::from_iter(mission.pilots.iter().map(game_of));
            if let Some((odd, what)) = story::mixed_games(&games) {
                findings.push(breach(Rule::OneGame, &what, &mission.pilots[odd]));
            }
        }
        if let Some(what) = self.flaw_of_egg(mission, pod, egg) {
            let story = format!("{}\n  in mission {number}", Rule::OneEgg.broken(&what));
            let flaw = finding(Rule::OneEgg, story);
            findings.push(match mission.loads.iter().find(|it| it.is_garbled) {
                Some(load) => flaw.doubted(&format!("the egg of pod {} may be damaged", load.pod)),
                None => flaw,
            });
        }
        findings
    }

    /// Says how the egg breaks one-egg, if it does.
    fn flaw_of_egg(&self, mission: &Mission, pod: u32, egg: &v1::EggEvent) -> Option<String> {
        if let Some(difference) = difference(mission, egg) {
            let loads = mission.loads.iter();
            let first = loads.min_by_key(|load| load.first_egg.at.position)?.pod;
            let names = [first, pod].map(|pod| format!("pod {pod}"));
            return Some(story::different_eggs(&difference, &names[0], &names[1]));
        }
        // Later eggs are like the first, so only that one can be the first to list a pilot twice.
        if mission.loads.len() == 1 {
            let is_judged = |pilot: &&Pilot| pilot.owner != PilotOwner::Ambiguous;
            let pilots = Vec::from_iter(mission.pilots.iter().filter(is_judged));
            for (index, pilot) in pilots.iter().enumerate() {
                let is_same = |other: &&Pilot| match pilot.owner {
                    PilotOwner::Pod(_) => other.owner == pilot.owner,
                    _ => other.address == pilot.address,
                };
                if pilots[..index].iter().any(is_same) {
                    return Some(format!("the egg lists {} twice", pilot.name()));
                }
            }
        }
        let may_be_listed = egg.pilots.iter().any(|it| it.pod == pod)
            || mission
                .pilots
                .iter()
                .any(|pilot| matches!(pilot.owner, PilotOwner::Ambiguous | PilotOwner::NoAddress));
        let is_cockpit = matches!(self.record(pod).role, Role::Game | Role::Unspecified);
        (is_cockpit && !may_be_listed)
            .then(|| format!("pod {pod} got an egg that does not list it, and its role is game"))
    }

    /// Turns a breach into a doubt if the events of its pod, or of the pilot at fault, may not tell
    /// what the console sent and saw.
    pub(super) fn unless_doubtful(
        &self,
        breach: Finding,
        mission: &Mission,
        culprit: &Pilot,
    ) -> Finding {
        let mut pods = vec![breach.pod];
        if let PilotOwner::Pod(pod) = culprit.owner {
            pods.push(pod);
        }
        for pod in pods {
            let record = self.pods.get(&pod);
            if let Some(cause) = record.and_then(|it| it.doubt_since(mission.start.position)) {
                return breach.doubted(&format!("on pod {pod}, {cause}"));
            }
        }
        breach
    }
}

fn answer_age(pilot: &v1::EggPilot) -> Option<Duration> {
    pilot.answer_age.and_then(|age| age.try_into().ok())
}

/// Returns the record of a pod that has been loaded again in the same mission.
fn reloaded(earlier: &Load, new: Load) -> Load {
    Load {
        segment_start: earlier.segment_start,
        first_egg: earlier.first_egg,
        first_ready: earlier.first_ready,
        first_run: earlier.first_run,
        last_run: earlier.last_run,
        flight_position: earlier.flight_position,
        previous_flight_end: earlier.previous_flight_end,
        is_garbled: earlier.is_garbled || new.is_garbled,
        ..new
    }
}
