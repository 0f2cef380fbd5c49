//! What `explore` adds to a command's own time, and how its cases grow with the pods.

use crate::figures::{Samples, millis, report};
use crate::support::*;

pub fn measure() {
    let home = new_home();
    let explore = |flags: &str| {
        let mut command = program(VPODCTL, home.path());
        command
            .args(["explore", "--out", "out", "--jobs", "1", "--json"])
            .args(["--depth", "1"])
            .args(flags.split(' '));
        command.args([
            "--",
            VPODCTL,
            "console",
            "mission",
            "--drive-clock",
            "--within",
            "50ms",
            "--timeout",
            "50ms",
        ]);
        let mut printed = String::new();
        let elapsed = millis(|| printed = run(&mut command).stdout);
        let report: Value = serde_json::from_str(&printed).expect("a report");
        let seconds = items(&report["cases"])
            .iter()
            .map(|case| case["seconds"].as_f64().unwrap());
        let seconds = Vec::from_iter(seconds);
        // The run with no fault is made twice, and is listed once.
        let commands_own = seconds[0] + seconds.iter().sum::<f64>();
        (seconds.len() + 1, elapsed - 1000.0 * commands_own)
    };
    // None of these faults makes a finding, whose second run would count as explore's own time.
    let added = Samples::take(5, || {
        let (runs, own) = explore("--pods 8 --only power-cut --only power-off");
        own / runs as f64
    });
    report("added to a case of 8 pods, ms", added);
    let [three, eight] = [3, 8].map(|pods| explore(&format!("--pods {pods}")).0 - 2);
    report("cases for 3 and for 8 pods", format!("{three} and {eight}"));
}
