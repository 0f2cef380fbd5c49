//! Measures the real programs against baselines in the same run. `cargo bench -- query install`
//! runs only those parts. `docs/maintainers/performance.md` has the method and the figures.

mod adapter;
mod baselines;
mod checks;
mod control;
#[cfg(target_os = "linux")]
#[path = "../endurance/cpu.rs"]
pub mod cpu;
mod display;
mod explore;
mod figures;
mod install;
mod instructions;
mod judge;
#[cfg(target_os = "linux")]
mod lab;
mod lewis;
mod query;
mod scale;
mod sdk;
#[path = "../suite/support/mod.rs"]
pub mod support;
mod trace;

const PARTS: &[(&str, fn())] = &[
    ("query", query::measure),
    ("instructions", instructions::measure),
    ("control", control::measure),
    ("checks", checks::measure),
    ("judge", judge::measure),
    ("install", install::measure),
    ("adapter", adapter::measure),
    ("explore", explore::measure),
    ("trace", trace::measure),
    ("display", display::measure),
    #[cfg(target_os = "linux")]
    ("lab", lab::measure),
    ("sdk", sdk::measure),
    ("scale", scale::measure),
    ("lewis", lewis::measure),
];

fn main() {
    baselines::serve_if_asked();
    let arguments = std::env::args().skip(1);
    let chosen: Vec<String> = arguments.filter(|each| !each.starts_with('-')).collect();
    let names = Vec::from_iter(PARTS.iter().map(|(name, _)| *name));
    if let Some(unknown) = chosen.iter().find(|each| !names.contains(&each.as_str())) {
        eprintln!(
            "there is no part {unknown}; the parts are {}",
            names.join(", ")
        );
        std::process::exit(2);
    }
    for &(name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|each| each == name) {
            println!("\n{name}");
            measure();
        }
    }
}
