//! What the rules need of pods' events: each egg, what its pod answered around it, and each Run.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use crate::api::v1::fault_event::Change::Fired;
use crate::api::v1::fleet_event::Change::Restored;
use crate::api::v1::{self, Direction, EventKind, MissionState, MungaMessage, event::Detail};
use crate::model::classify::is_lost_input;
use crate::model::describe;

/// An event's place in the order of all, and its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub position: u64,
    pub time: SystemTime,
}

#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub at: Moment,
    pub state: MissionState,
    pub game: v1::Game,
}

/// One egg on one pod, and what came of it.
pub(super) struct Load {
    pub pod: u32,
    pub at: Moment,
    pub is_judged: bool,
    pub pilots: Vec<v1::EggPilot>,
    /// All that the egg names, which may be more than its event lists.
    pub pilot_count: u32,
    pub addresses: BTreeSet<String>,
    pub ready: Option<Moment>,
    /// Each Run that is judged.
    pub runs: Vec<Moment>,
    /// Where the pod's load before this one ended.
    after: u64,
    /// Where the pod launched or left it, for whatever cause.
    left: u64,
    /// Where the console ended it, or sent the next.
    closed: u64,
}

#[derive(Default)]
pub(super) struct PodHistory {
    pub loads: Vec<Load>,
    answers: Vec<Answer>,
    /// The position of each mission's start, and of each restore.
    busy: Vec<u64>,
    /// The pod's state, and when the pod entered it or, if later, when a console last disconnected.
    pub state: Option<(MissionState, Moment)>,
    pub has_fault_fired: bool,
    /// Why events that the rules need may be missing.
    pub gap: Option<String>,
    /// Where an adapter may have lost Munga messages that are judged, and how.
    pub lost_input: Option<(Moment, String)>,
    pub name: Option<String>,
}

/// The evidence that rules are judged by. It takes the events of the pods and of their pilots,
/// oldest first.
#[derive(Default)]
pub struct History(HashMap<u32, PodHistory>);

impl History {
    /// A rule can be broken only by an event that `is_judged`. The others are evidence.
    pub fn push(&mut self, pod: u32, at: Moment, detail: &Detail, is_judged: bool) {
        use MissionState::*;
        let history = self.0.entry(pod).or_default();
        match detail {
            Detail::Report(report) => history.answer(at, report),
            Detail::Egg(egg) => history.load(pod, at, egg, is_judged),
            Detail::Frame(frame) if is_judged && is_run(frame) => {
                if let Some(load) = history.loads.last_mut() {
                    load.runs.push(at);
                }
            }
            Detail::State(change) => {
                history.state = Some((change.state(), at));
                match change.state() {
                    LoadingMission => history.busy.push(at.position),
                    LaunchingMission => history.leave(at, false),
                    EndingMission | AbortingMission => history.leave(at, true),
                    WaitingForEgg => history.leave(at, change.previous() != Unspecified),
                    _ => {}
                }
            }
            Detail::Game(game) if !game.running => {
                history.state = None;
                history.leave(at, false);
            }
            Detail::Connection(it) if !it.open && it.link() == v1::Link::Munga => {
                history.state = history.state.map(|(state, _)| (state, at));
            }
            Detail::Fault(fault) if fault.change() == Fired => history.has_fault_fired = true,
            Detail::Fleet(fleet) if fleet.change() == Restored => {
                history.leave(at, true);
                history.busy.push(at.position);
                history.has_fault_fired = false;
            }
            Detail::LeftOut(gap)
                if is_judged && is_lost_input(detail) && gap.kind() == EventKind::Frame =>
            {
                history.lost_input = Some((at, describe::event(detail)));
            }
            Detail::LeftOut(gap)
                if gap.kind() == EventKind::Report || gap.message() == MungaMessage::Run =>
            {
                self.mark_gap(pod, describe::event(detail));
            }
            _ => {}
        }
    }

