//! `vpodctl`: the API's commands, for one server or many, and a stand-in console.

mod capture;
mod cli;
mod commands;
mod console;
mod context;
mod cursor;
mod dialect;
mod failure;
mod flags;
mod output;
mod replies;
mod roster;
mod select;
mod servers;
mod values;

use std::process::ExitCode;

use clap::Parser;

use failure::{Failure, Outcome};

pub fn main() -> ExitCode {
    match run(cli::Cli::parse()).and(output::finish()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            output::error(&failure.message);
            ExitCode::from(failure.exit.code())
        }
    }
}

fn run(cli: cli::Cli) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format!("cannot start: {error}")))?;
    let context = context::Context::new(cli.flags);
    let outcome = runtime.block_on(cli.command.run(&context));
    // A name look-up or a read from a stalled share may still hold a thread.
    runtime.shutdown_background();
    outcome
}
