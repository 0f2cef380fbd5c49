//! How soon the page shows a breach, and the missions of a long day's trace.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::figures::{Samples, report};
use crate::support::*;

pub fn measure() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/time-display.js");
    let mut node = Command::new("node");
    node.arg(script).stderr(Stdio::inherit());
    node.env("VPOD_BIN", Path::new(VPODCTL).parent().unwrap());
    let printed = node.output().map(|it| it.stdout).unwrap_or_default();
    let Ok(times) = serde_json::from_slice::<Value>(&printed) else {
        return println!("  NOT MEASURED: it needs `node`, `chromium` and .ci/npm-setup");
    };
    for (key, name) in [
        ("breach", "from an early Run until it is on screen, ms"),
        (
            "listing",
            "from `trace show` of 10,000 missions until their list, ms",
        ),
        ("reading", "  of which vpodctl reads, ms"),
    ] {
        let samples = items(&times[key]).iter().map(|it| it.as_f64().unwrap());
        report(name, Samples::from_iter(samples));
    }
}
