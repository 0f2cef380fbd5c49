//! One outage of a console that stays: breaking its pods, and mending them.

use std::time::Duration;

use super::habits::{Deviation, Habits};
use super::session::Session;
use crate::api::v1::{self, MissionState, Power};
use crate::client::control::Action;
use crate::client::testbed::attach::is_spent;
use crate::client::testbed::{PodIndex, Result, Step, Testbed, Work, unless_interrupted};

const DEFAULT_WATCH_PERIODS: u32 = 10;

/// A scenario's round, with its lines parsed.
#[derive(Default)]
pub struct Round {
    pub break_steps: Vec<Step>,
    pub restart_console: bool,
    pub watch_time: Option<Duration>,
    pub expect: Vec<Step>,
    pub mend: Vec<Step>,
}

impl Round {
    /// The pods that the break acts on.
    pub fn broken_pods(&self, testbed: &Testbed) -> Vec<PodIndex> {
        let mut broken = Vec::new();
        for step in &self.break_steps {
            match &step.work {
                Work::Action(_, pods) if pods.is_empty() => {
                    broken.extend(PodIndex::enumerate(&testbed.pods).map(|(index, _)| index));
                }
                Work::Action(_, pods) => broken.extend(pods),
                Work::Check(..) | Work::Tool(_) => {}
            }
        }
        broken
    }
}

/// A round whose pods have been broken.
pub struct Outage {
    /// The pods' statuses before the break.
    pub before: Vec<v1::Pod>,
    /// The links of the other pods that a restarted console has not taken up.
    pub deviations: Vec<Deviation>,
}

impl Session<'_> {
    /// Breaks the pods, and watches the console for the round's time.
    pub async fn break_pods(
        &mut self,
        round: &Round,
        habits: &Habits,
        printed: &mut String,
    ) -> Result<Outage> {
        if round.restart_console {
            self.stop_console().await?;
        }
        let before = self.sample().await?.pods;
        let breaking = self.testbed.set_up(&round.break_steps, printed);
        unless_interrupted(self.testbed.interrupt, breaking).await?;
        let mut deviations = Vec::new();
        if round.restart_console {
            let broken = round.broken_pods(&self.testbed);
            deviations = self.start_again(habits, &broken).await?;
        }
        let default_time = DEFAULT_WATCH_PERIODS * habits.period();
        self.pause(round.watch_time.unwrap_or(default_time)).await?;
        Ok(Outage { before, deviations })
    }

    /// Gives the pods the faults, power, game and settings that they had before the outage.
    ///
    /// A fault that has used up its `--times` stays, so that a connection which it has silenced stays
    /// silent, and the console has to give it up.
    pub async fn undo(&self, outage: &Outage) -> Result {
        self.remove_new_faults(outage, |it| !is_spent(it)).await?;

        let pods = self.sample().await?.pods;
        for (index, (pod, before)) in PodIndex::enumerate(pods.iter().zip(&outage.before)) {
            if pod.settings != before.settings {
                let settings = Box::new(before.settings.clone().unwrap_or_default());
                let paths = vec!["*".to_owned()];
                let set = Action::Set { settings, paths };
                self.testbed.apply_to(index, set).await?;
            }
            if before.power() == Power::On && pod.power() != Power::On {
                self.testbed.apply_to(index, Action::PowerOn).await?;
            } else if before.game_running && !pod.game_running {
                self.testbed.apply_to(index, Action::StartGame).await?;
            }
        }
        Ok(())
    }

    /// Resets the pods that are still in a mission, as an operator would, and then waits for the
    /// console's habits. Returns where it does not keep them.
    pub async fn recover(&mut self, habits: &Habits) -> Result<Vec<Deviation>> {
        for (index, pod) in PodIndex::enumerate(self.sample().await?.pods) {
            if pod.game_running && pod.state() != MissionState::WaitingForEgg {
                // The game may have exited by itself since the sample, which is as good.
                let _ = self.testbed.apply_to(index, Action::Reset).await;
            }
        }
        self.wait_for_habits(habits).await
    }

    /// Removes the faults that `undo` has left.
    pub async fn remove_faults(&self, outage: &Outage) -> Result {
        self.remove_new_faults(outage, |_| true).await
    }

    async fn remove_new_faults(
        &self,
        outage: &Outage,
        is_chosen: impl Fn(&v1::Fault) -> bool,
    ) -> Result {
        let pods = self.sample().await?.pods;
        for (index, (pod, before)) in PodIndex::enumerate(pods.iter().zip(&outage.before)) {
            let is_new = |fault: &v1::Fault| before.faults.iter().all(|old| old.id != fault.id);
            for fault in pod.faults.iter().filter(|it| is_new(it) && is_chosen(it)) {
                let remove = Action::RemoveFault { id: fault.id };
                self.testbed.apply_to(index, remove).await?;
            }
        }
        Ok(())
    }
}
