//! Finds the trace in what a user has: the zip itself, a folder, or a CI artifact around either.

use std::path::Path;

use super::files::{Files, MAX_FOLDER_ENTRIES};
use super::{EVENTS, LAB_MANIFEST, MANIFEST, MAX_UNPACKED_BYTES, ReadError};
use crate::util::text::{clip, printable, short_list};

/// The deepest nesting of zips that is opened inside the named file. A trace in a CI artifact is at
/// depth 1.
const MAX_ZIP_DEPTH: usize = 3;
const MAX_INNER_ZIPS: usize = 10_000;
const MAX_SHOWN_NAME_BYTES: usize = 300;

/// The files of the one trace at `path`, named as in a trace that the server wrote.
pub(super) fn trace_at(path: &Path) -> Result<Files, ReadError> {
    let files = Files::open(folder_of_entry(path).unwrap_or(path))?;
    if files.size(MANIFEST).is_some() || files.size(LAB_MANIFEST).is_some() {
        return Ok(files);
    }
    if !files.is_complete {
        return Err(ReadError::TooManyFiles(MAX_FOLDER_ENTRIES));
    }
    let is_zip = files.is_zip();
    let contents = match short_list(files.names().map(printable_name)) {
        names if names.is_empty() => "no file".to_owned(),
        names => names,
    };

    let mut search = Search::default();
    search.look_in(files, "", 0)?;
    if search.names.len() > 1 {
        return Err(ReadError::Several {
            count: search.names.len(),
            names: short_list(search.names.iter().map(|name| printable_name(name))),
            advice: if is_zip {
                "unzip it, and name one of them"
            } else {
                "name one of them"
            },
        });
    }
    match (search.last_found, search.first_error) {
        (Some(trace), _) => Ok(trace),
        (None, Some(error)) => Err(error),
        (None, None) => Err(ReadError::NoTraceInside(contents)),
    }
}

/// The folder of an unpacked trace, if `path` names its manifest or its events.
fn folder_of_entry(path: &Path) -> Option<&Path> {
    let name = path.file_name()?.to_str()?;
    if ![MANIFEST, LAB_MANIFEST, EVENTS].contains(&name) || !path.is_file() {
        return None;
    }
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    Some(folder.unwrap_or(Path::new(".")))
}

fn printable_name(name: &str) -> String {
    printable(&clip(name, MAX_SHOWN_NAME_BYTES)).into_owned()
}

#[derive(Default)]
struct Search {
    /// The path of each trace, through the zips that hold it.
    names: Vec<String>,
    last_found: Option<Files>,
    /// The error from the first inner zip that did not open. It is reported if no trace is found.
    first_error: Option<ReadError>,
    opened_zips: usize,
    unpacked_bytes: u64,
}

impl Search {
    /// `prefix` is the path of `files` themselves, and is empty or ends in `/`.
    fn look_in(&mut self, files: Files, prefix: &str, depth: usize) -> Result<(), ReadError> {
        if depth < MAX_ZIP_DEPTH {
            let zips = files
                .names()
                .filter(|name| name.to_ascii_lowercase().ends_with(".zip"));
            for name in Vec::from_iter(zips.map(str::to_owned)) {
                self.count_inner_zip(&files, &name)?;
                let path = format!("{prefix}{name}");
                match files.open_inner_zip(&name) {
                    Ok(inner) => self.look_in(inner, &format!("{path}/"), depth + 1)?,
                    Err(ReadError::NoTrace) => {}
                    Err(error) => {
                        let error = ReadError::Inside(printable_name(&path), Box::new(error));
                        self.first_error.get_or_insert(error);
                    }
                }
            }
        }
        let folders = trace_folders(&files);
        for folder in &folders {
            let path = format!("{prefix}{folder}");
            self.names.push(path.trim_end_matches('/').to_owned());
        }
        if let Some(folder) = folders.last() {
            self.last_found = Some(files.enter(folder));
        }
        Ok(())
    }

    fn count_inner_zip(&mut self, files: &Files, name: &str) -> Result<(), ReadError> {
        self.opened_zips += 1;
        if files.is_zip() {
            let size = files.size(name).unwrap_or(0);
            self.unpacked_bytes = self.unpacked_bytes.saturating_add(size);
        }
        if self.opened_zips > MAX_INNER_ZIPS {
            return Err(ReadError::TooManyFiles(MAX_INNER_ZIPS));
        }
        if self.unpacked_bytes > MAX_UNPACKED_BYTES {
            return Err(ReadError::TooLarge(
                "1 GiB for the zips inside it; unzip it, and name the trace",
            ));
        }
        Ok(())
    }
}

/// The folders that have a trace's files. Each is empty or ends in `/`.
fn trace_folders(files: &Files) -> Vec<String> {
    let has = |folder: &str, name: &str| files.size(&format!("{folder}{name}")).is_some();
    let mut folders = Vec::new();
    for name in files.names() {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
        // Other programs have a server.json too.
        if file != MANIFEST || !has(folder, EVENTS) {
            continue;
        }
        let lab = folder.rsplit_once("servers/").map(|(lab, _)| lab);
        let lab = lab.filter(|lab| has(lab, LAB_MANIFEST));
        folders.push(lab.unwrap_or(folder).to_owned());
    }
    // The servers of a lab are one trace.
    folders.dedup();
    folders
}
