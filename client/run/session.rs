//! A console that stays, on its testbed: starting it, watching it, and pressing its buttons.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::habits::{Deviation, Habits, ReturnWatch, Sample};
use super::plan::Plan;
use crate::api::v1::{self, InstallPhase, MissionState, Power};
use crate::client::testbed::attach::is_in_a_mission;
use crate::client::testbed::process::End;
use crate::client::testbed::{
    CommandOptions, Error, PodIndex, Result, RunningCommand, Streams, TestbedHandle, Unfit,
    unless_interrupted,
};

const FIRST_SAMPLE_PAUSE: Duration = Duration::from_millis(50);
const MAX_SAMPLE_PAUSE: Duration = Duration::from_millis(250);
/// A console may take up a pod later than the others, or poll a link more slowly, so each gets this long
/// to show a habit.
const SLOW_LINK_TIME: Duration = Duration::from_secs(7);
/// While the buttons are new, the pods must be at rest for this long before the console counts as done.
const LEARNING_REST_TIME: Duration = Duration::from_secs(1);
const MIN_REST_TIME: Duration = Duration::from_millis(100);
/// The buttons' command may end before the console has begun. This is how long the console then gets
/// to begin, after the first press and after any later one.
const FIRST_START_TIME: Duration = Duration::from_secs(10);
const START_TIME: Duration = Duration::from_secs(1);
/// The output of this many of the latest presses is kept.
const PRESSES_KEPT: usize = 4;

pub struct Session<'a> {
    pub testbed: TestbedHandle<'a>,
    plan: &'a Plan,
    streams: Option<Streams>,
    /// This is `None` for an attached console, and while a started one is stopped.
    console: Option<RunningCommand>,
    console_id: Option<u32>,
    /// What the console had printed when it was last stopped.
    stopped_output: String,
    press_outputs: VecDeque<String>,
    press_count: usize,
    /// This is set while the buttons are being learnt. It holds the longest time for which the pods have
    /// seemed at rest after a press, and have then changed.
    learnt_lag: Option<Duration>,
}

impl<'a> Session<'a> {
    pub fn new(testbed: TestbedHandle<'a>, plan: &'a Plan, streams: Option<Streams>) -> Self {
        Self {
            testbed,
            plan,
            streams,
            console: None,
            console_id: None,
            stopped_output: String::new(),
            press_outputs: VecDeque::new(),
            press_count: 0,
            learnt_lag: None,
        }
    }

    /// Starts the console, unless it is attached.
    pub async fn start_console(&mut self) -> Result {
        if self.plan.is_attached() {
            return Ok(());
        }
        let options = CommandOptions {
            streams: self.streams.as_ref(),
            ..Default::default()
        };
        let words = self.plan.console_words();
        let mut console = self.testbed.start_command(words, options).await?;
        self.console_id = console.id().await?;
        self.console = Some(console);
        Ok(())
    }

    pub async fn stop_console(&mut self) -> Result {
        if let Some(console) = self.console.take() {
            let stopped = self.testbed.finish_command(console, Duration::ZERO).await?;
            self.stopped_output = stopped.output;
        }
        Ok(())
    }

    /// Stops the console, and closes the testbed if it is the session's own.
    pub async fn close(mut self) -> Result {
        let stopped = self.stop_console().await;
        self.testbed.close().await.and(stopped)
    }

    /// What the console and the latest presses have printed. It may hold secrets.
    pub fn output(&self) -> String {
        let running = self.console.as_ref().map(RunningCommand::output);
        let mut text = running.unwrap_or_else(|| self.stopped_output.clone());
        let first_number = self.press_count - self.press_outputs.len() + 1;
        for (number, output) in (first_number..).zip(&self.press_outputs) {
            if !output.is_empty() {
                text += &format!("\n[the buttons' command, in its run {number}]\n{output}");
            }
        }
        text
    }

    /// Waits for this long. It fails at once if the console ends.
    pub async fn pause(&mut self, time: Duration) -> Result {
        let Some(console) = &mut self.console else {
            return self.testbed.pause(time).await;
        };
        let end = tokio::select! {
            biased;
            end = console.wait() => end?,
            paused = self.testbed.pause(time) => return paused,
        };
        self.stop_console().await?;
        // On Windows, Ctrl+C also reaches the console.
        if self.testbed.interrupt.is_set() {
            return Err(Error::Interrupted);
        }
        Err(Error::ConsoleEnded(end))
    }

