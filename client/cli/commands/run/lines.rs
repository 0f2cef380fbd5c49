//! A scenario's lines, read and carried out as `vpodctl`'s own commands. None reaches a shell.

use std::ffi::OsString;

use clap::{ArgMatches, CommandFactory, FromArgMatches};

use super::allowed::{self, Effects};
use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::commands::{Cli, Command};
use crate::client::cli::selection::PodList;
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::run::scenario::Line;
use crate::client::run::write_access::WriteAccess;
use crate::client::run::written_secrets::SECRET_FLAGS;
use crate::util::secrets::hide_key_like_words;
use crate::util::text::excerpt;
use crate::util::words;

/// `pods` is the context of the scenario's pods.
fn parse(
    pods: &Context,
    access: &WriteAccess,
    line: &Line,
) -> Outcome<(Command, Context, Effects)> {
    let words = words::split(&line.text).map_err(Failure::usage)?;
    let words = words.into_iter().skip_while(|word| word == "vpodctl");
    let words = Vec::from_iter(
        ["vpodctl".to_owned()]
            .into_iter()
            .chain(words)
            .map(OsString::from),
    );
    let mut parser = Cli::command();
    let refuse = |error: clap::Error| {
        let text = error.render().to_string();
        let cause = text.split("\n\n").next().filter(|_| error.use_stderr());
        let cause = cause
            .unwrap_or("it is no command")
            .trim_start_matches("error: ");
        Failure::usage(cause.trim_end())
    };
    let matches = parser.try_get_matches_from_mut(&words).map_err(refuse)?;
    let cli = Cli::from_arg_matches(&matches).map_err(refuse)?;
    let given = GivenArgs::new(&parser, &matches, &words)?;
    let effects = allowed::check(&matches, &given, access)?;
    let context = pods.for_line(cli.flags, given);
    match &cli.command {
        Command::Verify(verify) => verify.check(&context)?,
        Command::Fault(faults) => faults.check()?,
        _ => {}
    }
    check_pods(&context, &matches)?;
    Ok((cli.command, context, effects))
}

fn check_pods(context: &Context, matches: &ArgMatches) -> Outcome {
    let (_, matches) = allowed::innermost(matches);
    let lists = matches.try_get_many::<PodList>("pod").ok().flatten();
    for range in lists.into_iter().flatten().flat_map(|list| &list.0) {
        if range.server.is_some() {
            return Err(Failure::usage("a scenario names pods by number alone"));
        }
        range
            .numbers
            .as_ref()
            .map(|it| context.given_pod(*it.end()))
            .transpose()?;
    }
    Ok(())
}

pub fn about(line: &Line, failure: Failure) -> Failure {
    let place = match line.number {
        0 => String::new(),
        number => format!("line {number}, "),
    };
    let message = format!(
        "{place}`{}`:\n  {}",
        excerpt(&hide_key_like_words(&without_secrets(&line.text))),
        failure.message.replace('\n', "\n  ")
    );
    Failure { message, ..failure }
}

/// A failure's text goes into the trace.
fn without_secrets(line: &str) -> String {
    let is_secret = |flag: &str| SECRET_FLAGS.contains(&flag.trim_matches(['"', '\'']));
    let mut last = "";
    let words = line.split_whitespace().map(|word| {
        match (std::mem::replace(&mut last, word), word.split_once('=')) {
            (flag, _) if is_secret(flag) => "<hidden>".to_owned(),
            (_, Some((flag, _))) if is_secret(flag) => format!("{flag}=<hidden>"),
            _ => word.to_owned(),
        }
    });
    Vec::from_iter(words).join(" ")
}

/// Finds the mistakes that need no server.
pub fn check(pods: &Context, access: &WriteAccess, line: &Line) -> Outcome<Effects> {
    parse(pods, access, line)
        .map(|(_, _, effects)| effects)
        .map_err(|failure| about(line, failure))
}

/// Appends what the line prints to `printed`.
pub async fn run(
    pods: &Context,
    access: &WriteAccess,
    line: &Line,
    printed: &mut String,
) -> Outcome {
    let running = async {
        let (command, context, _) = parse(pods, access, line)?;
        Box::pin(command.run(&context)).await
    };
    let outcome = output::capture(printed, running).await;
    outcome.map_err(|failure| about(line, failure))
}
