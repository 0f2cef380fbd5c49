//! Judges one part of a mission by its pilots on other servers.

use std::time::Duration;

use super::pairing::{ClockError, Lab, Owner, Part, TimedLoad, seconds, shared_wait};
use super::{CrossFinding, naming_part};
use crate::api::v1::{self, Game};
use crate::model::judge::{Rule, story};
use crate::util::text::printable;

/// A rule that does not hold, or may not.
enum Problem {
    Broken(String),
    Unknown(String),
}

/// A pilot of another server, in one part.
struct OtherPilot<'a> {
    lab: &'a Lab<'a>,
    part: &'a Part<'a>,
    owner: Owner<'a>,
    name: String,
    clock_error: ClockError,
}

/// The findings on one part. It keeps one breach and one doubt for each rule.
struct Findings<'a> {
    lab: &'a Lab<'a>,
    part: &'a Part<'a>,
    /// The name of the whole mission, such as bay1/3.
    mission_name: String,
    /// The time of the whole mission's first egg.
    mission_start: f64,
    list: Vec<CrossFinding>,
}

impl Lab<'_> {
    /// `all_parts` are those of the same mission, the earliest first.
    pub fn judge(
        &self,
        part: &Part,
        all_parts: &[&Part],
        limit: Option<Duration>,
    ) -> Vec<CrossFinding> {
        let named = naming_part(all_parts);
        let server = &self.servers[named.server_index].name;
        let mut findings = Findings {
            lab: self,
            part,
            mission_name: format!("{server}/{}", named.mission.number),
            mission_start: all_parts[0].start,
            list: Vec::new(),
        };
        let own_pilots = part.mission.pilots.iter().filter(|it| it.pod != 0);
        let own_pilots = own_pilots.map(|it| (self.pod_name(part.server_index, it.pod), it.game()));
        let mut games = Vec::from_iter(own_pilots);
        let has_own_mixture = story::mixed_games(&games).is_some();
        let mut is_each_game_certain = true;
        for listed in part.other_pilots() {
            let owner = self.owner(part, listed);
            let may_have_existed = |it: &Owner| {
                self.added(it) <= part.start + self.clock_error(part, it.server_index).most
            };
            let Some(owner) = owner.filter(may_have_existed) else {
                findings.add_unowned(listed, owner.is_some(), limit);
                continue;
            };
            let pilot = OtherPilot {
                lab: self,
                part,
                owner,
                name: self.pod_name(owner.server_index, owner.evidence.pod),
                clock_error: self.clock_error(part, owner.server_index),
            };
            let not_idle = pilot.not_idle();
            // If the pilot's check cannot be found, its game and its egg are unknown too.
            if let Some(Problem::Unknown(cause)) = &not_idle {
                for rule in [Rule::OneGame, Rule::OneEgg] {
                    findings.add_for_eggs(rule, Some(Problem::Unknown(cause.clone())));
                }
            }
            findings.add_for_eggs(Rule::LivePilots, not_idle);
            findings.add_for_eggs(Rule::OneEgg, pilot.other_egg());
            if let Some(limit) = limit {
                findings.add_for_eggs(Rule::CheckedWithin(limit), pilot.stale_answer(limit));
            }
            findings.add_early_runs(&pilot);
            let game = pilot.game(pilot.clock_error.tolerance);
            is_each_game_certain &= game == pilot.game(pilot.clock_error.most);
            games.push((pilot.name, game));
        }
        if let Some((_, what)) = story::mixed_games(&games).filter(|_| !has_own_mixture) {
            let problem = if is_each_game_certain {
                Problem::Broken(what)
            } else {
                Problem::Unknown(format!(
                    "the servers' clocks are too far apart to be sure that {what}"
                ))
            };
            findings.add_for_eggs(Rule::OneGame, Some(problem));
        }
        findings.list
    }

    fn pod_name(&self, server_index: usize, pod: u32) -> String {
        format!("pod {}/{pod}", printable(&self.servers[server_index].name))
    }
}

