//! The command line: arguments, commands, output and exit codes.
//!
//! Each module uses only those after it: `commands`, `selection`, `context`, `args`, `output`,
//! `failure`.

mod args;
mod commands;
mod context;
mod failure;
mod output;
mod selection;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use self::args::given::GivenArgs;
use self::args::values;
use self::commands::Cli;
use self::context::{Context, Server};
use self::failure::{Exit, Failure, Outcome};
use crate::util::secrets;

pub fn main() -> ExitCode {
    #[cfg(unix)]
    crate::client::testbed::process::run_if_keeper();
    match run().and(output::finish()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            match failure.exit {
                // A usage error quotes the command line, which may hold a key.
                Exit::Usage => output::error(&secrets::hide_key_like_words(&failure.message)),
                _ => output::error(&failure.message),
            }
            ExitCode::from(failure.exit.code())
        }
    }
}

/// Every command and flag, also for the manual.
pub fn command_line() -> clap::Command {
    Cli::command()
}

fn run() -> Outcome {
    let mut command = command_line();
    let words = Vec::from_iter(std::env::args_os());
    let parsed = (command.try_get_matches_from_mut(&words))
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return print_usage(&error),
    };
    let given = GivenArgs::new(&command, &matches, &words)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format!("cannot start: {error}")))?;
    let context = Context::new(cli.flags, given);
    let outcome = runtime.block_on(cli.command.run(&context));
    // A name look-up or a read from a stalled share may still hold a thread.
    runtime.shutdown_background();
    outcome
}

/// Prints the help or the version that was asked for, or why the command line is refused.
fn print_usage(error: &clap::Error) -> Outcome {
    if !error.use_stderr() {
        return error
            .print()
            .or_else(|error| output::outcome_of_write_error(&error));
    }
    let text = error.render().to_string();
    match secrets::hide_key_like_words(&text) {
        // clap's own printing has the colours.
        same if same == text => drop(error.print()),
        hidden => output::note(hidden),
    }
    Err(Failure::usage(""))
}
