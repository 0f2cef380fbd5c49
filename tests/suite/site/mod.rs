//! Site management: provisioning, the launcher, installs, apps and storage.

mod bad_input;
mod installs;
mod launcher;
mod packages;
#[cfg(target_os = "linux")]
mod postinstall;
#[cfg(target_os = "linux")]
mod processes;
mod provisioning;
mod storage;
#[cfg(target_os = "linux")]
mod threads;
mod wipes;

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use zip::ZipWriter;

use crate::support::site::*;
use crate::support::*;

only_on!(target_os = "linux", "its apps are scripts of sh, and it reads /proc": postinstall, processes, threads);

const APP: &str = "5d1c0c6e-8f0b-4f0a-9a57-0e6c3b1f2a11";
const OTHER_APP: &str = "00000000-0000-4000-8000-000000000002";

pub fn demo_app() -> Value {
    json!({"LaunchKey": APP, "DisplayName": "Demo", "ExeFile": r"C:\Games\Demo\demo.exe"})
}

/// [`demo_app`], with these fields changed.
fn demo_with(changes: Value) -> Value {
    let mut app = demo_app();
    for (field, value) in changes.as_object().unwrap() {
        app[field] = value.clone();
    }
    app
}

fn games_root(server: &Server, pod: u32) -> PathBuf {
    text(&server.pod(pod)["launcher"]["gamesRoot"]).into()
}

/// One field of each item.
fn each(array: &Value, field: &str) -> Vec<Value> {
    items(array)
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

/// The files below a folder, each as `path=text`, in order.
fn files(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        match fs::read(entry.path()) {
            Ok(bytes) => found.push(format!("{name}={}", String::from_utf8_lossy(&bytes))),
            Err(_) => found.extend(files(&entry.path()).iter().map(|it| format!("{name}/{it}"))),
        }
    }
    found.sort();
    found
}

/// Whether the process exists, if only as a zombie.
#[cfg(target_os = "linux")]
fn exists(process: impl std::fmt::Display) -> bool {
    Path::new(&format!("/proc/{process}")).exists()
}

/// The rest of the first line of output that starts with `label`.
#[cfg(target_os = "linux")]
fn printed(server: &Server, label: &str) -> String {
    eventually(label, || {
        let events = server.events(1, "OUTPUT");
        let mut lines = events.iter().map(|event| text(&event["output"]["line"]));
        lines.find_map(|line| Some(line.strip_prefix(label)?.to_owned()))
    })
}