    pub async fn sample(&self) -> Result<Sample> {
        let pods = unless_interrupted(self.testbed.interrupt, self.testbed.statuses()).await?;
        let time = Instant::now();
        Ok(Sample { time, pods })
    }

    /// Starts the console, and watches it until its habits are clear.
    pub async fn start_and_learn(&mut self) -> Result<Habits> {
        self.start_console().await?;
        match self.learn_habits().await {
            Err(Error::ConsoleEnded(end)) => Err(Unfit::EndedAtOnce(end).into()),
            learnt => learnt,
        }
    }

    async fn learn_habits(&mut self) -> Result<Habits> {
        let within = self.plan.within();
        let began = Instant::now();
        let mut habits = Habits {
            given_recovery_time: self.plan.scenario.recover_within,
            ..Default::default()
        };
        let mut first = self.sample().await?;
        habits.learn(&first, &first);
        while habits.links.is_empty() {
            if began.elapsed() > within && first.has_polls() {
                return Err(Unfit::NoHabit(within).into());
            } else if began.elapsed() > within {
                return Err(Unfit::NeverPolls(within).into());
            }
            self.pause(FIRST_SAMPLE_PAUSE).await?;
            first = self.sample().await?;
            habits.learn(&first, &first);
        }
        let mut last_news = first.time;
        loop {
            self.pause(sample_pause(&habits)).await?;
            let sample = self.sample().await?;
            let known_links = habits.links.len();
            habits.learn(&first, &sample);
            if habits.links.len() > known_links {
                last_news = sample.time;
            }
            let has_waited = sample.time - last_news >= SLOW_LINK_TIME.max(10 * habits.period());
            let has_measured = sample.time - first.time >= 4 * habits.period();
            if has_waited || has_measured && habits.cover(&sample) {
                return Ok(habits);
            }
        }
    }

    /// Presses the buttons for the first time. From here to `finish_learning`, each press shows how long
    /// the console may pause in its work.
    pub async fn learn_buttons(&mut self, habits: &Habits) -> Result<Option<End>> {
        self.learnt_lag = Some(Duration::ZERO);
        let end = self.press_within(&[], habits, FIRST_START_TIME).await?;
        if end == Some(End::TimedOut) {
            return Err(Unfit::ButtonsOutlast(self.plan.within()).into());
        }
        Ok(end)
    }

    pub fn finish_learning(&mut self, habits: &mut Habits) {
        habits.button_lag = self.learnt_lag.take().unwrap_or_default();
    }

    /// Presses the buttons, if there are any. It then waits, up to the end of `--within`, until the
    /// pods other than the `ignored` ones are at rest.
    pub async fn press(&mut self, ignored: &[PodIndex], habits: &Habits) -> Result {
        self.press_within(ignored, habits, START_TIME).await?;
        Ok(())
    }

    /// Returns how the buttons' command ended, or `None` if there is none.
    async fn press_within(
        &mut self,
        ignored: &[PodIndex],
        habits: &Habits,
        start_time: Duration,
    ) -> Result<Option<End>> {
        if self.plan.command.is_empty() {
            return Ok(None);
        }
        let rest_time = match self.learnt_lag {
            Some(lag) => LEARNING_REST_TIME.max(2 * habits.period()) + 2 * lag,
            None => MIN_REST_TIME + 2 * habits.button_lag,
        };
        let began = Instant::now();
        let before = self.sample().await?;
        let end = self.run_buttons().await?;

        let mut last = self.sample().await?;
        loop {
            self.pause(sample_pause(habits).min(rest_time)).await?;
            let sample = self.sample().await?;
            let was_busy = watched(&last, ignored).any(is_busy);
            let has_changed = differ(&last, &sample, ignored);
            let time_at_rest = sample.time - last.time;
            let has_begun = differ(&before, &sample, ignored);
            let needed = if has_begun {
                rest_time
            } else {
                rest_time.max(start_time)
            };
            let has_rested = !was_busy && !has_changed && time_at_rest >= needed;
            if has_rested || began.elapsed() > self.plan.within() {
                return Ok(Some(end));
            }
            if let Some(lag) = self
                .learnt_lag
                .as_mut()
                .filter(|_| has_changed && !was_busy)
            {
                *lag = time_at_rest.max(*lag);
            }
            if was_busy || has_changed {
                last = sample;
            }
        }
    }

