//! Tracks the mission states that a captured pod may be in, across all of its connections.

use super::{NO_SETTING, ReferenceServer, States};
use crate::client::capture::finding::{Problem, Verdict};
use crate::wire::mission::MessageKind;
use crate::wire::mission::MissionState::{self, WaitingForEgg};

const RESTARTED: &str = "the pod is idle on a new connection, though its mission was not ended; \
    this is taken as a restart of the game";

pub struct MissionTracker {
    /// Every state that the pod may be in, given the frames so far.
    pub(super) states: States,
    /// The state in the pod's last report.
    reported: Option<MissionState>,
    /// The last command. It is kept until a report from the pod shows its effect.
    command: Option<Command>,
    /// The number of commands so far, which tells whether one came between a frame and its answer.
    pub(super) command_count: u64,
}

struct Command {
    kind: MessageKind,
    /// For each state that the pod may have been in, the other state that the model went to.
    transitions: [Option<MissionState>; MissionState::ALL.len()],
    /// Whether the pod has sent a report or an acknowledgement since the command.
    answered: bool,
    /// The state that the pod still reports, and that the model has left.
    still_in: Option<MissionState>,
}

impl Default for MissionTracker {
    fn default() -> Self {
        Self {
            states: States::ALL,
            reported: None,
            command: None,
            command_count: 0,
        }
    }
}

impl MissionTracker {
    /// Makes every state possible again. Call it after frames that could not be read, since they
    /// may have held any command.
    pub(super) fn forget(&mut self) {
        self.states = States::ALL;
        self.command = None;
    }

    /// Applies a command or a whole egg. `next` gives the state that it leads to from each possible
    /// state.
    pub(super) fn apply_command(
        &mut self,
        reference: &ReferenceServer,
        kind: MessageKind,
        mut next: impl FnMut(MissionState) -> MissionState,
    ) -> Option<Verdict> {
        // A repeated command continues the first one, because a console may repeat itself to a slow
        // pod.
        let repeats = self.command.as_ref().is_some_and(|it| it.kind == kind);
        let earlier_verdict = if repeats { None } else { self.finish_command() };
        let command = self.command.get_or_insert(Command {
            kind,
            transitions: Default::default(),
            answered: false,
            still_in: None,
        });
        self.states = reference.reachable_from(self.states.iter().map(|state| {
            let next = next(state);
            if next != state {
                command.transitions[state as usize] = Some(next);
            }
            next
        }));
        self.command_count += 1;
        earlier_verdict
    }

    /// Returns a verdict if the pod never showed the last command's effect. Call it when no further
    /// report can concern that command.
    pub fn finish_command(&mut self) -> Option<Verdict> {
        let command = self.command.take()?;
        let kind = command.kind;
        let key = command.kind.key();
        let Some(state) = command.still_in else {
            let reason = format!("the pod did not report after {kind}, so its effect is not known");
            return (!command.answered).then_some(Verdict::Unjudged(reason));
        };
        self.forget();
        Some(Verdict::Differs(Problem::new(format!(
            "after {kind} the pod went on reporting {state}, which vPOD would leave at once; see \
             munga.messages.state-response.body, munga.states and munga.messages.{key}.id; if they \
             are right and the capture does not end too soon, {NO_SETTING}"
        ))))
    }