impl Findings<'_> {
    /// Adds the findings about a pilot whose address no server had when the egg came.
    fn add_unowned(
        &mut self,
        pilot: &v1::MissionPilot,
        has_later_owner: bool,
        limit: Option<Duration>,
    ) {
        let lab = self.lab;
        let address = printable(&pilot.address);
        let mut indexes = 0..lab.servers.len();
        let restarted = indexes.find(|index| lab.origin(*index) > self.part.start);
        let restarted = restarted.map(|index| &lab.servers[index].name);
        let named = Some(&pilot.server).filter(|name| !name.is_empty());
        let possible_owner = named.or(lab.missing_servers.first()).or(restarted);
        let problem = |what: String| match possible_owner {
            Some(server) => Problem::Unknown(format!(
                "{address} may be a pod of {}, which did not answer or has restarted",
                printable(server)
            )),
            None if has_later_owner => Problem::Broken(format!("{what}; a pod got it only later")),
            None => Problem::Broken(what),
        };
        let what = format!(
            "the egg names {address}, which is no pod of these servers, and not in assumed-peers"
        );
        let mut rules = vec![Rule::LivePilots];
        rules.extend(limit.map(Rule::CheckedWithin));
        if possible_owner.is_some() {
            rules.extend([Rule::OneGame, Rule::OneEgg]);
        }
        for rule in rules {
            self.add_for_eggs(rule, Some(problem(what.clone())));
        }
        for load in &self.part.loads {
            for run in &load.evidence.runs {
                let what = format!(
                    "{}, before {address} had answered WaitingForLaunch",
                    self.run_words(load, run)
                );
                self.add_for_run(problem(what), load, run);
            }
        }
    }

    fn run_words(&self, load: &TimedLoad, run: &v1::RunEvidence) -> String {
        let pod = self.lab.pod_name(self.part.server_index, load.pod.pod);
        let time = story::seconds(load.time(run.uptime) - self.mission_start);
        format!("{pod} got Run at {time}")
    }

    fn add_early_runs(&mut self, pilot: &OtherPilot) {
        let nearest = pilot.counterparts(pilot.clock_error.tolerance);
        for load in &self.part.loads {
            for run in &load.evidence.runs {
                let arrival = load.time(run.uptime);
                let sending = load.time(run.sent_uptime);
                let was_ready = |other: &TimedLoad, slack: f64| {
                    other.time(other.evidence.ready_uptime) <= arrival + slack
                        && other.time(other.evidence.unready_uptime) > sending - slack
                };
                if nearest
                    .iter()
                    .any(|it| was_ready(it, pilot.clock_error.tolerance))
                {
                    continue;
                }
                // A wider error brings in other loads, which must not hide one with a differing egg.
                let holds = |slack| {
                    let mut loads = self.lab.concurrent_loads(self.part, pilot.owner, slack);
                    loads.retain(|it| shared_wait(self.part, it) > -slack);
                    loads.extend(pilot.counterparts(slack));
                    loads.iter().any(|it| was_ready(it, slack))
                };
                let name = &pilot.name;
                let ready = nearest
                    .first()
                    .map_or(f64::INFINITY, |it| it.time(it.evidence.ready_uptime));
                let run_words = self.run_words(load, run);
                let mut what = if ready <= arrival {
                    format!("{run_words}, after {name} had stopped answering WaitingForLaunch")
                } else {
                    format!("{run_words}, before {name} had answered WaitingForLaunch")
                };
                if ready > arrival && ready.is_finite() {
                    what += &format!(" at {}", story::seconds(ready - self.mission_start));
                }
                if let Some(problem) = pilot.problem(holds, what) {
                    self.add_for_run(problem, load, run);
                }
            }
        }
    }

    /// Adds a finding of launch-barrier, which is a doubt if the Run may be older than the egg.
    fn add_for_run(&mut self, mut problem: Problem, load: &TimedLoad, run: &v1::RunEvidence) {
        if load.evidence.disturbed && load.time(run.sent_uptime) < load.egg() {
            let pod = self.lab.pod_name(self.part.server_index, load.pod.pod);
            problem = Problem::Unknown(story::held_run(&pod));
        }
        self.add(Rule::LaunchBarrier, problem, load.pod.pod, &run.cursor);
    }

    /// Adds a finding about the mission as a whole, on each of the part's pods.
    fn add_for_eggs(&mut self, rule: Rule, problem: Option<Problem>) {
        let mut loads = Vec::from_iter(&self.part.loads);
        loads.sort_by(|a, b| a.egg().total_cmp(&b.egg()));
        let (Some(problem), Some(first)) = (problem, loads.first()) else {
            return;
        };
        let finding = self.add(rule, problem, first.pod.pod, &first.pod.egg_cursor);
        for load in loads {
            add_pod(finding, load.pod.pod, &load.pod.egg_cursor);
        }
    }

    fn add(&mut self, rule: Rule, problem: Problem, pod: u32, cursor: &str) -> &mut CrossFinding {
        let is_certain = matches!(problem, Problem::Broken(_));
        let is_same =
            |it: &CrossFinding| it.breach.rule == rule.name() && it.is_certain == is_certain;
        let index = self.list.iter().position(is_same).unwrap_or_else(|| {
            let name = printable(&self.mission_name);
            let story = match problem {
                Problem::Broken(what) if rule == Rule::LaunchBarrier => {
                    rule.broken(&what) + &story::mission_line(name)
                }
                Problem::Broken(what) => format!("{}\n  in mission {name}", rule.broken(&what)),
                Problem::Unknown(cause) => rule.cannot_tell(&cause),
            };
            self.list.push(CrossFinding {
                server_index: self.part.server_index,
                is_certain,
                breach: v1::Breach {
                    rule: rule.name().to_owned(),
                    pod,
                    cursor: cursor.to_owned(),
                    story,
                    mission: self.part.mission.number,
                    server: self.lab.servers[self.part.server_index].name.clone(),
                    ..Default::default()
                },
                cursors: Vec::new(),
            });
            self.list.len() - 1
        });
        add_pod(&mut self.list[index], pod, cursor);
        &mut self.list[index]
    }
}

