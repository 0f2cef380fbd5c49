//! A verdict on sound missions across servers must be a pass, however old those missions get.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use crate::checks::Part;
use crate::support::lab::lab_of;
use crate::support::{self, Ran, VPODCTL, program};

const FIRST_MISSIONS: u32 = 60;
/// About so many more missions fly between the verdicts.
const LATER_MISSIONS: u32 = 20;
const VERDICTS_AT_ONCE: usize = 4;
const FLY: &str = "console mission --all --drive-clock";

pub fn run(part: &Part, count: u32, duration: Duration) {
    let servers = lab_of(3, 2);
    let home = servers[0].home.path();
    let vpodctl = |line: &str| {
        let mut command = program(VPODCTL, home);
        command.args(["--lab", "lab.toml", "--timeout", "60s"]);
        support::run(command.args(line.split_whitespace()))
    };
    for _ in 0..FIRST_MISSIONS {
        vpodctl(FLY).ok();
    }

    // A pod that is loading counts as stranded, so no verdict is asked for during a mission.
    let mission_count = RwLock::new(FIRST_MISSIONS);
    let next_index = AtomicU32::new(0);
    let misses: Mutex<Vec<Ran>> = Mutex::default();
    let start = Instant::now();
    let ask_in_turn = || {
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            if index >= count {
                return;
            }
            let due = duration.mul_f64(f64::from(index) / f64::from(count));
            thread::sleep(due.saturating_sub(start.elapsed()));
            if index.is_multiple_of(count.div_ceil(LATER_MISSIONS)) {
                let mut flown = mission_count.write();
                vpodctl(FLY).ok();
                *flown += 1;
            }
            let _no_mission = mission_count.read();
            let verdict = vpodctl("verify --all --rule all");
            if verdict.code != Some(0) {
                misses.lock().push(verdict);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..VERDICTS_AT_ONCE {
            scope.spawn(ask_in_turn);
        }
    });

    let misses = misses.into_inner();
    let passed = count as usize - misses.len();
    let accused = misses.iter().filter(|it| it.code == Some(3)).count();
    let is_unsure = |it: &&Ran| it.code == Some(1) && it.stderr.contains("cannot tell");
    let unsure = misses.iter().filter(is_unsure).count();
    let failed = misses.len() - accused - unsure;
    let mut figures = format!(
        "of {count}, {passed} passed, {unsure} could not tell, {accused} accused the console and \
         {failed} failed otherwise; {} missions, {:.0?}",
        mission_count.into_inner(),
        start.elapsed()
    );
    if let Some(first) = misses.first() {
        figures += &format!("; the first miss:\n{}", first.stderr);
    }
    part.check("every verdict is a pass", misses.is_empty(), figures);
}
