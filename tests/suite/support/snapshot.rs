//! Snapshots of all that a command prints, and of its exit code.
//!
//! After a change of wording, `cargo insta test --review` rewrites the snapshots in the tests.

use std::fmt::{self, Display};

use super::{Ran, Server};

/// What differs between runs or systems, and the text that stands for it, in the order of use.
///
/// A stand-in that is in a table has a fixed width, and takes its column's padding with it.
const FILTERS: &[(&str, &str)] = &[
    // A test's pods are on a random block of addresses, whose last number is the pod's.
    (r"\b127\.[1-9]\d*\.\d+\.(\d+)\b", "127.x.x.$1"),
    (r"(127\.x\.x\.\d+) {2,}", "$1  "),
    (r"\bADDRESS {2,}", "ADDRESS    "),
    (r"\b(127\.0\.0\.\d+):\d+", "$1:[PORT]"),
    (r"\b02(:[0-9a-f]{2}){5}\b", "[MAC]"),
    // The time of day, a pod's clock, and how long a step of the console took.
    (r"\b\d\d:\d\d:\d\d\.\d{3}\b", "hh:mm:ss.sss"),
    (r"\bat \d+\.\d{3}s {2,}", "at [TIME]  "),
    (r"\bat \d+\.\d{3}s", "at [TIME]"),
    (r"(speed \d+, at) .+", "$1 [TIME]"),
    (r"(?m)^([a-z ]{5}) +\d+\.\d{3}s  ", "$1 [TIME]  "),
    // The console's health.
    (
        r"\blast poll [\w ]+ ago(, usually every [\w ]+)?",
        "last poll [TIME] ago",
    ),
    // In a hex dump of a Munga frame, the first row ends with the sender's clock.
    (r"(?m)^( +0000 ( \w\w){12})( \w\w){4}$", "$1 tt tt tt tt"),
    // Random values.
    (
        r"\b(request|request ID|Request ID ) [A-Z0-9]{4}\b",
        "$1 XXXX",
    ),
    (r"\b(passphrase|Passphrase ) [A-Z0-9]{8}\b", "$1 XXXXXXXX"),
    (r"\b[0-9a-f]{12}-\d+\b", "[CURSOR]"),
    (r"\b[0-9a-f]{32}\b", "[TOKEN]"),
    (r"--seed \d+", "--seed [SEED]"),
    (r"\brun-\d{8}-\d{6}-[0-9a-f]{8}\b", "run-[ID]"),
    // What depends on the system or the release. Every backslash goes, those of `C:\Games` too.
    (r"\\", "/"),
    (r"\[TEMP\]/?(vpod-|\.tmp)\w+", "[TEMP]"),
    (r"\b(vpodctl|vpod-server)\.exe\b", "$1"),
    (r": [^:\n]+ \(os error \d+\)", ": [OS ERROR]"),
    (r"\b(vpodctl|vPOD) \d+\.\d+\.\d+\b", "$1 [VERSION]"),
];

/// Compares a `Ran` or a transcript with an inline snapshot, apart from what `FILTERS` replaces.
#[macro_export]
macro_rules! assert_output {
    ($output:expr, @$snapshot:literal) => {{
        let text = $crate::support::without_temp_dir(&$output.to_string());
        let _filters = $crate::support::snapshot_settings().bind_to_scope();
        insta::assert_snapshot!(text, @$snapshot);
    }};
}
pub use assert_output;

pub fn snapshot_settings() -> insta::Settings {
    let mut settings = insta::Settings::clone_current();
    settings.set_omit_expression(true);
    for (pattern, stand_in) in FILTERS {
        settings.add_filter(pattern, *stand_in);
    }
    settings
}

pub fn without_temp_dir(text: &str) -> String {
    text.replace(&*std::env::temp_dir().to_string_lossy(), "[TEMP]")
}

/// The exit code comes last, so that a snapshot shows whether the output ends with a line break.
impl Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.stdout)?;
        if !self.stderr.is_empty() {
            write!(out, "[stderr]\n{}", self.stderr)?;
        }
        match self.code {
            Some(code) => write!(out, "[exit {code}]"),
            None => write!(out, "[killed]"),
        }
    }
}

/// Runs the lines in order, and returns each with what came of it.
pub fn transcript(lines: &[&str], mut run_line: impl FnMut(&str) -> Ran) -> String {
    let mut text = String::new();
    for line in lines {
        let ran = run_line(line);
        text += &format!("$ vpodctl {line}\n{ran}\n\n");
    }
    text
}

impl Server {
    /// The transcript of these lines of `vpodctl`, aimed at this server.
    pub fn transcript(&self, lines: &[&str]) -> String {
        transcript(lines, |line| self.ctl(line))
    }
}
