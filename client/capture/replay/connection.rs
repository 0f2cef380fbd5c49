//! Plays one connection's frames to the model, and pairs the pod's frames with the model's.

use std::collections::VecDeque;
use std::mem;

use super::answers::{Answer, Answers};
use super::model::ModelPod;
use super::{MissionTracker, NO_SETTING, ReferenceServer};
use crate::client::capture::finding::{Problem, Verdict};
use crate::wire::mission::MessageKind::{self, EggAck, EggFile, StateQuery, StateResponse};
use crate::wire::mission::MissionState::WaitingForEgg;
use crate::wire::munga::Message;

/// The most entries in `Replay::awaited`. Consecutive equal answers share one entry.
const MAX_AWAITED: usize = 256;

#[derive(Default)]
pub struct Replay {
    /// The answers that the model has sent and the real pod has not yet, each with how often it
    /// repeats.
    awaited: VecDeque<(Answer, u64)>,
    egg: Egg,
    /// Whether the pod acknowledges single chunks. That shows when the console continues an egg
    /// that the pod has acknowledged.
    acknowledges_chunks: bool,
    /// Whether the pod's next frames may answer console frames that were not read. This ends when
    /// the console sends a frame after the pod has sent all awaited answers.
    has_gap: bool,
    pod_has_spoken: bool,
    pod_has_answered: bool,
    /// The console's last frame, unless the pod has sent one since.
    last_received: Option<MessageKind>,
    last_command: Option<MessageKind>,
}

#[derive(Default)]
enum Egg {
    #[default]
    None,
    /// An egg is under way. This holds a model pod with the chunks so far, and whether the real pod
    /// has acknowledged them.
    Partial(ModelPod, bool),
    /// Some chunks of the current egg were not read.
    Unread,
}

impl Replay {
    /// `from_start` says whether the capture has the connection's opening.
    pub fn new(from_start: bool) -> Self {
        Self {
            has_gap: !from_start,
            ..Self::default()
        }
    }

    /// Passes over bytes that are missing, or that the dialect cannot read.
    pub fn skip(&mut self, mission: &mut MissionTracker) {
        mission.forget();
        *self = Self {
            egg: Egg::Unread,
            ..Self::new(false)
        };
    }

    /// Replays a frame from either side, and returns any verdicts on the pod's behaviour.
    pub fn play(
        &mut self,
        reference: &ReferenceServer,
        mission: &mut MissionTracker,
        message: &Message,
        frame: &[u8],
    ) -> Vec<Verdict> {
        let kind = message.kind();
        let mut remarks = Vec::new();
        if kind.is_from_pod() {
            self.compare(reference, mission, message, &mut remarks);
            self.pod_has_spoken = true;
            self.last_received = None;
            return remarks;
        }
        let pod_has_caught_up = self.pod_has_answered && self.awaited.is_empty();
        if pod_has_caught_up {
            self.has_gap = false;
        }
        match message {
            Message::StateQuery => self.play_query(reference, mission, frame),
            Message::EggFile(chunk) => {
                self.play_egg_chunk(reference, mission, chunk.index, frame, &mut remarks);
            }
            _ => {
                let mut answers = Answers::new(reference, mission);
                let next = |state| answers.play(state, frame);
                remarks.extend(mission.apply_command(reference, kind, next));
                self.expect(answers, mission);
            }
        }
        self.last_received = Some(kind);
        if kind != StateQuery {
            self.last_command = Some(kind);
        }
        if self.awaited.len() > MAX_AWAITED {
            remarks.extend(self.finish());
            self.skip(mission);
        }
        remarks
    }

    /// Returns verdicts for the answers that the pod never sent, and for an unfinished egg.
    pub fn finish(&mut self) -> Vec<Verdict> {
        let mut remarks = Vec::from_iter(self.drop_egg());
        remarks.extend(self.drop_overtaken_acks());
        for kind in [StateResponse, EggAck] {
            if self
                .awaited
                .iter()
                .any(|(it, _)| it.kind == kind && it.is_certain())
            {
                remarks.push(Verdict::Unjudged(format!(
                    "vPOD would send a further {kind}, but the connection or the capture ends first"
                )));
            }
        }
        remarks
    }

    fn play_query(&mut self, reference: &ReferenceServer, mission: &MissionTracker, frame: &[u8]) {
        let mut answers = Answers::new(reference, mission);
        for state in mission.states.iter() {
            answers.play(state, frame);
        }
        self.expect(answers, mission);
    }

    fn play_egg_chunk(
        &mut self,
        reference: &ReferenceServer,
        mission: &mut MissionTracker,
        index: u32,
        frame: &[u8],
        remarks: &mut Vec<Verdict>,
    ) {
        if index == 0 {
            remarks.extend(self.drop_egg());
            remarks.extend(self.drop_overtaken_acks());
            self.egg = Egg::Partial(reference.model.pod_in(WaitingForEgg), false);
        }
        let Egg::Partial(model_pod, acknowledged) = &mut self.egg else {
            self.egg = Egg::Unread;
            return mission.forget();
        };
        if mem::take(acknowledged) {
            self.acknowledges_chunks = true;
            remarks.push(chunk_acknowledged());
        }
        let reaction = model_pod.receive(frame);
        if reaction.state == WaitingForEgg {
            return;
        }
        self.egg = Egg::None;
        let mut answers = Answers::new(reference, mission);
        answers.add(WaitingForEgg, &reaction.sent, Some(reaction.state));
        let next = |state| match state {
            WaitingForEgg => reaction.state,
            _ => answers.play(state, frame),
        };
        remarks.extend(mission.apply_command(reference, EggFile, next));
        self.expect(answers, mission);
    }

