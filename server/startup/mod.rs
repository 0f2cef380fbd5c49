//! Starts the server from its command line, and runs it until it exits.

mod adapter;
mod announce;
mod config_file;
mod credentials;
mod display;
mod flags;
mod folder;
mod lab;
mod logging;
mod options;
mod owner;
mod ready_file;
mod replaceable;
mod run;
mod signals;
mod turns;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::CommandFactory;

use crate::server::runtime::claim_open_files;
use crate::util::text::printable;
use flags::Flags;
use options::Options;

/// Blocking tasks never wait for a peer, so a bounded pool cannot deadlock.
const MAX_BLOCKING_THREADS: usize = 32;
const BLOCKING_THREAD_KEEP_ALIVE: Duration = Duration::from_millis(500);

pub fn main() -> ExitCode {
    crate::server::process::run_if_supervisor();
    let flags = Flags::from_command_line();
    let mut warnings = Vec::new();
    let (code, error) = match prepare(flags, &mut warnings) {
        Err(error) => (2, error),
        Ok(None) => return ExitCode::SUCCESS,
        Ok(Some(options)) => match serve(options, &mut warnings) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (1, error),
        },
    };
    // Warnings not yet logged may explain the error, such as a path in the wrong encoding.
    let warnings = warnings.iter().map(|text| format!("warning: {text}"));
    for message in warnings.chain([format!("{error:#}")]) {
        // An indented line continues the message.
        let lines = Vec::from_iter(message.split("\n  ").map(printable));
        let _ = writeln!(std::io::stderr(), "vpod-server: {}", lines.join("\n  "));
    }
    ExitCode::from(code)
}

/// Every flag, for completions and for the manual.
pub fn command_line() -> clap::Command {
    Flags::command()
}

/// Returns the options, or `None` after `--make-token` or `--completions`, which start no server.
fn prepare(flags: Flags, warnings: &mut Vec<String>) -> anyhow::Result<Option<Options>> {
    if let Some(file) = &flags.make_token {
        credentials::make_token_file(file)?;
    } else if let Some(shell) = flags.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command_line(), "vpod-server", &mut script);
        let _ = std::io::stdout().write_all(&script);
    } else {
        return Options::gather(flags, warnings).map(Some);
    }
    Ok(None)
}

fn serve(options: Options, warnings: &mut Vec<String>) -> anyhow::Result<()> {
    let open_file_limit = claim_open_files(options.pods.len());
    let log = logging::start(&options.flags)?;
    for warning in warnings.drain(..) {
        tracing::warn!("{}", printable(&warning));
    }
    match &options.ignored_addresses {
        Some(warning) if options.flags.owned => owner::tell(&owner::Message::Warning(warning)),
        Some(warning) => tracing::warn!("{warning}"),
        None => {}
    }
    // The default is half of the cores, because the console under test and its suite need the rest.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = options.flags.threads.map(|given| given.get().into());
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads.unwrap_or((cores / 2).clamp(1, 8)))
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .thread_keep_alive(BLOCKING_THREAD_KEEP_ALIVE)
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let logs_to_file = options.flags.log_file.is_some();
    let result = runtime.block_on(run::run(options, open_file_limit));
    runtime.shutdown_timeout(Duration::from_millis(100));
    // The error also goes to the log file, because a window that was opened by a double click
    // closes before it can be read.
    if let Some(error) = result.as_ref().err().filter(|_| logs_to_file) {
        tracing::error!("{error:#}");
    }
    // Flushing the log must not block the exit if nobody reads it.
    let (flushed, is_flushed) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || drop((log, flushed)));
    let _ = is_flushed.recv_timeout(Duration::from_millis(200));
    result
}
