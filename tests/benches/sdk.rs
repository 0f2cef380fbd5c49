//! The fixtures of Python and C#.

use std::path::Path;
use std::process::Command;

use crate::figures::{Samples, report};
use crate::support::*;

pub fn measure() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = root.join("target/python/bin/python");
    if python.exists() {
        let mut command = Command::new(python);
        time(
            command.arg(root.join("tests/benches/fixtures/time_fixture.py")),
            &["Python"],
        );
    } else {
        report(
            "Python",
            "not run, since .ci/test-python has not installed the package",
        );
    }
    let mut build = Command::new("dotnet");
    build.args("build --disable-build-servers --configuration Release".split(' '));
    match build
        .arg(root.join("tests/benches/fixtures/Fixtures"))
        .output()
    {
        Ok(built) => drop(Ran::from(built).ok()),
        Err(_) => return report("C#", "not run, since dotnet is not on PATH"),
    }
    let program = root.join("target/dotnet/bin/Fixtures/release/Fixtures.dll");
    let names = ["C#, a process's first fixture", "C#, its second"];
    time(Command::new("dotnet").arg(program), &names);
}

/// The command prints two times for each name.
fn time(command: &mut Command, names: &[&str]) {
    command.env("VPOD_BIN", Path::new(SERVER).parent().unwrap());
    let numbers =
        |text: String| Vec::from_iter(text.split_whitespace().map(|it| it.parse().unwrap()));
    let runs: Vec<Vec<f64>> = (0..11).map(|_| numbers(run(command).ok())).collect();
    let labels = names
        .iter()
        .flat_map(|name| ["ready", "between tests"].map(|what| format!("{name}: {what}, ms")));
    for (index, label) in labels.enumerate() {
        report(&label, Samples::from_iter(runs.iter().map(|it| it[index])));
    }
}
