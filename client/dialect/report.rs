//! Sums up how much of a capture a dialect explains, and what to change next.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use strum::VariantArray;

use crate::client::capture::finding::{Finding, Protocol, Verdict};
use crate::client::capture::{Overview, hexdump};
use crate::util::format;
use crate::util::text::printable;
use crate::wire::mission::{MessageKind, MissionState};
use crate::wire::munga::Codec;

/// The limit on the reasons listed for one verdict in one protocol.
const MAX_REASONS: usize = 6;

const NEVER_COMPARED: &str =
    "Never compared: how long a state lasts, what a timestamp reads, and who closes a connection.";

/// Each verdict that is reported, with its heading and how many of them get a hex dump.
const SECTIONS: [(&str, &str, usize); 5] = [
    ("unexplained", "not explained", 1),
    ("differs", "vPOD's bytes would differ", 1),
    ("unchecked", "not checked", 0),
    ("doubt", "doubt", 1),
    ("unjudged", "not judged", 0),
];

pub struct Report {
    /// The protocols that the user named. Each of them must be in the capture.
    required: Vec<Protocol>,
    tallies: BTreeMap<Protocol, Tally>,
}

#[derive(Default)]
struct Tally {
    frames: BTreeMap<&'static str, u64>,
    bytes: u64,
    explained_bytes: u64,
    fails: bool,
    names: BTreeSet<String>,
    states: BTreeSet<MissionState>,
    /// The first finding for each reason, and how many shared it.
    reasons: Vec<(Finding, u64)>,
}

impl Report {
    pub fn new(required: Vec<Protocol>) -> Self {
        Self {
            required,
            tallies: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, finding: Finding) {
        let tally = self.tallies.entry(finding.protocol).or_default();
        let reading = &finding.reading;
        let label = reading.verdict.label();
        let text = reading.verdict.text();
        *tally.frames.entry(label).or_default() += 1;
        tally.bytes += reading.size;
        tally.fails |= reading.verdict.fails();
        tally.states.extend(reading.report.map(|it| it.state));
        match &reading.verdict {
            Verdict::Explained { name, .. } => {
                tally.explained_bytes += reading.size;
                tally.names.insert(name.clone());
            }
            Verdict::Egg { .. } => {}
            _ => {
                let same = |first: &Finding| {
                    let verdict = &first.reading.verdict;
                    (verdict.label(), verdict.text()) == (label, text)
                };
                if let Some((_, count)) = tally.reasons.iter_mut().find(|(first, _)| same(first)) {
                    *count += 1;
                } else if tally.reasons_of(label).count() < MAX_REASONS {
                    tally.reasons.push((finding, 1));
                }
            }
        }
    }

    /// Returns why the check fails, or `None` if it passes.
    pub fn failure(&self, overview: &Overview) -> Option<String> {
        if self.tallies.is_empty() {
            let why = overview.explain_no_findings();
            return Some(format!("there is nothing to check: {why}"));
        }
        let mut required = self.required.iter();
        if let Some(absent) = required.find(|it| !self.tallies.contains_key(it)) {
            return Some(format!(
                "there is nothing to check of {absent}; capture it too, or leave it out of --protocol"
            ));
        }
        let failing = self.tallies.iter().filter(|(_, tally)| tally.fails);
        let failing: Vec<_> = failing.map(|(protocol, _)| protocol.to_string()).collect();
        let next = if failing.len() == self.tallies.len() {
            ""
        } else {
            ", or leave a protocol out with --protocol"
        };
        let failing = failing.join(" and ");
        (!failing.is_empty()).then(|| {
            format!("the dialect does not explain all of {failing}; fix the first problem and check again{next}")
        })
    }

    pub fn lines(&self, codec: &Codec, overview: &Overview) -> Vec<String> {
        let mut lines = Vec::new();
        for protocol in Protocol::VARIANTS {
            let summary = self
                .tallies
                .get(protocol)
                .map_or("nothing to check".to_owned(), Tally::summary);
            lines.push(format!("{:<13} {summary}", protocol.to_string()));
        }
        for (&protocol, tally) in &self.tallies {
            lines.extend(tally.problems(codec, protocol));
            if protocol == Protocol::Munga {
                lines.extend(tally.munga_advice(codec, overview));
            }
        }
        if self.failure(overview).is_none() {
            let has = |label| self.tallies.values().any(|tally| tally.count(label) > 0);
            let rest = match (has("doubt"), has("unjudged")) {
                (true, true) => ", but see the doubts above, and what was not judged",
                (true, false) => ", but see the doubts above",
                (false, true) => ", but see above what was not judged",
                (false, false) => "",
            };
            lines.push(String::new());
            lines.push(format!("The dialect explains all of it{rest}."));
        }
        lines
    }

    pub fn to_json(&self, overview: &Overview) -> Value {
        let protocols = self.tallies.iter().map(|(protocol, tally)| {
            let problems = tally
                .reasons
                .iter()
                .map(|(first, count)| json!({ "first": first.to_json(), "count": count }));
            let summary = json!({
                "verdicts": tally.frames,
                "totalBytes": tally.bytes,
                "explainedBytes": tally.explained_bytes,
                "seen": tally.names,
                "problems": problems.collect::<Value>(),
            });
            (protocol.to_string(), summary)
        });
        json!({
            "passed": self.failure(overview).is_none(),
            "packetCount": overview.packets,
            "protocols": protocols.collect::<serde_json::Map<_, _>>(),
        })
    }
}

impl Tally {
    fn count(&self, label: &str) -> u64 {
        self.frames.get(label).copied().unwrap_or(0)
    }

