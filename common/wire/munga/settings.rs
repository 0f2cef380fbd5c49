//! Compiles the dialect's `[munga]` section, and refuses one that cannot work.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::field::FieldSettings;
use super::{Chunks, Codec, Field, Holds, Layout};
use crate::wire::mission::{Game, MessageKind, MissionState};
use crate::wire::setting::{ByteOrder, SettingError, check_range};

const HEADER: &str = "munga.header";
const HEADER_SIZE: &str = "munga.header-size";
const CHUNK_SIZE: &str = "munga.chunks.size";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Settings {
    byte_order: ByteOrder,
    header_size: usize,
    header: Vec<FieldSettings>,
    messages: BTreeMap<MessageKind, MessageSettings>,
    chunks: Chunks,
    states: BTreeMap<MissionState, StateNumber>,
    games: BTreeMap<Game, u32>,
}

#[derive(Deserialize)]
struct MessageSettings {
    id: Id,
    body: Vec<FieldSettings>,
    header: Vec<FieldSettings>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of numbers, one an id field")]
enum Id {
    One(u64),
    Several(Vec<u64>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or another state's name")]
enum StateNumber {
    Own(u32),
    SameAs(MissionState),
}

impl Codec {
    pub(in crate::wire) fn new(settings: Settings) -> Result<Self, SettingError> {
        let header_size = settings.header_size;
        let byte_order = settings.byte_order;
        check_range(HEADER_SIZE, header_size, 4..=64)?;
        check_range(CHUNK_SIZE, settings.chunks.size, 1..=1 << 20)?;
        let header = compile_fields(HEADER, settings.header, 0, byte_order)?;
        let length = check_header(&header, header_size)?.clone();
        let layouts = settings
            .messages
            .into_iter()
            .map(|(kind, message)| layout(kind, message, &header, header_size, byte_order))
            .collect::<Result<_, _>>()?;
        let (states, numbered_states) = number_states(&settings.states)?;
        let codec = Self {
            header_size,
            header,
            length,
            layouts,
            chunks: settings.chunks,
            states,
            numbered_states,
            games: Game::ALL.map(|game| settings.games[&game]),
        };
        codec.check_lengths()?;
        codec.check_numbers()?;
        codec.check_identities()?;
        Ok(codec)
    }

    fn check_lengths(&self) -> Result<(), SettingError> {
        for layout in &self.layouts {
            let kind = layout.kind;
            let size = layout.size();
            let Some(counted) = size.checked_sub(self.length.counts_from) else {
                let reason =
                    format!("it counts from past the end of {kind}, which has {size} bytes");
                return Err(SettingError::new(&self.length.key, reason).conflicts(HEADER_SIZE));
            };
            let (key, data) = match kind {
                MessageKind::EggFile => (CHUNK_SIZE.to_owned(), self.chunks.size),
                _ => (format!("{}.body", layout.key()), 0),
            };
            let fits = self.length.check_fits(&key, (counted + data) as u64);
            fits.map_err(|error| SettingError {
                reason: format!("{kind}'s length of {}", error.reason),
                ..error
            })?;
        }
        Ok(())
    }

    fn check_numbers(&self) -> Result<(), SettingError> {
        let check_fits = |holds: Holds, key: &str, number: u32| {
            let field = self.layouts.iter().find_map(|layout| layout.field(holds));
            field.map_or(Ok(()), |field| field.check_fits(key, number.into()))
        };
        check_fits(Holds::ChunkLength, CHUNK_SIZE, self.chunks.size as u32)?;
        let first = self.chunks.first_sequence;
        check_fits(Holds::Sequence, "munga.chunks.first-sequence", first)?;
        for &state in &self.numbered_states {
            check_fits(Holds::State, &state_key(state), self.states[state as usize])?;
        }
        let keys = Game::ALL.map(|game| format!("munga.games.{}", game.key()));
        for (key, number) in keys.iter().zip(self.games) {
            check_fits(Holds::Game, key, number)?;
        }
        if self.games[0] == self.games[1] {
            let reason = format!("{} is also the number of {}", self.games[0], keys[0]);
            return Err(SettingError::new(&keys[1], reason).conflicts(&keys[0]));
        }
        Ok(())
    }

    fn check_identities(&self) -> Result<(), SettingError> {
        for (index, layout) in self.layouts.iter().enumerate() {
            let contradicts = |&(offset, byte): &(usize, u8)| {
                layout
                    .signature
                    .iter()
                    .any(|&(at, own)| at == offset && own != byte)
            };
            let mut earlier = self.layouts[..index].iter();
            if let Some(other) = earlier.find(|it| !it.signature.iter().any(contradicts)) {
                let reason = format!(
                    "{} cannot be told apart from {}: they need another id, or another magic at one offset",
                    layout.kind, other.kind
                );
                let id = |layout: &Layout| format!("{}.id", layout.key());
                return Err(SettingError::new(id(layout), reason).conflicts(id(other)));
            }
        }
        Ok(())
    }
}

fn compile_fields(
    list: &str,
    fields: Vec<FieldSettings>,
    base: usize,
    order: ByteOrder,
) -> Result<Vec<Field>, SettingError> {
    fields
        .into_iter()
        .enumerate()
        .map(|(index, field)| Field::new(format!("{list}[{index}]"), field, base, order))
        .collect()
}

/// Checks the common header, and finds its length field.
fn check_header(header: &[Field], size: usize) -> Result<&Field, SettingError> {
    check_inside(header, size)?;
    check_disjoint(header)?;
    if let Some(misplaced) = header.iter().find(|field| field.holds.owner().is_some()) {
        let reason = format!(
            "only one message has a {}; list it in that message's body or header, \
             and use \"sender\" for a host id in every frame",
            misplaced.holds
        );
        return Err(SettingError::new(&misplaced.key, reason));
    }
    header
        .iter()
        .find(|field| field.holds == Holds::Length)
        .ok_or_else(|| SettingError::new(HEADER, "it needs a field that holds the length"))
}

fn check_inside(fields: &[Field], header_size: usize) -> Result<(), SettingError> {
    let Some(field) = fields.iter().find(|it| it.range().end > header_size) else {
        return Ok(());
    };
    let position = describe_position(field);
    let reason = format!("{position} lies outside the header of {header_size} bytes");
    Err(SettingError::new(&field.key, reason).conflicts(HEADER_SIZE))
}

/// Refuses fields that overlap, and duplicates of a field that must be unique.
fn check_disjoint(fields: &[Field]) -> Result<(), SettingError> {
    for (index, field) in fields.iter().enumerate() {
        let unique = field.holds == Holds::Length || field.holds.owner().is_some();
        for other in &fields[..index] {
            let reason = if field.offset < other.range().end && other.offset < field.range().end {
                format!(
                    "{} overlaps {}, {}",
                    describe_position(field),
                    describe_position(other),
                    other.key
                )
            } else if unique && field.holds == other.holds {
                format!("{} already holds the {}", other.key, field.holds)
            } else {
                continue;
            };
            return Err(SettingError::new(&field.key, reason).conflicts(&other.key));
        }
    }
    Ok(())
}

fn describe_position(field: &Field) -> String {
    let name = &field.name;
    let last = field.range().end - 1;
    format!("{name} (bytes {} to {last} of the frame)", field.offset)
}

fn layout(
    kind: MessageKind,
    message: MessageSettings,
    header: &[Field],
    header_size: usize,
    order: ByteOrder,
) -> Result<Layout, SettingError> {
    let key = format!("munga.messages.{}", kind.key());
    let body_key = format!("{key}.body");
    let mut own = compile_fields(&format!("{key}.header"), message.header, 0, order)?;
    check_inside(&own, header_size)?;
    own.extend(compile_fields(&body_key, message.body, header_size, order)?);
    for field in &own {
        let reason = match (field.holds, field.holds.owner()) {
            (Holds::Length, _) => format!("the length belongs in {HEADER}"),
            (Holds::Id, _) => format!("an id belongs in {HEADER}; here, use a magic with a value"),
            (holds, Some(owner)) if owner != kind => format!("only {owner} has a {holds}"),
            _ => continue,
        };
        return Err(SettingError::new(&field.key, reason));
    }

    let mut fields = with_ids(header, &format!("{key}.id"), message.id)?;
    // A message's own field replaces the common one at the same offset, except a length or an id.
    fields.retain(|common| {
        matches!(common.holds, Holds::Length | Holds::Id)
            || own.iter().all(|field| field.offset != common.offset)
    });
    fields.extend(own);
    check_disjoint(&fields)?;

    let count = |holds| fields.iter().filter(|it| it.holds == holds).count();
    let needed = match kind {
        MessageKind::StateResponse if count(Holds::State) == 0 => "the state",
        MessageKind::EggFile if count(Holds::EggLength) == 0 => "the egg-length",
        MessageKind::EggFile if count(Holds::Sequence) + count(Holds::ChunkOffset) != 1 => {
            "the sequence or else the chunk-offset"
        }
        _ => return Ok(Layout::new(kind, fields, header_size)),
    };
    let reason = format!("it needs one field that holds {needed}");
    Err(SettingError::new(body_key, reason))
}

/// The common header, with one message's numbers in its id fields.
fn with_ids(header: &[Field], key: &str, id: Id) -> Result<Vec<Field>, SettingError> {
    let numbers = match id {
        Id::One(number) => vec![number],
        Id::Several(numbers) => numbers,
    };
    let mut fields = header.to_vec();
    let ids: Vec<_> = fields
        .iter_mut()
        .filter(|it| it.holds == Holds::Id)
        .collect();
    if ids.len() != numbers.len() {
        let reason = format!(
            "it has {} number(s), and {HEADER} has {} id field(s); each of the nine messages needs \
             its id, and any unused one will do for a message that you have not seen",
            numbers.len(),
            ids.len()
        );
        return Err(SettingError::new(key, reason).conflicts(HEADER));
    }
    for (field, number) in ids.into_iter().zip(numbers) {
        field.check_fits(key, number)?;
        field.fixed = field.integer.to_bytes(number);
    }
    Ok(fields)
}

fn state_key(state: MissionState) -> String {
    format!("munga.states.{}", state.key())
}

/// Returns the number that each state is reported as, and the states that have a number of their
/// own.
fn number_states(
    settings: &BTreeMap<MissionState, StateNumber>,
) -> Result<(Vec<u32>, Vec<MissionState>), SettingError> {
    let mut numbers = Vec::new();
    let mut owners: Vec<MissionState> = Vec::new();
    for (&state, setting) in settings {
        let owner = match *setting {
            StateNumber::Own(_) => state,
            StateNumber::SameAs(other) => other,
        };
        let StateNumber::Own(number) = settings[&owner] else {
            let reason = format!("{} has no number of its own", state_key(owner));
            return Err(SettingError::new(state_key(state), reason));
        };
        if owner == state {
            if let Some(&other) = owners.iter().find(|&&it| numbers[it as usize] == number) {
                let reason = format!("{number} is also the number of {}", state_key(other));
                return Err(SettingError::new(state_key(state), reason).conflicts(state_key(other)));
            }
            owners.push(state);
        }
        numbers.push(number);
    }
    Ok((numbers, owners))
}
