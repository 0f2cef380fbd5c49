//! Explains one Munga connection.

use std::mem;

use super::Decoder;
use super::reencode::munga_difference;
use super::stamps::Stamps;
use crate::client::capture::finding::{Problem, Reading, Side, Verdict};
use crate::client::capture::replay::{MAX_EGG, MissionTracker, Replay};
use crate::util::format::count;
use crate::wire::dialect::Dialect;
use crate::wire::egg::Assembler;
use crate::wire::munga::{Codec, EggChunk, Message};

const MAX_FRAME: usize = 2 << 20;
const LENGTH_SETTINGS: &str = "see munga.header-size, munga.byte-order, and the length's offset, width and counts-from in munga.header";

pub struct Frames {
    halves: [HalfStream; 2],
    egg: Assembler,
    /// Whether the current egg lost a chunk. The loss was reported, so errors in its later chunks
    /// are not.
    egg_broken: bool,
    /// Whether the console's next frame may be from the middle of an egg, since the capture began late.
    starts_midway: bool,
    stamps: Stamps,
    replay: Replay,
}

/// The bytes that one side has sent.
#[derive(Default)]
struct HalfStream {
    buffer: Vec<u8>,
    /// The size of the packet that began the buffer. A packet often holds exactly one frame, so
    /// errors quote this size as a hint.
    first_packet_size: Option<usize>,
    /// This is true after missing bytes, until a packet starts with a known frame.
    is_resyncing: bool,
    /// Whether the dialect has explained a frame from this side. After that, a partial header is
    /// waited for even if it looks wrong.
    has_decoded_frame: bool,
}

impl Frames {
    pub fn new(from_start: bool) -> Self {
        Self {
            halves: Default::default(),
            egg: Assembler::default(),
            egg_broken: false,
            starts_midway: !from_start,
            stamps: Stamps::new(from_start),
            replay: Replay::new(from_start),
        }
    }

    pub fn read(
        &mut self,
        decoder: &Decoder,
        mission: &mut MissionTracker,
        sender: Side,
        packet: &[u8],
    ) -> Vec<Reading> {
        let codec = &decoder.dialect.munga;
        let mut half = mem::take(&mut self.halves[sender as usize]);
        let mut readings = Vec::new();
        half.is_resyncing &= codec.identify(packet).is_none();
        if half.is_resyncing {
            let reason = "the rest of a frame whose start is missing";
            readings.push(Reading::unchecked(sender, packet.len() as u64, reason));
        } else {
            if half.buffer.is_empty() {
                half.first_packet_size = Some(packet.len());
            }
            half.buffer.extend_from_slice(packet);
        }
        let mut used = 0;
        while let Some(next) = next_frame(codec, &half.buffer[used..], half.has_decoded_frame) {
            let rest = &half.buffer[used..];
            let frame_length = *next.as_ref().unwrap_or(&rest.len());
            let frame = &rest[..frame_length];
            let explained =
                next.and_then(|_| self.explain(decoder, mission, sender, frame, &mut readings));
            half.has_decoded_frame |= explained.is_ok();
            if let Err(reason) = explained {
                self.record_gap(mission, sender);
                let other_size = half.first_packet_size.filter(|&size| size != frame.len());
                readings.push(unexplained(sender, frame, reason, other_size));
            }
            used += frame.len();
            half.first_packet_size = None;
        }
        half.buffer.drain(..used);
        // The empty buffer is freed, because a capture may have tens of thousands of idle
        // connections.
        if half.buffer.is_empty() {
            half.buffer.shrink_to_fit();
        }
        self.halves[sender as usize] = half;
        readings
    }

    pub fn skip(&mut self, mission: &mut MissionTracker, sender: Side) -> usize {
        self.record_gap(mission, sender);
        let half = &mut self.halves[sender as usize];
        let dropped = mem::take(half).buffer.len();
        half.is_resyncing = true;
        dropped
    }

