//! `trace`: saves a run as one file, and shows one.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_json::json;

use crate::api::v1::trace_gap::Kind;
use crate::client::cli::selection::{Selection, to_targets};
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::control::{TraceError, TraceRequest};
use crate::client::trace::{Run, routes};
use crate::trace::{ALL_GAP_KINDS, Archive, ReadError};
use crate::util::text;
use crate::util::whole_file;
use crate::web::Loopback;

#[derive(Clone, clap::Args)]
pub struct Traces {
    #[command(subcommand)]
    action: Action,
}

#[derive(Clone, clap::Subcommand)]
enum Action {
    /// Save what the server has kept: events, eggs and, with --record, traffic
    #[command(after_help = examples!["trace save run.zip", "trace save one.zip --mission 7", "trace save run.zip --pod 1-4 --after \"$cursor\""])]
    Save {
        file: PathBuf,
        /// Begin at this cursor
        #[arg(long, value_name = "CURSOR")]
        after: Option<String>,
        /// Save only this mission, as `vpodctl missions` names it: 7, or in a lab bay1/7
        #[arg(long, value_name = "N", conflicts_with_all = ["after", "pod"])]
        mission: Option<MissionName>,
        /// Why the run failed, for the display. With it, none-stranded is judged too
        #[arg(long, value_name = "TEXT")]
        failure: Option<String>,
        /// A file with what the console printed. The trace holds its last 1 MiB as output.txt
        #[arg(long, value_name = "FILE")]
        command_output: Option<PathBuf>,
        #[command(flatten)]
        pods: Selection,
    },
    /// Open the display on a trace, until Ctrl+C
    #[command(after_help = examples!["trace show run.zip"])]
    Show {
        file: PathBuf,
        /// The port on 127.0.0.1 [default: a free one]
        #[arg(long)]
        port: Option<u16>,
        /// Only print the address, and open no browser
        #[arg(long)]
        no_open: bool,
    },
}

/// The value of `--mission`.
#[derive(Clone)]
struct MissionName {
    server: Option<String>,
    number: u32,
}

impl FromStr for MissionName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (server, number) = match text.rsplit_once('/') {
            Some((server, number)) => (Some(server.trim().to_owned()), number),
            None => (None, text),
        };
        match number.trim().parse() {
            Ok(0) => Err("missions are numbered from 1"),
            Ok(number) => Ok(Self { server, number }),
            Err(_) => Err("write a mission like 7, or bay1/7"),
        }
    }
}

impl Traces {
    /// The pods that the command is for. `trace show` takes none.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        match &mut self.action {
            Action::Save { pods, .. } => Some(pods),
            Action::Show { .. } => None,
        }
    }

    /// Whether the command runs until Ctrl+C.
    pub fn is_show(&self) -> bool {
        matches!(self.action, Action::Show { .. })
    }

    pub async fn run(self, context: &Context) -> Outcome {
        match self.action {
            Action::Save {
                file,
                after,
                mission,
                failure,
                command_output,
                pods,
            } => {
                let failure = failure.unwrap_or_default();
                let printed = match &command_output {
                    Some(path) => read_output(path)?,
                    None => String::new(),
                };
                let request = TraceRequest {
                    after: after.as_deref(),
                    failure: &failure,
                    command_output: &printed,
                };
                let targets = to_targets(context, &pods.or_all(context)?)?;
                let trace = match mission {
                    Some(MissionName { server, number }) => {
                        let server = context.server_called(server.as_deref())?;
                        let server_index = context.server_index(server);
                        targets.mission_trace(server_index, number, request).await
                    }
                    None => targets.trace(request).await,
                };
                let trace = trace.map_err(|error| explain(context, error))?;
                write(&file, &trace.file)?;
                // A pipe or a device cannot be read back.
                if file.is_file() {
                    warn_of_gaps(context, &open(&file)?, &ALL_GAP_KINDS);
                }
                if context.flags.json {
                    context
                        .printer
                        .json(&json!({ "file": file.to_string_lossy() }));
                } else {
                    context
                        .printer
                        .note(format!("Saved. To open it: {}", show_line(&file)));
                }
                let missing = trace.missing_servers.into_iter();
                Failure::gather(missing.map(|it| context.given.explain_problem(it)))
            }
            Action::Show {
                file,
                port,
                no_open,
            } => {
                let run = Run::read(open(&file)?).map_err(|error| refusal(&file, error))?;
                let name = file.file_name().unwrap_or_default().display().to_string();
                let page = listen(port)?;
                let url = format!("http://{}/", page.address);
                announce(context, &url);
                if !no_open && let Err(error) = open::that_detached(&url) {
                    context
                        .printer
                        .warning(format!("cannot open a browser: {error}"));
                }
                let served = page.serve("trace", routes(run, name)).await;
                served.map_err(Failure::failed)
            }
        }
    }
}

fn read_output(path: &Path) -> Outcome<String> {
    let bytes = std::fs::read(path)
        .map_err(|error| Failure::failed(format!("cannot read {}: {error}", path.display())))?;
    Ok(text::decode(&bytes).into_owned())
}

pub fn listen(port: Option<u16>) -> Outcome<Loopback> {
    let port = port.unwrap_or(0);
    let failure = |error| Failure::failed(format!("cannot listen on 127.0.0.1:{port}: {error}"));
    Loopback::bind(port).map_err(failure)
}

pub fn announce(context: &Context, url: &str) {
    if context.flags.json {
        context.printer.json(&json!({ "url": url }));
    } else {
        context.printer.line(url);
    }
    context.printer.note("The display is there until Ctrl+C.");
}

fn explain(context: &Context, error: TraceError) -> Failure {
    match error {
        TraceError::Calls(problems) => {
            let failures = problems
                .into_iter()
                .map(|it| context.given.explain_problem(it));
            Failure::gather(failures).expect_err("each server has failed")
        }
        TraceError::Write(error) => Failure::failed(error),
    }
}

/// Writes a trace to a file, and makes the file's folder if there is none.
pub fn write(path: &Path, trace: &[u8]) -> Outcome {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| whole_file::write(path, trace))
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))
}

/// The command line that opens the trace at `path`.
pub fn show_line(path: &Path) -> String {
    crate::util::words::command_line("vpodctl", ["trace".as_ref(), "show".as_ref(), path])
}

pub fn refusal(path: &Path, error: ReadError) -> Failure {
    Failure::failed(format!(
        "cannot read {} as a trace: {error}",
        path.display()
    ))
}

pub fn open(path: &Path) -> Outcome<Archive> {
    Archive::open(path).map_err(|error| refusal(path, error))
}

pub fn warn_of_gaps(context: &Context, archive: &Archive, kinds: &[Kind]) {
    for warning in archive.gap_warnings(kinds) {
        context.printer.warning(warning);
    }
}
