//! `dialect`: shows the dialect in force, and checks it against a capture or a live pod.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::options::CaptureOptions;
use crate::api::client::PodAddress;
use crate::client::capture::explain::Decoder;
use crate::client::capture::finding::{Protocol, Reading, Side};
use crate::client::capture::hexdump;
use crate::client::cli::args::flags::{LAB, SERVER, text_variable};
use crate::client::cli::{Context, Failure, Outcome, output, values};
use crate::client::console::Options;
use crate::client::dialect::{LiveCheck, Report, StepResult};
use crate::util::{named_file, toml_file};
use crate::wire::dialect::Dialect;

#[derive(Clone, clap::Args)]
pub struct Dialects {
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, clap::Subcommand)]
enum Command {
    /// Print every setting in force, as a file for --dialect. If a server is named, that server's
    #[command(after_help = examples!["dialect show > mine.toml"])]
    Show,
    /// Say how much of a capture, or of a live pod's talk, the dialect explains
    #[command(after_help = "\
Examples:
  vpodctl dialect check console.pcapng --dialect mine.toml
  vpodctl dialect check --address 127.0.0.1 --key-file TeslaKeyStore.key --dialect mine.toml

It exits 0 only if there was something to check and all of it is explained, and 3 if not.")]
    Check(Box<Check>),
}

#[derive(Clone, clap::Args)]
struct Check {
    /// A pcap or pcapng file, or a trace
    #[arg(required_unless_present = "address", conflicts_with_all = ["address", "egg", "within"])]
    capture: Option<PathBuf>,
    /// Run a short mission on this pod instead, unless it is in one. With a key, also call the
    /// launcher's read-only methods
    #[arg(long, value_name = "IP[:PORT]", conflicts_with = "passphrase")]
    address: Option<PodAddress>,
    /// The egg for that mission, in place of a small made-up one
    #[arg(long, value_name = "FILE")]
    egg: Option<PathBuf>,
    /// How long the pod may take to reach each state
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = values::duration)]
    within: Duration,
    #[command(flatten)]
    options: CaptureOptions,
}

impl Dialects {
    pub async fn run(self, context: &Context) -> Outcome {
        let Command::Check(check) = self.command else {
            return show(context).await;
        };
        match (&check.capture, check.address) {
            (Some(path), _) => check.capture(context, path),
            (None, Some(address)) => check.live(context, &*context.dialect()?, address).await,
            (None, None) => Err(Failure::usage("give a capture, or --address")),
        }
    }
}

async fn dialect_to_show(context: &Context) -> Outcome<Arc<Dialect>> {
    let flags = &context.flags;
    let names_server = flags.local
        || !flags.server.is_empty()
        || flags.lab.is_some()
        || text_variable(SERVER).or(text_variable(LAB)).is_some();
    if !names_server {
        return context.dialect();
    }
    if let Some(path) = &flags.dialect {
        let dialect = context.dialect()?;
        context.printer.note(format!(
            "This is {}, which --dialect or VPOD_DIALECT names, and not a server's dialect.",
            path.display()
        ));
        return Ok(dialect);
    }
    let servers = context.servers()?;
    let dialects = try_join_all(servers.iter().map(async |server| {
        let dialect = context.dialect_of(server).await;
        dialect.map_err(|failure| server.prefix(failure))
    }))
    .await?;
    match dialects
        .iter()
        .position(|it| it.to_toml() != dialects[0].to_toml())
    {
        None => Ok(dialects[0].clone()),
        Some(other) => Err(Failure::usage(format!(
            "{} and {} have different dialects; choose one with --server",
            servers[0].name, servers[other].name
        ))),
    }
}

async fn show(context: &Context) -> Outcome {
    let toml = dialect_to_show(context).await?.to_toml();
    if context.flags.json {
        context
            .printer
            .json(&toml_file::parse_toml(toml.as_bytes()).map_err(Failure::failed)?);
    } else if std::io::stdout().is_terminal() {
        for line in toml.lines() {
            context.printer.line(line);
        }
    } else {
        // Escaping would change what a literal string means.
        context.printer.raw(toml.as_bytes());
    }
    Ok(())
}

