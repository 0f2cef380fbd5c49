//! Reads the entries that have one event on each line. Only a few batches of lines are in memory at
//! a time, and all cores parse them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::files::OpenFile;
use super::lab::{Translation, system_time};
use super::read::{check_size, damaged};
use super::{MAX_PART_BYTES, ReadError};
use crate::api::{json, v1};

/// The size of a batch of lines. The servers of a lab each get a share of it.
const BATCH_BYTES: usize = 128 << 10;
/// More threads than these would only wait for the one that uses the events.
const MAX_PARSERS: usize = 8;

type Parsed = Result<Vec<v1::Event>, ReadError>;

/// One server's events.
pub(super) struct EventFile<'a> {
    pub file: OpenFile,
    /// This is `None` in the trace of one server.
    pub translation: Option<Translation<'a>>,
}

/// Whole lines that wait for a parser.
struct Batch {
    file_name: String,
    first_line_number: usize,
    bytes: Vec<u8>,
    result: Sender<Parsed>,
}

struct EventStream<'a> {
    name: String,
    lines: BufReader<Box<dyn Read + 'a>>,
    translation: Option<&'a Translation<'a>>,
    next_line_number: usize,
    is_at_end: bool,
    batch_bytes: usize,
    batches_ahead: usize,
    parsers: Sender<Batch>,
    /// The results of the batches that the parsers have been given, oldest first.
    pending: VecDeque<Receiver<Parsed>>,
    parsed: std::vec::IntoIter<v1::Event>,
}

/// Passes the events of all files to `visit`, oldest first. Each file's own order holds.
pub(super) fn merge(
    files: &mut [EventFile],
    mut visit: impl FnMut(v1::Event),
) -> Result<(), ReadError> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let parser_count = cores.min(MAX_PARSERS);
    let file_count = files.len();
    let (parsers, batches) = channel();
    let batches = Mutex::new(batches);
    std::thread::scope(|scope| {
        // The parsers end when this sender and its clones are dropped, also after an error.
        let parsers = parsers;
        for _ in 0..parser_count {
            scope.spawn(|| parse_batches(&batches));
        }
        let mut streams = Vec::new();
        for EventFile { file, translation } in files {
            streams.push(EventStream {
                name: file.name.clone(),
                lines: BufReader::new(file.reader()?),
                translation: translation.as_ref(),
                next_line_number: 1,
                is_at_end: false,
                batch_bytes: BATCH_BYTES.div_ceil(file_count),
                batches_ahead: 2 * parser_count,
                parsers: parsers.clone(),
                pending: VecDeque::new(),
                parsed: Vec::new().into_iter(),
            });
        }

        let mut next_events = Vec::new();
        let mut earliest = BinaryHeap::new();
        for (index, stream) in streams.iter_mut().enumerate() {
            let first = stream.next_event()?;
            if let Some(event) = &first {
                earliest.push(Reverse((system_time(event.time), index)));
            }
            next_events.push(first);
        }
        while let Some(Reverse((time, index))) = earliest.pop() {
            let next = streams[index].next_event()?;
            if let Some(event) = &next {
                let next_time: SystemTime = time.max(system_time(event.time));
                earliest.push(Reverse((next_time, index)));
            }
            if let Some(event) = std::mem::replace(&mut next_events[index], next) {
                visit(event);
            }
        }
        Ok(())
    })
}

impl EventStream<'_> {
    fn next_event(&mut self) -> Result<Option<v1::Event>, ReadError> {
        loop {
            if let Some(mut event) = self.parsed.next() {
                if let Some(translation) = self.translation {
                    let translated = translation.event(&mut event);
                    translated.map_err(|error| damaged(&self.name, error))?;
                }
                return Ok(Some(event));
            }
            while !self.is_at_end && self.pending.len() < self.batches_ahead {
                self.send_batch()?;
            }
            let Some(oldest) = self.pending.pop_front() else {
                return Ok(None);
            };
            self.parsed = oldest.recv().expect("parsing does not panic")?.into_iter();
        }
    }

    fn send_batch(&mut self) -> Result<(), ReadError> {
        let first_line_number = self.next_line_number;
        let mut bytes = Vec::new();
        while bytes.len() < self.batch_bytes && !self.is_at_end {
            self.is_at_end = !read_line(&mut self.lines, &self.name, &mut bytes)?;
            self.next_line_number += 1;
        }
        let (result, pending) = channel();
        let batch = Batch {
            file_name: self.name.clone(),
            first_line_number,
            bytes,
            result,
        };
        self.parsers.send(batch).expect("the queue outlives this");
        self.pending.push_back(pending);
        Ok(())
    }
}

/// Appends one line to `bytes`, unless it is over the limits. Returns false at the file's end.
pub(super) fn read_line(
    lines: &mut impl BufRead,
    file_name: &str,
    bytes: &mut Vec<u8>,
) -> Result<bool, ReadError> {
    let start = bytes.len();
    let longest = MAX_PART_BYTES + "\r\n".len() as u64;
    let read = lines.take(longest).read_until(b'\n', bytes);
    let length = read.map_err(|error| damaged(file_name, error))?;
    check_size(without_line_end(&bytes[start..]))?;
    Ok(length > 0)
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Parses one line of a file. Returns `None` for a blank line.
pub(super) fn parse_line<M: prost::Name + Default>(
    reader: &json::Reader<M>,
    line: &[u8],
) -> Result<Option<M>, String> {
    let text = str::from_utf8(line).map_err(|error| error.to_string())?;
    let text = text.trim_start_matches('\u{feff}').trim_ascii_end();
    if text.is_empty() {
        return Ok(None);
    }
    reader.read(text).map(Some)
}

fn parse_batches(batches: &Mutex<Receiver<Batch>>) {
    let reader = json::Reader::default();
    loop {
        let next = batches.lock().recv();
        let Ok(batch) = next else {
            return;
        };
        // Nobody waits for the result if an earlier batch had an error.
        let _ = batch.result.send(parse_batch(&reader, &batch));
    }
}

fn parse_batch(reader: &json::Reader<v1::Event>, batch: &Batch) -> Parsed {
    let mut events = Vec::new();
    let lines = batch.bytes.split(|byte| *byte == b'\n');
    for (number, line) in (batch.first_line_number..).zip(lines) {
        let bad = |cause: &str| damaged(&batch.file_name, format_args!("line {number}: {cause}"));
        let Some(event) = parse_line(reader, line).map_err(|cause| bad(&cause))? else {
            continue;
        };
        if event.cursor.is_empty() || event.pod == 0 || event.time.is_none() {
            return Err(bad("an event needs a cursor, a pod and a time"));
        }
        events.push(event);
    }
    Ok(events)
}
