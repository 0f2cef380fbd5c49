//! What an exploration leaves: a folder for each finding, a table, JSON and JUnit XML.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::client::cli::commands::run::Plan;
use crate::client::cli::commands::trace;
use crate::client::cli::selection::grouped;
use crate::client::cli::{Context, output};
use crate::client::explore::cases::{Case, Class};
use crate::client::explore::findings::{Finding, Status, Tried, of_case};
use crate::client::explore::junit;
use crate::client::explore::symptoms::Check;
use crate::client::run::scenario::Scenario;
use crate::util::format::{count, duration};
use crate::util::text::short_list;

const REPORT: &str = "report.json";
pub const TRACE: &str = "trace.zip";
const FINDING_FILES: [&str; 4] = ["scenario.toml", "output.txt", "finding.txt", TRACE];

pub struct Report<'a> {
    pub context: &'a Context,
    pub plan: &'a Plan,
    pub checked_within: Option<prost_types::Duration>,
    pub out: &'a Path,
    pub tried: &'a [Tried],
    pub not_run: &'a [Case],
    pub findings: &'a [Finding<'a>],
}

/// Makes the folder, and removes what an earlier exploration left in it, and nothing else.
pub fn prepare(out: &Path) -> io::Result<()> {
    fs::create_dir_all(out)?;
    let earlier: Value =
        serde_json::from_slice(&fs::read(out.join(REPORT)).unwrap_or_default()).unwrap_or_default();
    let ids = crate::util::json::items(&earlier["findings"])
        .iter()
        .filter_map(|it| it["id"].as_str());
    for id in ids.filter(|id| id.bytes().all(|it| it.is_ascii_lowercase() || it == b'-')) {
        for name in FINDING_FILES {
            let _ = fs::remove_file(out.join(id).join(name));
        }
        let _ = fs::remove_dir(out.join(id));
    }
    for name in ["junit.xml", TRACE] {
        let _ = fs::remove_file(out.join(name));
    }
    // Also shows now, and not after the last case, whether the folder can be written.
    fs::write(out.join(REPORT), "{}\n")
}