impl Check {
    fn capture(&self, context: &Context, path: &Path) -> Outcome {
        let (dialect, capture) = self.options.open(context, path)?;
        let mut report = Report::new(self.options.protocol.clone());
        let overview = self.options.scan(context, capture, &dialect, |finding| {
            report.add(finding);
            Ok(true)
        })?;
        if context.flags.json {
            context.printer.json(&report.to_json(&overview));
        } else {
            for line in report.lines(&dialect.munga, &overview) {
                context.printer.line(line);
            }
        }
        match report.failure(&overview) {
            Some(reason) => Err(Failure::unmet(reason)),
            None => Ok(()),
        }
    }

    async fn live(&self, context: &Context, dialect: &Dialect, pod: PodAddress) -> Outcome {
        let ip = pod.ip.into();
        let decoder = self.options.decoder(dialect)?;
        let (flies, calls) = self.live_protocols(&decoder)?;
        let egg = self
            .egg
            .as_deref()
            .map(|path| named_file::read("egg", path));
        let egg = egg.transpose()?;
        let check = LiveCheck {
            decoder: &decoder,
            options: Options {
                timeout: context.flags.timeout,
                within: self.within,
                drive_clock: false,
            },
            on_step: &|protocol, name, result| print_step(context, dialect, protocol, name, result),
        };
        let verdict = |passed: Result<bool, _>| {
            let passed = passed.map_err(Failure::unreachable)?;
            if passed {
                Ok(())
            } else {
                Err(Failure::unmet(
                    "the check did not pass; mend the step that failed, and check again",
                ))
            }
        };
        if flies {
            let address = SocketAddr::new(ip, pod.port.unwrap_or(self.options.munga_port[0]));
            verdict(check.munga(address, egg).await)?;
        }
        if calls {
            let address = SocketAddr::new(ip, self.options.launcher_port[0]);
            verdict(check.launcher(address).await)?;
        } else if self.options.protocol.is_empty() {
            context
                .printer
                .note("The launcher was not checked; give --key or --key-file for that.");
        }
        Ok(())
    }

    /// Whether to fly a mission, and whether to call the launcher.
    fn live_protocols(&self, decoder: &Decoder) -> Outcome<(bool, bool)> {
        let only = &self.options.protocol;
        let keys = decoder.session_keys.len();
        if only.contains(&Protocol::Provisioning) {
            return Err(Failure::usage(
                "provisioning would change a live pod; check it in a capture",
            ));
        }
        let calls = only.contains(&Protocol::Launcher) || only.is_empty() && keys > 0;
        if calls && keys != 1 {
            return Err(Failure::usage(
                "a live launcher needs one key; give --key or --key-file once",
            ));
        }
        Ok((only.is_empty() || only.contains(&Protocol::Munga), calls))
    }
}

fn print_step(
    context: &Context,
    dialect: &Dialect,
    protocol: Protocol,
    name: &str,
    result: &StepResult,
) {
    let (passed, text, evidence) = match result {
        Ok(detail) => (true, detail, &[][..]),
        Err(error) => (false, &error.reason, &error.evidence[..]),
    };
    if context.flags.json {
        let frames: Value = evidence.iter().map(Reading::to_json).collect();
        let protocol = protocol.to_string();
        return context.printer.json(
            &json!({ "protocol": protocol, "step": name, "passed": passed, "text": text, "frames": frames }),
        );
    }
    let (style, word) = if passed {
        (output::PLAIN, "ok")
    } else {
        (output::WARNING, "FAILED")
    };
    context
        .printer
        .styled(style, format!("{word:<6} {protocol} {name}: {text}"));
    for reading in evidence {
        context.printer.line(match reading.sender {
            Side::Console => "  we sent:",
            Side::Pod => "  the pod sent:",
        });
        for line in hexdump::annotate(&dialect.munga, protocol, reading) {
            context.printer.line(format!("    {line}"));
        }
    }
}
