//! Runs a load in rounds beside stalled watchers, and holds what the server uses against its size.

use std::fs;
use std::time::{Duration, Instant};

use crate::checks::Part;
use crate::http::Http;
use crate::stalled::TRANSPORTS;
use crate::support::*;

const ROUNDS: u32 = 10;
const MIB: u32 = 1024;

/// The records of missions fill this within minutes, so that a run sees memory level off.
const MISSION_HISTORY_MIB: u32 = 4;

/// What a server's memory may depend on.
pub struct Size {
    pub journal_mib: u32,
    pub pods: u32,
    pub apps: u32,
}

impl Size {
    pub fn config(&self) -> String {
        format!(
            "limits.journal = '{} MiB'\nlimits.mission-history = '{MISSION_HISTORY_MIB} MiB'",
            self.journal_mib
        )
    }

    fn history_mib(&self) -> u32 {
        self.journal_mib + MISSION_HISTORY_MIB
    }

    /// The history counts twice, because the allocator keeps some of what it frees.
    fn most_memory_kib(&self, stalled_watchers: u32) -> u32 {
        (12 + 2 * self.history_mib() + stalled_watchers) * MIB + 16 * self.pods + self.apps
    }
}

#[derive(Debug)]
struct Usage {
    memory_kib: u32,
    files: usize,
    tasks: u64,
    children: usize,
}

/// `round` works until the deadline that it is given, and leaves no lease held.
pub fn in_rounds(
    part: &Part,
    server: &Server,
    size: &Size,
    duration: Duration,
    mut round: impl FnMut(Instant),
) {
    let stalled = TRANSPORTS.map(|(_, open)| [open(server, false), open(server, true)]);
    let (start, mut usages) = (Instant::now(), Vec::new());
    part.attempt("the load is served", || {
        for number in 1..=ROUNDS {
            round(start + duration * number / ROUNDS);
            usages.push(usage(server));
        }
    });

    // The program's own code is resident too, and its size depends on the build.
    let peak = memory_kib(&server.process, "VmHWM") - memory_kib(&server.process, "RssFile");
    let most = size.most_memory_kib(stalled.as_flattened().len() as u32);
    let figures = format!("{} MiB at the peak, of {}", mib(peak), mib(most));
    part.check("memory is within its bound", peak <= most, figures);
    check_trend(part, size, &usages);
    let children = usages.iter().map(|usage| usage.children).sum::<usize>();
    let figures = format!("{children} were found");
    part.check("no process outlives its lease", children == 0, figures);
}

fn check_trend(part: &Part, size: &Size, looks: &[Usage]) {
    let [first, .., last] = looks else { return };
    let middle = &looks[looks.len() / 2];
    // The history may still be filling, and a watcher may be between two connections.
    part.check(
        "memory levels off",
        last.memory_kib < middle.memory_kib + (4 + size.history_mib()) * MIB,
        Vec::from_iter(looks.iter().map(|look| mib(look.memory_kib))).join(", ") + " MiB",
    );
    part.check(
        "files and tasks stay flat",
        last.files <= first.files + 4 && last.tasks <= first.tasks + 8,
        format!(
            "{} to {} files, {} to {} tasks",
            first.files, last.files, first.tasks, last.tasks
        ),
    );
}

fn mib(kib: u32) -> String {
    format!("{:.1}", f64::from(kib) / f64::from(MIB))
}

fn usage(server: &Server) -> Usage {
    let metrics = Http::connect(server).get("/metrics");
    let tasks = metrics
        .lines()
        .find_map(|line| line.strip_prefix("vpod_tasks "));
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
    let children =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
    Usage {
        memory_kib: memory_kib(&server.process, "VmRSS"),
        files: server.open_files(),
        tasks: tasks.unwrap().parse().unwrap(),
        children: children.map(|list| list.split_whitespace().count()).sum(),
    }
}