    /// Narrows the possible states to those that agree with a report. `is_first` says that the
    /// report is the pod's first frame on its connection.
    pub(super) fn report(
        &mut self,
        reference: &ReferenceServer,
        reported: MissionState,
        is_first: bool,
    ) -> Option<Verdict> {
        let aliases = reference.aliases(reported);
        let is_first_report = self.reported.replace(reported).is_none() && self.command.is_none();
        let matching = reference.reachable_from((self.states & aliases).iter());
        // A real pod may take a moment to act on a command, so the states that the command leads to
        // stay possible.
        let transitions = self
            .command
            .as_ref()
            .map(|it| it.transitions)
            .unwrap_or_default();
        let pending =
            reference.reachable_from(aliases.iter().filter_map(|it| transitions[it as usize]));
        if (matching | pending).is_empty() {
            let verdict = self.mismatch(reference, reported, is_first);
            self.states = reference.reachable_from(aliases.iter());
            self.command = None;
            return Some(verdict);
        }
        self.states = matching | pending;
        let Some(command) = &mut self.command else {
            return (is_first_report && !aliases.has(WaitingForEgg)).then(|| {
                Verdict::Unjudged(format!(
                    "the pod is in {reported} at first, and nothing shows how it came there"
                ))
            });
        };
        command.answered = true;
        if matching.is_empty() {
            command.still_in = Some(reported);
            return None;
        }
        let kind = command.kind;
        let was_in = command.still_in.take();
        if pending.is_empty() {
            self.command = None;
        }
        was_in.map(|state| {
            Verdict::Unjudged(format!(
                "after {kind} the pod reported {state} for a while, which vPOD would leave at once; \
                 this is taken as a matter of timing"
            ))
        })
    }

    /// Returns the verdict for a report that the model would not give under any timing.
    fn mismatch(
        &self,
        reference: &ReferenceServer,
        reported: MissionState,
        is_first: bool,
    ) -> Verdict {
        let aliases = reference.aliases(reported);
        if is_first && aliases.has(WaitingForEgg) {
            return Verdict::Unjudged(RESTARTED.to_owned());
        }
        let ours = self.states.iter();
        let ours: States = ours.map(|it| reference.codec.reported_state(it)).collect();
        let difference = format!("the pod reports {reported}, where vPOD would report {ours}");
        let setting = format!("munga.states.{}", reported.key());
        let has_left_mission = self.states.iter().any(MissionState::can_be_stopped)
            && !aliases.iter().all(MissionState::can_be_stopped);
        let (when, id) = match self.command.as_ref().map(|it| it.kind) {
            Some(kind) => (
                format!("after {kind}"),
                format!(", munga.messages.{}.id", kind.key()),
            ),
            None if has_left_mission => {
                return Verdict::Doubt(Problem::new(format!(
                    "with no command, {difference}; unless it was reset, or ended the mission by \
                     itself, see {setting}"
                )));
            }
            None => ("with no command".to_owned(), String::new()),
        };
        Verdict::Unexplained(Problem::new(format!(
            "{when}, {difference}; see {setting}{id} and munga.messages.state-response.body; \
             if they are right, {NO_SETTING}"
        )))
    }

    /// Records the acknowledgement of an egg that leads an idle pod to `next`. `ignored_in` has the
    /// states in which the model ignored that egg, and is `None` if it accepted the egg in any
    /// state.
    pub(super) fn acknowledge(
        &mut self,
        reference: &ReferenceServer,
        next: MissionState,
        ignored_in: Option<States>,
        is_first: bool,
    ) -> Option<Verdict> {
        let loading = reference.reachable_from([next]);
        let narrowed = self.states & loading;
        let can_narrow = !narrowed.is_empty() && ignored_in.is_none();
        self.states = if can_narrow { narrowed } else { loading };
        if let Some(command) = &mut self.command {
            command.answered = true;
            command.transitions[WaitingForEgg as usize] = Some(next);
        }
        // There is nothing to report if the model accepted the egg too.
        let states = ignored_in?;
        if is_first || self.reported == Some(WaitingForEgg) {
            let reason = "the pod takes a new egg, though its mission was not ended; this is taken \
                as a restart of the game";
            return Some(Verdict::Unjudged(reason.to_owned()));
        }
        Some(Verdict::Unexplained(Problem::new(format!(
            "the pod takes an egg in {states}, where vPOD would ignore it; see \
             munga.states.waiting-for-egg; if that is right and the pod was not reset, {NO_SETTING}"
        ))))
    }
}
