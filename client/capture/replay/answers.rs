//! Collects the frames that the model replies with, and the mission states in which it sends each.

use super::{MissionTracker, ReferenceServer, States};
use crate::wire::mission::{MessageKind, MissionState};
use crate::wire::munga::Message;

/// A frame that the model sent, and that the real pod is expected to send too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Answer {
    pub kind: MessageKind,
    /// The states that the pod may have been in when it was asked.
    pub asked_in: States,
    /// The states of `asked_in` in which the model sent this answer.
    pub sent_in: States,
    /// The states that the model reported when it sent this answer.
    pub reports: States,
    /// For an EggAck, the state that the egg put an idle model pod in.
    pub next: Option<MissionState>,
    /// How many commands the console had sent when this answer became due.
    pub command_count: u64,
    /// Whether the real pod has answered a later frame while this answer was still due.
    pub overtaken: bool,
}

impl Answer {
    /// Whether the model sends this answer in every state that the pod may have been in.
    pub fn is_certain(&self) -> bool {
        self.sent_in == self.asked_in
    }
}

/// The model's replies to one frame, for every state that the captured pod may be in.
pub struct Answers<'a> {
    reference: &'a ReferenceServer<'a>,
    asked_in: States,
    pub found: Vec<Answer>,
}

impl<'a> Answers<'a> {
    pub fn new(reference: &'a ReferenceServer, mission: &MissionTracker) -> Self {
        Self {
            reference,
            asked_in: mission.states,
            found: Vec::new(),
        }
    }

    /// Plays the frame to a model pod in `state`, records its answers, and returns its new state.
    pub fn play(&mut self, state: MissionState, frame: &[u8]) -> MissionState {
        let reaction = self.reference.model.react(state, frame);
        self.add(state, &reaction.sent, None);
        reaction.state
    }

    pub fn add(&mut self, state: MissionState, sent: &[Vec<u8>], next: Option<MissionState>) {
        let codec = self.reference.codec;
        for message in sent.iter().filter_map(|frame| codec.decode(frame).ok()) {
            let kind = message.kind();
            let index = self.found.iter().position(|it| it.kind == kind);
            let index = index.unwrap_or_else(|| {
                self.found.push(Answer {
                    kind,
                    asked_in: self.asked_in,
                    sent_in: States::default(),
                    reports: States::default(),
                    next,
                    command_count: 0,
                    overtaken: false,
                });
                self.found.len() - 1
            });
            let answer = &mut self.found[index];
            answer.sent_in = answer.sent_in | (States::from_iter([state]) & self.asked_in);
            if let Message::StateResponse(report) = message {
                answer.reports = answer.reports | States::from_iter([report.state]);
            }
        }
    }
}
