//! Follows a mission's pods from their eggs to the launch, and judges launch-barrier and
//! none-stranded.

use super::grouping::have_same_egg;
use super::mission::{Arrival, Finding, Load, Mission, Pilot, PilotOwner, Readiness};
use super::pod::Answer;
use super::{Judge, Moment, Rule, story};
use crate::api::v1::{self, MissionState};
use crate::model::ConnectionId;

impl Judge {
    pub(super) fn answered(&mut self, pod: u32, at: Moment, report: &v1::ReportEvent) {
        let state = report.state();
        self.record_mut(pod).answered(Answer {
            uptime: at.uptime,
            state,
            game: report.game(),
        });
        let Some(mission) = self.mission_of(pod) else {
            return;
        };
        let Some(load) = mission.load(pod) else {
            return;
        };
        let readiness = readiness_after(load, state);
        if readiness == load.readiness {
            return;
        }
        let number = mission.number;
        self.missions.change(number, at, |mission| {
            mission.change_load(pod, |load| {
                load.readiness = readiness;
                if readiness == Readiness::Ready {
                    load.first_ready.get_or_insert(at.uptime);
                }
            });
            if state == MissionState::WaitingForLaunch {
                tell_late_answer(mission, pod, at);
            }
        });
    }

    pub(super) fn run_arrived(&mut self, pod: u32, at: Moment, connection: ConnectionId) {
        let Some(mission) = self.mission_of(pod) else {
            return;
        };
        // A Run that finds the pod launched or idle changes nothing, and is only unexpected.
        let Some(load) = mission.load(pod).filter(|it| it.is_waiting()) else {
            return;
        };
        let run = Arrival {
            at,
            sent: self.record(pod).interference.earliest_sending(at.uptime),
        };
        let mut findings = self.judge_run(mission, pod, run);
        // The egg may have overtaken a Run that a fault held on another connection.
        let may_be_older =
            run.sent < load.egg.uptime && connection != self.record(pod).egg_connection;
        if may_be_older {
            let cause = story::held_run(&format!("pod {pod}"));
            findings = Vec::from_iter(findings.into_iter().map(|it| it.doubted(&cause)));
        }
        self.change_load(pod, at, |load| {
            load.is_disturbed |= may_be_older;
            load.first_run.get_or_insert(run);
            load.last_run = Some(run);
        });
        for finding in findings {
            self.report(finding, at);
        }
    }

    fn judge_run(&self, mission: &Mission, pod: u32, run: Arrival) -> Vec<Finding> {
        let rule = Rule::LaunchBarrier;
        let finding = |story| Finding::new(rule, mission.number, pod, run.at.position, story);
        if mission.pilots.is_empty() {
            return vec![finding(String::new()).doubted(&story::unreadable_pilots(&mission.egg))];
        }
        let mut findings = Vec::new();
        // One pilot of each kind is enough, since a mission keeps one finding of each kind.
        let mut seen_kinds = Vec::new();
        for pilot in mission.pilots.iter().filter(|it| {
            !is_known_ready(mission, it, run) && !self.is_ready_again(mission, it, run)
        }) {
            let kind = std::mem::discriminant(&pilot.owner);
            if seen_kinds.contains(&kind) {
                continue;
            }
            seen_kinds.push(kind);
            let mut found = match pilot.why_unjudged() {
                Some(cause) => finding(String::new()).doubted(&cause),
                None => {
                    let mut breach = finding(self.early_run_story(mission, pod, run, pilot));
                    if let PilotOwner::Pod(late_pod) = pilot.owner {
                        breach.late_pod = Some(late_pod);
                    }
                    self.unless_doubtful(breach, mission, pilot)
                }
            };
            found.is_about_other_pilot = pilot.may_be_elsewhere();
            findings.push(found);
        }
        findings
    }

    /// Whether the pilot has loaded the same egg in a later mission. A console may keep a waiting
    /// pod for its next try, which looks like a new mission if it loads all the pilots again.
    fn is_ready_again(&self, mission: &Mission, pilot: &Pilot, run: Arrival) -> bool {
        let PilotOwner::Pod(pod) = pilot.owner else {
            return false;
        };
        self.mission_of(pod).is_some_and(|later| {
            later.number > mission.number
                && have_same_egg(mission, later)
                && is_known_ready(later, pilot, run)
        })
    }

