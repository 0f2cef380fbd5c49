//! Compares what a console has achieved with what it achieves when there is no fault.

use std::collections::BTreeSet;
use std::time::Duration;

use super::conduct::{running_apps, running_count};
use super::{Kind, Span, Symptom, Work, pods_at_the_end};
use crate::api::v1::{self, MissionState};
use crate::client::explore::cases::Cause;
use crate::client::explore::record::{Flight, PodRecord};
use crate::client::testbed::PodIndex;
use crate::model::describe;
use crate::util::format::count;
use crate::util::text::short_list;

/// A pod whose Stop comes this much earlier than the others' was stopped by itself.
const SEPARATE_STOP: Duration = Duration::from_millis(50);

fn completed(pod: &PodRecord) -> usize {
    pod.completed_flights().count()
}

impl Span<'_> {
    /// `failed` gives the kind of symptom for work that was not done.
    pub(super) fn judge_work(&self, failed: fn(Work) -> Kind) -> Vec<Symptom> {
        let mut found = self.judge_missions(failed);
        let has_flown_all = found.is_empty();
        for (index, pod) in self.pods() {
            // A console may sit a faulty pod out, and then owes it nothing.
            let is_sat_out = self.is_faulty(index) && completed(pod) < self.due_flights(index);
            if !is_sat_out {
                found.extend(self.judge_site(index, pod, failed));
            }
            if !is_sat_out && has_flown_all {
                found.extend(self.judge_state(index, pod));
            }
        }
        found
    }

    fn due_flights(&self, pod: PodIndex) -> usize {
        self.baseline.least(pod, completed)
    }

    fn judge_missions(&self, failed: fn(Work) -> Kind) -> Vec<Symptom> {
        let most_due = self.pods().map(|(index, _)| self.due_flights(index)).max();
        let most_due = most_due.unwrap_or(0);
        let most_flown = self
            .pods()
            .map(|(_, pod)| completed(pod))
            .max()
            .unwrap_or(0);
        if most_flown < most_due {
            let due = count(most_due, "mission");
            let pods = pods_at_the_end(&self.seen.record);
            let details = format!("{most_flown} of {due} ran to the end\n{pods}");
            let flights = self.pods().flat_map(|(_, pod)| &pod.flights);
            let failed_flights = flights.filter(|it| !it.is_completed());
            let time = failed_flights.map(|it| it.start_time).min();
            return vec![Symptom::new(failed(Work::Mission), details).at(time)];
        }

        // With pods of two games, a console may choose either.
        let mut causes = self.round.injections.iter().map(|it| it.cause());
        let has_two_games = causes.any(|cause| cause == Cause::OtherGame);
        let may_choose_pods = has_two_games || self.takes_pods_in_turn();
        let mut found = Vec::new();
        for (index, pod) in self.pods() {
            let due = self.due_flights(index);
            if self.is_faulty(index) {
                found.extend(self.pilot_left_behind(index, pod));
            } else if completed(pod) < due && !may_choose_pods {
                let due = count(due, "mission");
                let details = format!("pod {index} ran {} of {due}", completed(pod));
                found.push(Symptom::new(Kind::LeavesOutAHealthyPod, details));
            } else {
                found.extend(self.other_egg(index, pod));
            }
        }
        found
    }

    /// Whether other pods have flown in place of the usual ones, now or with no fault.
    fn takes_pods_in_turn(&self) -> bool {
        let varies = |index| self.baseline.stable(index, completed).is_none();
        let stands_in = |index, pod| self.due_flights(index) == 0 && completed(pod) > 0;
        self.pods()
            .any(|(index, pod)| varies(index) || stands_in(index, pod))
    }

    /// A pod that could answer never launched, and the console treated it like those that did.
    fn pilot_left_behind(&self, index: PodIndex, pod: &PodRecord) -> Option<Symptom> {
        if self.round.unreachable_pods().contains(&index) {
            return None;
        }
        let (other_index, other) = self.pods().find(|(other, _)| !self.is_faulty(*other))?;
        // A console that has flown more often than usual has tried again.
        if completed(other) > self.due_flights(other_index) {
            return None;
        }
        let is_stopped_with_the_others = |own: &Flight| {
            let Some((_, own_end)) = own.end else {
                return false;
            };
            other.completed_flights().any(|flight| {
                let end = flight.end.map(|(_, time)| time);
                let is_same =
                    flight.start_time < own_end && end.is_some_and(|it| it > own.start_time);
                let is_together = end.is_some_and(|it| it < own_end + SEPARATE_STOP);
                is_same && is_together && flight.pilots.contains(&index)
            })
        };
        let mut grounded = pod
            .flights
            .iter()
            .filter(|it| !it.has_flown && !it.is_aborted());
        let flight = grounded.find(|it| is_stopped_with_the_others(it))?;
        let details = format!("pod {index} never launched, and got Stop with the pilots that did");
        Some(Symptom::new(Kind::LeavesAPilotBehind, details).at(Some(flight.start_time)))
    }

    fn other_egg(&self, index: PodIndex, pod: &PodRecord) -> Option<Symptom> {
        let eggs =
            |pod: &PodRecord| Vec::from_iter(pod.completed_flights().map(|it| it.egg.clone()));
        let due = self.baseline.stable(index, eggs)?;
        let flown = eggs(pod);
        let missing = due.iter().find(|egg| !flown.contains(egg))?;
        // A mission that was not flown at all is another symptom.
        if flown.len() < due.len() {
            return None;
        }
        let details = format!(
            "pod {index} ran {}, and never {missing}",
            short_list(&flown)
        );
        Some(Symptom::new(Kind::SendsADifferentEgg, details))
    }

    /// A pod that is left in a mission by mistake is a matter of conduct.
    fn judge_state(&self, index: PodIndex, pod: &PodRecord) -> Option<Symptom> {
        let due = self.baseline.stable(index, settled_state)?;
        let could_not_know =
            self.is_faulty(index) && settled_state(pod) == MissionState::WaitingForEgg;
        if due == MissionState::WaitingForEgg || settled_state(pod) == due || could_not_know {
            return None;
        }
        let details = format!(
            "at the end, pod {index} {}, and not in {due:?}",
            describe::pod(&pod.status)
        );
        Some(Symptom::new(Kind::EndsInTheWrongState, details))
    }

    /// Returns only the first thing that is wrong, since the later steps depend on the earlier ones.
    fn judge_site(
        &self,
        index: PodIndex,
        pod: &PodRecord,
        failed: fn(Work) -> Kind,
    ) -> Option<Symptom> {
        let baseline = self.baseline;
        let symptom = |work, details: String| Some(Symptom::new(failed(work), details));
        if baseline.stable(index, has_key) == Some(true) && !has_key(pod) {
            return symptom(Work::Provisioning, format!("pod {index} has no key"));
        }
        let done = pod.installs_completed;
        let due = baseline.least(index, |it| it.installs_completed);
        if done < due {
            let due = count(due, "install");
            return symptom(
                Work::Install,
                format!("pod {index} completed {done} of {due}"),
            );
        }
        if let Some(due) = baseline.stable(index, apps).filter(|due| *due != apps(pod)) {
            let (has, due) = (list_or_none(&apps(pod)), list_or_none(&due));
            return symptom(
                Work::AppChange,
                format!("the apps of pod {index} are {has}, and not {due}"),
            );
        }
        for app in baseline.stable(index, launched_apps).unwrap_or_default() {
            let runs = |pod: &PodRecord| running_count(&pod.status, &app) > 0;
            let should_run = baseline.stable(index, runs) == Some(true) && !pod.has_lost_power;
            if !runs(pod) && (should_run || !pod.has_launched(&app)) {
                return symptom(
                    Work::AppLaunch,
                    format!("{app} does not run on pod {index}"),
                );
            }
        }
        for app in running_apps(&pod.status) {
            let healthy = baseline.stable(index, |it| running_count(&it.status, app));
            // A console that stays is judged for one press, and an outage may have left the app.
            let is_from_before =
                baseline.habits.is_some() && running_count(&pod.start_status, app) > 0;
            if healthy == Some(0) && !is_from_before {
                let details = format!("at the end, {app} still runs on pod {index}");
                return Some(Symptom::new(Kind::LeavesAnAppRunning, details));
            }
        }
        let now = volume(&pod.status);
        let due = baseline.stable(index, |it| volume(&it.status))?;
        let details = format!("the volume of pod {index} is {now}, and not {due}");
        symptom(Work::VolumeChange, details).filter(|_| now != due)
    }
}

