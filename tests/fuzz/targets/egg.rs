//! The egg: its assembly from chunks, and its text.
#![no_main]

use arbitrary::Arbitrary;
use vpod::wire::egg::{Assembler, Format, Pilot};
use vpod::wire::mission::Game;
use vpod::wire::munga::EggChunk;
use vpod_fuzz::{Damage, Text, dialect, within_memory};

const LIMIT: usize = 1 << 30;
const WORDS: [&str; 14] = [
    "[", "]", "=", " ", "\0", "\r", "\n", "|", "\u{feff}", "pilot", "peer", "map", "[pilots]",
    "[crew]",
];

#[derive(Debug, Arbitrary)]
struct Input<'a> {
    other_dialect: bool,
    /// Each chunk's index, the length of its egg, and its bytes.
    chunks: Vec<(u8, Result<u8, u32>, &'a [u8])>,
    names: Vec<Text>,
    damage: Damage,
    raw: &'a [u8],
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let chunk = |&(index, length, data): &(u8, Result<u8, u32>, _)| EggChunk {
        index: (index % 8).into(),
        egg_length: length.map_or_else(|long| long, u32::from),
        data,
    };
    let chunks: Vec<_> = input.chunks.iter().map(chunk).collect();
    let arrived: usize = chunks.iter().map(|it| it.data.len()).sum();
    let mut assembler = Assembler::default();
    within_memory(64 + 5 * arrived, || {
        for (at, &chunk) in chunks.iter().enumerate() {
            let egg = assembler.push(chunk, LIMIT).ok().flatten();
            assert_eq!(egg, egg_ending(&chunks[..=at]));
        }
    });

    let dialect = dialect(input.other_dialect);
    let composed = check_composed(&dialect.egg, &input.names);
    for egg in [&input.damage.apply(&composed), input.raw] {
        // Whatever came before, a whole egg arrives, and with its last chunk.
        let chunks = dialect.munga.chunks(egg);
        let mut eggs: Vec<_> = chunks.map(|it| assembler.push(it, LIMIT)).collect();
        assert_eq!(eggs.pop(), Some(Ok(Some(egg.to_vec()))));
        assert!(eggs.iter().all(|it| *it == Ok(None)));
        check_text(&dialect.egg, egg);
    }
});

/// The model: an egg ends a run of chunks 0, 1, 2... that agree on its length, and just fill it.
fn egg_ending(chunks: &[EggChunk]) -> Option<Vec<u8>> {
    let last = chunks.last()?;
    let run = &chunks[chunks.len().checked_sub(last.index as usize + 1)?..];
    let mut egg = Vec::new();
    for (index, chunk) in (0..).zip(run) {
        let was_full = index > 0 && egg.len() == last.egg_length as usize;
        if was_full || (chunk.index, chunk.egg_length) != (index, last.egg_length) {
            return None;
        }
        egg.extend(chunk.data);
    }
    (egg.len() == last.egg_length as usize).then_some(egg)
}

/// No pilot's name adds a line, or changes the summary.
fn check_composed(format: &Format, names: &[Text]) -> Vec<u8> {
    let pilot = |(number, name): (u32, &Text)| Pilot {
        address: format!("10.0.0.{number}"),
        name: name.spell(&WORDS),
    };
    let pilots: Vec<_> = (1..).zip(names).map(pilot).collect();
    let egg = format.compose(Game::RedPlanet, &pilots);
    assert_eq!(format.lines(&egg).len(), 5 + 3 * pilots.len());
    let summary = format.summary(&egg);
    assert_eq!([summary.map, summary.scenario], ["canal", "race"]);
    let addresses = pilots.iter().map(|it| &it.address);
    assert!(summary.pilots.iter().eq(addresses));
    egg
}

fn check_text(format: &Format, egg: &[u8]) {
    let summary = within_memory(1024 + 40 * egg.len(), || format.summary(egg));
    let text = format.text(egg);
    let fields: Vec<_> = format.fields(&text).collect();
    let lines = format.lines(egg);
    assert!(lines.iter().all(|it| !it.contains(['\0', '\r', '\n'])));
    let is_heading = |line: &str| line.starts_with('[') && line.ends_with(']');
    let entries = lines.iter().filter(|line| !is_heading(line));
    let entries = entries.filter_map(|line| line.split_once('='));
    let read = fields.iter().map(|it| (it.key, it.value));
    assert!(read.eq(entries.map(|(key, value)| (key.trim(), value.trim()))));
    let mission = [summary.adventure, summary.map, summary.scenario];
    for value in mission.iter().chain(&summary.pilots) {
        assert!(value.len() <= 256);
        let start = value.trim_end_matches("...");
        assert!(value.is_empty() || fields.iter().any(|it| it.value.starts_with(start)));
    }
}