    fn expect(&mut self, answers: Answers, mission: &MissionTracker) {
        for mut answer in answers.found {
            answer.command_count = mission.command_count;
            match self.awaited.back_mut() {
                Some((last, count)) if *last == answer => *count += 1,
                _ => self.awaited.push_back((answer, 1)),
            }
        }
    }

    fn compare(
        &mut self,
        reference: &ReferenceServer,
        mission: &mut MissionTracker,
        message: &Message,
        remarks: &mut Vec<Verdict>,
    ) {
        let kind = message.kind();
        let is_first = !self.pod_has_spoken;
        let answer = self.take_awaited(kind);
        self.pod_has_answered |= answer.is_some();
        remarks.extend(match answer {
            Some(answer) => answer.overtaken.then(|| overtaken_verdict(kind)),
            None => self.judge_unsolicited(mission, kind),
        });
        // If a command came between a frame and its answer, the answer says nothing of the present
        // state.
        let is_current = answer.is_none_or(|it| it.command_count == mission.command_count);
        match (message, answer) {
            (_, None) if self.has_gap => {}
            (Message::StateResponse(report), _) => {
                let is_expected = answer.is_some_and(|it| it.reports.has(report.state));
                let is_ruled_out = (mission.states & reference.aliases(report.state)).is_empty();
                if !is_expected || is_current && !is_ruled_out {
                    remarks.extend(mission.report(reference, report.state, is_first));
                }
            }
            (_, Some(answer)) => {
                let ignored_in = answer.sent_in.is_empty().then_some(answer.asked_in);
                if let Some(next) = answer.next.filter(|_| is_current || ignored_in.is_some()) {
                    remarks.extend(mission.acknowledge(reference, next, ignored_in, is_first));
                }
            }
            (_, None) => {}
        }
    }

    fn take_awaited(&mut self, kind: MessageKind) -> Option<Answer> {
        // An EggAck is matched with an egg that the model accepted, if there is one, and otherwise
        // with one that it ignored.
        let same_kind = self
            .awaited
            .iter()
            .enumerate()
            .filter(|(_, (it, _))| it.kind == kind);
        let (index, _) = same_kind.min_by_key(|(_, (it, _))| it.sent_in.is_empty())?;
        for (earlier, _) in self.awaited.range_mut(..index) {
            earlier.overtaken = true;
        }
        let (answer, count) = &mut self.awaited[index];
        let answer = *answer;
        *count -= 1;
        if *count == 0 {
            self.awaited.remove(index);
        }
        Some(answer)
    }

    /// Judges a frame of the pod's that the model did not send.
    fn judge_unsolicited(
        &mut self,
        mission: &mut MissionTracker,
        kind: MessageKind,
    ) -> Option<Verdict> {
        let unjudged = || {
            let reason = format!("this {kind} may answer frames that were not captured or read");
            Some(Verdict::Unjudged(reason))
        };
        match (kind, &mut self.egg) {
            (EggAck, Egg::Partial(..)) if self.acknowledges_chunks => {
                return Some(chunk_acknowledged());
            }
            // What the console sends next will tell whether its egg was whole.
            (EggAck, Egg::Partial(_, acknowledged)) => {
                *acknowledged = true;
                mission.forget();
                return None;
            }
            (EggAck, Egg::Unread) => {
                self.egg = Egg::None;
                return unjudged();
            }
            _ if self.has_gap => return unjudged(),
            _ => {}
        }
        let reason = match self.last_received.filter(|&it| it != StateQuery) {
            _ if kind == EggAck && self.last_command == Some(EggFile) => {
                return Some(chunk_acknowledged());
            }
            Some(received) => format!(
                "the pod answers {received} with {kind}, and vPOD would not; if \
                 munga.messages.{}.id is right, {NO_SETTING}",
                received.key()
            ),
            None => format!("the pod sends {kind} unasked, and vPOD only answers; {NO_SETTING}"),
        };
        Some(Verdict::Differs(Problem::new(reason)))
    }

    /// Discards an egg that the console will not finish. Returns a verdict if the pod has
    /// acknowledged it all the same.
    fn drop_egg(&mut self) -> Option<Verdict> {
        let reason = "the pod acknowledges an egg that is not whole yet; see the lengths in \
            munga.messages.egg-file.body, munga.chunks, and munga.messages.egg-ack.id";
        let egg = mem::replace(&mut self.egg, Egg::None);
        matches!(egg, Egg::Partial(_, true)).then(|| Verdict::Differs(Problem::new(reason)))
    }

    fn drop_overtaken_acks(&mut self) -> Option<Verdict> {
        let is_overtaken_ack = |answer: &Answer| answer.kind == EggAck && answer.overtaken;
        let was_due = self
            .awaited
            .iter()
            .any(|(it, _)| is_overtaken_ack(it) && it.is_certain());
        self.awaited.retain(|(it, _)| !is_overtaken_ack(it));
        was_due.then(|| {
            Verdict::Differs(Problem::new(format!(
                "the pod never acknowledges an egg, and vPOD would; if munga.messages.egg-file and \
                 munga.states.waiting-for-egg are right, {NO_SETTING}"
            )))
        })
    }
}

fn overtaken_verdict(kind: MessageKind) -> Verdict {
    let imitation = match kind {
        EggAck => ", but the fault delay-egg-ack imitates it",
        _ => "",
    };
    Verdict::Doubt(Problem::new(format!(
        "the pod answers a later frame before it sends this {kind}, and vPOD answers in order; \
         {NO_SETTING}{imitation}"
    )))
}

fn chunk_acknowledged() -> Verdict {
    Verdict::Differs(Problem::new(format!(
        "the pod acknowledges single chunks, and vPOD only the whole egg; {NO_SETTING}"
    )))
}