    fn reasons_of(&self, label: &str) -> impl Iterator<Item = &(Finding, u64)> {
        self.reasons
            .iter()
            .filter(move |(first, _)| first.reading.verdict.label() == label)
    }

    fn summary(&self) -> String {
        let explained = self.count("explained");
        let bytes = self.bytes;
        let frames = explained + self.count("unexplained");
        let percent = self.explained_bytes * 100 / bytes.max(1);
        let differing = match self.count("differs") {
            0 => String::new(),
            count => format!(
                "; vPOD would differ from the pod in {}",
                format::count(count as usize, "place")
            ),
        };
        format!("{explained} of {frames} frames explained, {percent}% of {bytes} bytes{differing}")
    }

    fn problems(&self, codec: &Codec, protocol: Protocol) -> Vec<String> {
        let mut lines = Vec::new();
        for (label, heading, max_dumps) in SECTIONS {
            let mut unlisted = self.count(label);
            for (index, (first, count)) in self.reasons_of(label).enumerate() {
                let reading = &first.reading;
                let (from, to) = first.route();
                let more = match count - 1 {
                    0 => String::new(),
                    more => format!(", and {more} more like it"),
                };
                let packet = first.position.packet;
                let sender = reading.sender;
                lines.push(String::new());
                lines.push(format!("{protocol}: {heading}: packet {packet}, from the {sender} ({from} -> {to}){more}"));
                lines.push(format!("  {}", printable(reading.verdict.text())));
                if index < max_dumps {
                    let dump = hexdump::annotate(codec, protocol, reading);
                    lines.extend(dump.iter().map(|line| format!("  {line}")));
                }
                unlisted -= count;
            }
            if unlisted > 0 {
                lines.push(format!(
                    "  ... and {unlisted} more for other reasons; `vpodctl decode` shows them all"
                ));
            }
        }
        lines
    }

    fn munga_advice(&self, codec: &Codec, overview: &Overview) -> Vec<String> {
        let mut unseen = Vec::from(MessageKind::ALL.map(MessageKind::name));
        unseen.retain(|name| !self.names.contains(*name));
        let advice = if self.count("unexplained") > 0 {
            // Once most messages are known, an unknown id is likely to be one of the others.
            let few_are_unseen = (1..=MessageKind::ALL.len() / 2).contains(&unseen.len());
            let hint = || {
                few_are_unseen
                    .then(|| format!("No frame has yet been read as: {}.", unseen.join(", ")))
            };
            overview.munga_samples.better_length(codec).or_else(hint)
        } else if self.fails {
            None
        } else {
            let states = MissionState::ALL.into_iter();
            let states =
                states.filter(|&state| !self.states.contains(&codec.reported_state(state)));
            unseen.extend(states.map(MissionState::name));
            let unproven = if unseen.is_empty() {
                String::new()
            } else {
                let list = unseen.join(", ");
                format!("Not in the capture, so their numbers are unproven: {list}.\n")
            };
            Some(unproven + NEVER_COMPARED)
        };
        let spaced = advice.map(|advice| format!("\n{advice}"));
        Vec::from_iter(spaced.unwrap_or_default().lines().map(str::to_owned))
    }
}
