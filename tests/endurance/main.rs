//! Long runs that stop by themselves. `docs/maintainers/reliability.md` says what each checks. Linux only,
//! because they read `/proc`.

mod checks;
#[cfg(target_os = "linux")]
mod cpu;
mod crashes;
mod day;
mod fixtures;
mod flakes;
#[cfg(target_os = "linux")]
mod growth;
mod http;
mod lab_verdicts;
#[cfg(target_os = "linux")]
mod scarcity;
mod soak;
mod stalled;
#[path = "../suite/support/mod.rs"]
pub mod support;
mod verdicts;

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use clap::{Parser, Subcommand};

use checks::Checks;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    run: Run,
    /// Run only the parts whose names have this in them
    #[arg(long, global = true, value_name = "TEXT")]
    only: Option<String>,
}

#[derive(Subcommand)]
enum Run {
    /// Leased jobs, handovers, many apps and a flooding peer, all beside stalled watchers
    Soak {
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
    },
    /// Stop, and at once Verify or an advance, so many times in a row while every core is busy
    Verdicts { count: u32 },
    /// 64 pods fly so many missions on a default server, and two of those break a rule
    Day {
        #[arg(value_parser = clap::value_parser!(u32).range(20..))]
        missions: u32,
    },
    /// So many verdicts on the sound missions of three servers, all of which must pass
    LabVerdicts {
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        count: u32,
        /// Spread the verdicts over this time
        #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
        over: Duration,
    },
    /// kill -9 at a random moment of provisioning, registering and installing
    Crashes { count: u32 },
    /// Each limit at and past its edge, no open files left, and the memory and threads of 5,000 pods
    #[cfg(target_os = "linux")]
    Scarcity {
        /// Divide the limits on packages, pods and the journal by this
        #[arg(long, default_value_t = 1)]
        shrink: usize,
    },
    /// The CPU time and the memory of ten times the job
    #[cfg(target_os = "linux")]
    Growth {
        /// Divide the sizes of the egg, the packages and the fleet by this
        #[arg(long, default_value_t = 1)]
        shrink: usize,
        /// How often each size is measured
        #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
        rounds: u32,
    },
    /// The whole test suite, so many times in a row, while every core is busy
    Flakes {
        count: u32,
        /// Run only the tests whose names have one of these in them
        filters: Vec<String>,
    },
}

fn main() -> ExitCode {
    let Arguments { run, only } = Arguments::parse();
    let checks = Checks::new(only);
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    match run {
        Run::Soak { duration } => soak::run(&checks, duration),
        Run::Verdicts { count } => verdicts::run(&checks, count),
        Run::Day { missions } => checks.part("day", |part| day::run(part, missions)),
        Run::LabVerdicts { count, over } => {
            checks.part("lab-verdicts", |part| lab_verdicts::run(part, count, over));
        }
        Run::Crashes { count } => checks.part("crashes", |_| crashes::run(count)),
        #[cfg(target_os = "linux")]
        Run::Scarcity { shrink } => scarcity::run(&checks, shrink),
        #[cfg(target_os = "linux")]
        Run::Growth { shrink, rounds } => growth::run(&checks, shrink, rounds),
        Run::Flakes { count, filters } => checks.part("flakes", |_| flakes::run(count, &filters)),
    }
    checks.finish()
}

/// Starts one spinning thread for each core. They end with the process.
fn keep_cores_busy() {
    for _ in 0..thread::available_parallelism().unwrap().get() {
        thread::spawn(|| (0_u64..).for_each(|turn| _ = std::hint::black_box(turn)));
    }
}
