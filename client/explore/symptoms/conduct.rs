//! What a console must never do, whether its work succeeds or not.

use super::kind::UNREPEATABLE;
use super::{Kind, Span, Symptom};
use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Link, MissionState, MungaMessage};
use crate::client::explore::cases::{Class, Injection};
use crate::client::explore::record::{LastInstall, PodRecord};
use crate::client::testbed::attach::is_in_a_mission;
use crate::model::describe;
use crate::model::judge::Rule;
use crate::util::format::duration;

impl Span<'_> {
    /// `could_clean_up` is false for a command that was killed or died.
    pub(super) fn judge_conduct(&self, could_clean_up: bool) -> Vec<Symptom> {
        let mut found = Vec::new();
        if self.round.class() != Class::Lie {
            found.extend(self.broken_rules(could_clean_up));
            found.extend(self.refused_commands());
            found.extend(self.nonsense());
            found.extend(self.dead_pilot());
            found.extend(self.apps_launched_twice());
            found.extend(self.uses_of_failed_installs());
        }
        if could_clean_up {
            found.extend(self.pods_left_in_a_mission());
        }
        found.extend(self.excess_traffic());
        found
    }

    fn broken_rules(&self, could_clean_up: bool) -> Vec<Symptom> {
        let kinds = Kind::all();
        let mut found = Vec::new();
        for (pod, breach) in &self.seen.breaches {
            let is_its_rule =
                |it: &&Kind| matches!(it, Kind::BreaksRule(rule) if rule.name() == breach.rule);
            let Some(&kind) = kinds.iter().find(is_its_rule) else {
                continue;
            };
            if could_clean_up || kind != Kind::BreaksRule(Rule::NoneStranded) {
                found.push(Symptom {
                    mission: Some(breach.mission).filter(|number| *number > 0),
                    ..Symptom::new(kind, format!("{pod}: {}", breach.story))
                });
            }
        }
        found
    }

    fn refused_commands(&self) -> Vec<Symptom> {
        let mut found = Vec::new();
        for (index, pod) in self.pods() {
            for refused in &pod.refused_commands {
                let message = refused.message;
                let is_egg = message == MungaMessage::EggFile;
                let kind = if is_egg && refused.state == MissionState::WaitingForEgg {
                    // The pod has lost an earlier chunk, which the console cannot know.
                    continue;
                } else if refused.is_repeated && UNREPEATABLE.contains(&message) {
                    Kind::Repeats(message)
                } else if is_egg {
                    Kind::LoadsABusyPod
                } else {
                    continue;
                };
                let state = refused.state;
                let details = format!("pod {index} got {message:?} in {state:?}, and refused it");
                found.push(Symptom::new(kind, details).at(Some(refused.time)));
            }
        }
        found
    }

    /// What a pod cannot use, though no fault has touched it on its way.
    fn nonsense(&self) -> Vec<Symptom> {
        let loses_chunks =
            |it: &Injection| matches!(it.effect(), Some(Effect::Ignore(_) | Effect::Hang(_)));
        let may_lack_chunks = self.round.pods_with(loses_chunks);
        let mut found = Vec::new();
        for (index, pod) in self.pods() {
            if let Some((cause, time)) = pod
                .broken_egg
                .as_ref()
                .filter(|_| !may_lack_chunks.contains(&index))
            {
                let details = format!("pod {index} threw an egg away: {cause}");
                found.push(Symptom::new(Kind::SendsABrokenEgg, details).at(Some(*time)));
            }
            if pod.has_met_a_wrong_key && !self.baseline.ever(index, |it| it.has_met_a_wrong_key) {
                let details = format!("the launcher of pod {index} got a wrong proof of its key");
                found.push(Symptom::new(Kind::SendsAWrongKey, details));
            }
        }
        found
    }

    /// The rules let a dead pod's last answer stand, but a console that polls has had time to notice.
    fn dead_pilot(&self) -> Option<Symptom> {
        self.baseline.habits.as_ref()?.interval_on(Link::Munga)?;
        let pilot = self.seen.record.dead_pilot.as_ref()?;
        if pilot.downtime <= self.baseline.limits.polled_within(Link::Munga) {
            return None;
        }
        let downtime = duration(pilot.downtime);
        let details = format!(
            "an egg named pod {}, whose game had been down for {downtime}",
            pilot.pod
        );
        Some(Symptom::new(Kind::LoadsADeadPod, details).at(Some(pilot.time)))
    }

    fn apps_launched_twice(&self) -> Vec<Symptom> {
        // A console that has just started need not know of the apps that its predecessor launched.
        if self.round.restart_console {
            return Vec::new();
        }
        let mut found = Vec::new();
        for (index, pod) in self.pods() {
            for app in running_apps(&pod.status) {
                let now = running_count(&pod.status, app);
                let healthy = self
                    .baseline
                    .stable(index, |it| running_count(&it.status, app));
                let allowed =
                    healthy.map(|it| it.max(1).max(running_count(&pod.start_status, app)));
                if pod.has_launched(app) && allowed.is_some_and(|allowed| now > allowed) {
                    let details = format!("at the end, {app} runs {now} times on pod {index}");
                    found.push(Symptom::new(Kind::LaunchesAnAppTwice, details));
                }
            }
        }
        found
    }

    /// A console may go on with other apps after an install has failed, but not with all of them.
    fn uses_of_failed_installs(&self) -> Vec<Symptom> {
        let registrations = |pod: &PodRecord| pod.registrations.clone();
        let launches = |pod: &PodRecord| Vec::from_iter(pod.launches.iter().map(|it| it.1));
        let mut found = Vec::new();
        for (index, pod) in self.pods() {
            let ignores_the_install = |uses: fn(&PodRecord) -> Vec<LastInstall>| {
                let healthy = self.baseline.stable(index, uses).unwrap_or_default();
                let waits_when_healthy = healthy.contains(&LastInstall::Complete)
                    && !healthy.contains(&LastInstall::Incomplete);
                let own = uses(pod);
                waits_when_healthy
                    && own.contains(&LastInstall::Incomplete)
                    && own.len() >= healthy.len()
            };
            // An operator may launch the version that an earlier press installed.
            let is_a_command = self.baseline.habits.is_none();
            let verb = if ignores_the_install(registrations) {
                "registered"
            } else if is_a_command && ignores_the_install(launches) {
                "launched"
            } else {
                continue;
            };
            let details =
                format!("an app was {verb} on pod {index}, whose last install had not completed");
            found.push(Symptom::new(Kind::UsesAFailedInstall, details));
        }
        found
    }

    fn pods_left_in_a_mission(&self) -> Vec<Symptom> {
        let unreachable = self.round.unreachable_pods();
        let is_lie = self.round.class() == Class::Lie;
        let mut found = Vec::new();
        for (index, pod) in self.pods() {
            // A command may be meant to leave its pods loaded or running, but buttons may not.
            let is_usual = self.baseline.habits.is_none()
                && self.baseline.ever(index, |it| is_in_a_mission(&it.status));
            if !is_in_a_mission(&pod.status) || is_usual || unreachable.contains(&index) {
                continue;
            }
            let is_waiting = matches!(
                pod.status.state(),
                MissionState::LoadingMission | MissionState::WaitingForLaunch
            );
            let kind = if self.is_faulty(index) {
                Kind::LeavesTheFaultyPodInAMission
            } else if is_waiting && !is_lie {
                // The rule none-stranded judges this, unless the user has turned it off.
                continue;
            } else {
                Kind::LeavesAHealthyPodInAMission
            };
            let details = format!("at the end, pod {index} {}", describe::pod(&pod.status));
            let start_time = pod.flights.last().map(|flight| flight.start_time);
            found.push(Symptom::new(kind, details).at(start_time));
        }
        found
    }
}

pub(super) fn running_apps(status: &v1::Pod) -> impl Iterator<Item = &str> {
    let running = status.launcher.iter().flat_map(|it| &it.running_apps);
    running.map(|app| app.display_name.as_str())
}

pub(super) fn running_count(status: &v1::Pod, app: &str) -> usize {
    running_apps(status).filter(|name| *name == app).count()
}
