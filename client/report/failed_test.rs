//! Builds a failed test's report and trace. If a server is down, only its part is missing.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::server_part::ServerPart;
use super::{CommandState, Pods, Redactor, SaveTrace};
use crate::util::format::count;
use crate::util::words;

/// A trace's file name has at most this many characters of the test's name.
const MAX_NAME_LENGTH: usize = 80;
/// A report has the last output of this many commands. The trace has more.
const COMMANDS_SHOWN: usize = 4;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedTest {
    name: String,
    /// The reason that the test failed. It goes into the trace.
    failure: String,
    /// What the test and its failed commands printed, for the trace.
    output: String,
    /// The commands and consoles that the test has started, oldest first.
    commands: Vec<CommandState>,
    seed: u32,
    /// The option that sets the seed, such as `--vpod-seed`. Given pods have none.
    seed_option: Option<String>,
    /// The cursor of the test's start.
    start: Option<String>,
    /// A new server has none, since its adapter may have said at its start what is wrong.
    server_log_start: Option<String>,
    /// There is none under `run` and `explore`, which leave their own trace.
    trace_folder: Option<PathBuf>,
    /// Texts that the test framework will show, such as a traceback.
    texts: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    report: String,
    /// The request's texts, without secrets.
    texts: Vec<String>,
    /// If true, a fixture adds what its own server printed before it exited.
    has_silent_server: bool,
}

/// `vpodctl` is how the report names that program, in the line that opens the trace.
pub async fn report(test: &FailedTest, pods: &Pods, vpodctl: &OsStr) -> Report {
    let redactor = Redactor::new(pods).await;
    let targets = pods.without_lease();
    let part_of = |server_index| ServerPart {
        targets: &targets,
        server_index,
    };

    let mut lines = vec![seed_line(test.seed, test.seed_option.as_deref())];
    let mut numbered = pods.in_order.iter().zip(1..);
    if targets.spans_servers() || numbered.any(|(pod, own_number)| pod.number != own_number) {
        let in_order = pods.in_order.iter();
        let names = in_order.map(|pod| part_of(pod.server_index).pod_name(pod.number));
        let names = Vec::from_iter(names).join(", ");
        lines.push(format!(
            "The test's pods, from 1, have these names in the lab: {names}."
        ));
    }

    let mut server_indexes = 0..targets.servers.len();
    if server_indexes.any(|index| redactor.failure_of(index).is_none()) {
        let mut told = vec![test.failure.as_str()];
        told.extend(test.texts.iter().map(String::as_str));
        lines.extend(targets.untold_breaches(test.start.as_deref(), &told).await);
    }

    let mut has_silent_server = false;
    for server_index in 0..targets.servers.len() {
        let part = part_of(server_index);
        if let Some(error) = redactor.failure_of(server_index) {
            let of_server = part.of_server();
            lines.push(format!("The secrets{of_server} cannot be hidden: {error}"));
            has_silent_server = true;
        } else {
            let log_start = test.server_log_start.as_deref();
            lines.extend(part.lines(test.start.as_deref(), log_start).await);
        }
    }

    let first_shown = test.commands.len().saturating_sub(COMMANDS_SHOWN);
    if first_shown > 0 {
        lines.push(format!(
            "({} left out)",
            count(first_shown, "earlier command")
        ));
    }
    let summaries = test.commands[first_shown..].iter().map(|it| &it.summary);
    lines.extend(summaries.filter(|it| !test.failure.contains(*it)).cloned());

    let mut report = redactor.redact(&lines.join("\n")).await;
    if let Some(folder) = &test.trace_folder {
        for line in save_trace(test, pods, &redactor, folder, vpodctl).await {
            report += &format!("\n{line}");
        }
    }
    Report {
        report,
        texts: redactor.redact_all(&test.texts).await,
        has_silent_server,
    }
}

fn seed_line(seed: u32, option: Option<&str>) -> String {
    match option {
        Some(option) => format!("The seed was {seed}; {option}={seed} gives the same faults."),
        None => format!("The seed was {seed}."),
    }
}

/// Returns the lines that say what came of it.
async fn save_trace(
    test: &FailedTest,
    pods: &Pods,
    redactor: &Redactor,
    folder: &Path,
    vpodctl: &OsStr,
) -> Vec<String> {
    let mut output = test.output.clone();
    for command in &test.commands {
        output += &format!("\n{}\n{}", command.heading, command.output);
    }
    let request = SaveTrace {
        file: folder.join(new_file_name(&redactor.redact(&test.name).await)),
        after: test.start.clone(),
        failure: redactor.redact(&test.failure).await,
        output: redactor.redact(output.trim_start()).await,
    };
    let saved = request.run(pods).await;
    let has_file = request.file.exists();

    let mut lines = Vec::new();
    if let Err(error) = saved {
        let outcome = if has_file {
            "The trace is not complete"
        } else {
            "No trace was saved"
        };
        lines.push(redactor.redact(&format!("{outcome}: {error}")).await);
    }
    if has_file {
        let arguments = ["trace".as_ref(), "show".as_ref(), request.file.as_path()];
        let line = words::command_line(vpodctl, arguments);
        lines.push(format!("To see the run: {line}"));
    }
    lines
}

/// The random part keeps it apart from every other file, also when a test fails again.
fn new_file_name(test: &str) -> String {
    let parts = test.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let mut name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("-");
    name.truncate(MAX_NAME_LENGTH);
    if name.is_empty() {
        name.push_str("test");
    }
    format!("{name}-{:08x}.zip", rand::random::<u32>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_test_gets_a_plain_file_name() {
        let long = "x".repeat(300);
        for (test, expected) in [
            ("test_x[../é b]", "test_x-b"),
            ("::", "test"),
            (&long, &long[..MAX_NAME_LENGTH]),
        ] {
            let name = new_file_name(test);
            assert_eq!(name.rsplit_once('-').unwrap().0, expected);
        }
    }
}