fn add_pod(finding: &mut CrossFinding, pod: u32, cursor: &str) {
    finding.cursors.retain(|(known, _)| *known != pod);
    finding.cursors.push((pod, cursor.to_owned()));
    if let Err(index) = finding.breach.pod_numbers.binary_search(&pod) {
        finding.breach.pod_numbers.insert(index, pod);
    }
}

impl<'a> OtherPilot<'a> {
    fn counterparts(&self, slack: f64) -> Vec<TimedLoad<'a>> {
        self.lab.counterparts(self.part, self.owner, slack)
    }

    /// Returns the pilot as its own server has it, in the part of one of its loads.
    fn own_entry(&self, load: &TimedLoad) -> Option<&'a v1::MissionPilot> {
        let mut pilots = self.lab.parts[load.part_index].mission.pilots.iter();
        pilots.find(|it| it.pod == self.owner.evidence.pod)
    }

    /// Judges a question whose answer depends on the clocks. `holds` says whether the rule holds if
    /// their error may be as large as its argument.
    fn problem(&self, holds: impl Fn(f64) -> bool, what: String) -> Option<Problem> {
        let error = self.clock_error;
        if holds(error.tolerance) {
            return None;
        }
        if let Some(cause) = self.missing_evidence() {
            return Some(Problem::Unknown(cause));
        }
        let within = format!("{:.3}ms", error.most * 1e3);
        if holds(error.most) {
            return Some(Problem::Unknown(format!(
                "the servers' clocks are matched only to within {within}, and as measured {what}"
            )));
        }
        let note = format!("\n  the servers' clocks were matched to within {within}");
        Some(Problem::Broken(what + &note))
    }

    /// Says why the pilot's server may not have all that the console knew of it, if that is so.
    fn missing_evidence(&self) -> Option<String> {
        let name = &self.name;
        let origin = self.lab.origin(self.owner.server_index);
        let dropped = self.lab.servers[self.owner.server_index]
            .evidence
            .dropped_uptime;
        let earliest = self.part.first_sending() - self.clock_error.most;
        if dropped.is_some_and(|it| origin + seconds(it) >= earliest) {
            return Some(format!(
                "the missions of {name} at that time are no longer kept (limits.mission-history)"
            ));
        }
        let other_loads = self.counterparts(self.clock_error.most);
        let forgotten = self.owner.evidence.forgotten_uptime;
        if other_loads.is_empty() && forgotten.is_some_and(|it| origin + seconds(it) >= earliest) {
            return Some(format!(
                "{name} got no egg, and its answers at that time are no longer kept"
            ));
        }
        let mut loads = self.part.loads.iter().chain(&other_loads);
        let is_garbled = loads.any(|load| load.evidence.garbled);
        is_garbled
            .then(|| "a fault has damaged bytes of this mission, or events are missing".to_owned())
    }

    /// Returns the game of each answer by which the console may have known the pilot to be idle.
    fn idle_games(&self, slack: f64) -> Vec<Game> {
        let loads = self.counterparts(slack);
        let entries = loads.iter().filter_map(|load| self.own_entry(load));
        let entries = Vec::from_iter(entries);
        if !entries.is_empty() {
            let idle = entries.into_iter().filter(|it| it.known_idle);
            return idle.map(v1::MissionPilot::game).collect();
        }
        let origin = self.lab.origin(self.owner.server_index);
        let time = |uptime: Option<_>| uptime.map_or(f64::INFINITY, |it| origin + seconds(it));
        let spans = self.owner.evidence.idle.iter().filter(|span| {
            time(span.start_uptime) <= self.part.start + slack
                && time(span.end_uptime) > self.part.first_sending() - slack
        });
        let mut games = Vec::from_iter(spans.map(v1::IdleEvidence::game));
        // A pod whose own egg does not list it was judged by no server, and one-egg reports that.
        games.extend((games.is_empty() && !loads.is_empty()).then_some(Game::Unspecified));
        games
    }

    /// The game is unspecified if it is unknown, or was not the same in each of those answers.
    fn game(&self, slack: f64) -> Game {
        let games = self.idle_games(slack).into_iter();
        let game = games.reduce(|a, b| if a == b { a } else { Game::Unspecified });
        game.unwrap_or_default()
    }

    fn not_idle(&self) -> Option<Problem> {
        let what = format!("the egg names {}, which {}", self.name, story::NOT_IDLE);
        let problem = self.problem(|slack| !self.idle_games(slack).is_empty(), what)?;
        let is_delayed = self.part.first_sending() < self.part.start;
        let is_held = is_delayed && self.part.loads.iter().any(|it| it.evidence.disturbed);
        // A pilot's held egg can come after the console has given it up, and has seen the pilot idle.
        let was_held = |load: &TimedLoad| {
            let evidence = load.evidence;
            evidence.disturbed && evidence.egg_sent_uptime != evidence.egg_uptime && !load.pod.flew
        };
        let loads = self
            .lab
            .concurrent_loads(self.part, self.owner, self.clock_error.most);
        if is_held || loads.iter().any(was_held) {
            return Some(Problem::Unknown(
                "a fault has held an egg for an unknown time".to_owned(),
            ));
        }
        Some(problem)
    }

    fn other_egg(&self) -> Option<Problem> {
        let nearest = *self.counterparts(self.clock_error.tolerance).first()?;
        let difference = self.part.difference(&self.lab.parts[nearest.part_index])?;
        let own_pod = self.part.loads.first()?.pod.pod;
        let own_name = self.lab.pod_name(self.part.server_index, own_pod);
        let holds = |slack: f64| {
            self.counterparts(slack).iter().all(|load| {
                let is_same = self
                    .part
                    .difference(&self.lab.parts[load.part_index])
                    .is_none();
                is_same || shared_wait(self.part, load) <= slack
            })
        };
        self.problem(
            holds,
            story::different_eggs(&difference, &own_name, &self.name),
        )
    }

    fn stale_answer(&self, limit: Duration) -> Option<Problem> {
        let staleness = |load: &TimedLoad| {
            let age = self
                .own_entry(load)?
                .answer_age
                .and_then(|it| it.try_into().ok());
            story::stale_answer(&self.name, age, limit)
        };
        let Some(nearest) = self
            .counterparts(self.clock_error.tolerance)
            .first()
            .copied()
        else {
            let cause = format!(
                "{} got no egg, and its answers were timed on another server",
                self.name
            );
            return Some(Problem::Unknown(cause));
        };
        let holds = |slack| {
            self.counterparts(slack)
                .iter()
                .any(|it| staleness(it).is_none())
        };
        self.problem(holds, staleness(&nearest)?)
    }
}