/// The state that the pod is in, or is about to reach by itself.
fn settled_state(pod: &PodRecord) -> MissionState {
    use MissionState::*;
    match pod.status.state() {
        state if pod.status.hung => state,
        LoadingMission => WaitingForLaunch,
        LaunchingMission | ResumingMission => RunningMission,
        Unspecified | EndingMission | AbortingMission => WaitingForEgg,
        state => state,
    }
}

fn has_key(pod: &PodRecord) -> bool {
    let provisioning = pod.status.provisioning.as_ref();
    provisioning.is_some_and(|it| it.provisioned)
}

fn launcher(pod: &PodRecord) -> Option<&v1::Launcher> {
    pod.status.launcher.as_ref()
}

/// Apps are compared by name, since a console may make up a new key each time.
fn apps(pod: &PodRecord) -> Vec<String> {
    let registered = launcher(pod).into_iter().flat_map(|it| &it.apps);
    let mut names = Vec::from_iter(registered.map(|app| app.display_name.clone()));
    names.sort();
    names
}

fn launched_apps(pod: &PodRecord) -> BTreeSet<String> {
    pod.launches.iter().map(|(name, _)| name.clone()).collect()
}

fn volume(status: &v1::Pod) -> f64 {
    status.launcher.as_ref().map_or(0.0, |it| it.volume)
}

fn list_or_none(names: &[String]) -> String {
    if names.is_empty() {
        return "none".to_owned();
    }
    short_list(names)
}
