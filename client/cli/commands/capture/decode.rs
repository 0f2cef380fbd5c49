//! `decode`: prints the conversations in a capture.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::options::CaptureOptions;
use crate::client::capture::finding::{Finding, Side, Verdict};
use crate::client::capture::hexdump;
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::util::format;
use crate::util::whole_file;
use crate::wire::munga::Codec;

#[derive(Clone, clap::Args)]
pub struct Decode {
    /// A pcap or pcapng file, or a trace
    capture: PathBuf,
    /// Show the bytes of every frame, and not only of those that the dialect does not explain
    #[arg(long)]
    hex: bool,
    /// Write each whole egg to a file in this folder
    #[arg(long, value_name = "DIR")]
    save_eggs: Option<PathBuf>,
    #[command(flatten)]
    options: CaptureOptions,
}

impl Decode {
    pub fn run(self, context: &Context) -> Outcome {
        let (dialect, capture) = self.options.open(context, &self.capture)?;
        let mut findings = 0;
        let mut eggs = 0;
        let mut unexplained = 0;
        let mut unchecked = 0;
        let scanned = self.options.scan(context, capture, &dialect, |finding| {
            if matches!(finding.reading.verdict, Verdict::Unjudged(_)) {
                return Ok(true);
            }
            findings += 1;
            if context.flags.json {
                context.printer.json(&finding.to_json());
            } else {
                self.print(context, &dialect.munga, &finding);
            }
            match (&finding.reading.verdict, &self.save_eggs) {
                (Verdict::Unexplained(_), _) => unexplained += 1,
                (Verdict::Unchecked(_), _) => unchecked += 1,
                (Verdict::Egg { .. }, Some(folder)) => {
                    eggs += 1;
                    save_egg(folder, eggs, &finding)?;
                }
                _ => {}
            }
            Ok(output::has_reader() || self.save_eggs.is_some())
        })?;
        if findings == 0 {
            context.printer.warning(scanned.explain_no_findings());
        }
        if unexplained + unchecked > 0 && output::has_reader() {
            context.printer.warning(format!(
                "{} could not be decoded; `vpodctl dialect check` sums up why",
                format::count(unexplained + unchecked, "part")
            ));
        }
        if let Some(folder) = &self.save_eggs {
            let eggs = format::count(eggs, "egg");
            context
                .printer
                .note(format!("saved {eggs} in {}", folder.display()));
        }
        Ok(())
    }

    fn print(&self, context: &Context, codec: &Codec, finding: &Finding) {
        let position = finding.position;
        let protocol = finding.protocol;
        let ends = finding.ends;
        let reading = &finding.reading;
        let (style, title) = match &reading.verdict {
            Verdict::Explained { name, .. } => (output::PLAIN, name.clone()),
            Verdict::Egg { .. } => (output::HEADING, "egg".to_owned()),
            other => (output::WARNING, other.label().to_uppercase() + ":"),
        };
        let seconds = position.time.as_second();
        let nanos = position.time.subsec_nanosecond();
        let time = output::time_of_day(Some(prost_types::Timestamp { seconds, nanos }));
        let is_to_pod = reading.sender == Side::Console;
        let arrow = if is_to_pod { "->" } else { "<-" };
        let packet = position.packet;
        let text = reading.verdict.text();
        let line = format!(
            "{packet:>5} {time} {} {arrow} {} {protocol} {title} {text}",
            ends.console, ends.pod
        );
        context.printer.styled(style, line.trim_end());
        let shows_bytes = match reading.verdict {
            Verdict::Explained { .. } => self.hex,
            Verdict::Egg { .. } => false,
            _ => true,
        };
        if shows_bytes {
            for line in hexdump::annotate(codec, protocol, reading) {
                context
                    .printer
                    .styled(output::FAINT, format!("      {line}"));
            }
        }
    }
}

/// Saves an egg in `folder`. It never replaces another egg, such as one from an earlier capture.
fn save_egg(folder: &Path, number: usize, egg: &Finding) -> Outcome {
    let pod = egg.ends.pod.ip().to_string().replace(':', "-");
    let path = folder.join(format!("{number}-{pod}.egg"));
    let bytes = &egg.reading.bytes;
    let saved = match fs::read(&path) {
        Ok(old) if old != *bytes => Err(io::Error::other(
            "another file has that name; choose an empty folder",
        )),
        _ => fs::create_dir_all(folder).and_then(|()| whole_file::write(&path, bytes)),
    };
    saved.map_err(|error| Failure::failed(format!("cannot save {}: {error}", path.display())))
}