    fn early_run_story(&self, mission: &Mission, pod: u32, run: Arrival, late: &Pilot) -> String {
        let name = late.name();
        let readiness = match late.owner {
            PilotOwner::Pod(late_pod) => mission.load(late_pod).map(|load| load.readiness),
            _ => None,
        };
        let problem = match readiness {
            Some(Readiness::Lost(_)) => {
                format!("after {name} had stopped answering WaitingForLaunch")
            }
            _ => format!("before {name} had answered WaitingForLaunch"),
        };
        let time = mission.time_words(run.at.uptime);
        let what = format!("pod {pod} got Run at {time}, {problem}");
        self.story(mission, Rule::LaunchBarrier, &what, late)
    }

    /// A pod that waits is stranded only if the console never comes back to it. That is certain
    /// once `pod`, which was in the same mission, has been through a whole other one and begins a third.
    pub(super) fn judge_pods_left_behind(&mut self, pod: u32, new_mission: u32, at: Moment) {
        let record = self.record(pod);
        let earlier = record
            .earlier_mission
            .filter(|_| record.mission != Some(new_mission));
        let Some(mission) = earlier.and_then(|number| self.missions.get(number)) else {
            return;
        };
        if !mission.is_open() {
            return;
        }
        let stranded = mission
            .loads
            .iter()
            .filter_map(|load| stranded(mission, load));
        let is_told = |new: &Finding| {
            let mut told = mission
                .findings
                .iter()
                .filter(|it| it.rule == Rule::NoneStranded);
            told.any(|it| it.position_on(new.pod).is_some())
        };
        for mut finding in Vec::from_iter(stranded.filter(|it| !is_told(it))) {
            finding.add_pod(finding.pod, at.position);
            finding.story += &format!(
                ", where pod {} still waited two missions later",
                finding.pod
            );
            self.report(finding, at);
        }
    }
}

/// Returns a breach of none-stranded if the pod waits, and nothing excuses that.
pub(super) fn stranded(mission: &Mission, load: &Load) -> Option<Finding> {
    (load.is_waiting() && !load.is_disturbed).then(|| {
        let story = story::stranded(load.state, mission.number);
        let position = load.last_seen.position;
        Finding::new(
            Rule::NoneStranded,
            mission.number,
            load.pod,
            position,
            story,
        )
    })
}

fn readiness_after(load: &Load, answer: MissionState) -> Readiness {
    use MissionState::{LoadingMission, WaitingForEgg, WaitingForLaunch};
    let has_launched = load.launch.is_some();
    let shows_launch = has_launched && !matches!(answer, WaitingForEgg | LoadingMission);
    match load.readiness {
        _ if answer == WaitingForLaunch || shows_launch => Readiness::Ready,
        // Once the console has sent a ready pod Run, it may finish the launch whatever comes of that pod.
        Readiness::Ready if load.first_run.is_none() => Readiness::Retracted,
        unchanged => unchanged,
    }
}

fn is_known_ready(mission: &Mission, pilot: &Pilot, run: Arrival) -> bool {
    let pod = match pilot.owner {
        PilotOwner::Pod(pod) => pod,
        PilotOwner::Assumed => return true,
        _ => return false,
    };
    let Some(load) = mission.load(pod) else {
        return false;
    };
    let is_delayed = run.sent < run.at.uptime;
    match load.readiness {
        Readiness::Ready | Readiness::Retracted => true,
        Readiness::Lost(since) => is_delayed && since > run.sent,
        // The pod has been loaded again, either after this Run was sent, or after the launch began.
        Readiness::NotYet => {
            let was_sent_before = is_delayed && load.egg.uptime > run.sent;
            load.first_ready.is_some() && (was_sent_before || load.first_run.is_some())
        }
    }
}

/// Adds to the story of an early launch when the pod that was not waited for did answer.
fn tell_late_answer(mission: &mut Mission, pod: u32, at: Moment) {
    let time = mission.time_words(at.uptime);
    for finding in &mut mission.findings {
        if finding.late_pod.take_if(|late| *late == pod).is_some() {
            // The line of the pilot at fault is the second.
            let mut line_ends = finding.story.match_indices('\n');
            if let Some((end, _)) = line_ends.nth(1) {
                let addition = format!("; it answered WaitingForLaunch at {time}");
                finding.story.insert_str(end, &addition);
            }
        }
    }
}
