//! A hex dump of a frame, annotated with the dialect's fields.

use std::ops::Range;

use super::finding::{Protocol, Reading};
use crate::util::text::{clip, hex_dump, printable};
use crate::wire::munga::{Codec, Holds};

const ROW_BYTES: usize = 8;
/// The most bytes that are shown of a stretch that no field covers.
const MAX_PLAIN_BYTES: usize = 96;
const MAX_TEXT_BYTES: usize = 1000;

/// The lines that show a reading's bytes, and its hint.
pub fn annotate(codec: &Codec, protocol: Protocol, reading: &Reading) -> Vec<String> {
    let problem = reading.verdict.problem();
    let ours = problem.and_then(|it| it.ours.as_deref());
    let mut lines = annotate_bytes(codec, protocol, &reading.bytes, ours);
    if let Some(hint) = problem.and_then(|problem| problem.hint.as_ref()) {
        lines.push(printable(hint).into_owned());
    }
    lines
}

/// Returns the lines that show `bytes`, compared with `ours`, which is the frame as vPOD would
/// write it.
fn annotate_bytes(
    codec: &Codec,
    protocol: Protocol,
    bytes: &[u8],
    ours: Option<&[u8]>,
) -> Vec<String> {
    if bytes.is_empty() {
        return Vec::new();
    }
    if protocol == Protocol::Munga {
        return annotate_munga_frame(codec, bytes, ours);
    }
    let mut lines = match as_text(bytes) {
        Some(text) => vec![format!("found: {text}")],
        None => split_into_rows(0..bytes.len())
            .map(|row| plain_line(bytes, row, ""))
            .collect(),
    };
    lines.extend(ours.and_then(as_text).map(|text| format!("ours:  {text}")));
    lines
}

fn as_text(bytes: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(bytes).ok()?;
    let is_binary = text.contains(|it: char| it.is_control() && !it.is_whitespace());
    (!is_binary).then(|| printable(&clip(text, MAX_TEXT_BYTES)).into_owned())
}

fn annotate_munga_frame(codec: &Codec, frame: &[u8], ours: Option<&[u8]>) -> Vec<String> {
    let layout = codec.identify(frame);
    let mut fields = Vec::from_iter(layout.map_or(codec.header(), |it| &it.fields));
    fields.sort_by_key(|field| field.offset);
    let body_start = codec.header_size();
    let body_offset = |at: usize| {
        at.checked_sub(body_start)
            .map_or(String::new(), |at| format!("body+{at}"))
    };
    let difference = |range: Range<usize>| match ours.map(|ours| ours.get(range.clone())) {
        Some(Some(ours)) if *ours != frame[range] => format!("   <- ours: {}", hex_dump(ours)),
        Some(None) => "   <- past the end of ours".to_owned(),
        _ => String::new(),
    };
    let push_unlabelled_rows = |range: Range<usize>, lines: &mut Vec<String>| {
        let split = body_start.clamp(range.start, range.end);
        for row in split_into_rows(range.start..split).chain(split_into_rows(split..range.end)) {
            let line = plain_line(frame, row.clone(), &body_offset(row.start));
            lines.push(line + &difference(row));
        }
    };

    let mut lines = vec![line("offset", "", "bytes", "read as")];
    let mut next = 0;
    for field in fields.iter().take_while(|it| it.range().end <= frame.len()) {
        push_unlabelled_rows(next..field.offset, &mut lines);
        let shown = field.offset..field.range().end.min(field.offset + ROW_BYTES);
        let mut meaning = if field.name == field.holds.name() {
            field.name.clone()
        } else {
            format!("{} ({})", printable(&field.name), field.holds)
        };
        if field.holds != Holds::Padding && field.integer.width <= ROW_BYTES {
            meaning = format!("{meaning} = {}", field.read(frame));
        }
        let offset = field.offset.to_string();
        let hex = hex_dump(&frame[shown]);
        let line = line(&offset, &body_offset(field.offset), &hex, &meaning);
        lines.push(line + &difference(field.range()));
        next = field.range().end;
    }
    push_unlabelled_rows(next..frame.len(), &mut lines);
    if frame.len() - next > MAX_PLAIN_BYTES {
        lines.push(format!("{:>6}  of {} bytes", "...", frame.len()));
    }
    lines
}

fn split_into_rows(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    let starts = range.take(MAX_PLAIN_BYTES).step_by(ROW_BYTES);
    starts.map(move |start| start..end.min(start + ROW_BYTES))
}

fn plain_line(bytes: &[u8], row: Range<usize>, body_offset: &str) -> String {
    let letter = |&byte: &u8| match byte {
        b' '..=b'~' => char::from(byte),
        _ => '.',
    };
    let letters: String = bytes[row.clone()].iter().map(letter).collect();
    let offset = row.start.to_string();
    let hex = hex_dump(&bytes[row]);
    line(&offset, body_offset, &hex, &format!("|{letters}|"))
}

fn line(offset: &str, body_offset: &str, hex: &str, meaning: &str) -> String {
    format!("{offset:>6}  {body_offset:<8} {hex:<23}  {meaning}")
}