    /// Sets the name that stories use for a pod of a lab, in place of its number.
    pub fn set_name(&mut self, pod: u32, name: String) {
        self.0.entry(pod).or_default().name = Some(name);
    }

    pub(super) fn name(&self, pod: u32) -> String {
        let name = self.pod(pod).and_then(|it| it.name.clone());
        format!("pod {}", name.unwrap_or_else(|| pod.to_string()))
    }

    pub fn mark_lost_events(&mut self, pod: u32) {
        self.mark_gap(pod, "earlier events are gone (limits.journal)".to_owned());
    }

    fn mark_gap(&mut self, pod: u32, cause: String) {
        self.0.entry(pod).or_default().gap = Some(cause);
    }

    pub(super) fn pod(&self, pod: u32) -> Option<&PodHistory> {
        self.0.get(&pod)
    }

    /// The egg that a pilot got in the same mission as `load`: its last before `until`, or else its first.
    pub(super) fn counterpart<'a>(
        &'a self,
        load: &'a Load,
        pilot: u32,
        until: Moment,
    ) -> Option<&'a Load> {
        if pilot == load.pod {
            return Some(load);
        }
        let loads = &self.pod(pilot)?.loads;
        // An egg from before this pod's last one counts only if its pod still waits with it, as
        // when a console loads one pod again.
        let first = loads
            .partition_point(|it| it.at.position <= load.after)
            .saturating_sub(1);
        let near = loads[first..]
            .iter()
            .take_while(|it| it.at.position < load.closed);
        let same = near.filter(|it| {
            let is_current = it.at.position > load.after || it.left > load.at.position;
            is_current && it.addresses == load.addresses
        });
        same.reduce(|earlier, later| if later.at < until { later } else { earlier })
    }

    /// The pod's last answer before `at`.
    pub(super) fn last_answer(&self, pod: u32, at: Moment) -> Option<Answer> {
        let answers = &self.pod(pod)?.answers;
        answers[..answers.partition_point(|it| it.at < at)]
            .last()
            .copied()
    }

    /// The pod's last WaitingForEgg between its previous mission and `at`.
    pub(super) fn idle_answer(&self, pod: u32, at: Moment) -> Option<Answer> {
        let history = self.pod(pod)?;
        let busy = &history.busy[..history.busy.partition_point(|it| *it < at.position)];
        let earlier = history.answers[..history.answers.partition_point(|it| it.at < at)].iter();
        let mut since = earlier
            .rev()
            .take_while(|it| busy.last().is_none_or(|busy| it.at.position > *busy));
        since
            .find(|it| it.state == MissionState::WaitingForEgg)
            .copied()
    }
}

fn is_run(frame: &v1::FrameEvent) -> bool {
    frame.message() == MungaMessage::Run && frame.direction() == Direction::ToPod
}

impl PodHistory {
    fn answer(&mut self, at: Moment, report: &v1::ReportEvent) {
        let state = report.state();
        let game = report.game();
        self.answers.push(Answer { at, state, game });
        if let Some(load) = self
            .loads
            .last_mut()
            .filter(|_| state == MissionState::WaitingForLaunch)
        {
            load.ready.get_or_insert(at);
        }
    }

    fn load(&mut self, pod: u32, at: Moment, egg: &v1::EggEvent, is_judged: bool) {
        let Some(summary) = &egg.summary else { return };
        self.leave(at, true);
        self.loads.push(Load {
            pod,
            at,
            is_judged,
            pilots: egg.pilots.clone(),
            pilot_count: summary.pilot_count,
            addresses: egg.pilots.iter().map(|it| it.address.clone()).collect(),
            ready: None,
            runs: Vec::new(),
            after: self.loads.last().map_or(0, |last| last.left),
            left: u64::MAX,
            closed: u64::MAX,
        });
    }

    fn leave(&mut self, at: Moment, by_console: bool) {
        if let Some(load) = self.loads.last_mut() {
            load.left = load.left.min(at.position);
            if by_console {
                load.closed = load.closed.min(at.position);
            }
        }
    }
}