    /// Records that some bytes were unreadable, so that later frames which depend on them are not
    /// reported as wrong.
    fn record_gap(&mut self, mission: &mut MissionTracker, sender: Side) {
        self.replay.skip(mission);
        match sender {
            Side::Console => self.egg_broken = true,
            Side::Pod => self.stamps = Stamps::new(false),
        }
    }

    pub fn finish(&mut self, dialect: &Dialect) -> Vec<Reading> {
        let halves = Side::BOTH.into_iter().zip(mem::take(&mut self.halves));
        let unfinished = halves.filter(|(_, half)| !half.buffer.is_empty());
        let readings = unfinished.map(|(sender, half)| {
            let codec = &dialect.munga;
            let wanted = match codec.announced_length(&half.buffer, MAX_FRAME) {
                Ok(Some(length)) => format!("a frame of {length}"),
                _ => format!("a header of {}", codec.header_size()),
            };
            let buffered_bytes = half.buffer.len();
            let reason = format!(
                "the bytes end {buffered_bytes} into {wanted}; unless they were cut off, {LENGTH_SETTINGS}"
            );
            let other_size = half.first_packet_size.filter(|&size| size != buffered_bytes);
            unexplained(sender, &half.buffer, reason, other_size)
        });
        let verdicts = self.replay.finish().into_iter();
        let remarks = verdicts.map(|verdict| Reading::new(Side::Pod, &[], verdict));
        readings.chain(remarks).collect()
    }

    /// Decodes one frame and appends its readings. The error says why the dialect cannot decode it.
    fn explain(
        &mut self,
        decoder: &Decoder,
        mission: &mut MissionTracker,
        sender: Side,
        frame: &[u8],
        readings: &mut Vec<Reading>,
    ) -> Result<(), String> {
        let dialect = decoder.dialect;
        let codec = &decoder.dialect.munga;
        if let Some(layout) = codec.identify(frame)
            && layout.kind.is_from_pod() != (sender == Side::Pod)
        {
            let kind = layout.kind;
            let key = layout.key();
            return Err(format!(
                "this reads as {kind}, which the {sender} never sends; see {key}.id"
            ));
        }
        let message = codec.decode(frame).map_err(|error| error.to_string())?;
        let starts_midway = sender == Side::Console && mem::take(&mut self.starts_midway);
        let mut egg = None;
        let mut report = None;
        match message {
            Message::EggFile(chunk) => {
                self.egg_broken |= starts_midway;
                egg = self.assemble(chunk)?;
            }
            Message::StateResponse(found) => report = Some(found),
            _ => {}
        }
        let reference = &decoder.reference;
        let mut remarks = self.replay.play(reference, mission, &message, frame);
        let refusal = remarks
            .iter()
            .position(|it| matches!(it, Verdict::Unexplained(_)));
        let name = message.kind().name();
        readings.push(match refusal {
            Some(index) => Reading::new(sender, frame, remarks.remove(index)),
            None => Reading {
                report,
                ..Reading::explained(sender, frame, name, detail(codec, &message))
            },
        });
        if let Some((ours, reason)) = munga_difference(codec, &message, frame) {
            readings.push(Reading::difference(sender, frame, ours, &reason));
        }
        // The remarks are about the pod. If a console's frame led to them, they concern the pod's
        // earlier frames, so this frame is not shown as evidence.
        let mut evidence = &[][..];
        if sender == Side::Pod {
            remarks.extend(self.stamps.follow(codec.layout(message.kind()), frame));
            evidence = frame;
        }
        readings.extend(
            remarks
                .into_iter()
                .map(|it| Reading::new(Side::Pod, evidence, it)),
        );
        readings.extend(egg.into_iter().flat_map(|egg| egg_readings(dialect, &egg)));
        Ok(())
    }