    async fn run_buttons(&mut self) -> Result<End> {
        let options = CommandOptions {
            streams: self.streams.as_ref(),
            is_foreground: false,
            console_id: self.console_id,
        };
        let plan = self.plan;
        let running = self
            .testbed
            .run_command(&plan.command, plan.within(), options);
        let finished = running.await?;
        self.press_count += 1;
        self.press_outputs.push_back(finished.output);
        if self.press_outputs.len() > PRESSES_KEPT {
            self.press_outputs.pop_front();
        }
        if finished.end == End::Interrupted {
            return Err(Error::Interrupted);
        }
        Ok(finished.end)
    }

    /// Waits until the console is back at its habits. Returns where it is not, once its time is up.
    pub async fn wait_for_habits(&mut self, habits: &Habits) -> Result<Vec<Deviation>> {
        self.watch_return(habits, &[], habits.recovery_time()).await
    }

    /// Starts the console, and waits for its habits on all pods but the `ignored` ones.
    pub async fn start_again(
        &mut self,
        habits: &Habits,
        ignored: &[PodIndex],
    ) -> Result<Vec<Deviation>> {
        self.start_console().await?;
        let limit = self.plan.within().max(habits.recovery_time());
        self.watch_return(habits, ignored, limit).await
    }

    async fn watch_return(
        &mut self,
        habits: &Habits,
        ignored: &[PodIndex],
        limit: Duration,
    ) -> Result<Vec<Deviation>> {
        // A console that comes back at the last moment needs a few more polls to show it.
        let slowest = habits.links.values().map(|habit| habit.interval).max();
        let mut time_left = limit + 4 * slowest.unwrap_or_default();
        let mut watch = ReturnWatch::new(habits, ignored);
        while !watch.observe(&self.sample().await?) && !time_left.is_zero() {
            // Only the pauses are counted, so that Ctrl+Z or a busy machine takes none of its time.
            let pause = sample_pause(habits);
            self.pause(pause).await?;
            time_left = time_left.saturating_sub(pause);
        }
        Ok(watch.deviations())
    }
}

fn sample_pause(habits: &Habits) -> Duration {
    habits.period().min(MAX_SAMPLE_PAUSE)
}

fn watched<'a>(sample: &'a Sample, ignored: &'a [PodIndex]) -> impl Iterator<Item = &'a v1::Pod> {
    let pods = PodIndex::enumerate(&sample.pods);
    pods.filter_map(|(index, pod)| (!ignored.contains(&index)).then_some(pod))
}

fn differ(earlier: &Sample, later: &Sample, ignored: &[PodIndex]) -> bool {
    let activities = watched(earlier, ignored).map(activity);
    activities.ne(watched(later, ignored).map(activity))
}

/// Whether the pod is in a mission, or is about to finish something by itself.
fn is_busy(pod: &v1::Pod) -> bool {
    if is_in_a_mission(pod) {
        return true;
    }
    // A fault may hold an install or a mission's end for good.
    if !pod.faults.is_empty() {
        return false;
    }
    let is_ending = pod.power() == Power::On && pod.state() != MissionState::WaitingForEgg;
    let mut installs = pod.launcher.iter().flat_map(|it| &it.installs);
    let is_under_way = |it: &v1::Install| {
        matches!(
            it.phase(),
            InstallPhase::Receiving | InstallPhase::Extracting
        )
    };
    is_ending || installs.any(is_under_way)
}

/// The parts of a status that change with the console's work, and not with its polls.
fn activity(pod: &v1::Pod) -> impl PartialEq + '_ {
    let launcher = pod.launcher.as_ref();
    let site = launcher.map(|it| (&it.apps, &it.running_apps, &it.installs, it.volume));
    (pod.state_time, site)
}
