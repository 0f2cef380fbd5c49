//! Traces: what they hold, what reads them, and what is refused.

mod bad_files;
mod contents;
mod long_day;
mod packings;
mod reading;
mod runs;
mod saving;
mod secrets;
mod server_log;
mod traffic;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;

use crate::support::*;

/// A trace's entries, by name.
pub struct Unpacked(BTreeMap<String, Vec<u8>>);

impl Unpacked {
    pub fn of(path: &Path) -> Self {
        let mut zip = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
        let entries = (0..zip.len()).map(|index| {
            let (mut entry, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            entry.read_to_end(&mut bytes).unwrap();
            (String::from_utf8(entry.name_raw().to_vec()).unwrap(), bytes)
        });
        Self(entries.collect())
    }

    /// Leaves it in `t.zip`.
    pub fn save(server: &Server, flags: &str) -> Self {
        server.ctl(&format!("trace save t.zip {flags}")).ok();
        Self::of(&server.path("t.zip"))
    }

    fn manifest(&self) -> Value {
        serde_json::from_slice(&self.0["server.json"]).unwrap()
    }

    fn events(&self) -> Vec<Value> {
        let events = serde_json::Deserializer::from_slice(&self.0["events.jsonl"]);
        events.into_iter().map(Result::unwrap).collect()
    }

    /// The pod and the kind of each.
    fn gaps(&self) -> Vec<String> {
        let manifest = self.manifest();
        let gaps = items(&manifest["gaps"]).iter();
        gaps.map(|it| format!("{} {}", it["pod"], text(&it["kind"])))
            .collect()
    }

    fn rules(&self) -> Vec<String> {
        let manifest = self.manifest();
        let breaches = items(&manifest["breaches"]).iter();
        breaches
            .map(|it| format!("{} {}", it["pod"], text(&it["rule"])))
            .collect()
    }

    pub fn has(&self, bytes: &[u8]) -> bool {
        (self.0.values()).any(|entry| entry.windows(bytes.len()).any(|it| it == bytes))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.0[name]).into_owned()
    }

    pub fn size(&self, name: &str) -> usize {
        self.0[name].len()
    }
}

/// `vpodctl` with no server.
fn offline(home: &Path, line: &str) -> Ran {
    run(program(VPODCTL, home).args(line.split_whitespace()))
}

fn pack(entries: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Gives the pod a new random key.
fn provision(server: &Server, pod: u32) -> [u8; 32] {
    let key: [u8; 32] = rand::random();
    let line = format!("provision --pod {pod} --key {}", hex::encode(key));
    server.ctl(&line).ok();
    key
}

/// Writes `lab.toml` beside the first server's files.
fn write_lab_file(servers: &[Server; 2]) {
    let [first, second] = servers.each_ref().map(Server::listen);
    let lab = format!("[servers]\nbay1.address = '{first}'\nbay2.address = '{second}'\n");
    std::fs::write(servers[0].path("lab.toml"), lab).unwrap();
}
