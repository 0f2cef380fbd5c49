//! Encodes a captured frame again as vPOD would, and reports where the two encodings differ.

use serde_json::Value;

use crate::util::json::quote;
use crate::util::text::{self, excerpt, hex_dump};
use crate::wire::munga::{Codec, Holds, Message, Stamp};

/// Encodes the message as vPOD would. If that differs from `theirs`, returns vPOD's frame and a
/// description of the first difference.
pub fn munga_difference(
    codec: &Codec,
    message: &Message,
    theirs: &[u8],
) -> Option<(Vec<u8>, String)> {
    let layout = codec.layout(message.kind());
    let kind = layout.kind;
    let key = layout.key();
    let mut ours = Vec::new();
    codec.encode(message, Stamp::default(), &mut ours);
    // A single frame cannot show what these fields should hold, so `Stamps` checks them across a
    // connection.
    use Holds::{Counter, Padding, Sender, Timestamp};
    let varies_by_frame = |holds| matches!(holds, Sender | Timestamp | Counter | Padding);
    for field in layout
        .fields
        .iter()
        .filter(|field| varies_by_frame(field.holds))
    {
        ours[field.range()].copy_from_slice(&theirs[field.range()]);
    }

    let size = codec.chunking().size;
    let reason = match message {
        Message::EggFile(chunk)
            if chunk.data.len() > size
                || chunk.index == 0 && chunk.data.len() < size.min(chunk.egg_length as usize) =>
        {
            let found = chunk.data.len();
            format!("chunks of {size} bytes, not {found}; see munga.chunks.size")
        }
        Message::EggFile(_)
            if ours.len() < theirs.len() && theirs.len() == layout.size() + size =>
        {
            "the last chunk with no padding; see munga.chunks.padded".to_owned()
        }
        _ if ours.len() != theirs.len() => {
            let ours = ours.len();
            let theirs = theirs.len();
            let is_egg = matches!(message, Message::EggFile(_));
            let more = if is_egg { " and munga.chunks" } else { "" };
            format!("{kind} in {ours} bytes, not {theirs}; see {key}.body{more}")
        }
        _ => {
            let at = (0..layout.size()).find(|&at| ours[at] != theirs[at])?;
            let field = layout.fields.iter().find(|it| it.range().contains(&at));
            let range = field.map_or(at..at + 1, |field| field.range());
            let ours = hex_dump(&ours[range.clone()]);
            let theirs = hex_dump(&theirs[range]);
            match field {
                Some(field) => format!(
                    "{kind}'s {} as {ours}, not {theirs}; see {}",
                    field.name, field.key
                ),
                None if at < codec.header_size() => format!(
                    "byte {at} of {kind} as 00, as no field covers it; add one to munga.header or {key}.header"
                ),
                None => format!(
                    "byte {at} of {kind} as 00, as no field covers it; add one to {key}.body"
                ),
            }
        }
    };
    Some((ours, reason))
}

/// Describes the first difference in meaning between two JSON texts. Returns `None` if there is
/// none, or if either is not JSON.
pub fn json_difference(ours: &[u8], theirs: &[u8]) -> Option<String> {
    let parse = |json| serde_json::from_str::<Value>(&text::decode(json)).ok();
    let ours = parse(ours)?;
    let theirs = parse(theirs)?;
    compare("", &ours, &theirs)
}

fn compare(path: &str, ours: &Value, theirs: &Value) -> Option<String> {
    let is_equivalent = match (ours, theirs) {
        (Value::Object(our_members), Value::Object(their_members)) => {
            let mut names = their_members.keys().chain(our_members.keys());
            return names.find_map(|name| {
                let path = format!("{path}.{}", excerpt(name));
                match our_members.get(name) {
                    Some(value) => compare(&path, value, &theirs[name]),
                    None => Some(format!("no {}", &path[1..])),
                }
            });
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            let mut pairs = ours.iter().zip(theirs);
            return pairs.find_map(|(ours, theirs)| compare(&format!("{path}[]"), ours, theirs));
        }
        (Value::Number(ours), Value::Number(theirs)) => ours.as_f64() == theirs.as_f64(),
        (Value::String(ours), Value::String(theirs)) => match ours.parse::<uuid::Uuid>() {
            Ok(guid) => theirs.parse() == Ok(guid),
            Err(_) => ours == theirs,
        },
        _ => ours == theirs || is_blank(ours) && is_blank(theirs),
    };
    let path = path.trim_start_matches('.');
    (!is_equivalent).then(|| format!("{path} as {}, not {}", quote(ours), quote(theirs)))
}

/// Whether a value is null, false or empty. Serializers often omit such values, so they count as
/// equal.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}