impl Report<'_> {
    pub fn write(&self) -> io::Result<()> {
        for finding in self.findings {
            let folder = self.out.join(&finding.id);
            fs::create_dir_all(&folder)?;
            let scenario = format!("# {}\n{}", finding.title, self.scenario(finding).to_toml());
            let text = self.describe(finding).join("\n") + "\n";
            let contents = [
                scenario.as_bytes(),
                &finding.example.0.trial.output,
                text.as_bytes(),
                &finding.example.0.trial.trace,
            ];
            for (name, bytes) in FINDING_FILES.into_iter().zip(contents) {
                if name != TRACE || !bytes.is_empty() {
                    fs::write(folder.join(name), bytes)?;
                }
            }
        }
        fs::write(self.out.join(REPORT), format!("{:#}\n", self.to_json()))?;
        fs::write(
            self.out.join("junit.xml"),
            junit::to_xml(self.tried, self.not_run, self.findings),
        )
    }

    fn scenario_path(&self, finding: &Finding) -> PathBuf {
        self.out.join(&finding.id).join(FINDING_FILES[0])
    }

    fn trace_path(&self, finding: &Finding) -> Option<PathBuf> {
        let has_one = !finding.example.0.trial.trace.is_empty();
        has_one.then(|| self.out.join(&finding.id).join(TRACE))
    }

    /// It fails for as long as the bug is there.
    fn scenario(&self, finding: &Finding) -> Scenario {
        let (tried, symptom) = finding.example;
        let mut scenario = self.plan.scenario.clone();
        scenario
            .setup
            .extend(tried.case.iter().map(|case| case.line().into()));
        scenario.may_fail = tried
            .case
            .as_ref()
            .is_some_and(|case| case.class() != Class::Harmless);
        if scenario.may_fail && !self.plan.scenario.may_fail {
            scenario.expect.clear();
        }
        match (&symptom.check, self.checked_within) {
            (Check::Rule(rule), Some(limit)) if rule == "checked-within" => {
                let limit = duration(limit).replace(' ', "");
                scenario
                    .expect
                    .push(format!("verify --all --checked-within {limit}").into());
            }
            (Check::Rule(rule), _) => scenario
                .expect
                .push(format!("verify --all --rule {rule}").into()),
            (Check::IfSuccess(line), _) => scenario.expect_if_success.push(line.clone().into()),
            (Check::Nothing, _) => {}
        }
        scenario
    }

    fn repeat_line(&self, finding: &Finding) -> String {
        const KEPT: [&str; 13] = [
            "server",
            "lab",
            "local",
            "token_file",
            "ca",
            "client_cert",
            "client_key",
            "dialect",
            "timeout",
            "config",
            "pod",
            "queue_for",
            "wipe",
        ];
        let mut words: Vec<OsString> = ["vpodctl", "run", "--scenario"].map(Into::into).into();
        words.push(self.scenario_path(finding).into());
        words.extend(self.context.given_words(&KEPT));
        words.push("--".into());
        words.extend(self.plan.flags.command.iter().cloned());
        let quoted = words
            .iter()
            .map(|word| shell_escape::escape(word.to_string_lossy()));
        Vec::<Cow<str>>::from_iter(quoted).join(" ")
    }

    fn describe(&self, finding: &Finding) -> Vec<String> {
        let (tried, symptom) = finding.example;
        let status = match finding.status {
            Status::Repeated => String::new(),
            status => format!(" ({status})"),
        };
        let mut lines = vec![format!("{}{status}: {}", finding.id, finding.title)];
        let others = match finding.cases.len() - 1 {
            0 => String::new(),
            more => format!(", and in {}", count(more, "other case")),
        };
        lines.push(format!("  with {} ({}){others}", tried.name(), tried.end()));
        lines.extend(symptom.details.lines().map(|line| format!("  {line}")));
        lines.extend(
            (self.trace_path(finding)).map(|it| format!("  see: {}", trace::show_line(&it))),
        );
        lines.push(format!("  repeat: {}", self.repeat_line(finding)));
        lines
    }

    fn verdict(&self, tried: &Tried) -> String {
        let own = of_case(self.findings, tried);
        let ids = own.iter().map(|finding| match finding.status {
            Status::Repeated => finding.id.clone(),
            status => format!("{} ({status})", finding.id),
        });
        match own.is_empty() {
            true if tried.never_fired() => "never fired".to_owned(),
            true if !tried.trial.doubts.is_empty() => "cannot tell".to_owned(),
            true => "ok".to_owned(),
            false => short_list(ids),
        }
    }

    pub fn print(&self) {
        if self.context.flags.json {
            return output::json(&self.to_json());
        }
        let tried = self.tried.iter().map(|tried| {
            let action = tried
                .case
                .as_ref()
                .map_or("sound pods", |case| &case.action);
            (
                (action, tried.end(), self.verdict(tried)),
                tried.case.as_ref().map(|case| case.pod),
            )
        });
        let not_run = (self.not_run.iter()).map(|case| {
            (
                (&*case.action, String::new(), "not run".to_owned()),
                Some(case.pod),
            )
        });
        let rows =
            grouped(tried.chain(not_run))
                .into_iter()
                .map(|((action, end, verdict), mut pods)| {
                    let style = match &*verdict {
                        "ok" => output::PLAIN,
                        "never fired" | "not run" => output::FAINT,
                        _ => output::WARNING,
                    };
                    pods.sort_unstable();
                    (
                        style,
                        [
                            action.to_owned(),
                            short_list(pods.iter().flatten()),
                            end,
                            verdict,
                        ],
                    )
                });
        output::table(["CASE", "POD", "COMMAND", "RESULT"], rows.collect());
        for finding in self.findings {
            output::line("");
            for (index, line) in self.describe(finding).into_iter().enumerate() {
                output::styled(
                    if index == 0 {
                        output::HEADING
                    } else {
                        output::PLAIN
                    },
                    line,
                );
            }
        }
        let never_fired = self.tried.iter().filter(|it| it.never_fired()).count();
        let unjudged = self.tried.iter().filter(|it| !it.trial.doubts.is_empty());
        let with = |status| {
            self.findings
                .iter()
                .filter(|it| it.status == status)
                .count()
        };
        let rest = [Status::Accepted, Status::Flaky, Status::Unconfirmed]
            .map(|it| (with(it), it.to_string()));
        let rest = rest.into_iter().chain([
            (never_fired, "whose fault never fired".to_owned()),
            (unjudged.count(), "of which a rule cannot tell".to_owned()),
            (self.not_run.len(), "not run".to_owned()),
        ]);
        let rest = String::from_iter(
            rest.filter(|(number, _)| *number > 0)
                .map(|(number, what)| format!("; {number} {what}")),
        );
        let (cases, found) = (
            count(self.tried.len().saturating_sub(1), "case"),
            count(with(Status::Repeated), "finding"),
        );
        output::line("");
        output::line(format!(
            "{found} in {cases}{rest}. The report is in {}.",
            self.out.display()
        ));
    }

    fn to_json(&self) -> Value {
        let findings = self.findings.iter().map(|finding| {
            json!({
                "id": finding.id,
                "status": finding.status,
                "title": finding.title,
                "details": finding.example.1.details,
                "example": finding.example.0.name(),
                "cases": Vec::from_iter(finding.cases.iter().map(|case| case.name())),
                "scenario": self.scenario_path(finding).to_string_lossy(),
                "trace": self.trace_path(finding).map(|it| it.display().to_string()),
                "repeat": self.repeat_line(finding),
            })
        });
        let cases = self.tried.iter().map(|tried| {
            json!({
                "name": tried.name(),
                "class": tried.case.as_ref().map(Case::class),
                "end": tried.end(),
                "seconds": tried.trial.seconds,
                "doubts": tried.trial.doubts,
                "neverFired": tried.never_fired(),
                "findings": Vec::from_iter(of_case(self.findings, tried).iter().map(|it| &it.id)),
            })
        });
        json!({
            "seed": self.plan.scenario.seed,
            "findings": Vec::from_iter(findings),
            "cases": Vec::from_iter(cases),
            "notRun": Vec::from_iter(self.not_run.iter().map(Case::line)),
        })
    }
}