    fn assemble(&mut self, chunk: EggChunk) -> Result<Option<Vec<u8>>, String> {
        self.egg_broken &= chunk.index != 0;
        match self.egg.push(chunk, MAX_EGG) {
            Err(_) if self.egg_broken => Ok(None),
            Err(error) => Err(format!(
                "{error}; check the order of the fields in munga.messages.egg-file.body"
            )),
            Ok(egg) => Ok(egg),
        }
    }
}

/// Returns the size of the first frame, or why these bytes are no frame. `None` means that more
/// bytes are needed.
fn next_frame(
    codec: &Codec,
    bytes: &[u8],
    has_decoded_frame: bool,
) -> Option<Result<usize, String>> {
    let problem = match codec.announced_length(bytes, MAX_FRAME) {
        Ok(Some(length)) if length <= bytes.len() => return Some(Ok(length)),
        Err(error) if error.total < codec.header_size() as u64 => {
            "the length makes a frame shorter than its header"
        }
        Err(_) => "the length is too large for any frame",
        // Under a wrong dialect, waiting for the rest would swallow the packets after this one.
        Ok(_)
            if !codec.rules_out(bytes)
                || has_decoded_frame && bytes.len() < codec.header_size() =>
        {
            return None;
        }
        Ok(_) if bytes.len() < codec.header_size() => {
            "these bytes are fewer than a header, and begin no known message"
        }
        Ok(_) => "this is no known message, and its length reaches past the packet",
    };
    Some(Err(format!("{problem}; {LENGTH_SETTINGS}")))
}

fn unexplained(sender: Side, bytes: &[u8], reason: String, packet_size: Option<usize>) -> Reading {
    let hint = packet_size.map(|size| format!("The packet that began these bytes carried {size}."));
    let problem = Problem::new(reason).with_hint(hint);
    Reading::new(sender, bytes, Verdict::Unexplained(problem))
}

fn detail(codec: &Codec, message: &Message) -> String {
    match message {
        Message::StateResponse(report) => {
            let game = report.game.map(|game| game.to_string());
            let host = report.host_id.map(|host| format!("host {host}"));
            let parts = [Some(report.state.to_string()), game, host];
            Vec::from_iter(parts.into_iter().flatten()).join(", ")
        }
        Message::EggFile(chunk) => {
            let number = u64::from(chunk.index) + u64::from(codec.chunking().first_sequence);
            let size = chunk.data.len();
            let total = chunk.egg_length;
            format!("chunk {number}, {size} of {total} bytes")
        }
        Message::Stop { exit_code } => format!("exit code {exit_code}"),
        _ => String::new(),
    }
}

fn egg_readings(dialect: &Dialect, egg: &[u8]) -> Vec<Reading> {
    let found = dialect.egg.summary(egg);
    let adventure = found.adventure;
    let map = found.map;
    let scenario = found.scenario;
    let parts = [
        ("adventure", adventure.is_empty()),
        ("map", map.is_empty()),
        ("scenario", scenario.is_empty()),
        ("pilot", found.pilots.is_empty()),
    ];
    let missing: Vec<_> = parts
        .into_iter()
        .filter_map(|(name, is_missing)| is_missing.then_some(name))
        .collect();
    let size = egg.len();
    let pilots = count(found.pilots.len(), "pilot");
    let summary = format!("{size} bytes: {adventure} / {map} / {scenario} / {pilots}");
    let mut readings = vec![Reading::new(Side::Console, egg, Verdict::Egg { summary })];
    if !missing.is_empty() {
        let mut problem = Problem::new(format!(
            "the egg's summary has no {}; see egg.summary, egg.encoding and egg.line-separator",
            missing.join(", ")
        ));
        let lines = dialect.egg.lines(&egg[..egg.len().min(160)]);
        problem.hint = Some(format!("The egg starts with the lines {lines:?}."));
        readings.push(Reading::new(Side::Console, &[], Verdict::Doubt(problem)));
    }
    readings
}
