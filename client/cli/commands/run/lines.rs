//! Parses a scenario's line, once, into a step. No line reaches a shell.

use std::ffi::OsString;
use std::rc::Rc;

use clap::{ArgMatches, CommandFactory, FromArgMatches};

use super::allowed::{self, MUST_END};
use super::tool::{ToolCommand, ToolLine};
use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::commands::{Cli, Command};
use crate::client::cli::selection::PodList;
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::control::Action;
use crate::client::run::scenario::Line;
use crate::client::run::write_access::WriteAccess;
use crate::client::run::written_secrets::SECRET_FLAGS;
use crate::client::testbed::{self, Check, PodIndex, Work};
use crate::model::faults::Fault;
use crate::util::secrets::hide_key_like_words;
use crate::util::text::excerpt;
use crate::util::words;

pub struct LineParser<'a> {
    /// This is the context of the command that runs the scenario.
    pub context: &'a Context,
    pub write_access: Rc<WriteAccess>,
    /// No line may name a pod beyond this one.
    pub pod_count: u32,
}

pub struct ParsedLine {
    pub work: Work,
    pub effects: Effects,
    pub given: Rc<GivenArgs>,
}

/// The kind of testbed step that a scenario line's command becomes.
enum LineCommand {
    Action(Action),
    Check(Check),
    Tool(ToolCommand),
}

/// The side effects of a scenario line that the run must take into account.
#[derive(Default)]
pub struct Effects {
    /// The line connects to pods, which must not be taken for the command's doing.
    pub acts_as_console: bool,
    pub judges_rules: bool,
    /// The line can drop or replace keys, apps or games.
    pub destroys_stored_data: bool,
}

impl LineCommand {
    fn effects(&self) -> Effects {
        let mut effects = Effects::default();
        match self {
            Self::Action(action) => effects.destroys_stored_data = action.destroys_stored_data(),
            Self::Check(check) => effects.judges_rules = check.verify.judges_rules(),
            Self::Tool(command) => {
                effects.acts_as_console = matches!(command, ToolCommand::Console(_));
                effects.destroys_stored_data = command.destroys_stored_data();
            }
        }
        effects
    }
}

impl LineParser<'_> {
    pub fn parse(&self, line: &Line) -> Outcome<ParsedLine> {
        let typed = words::split(&line.text).map_err(Failure::usage)?;
        let mut words = vec![OsString::from("vpodctl")];
        let typed = typed.into_iter().skip_while(|word| word == "vpodctl");
        words.extend(typed.map(OsString::from));
        let mut parser = Cli::command();
        let matches = parser.try_get_matches_from_mut(&words).map_err(refusal)?;
        let Cli { command, mut flags } = Cli::from_arg_matches(&matches).map_err(refusal)?;
        let given = Rc::new(GivenArgs::new(&parser, &matches, &words)?);
        allowed::check_flags(&given)?;
        let meaning = meaning_of(command)?;
        let written_path = allowed::written_path(&matches);
        if let Some(path) = &written_path {
            allowed::check_written_path(path, &self.write_access)?;
        }

        let effects = meaning.effects();
        let pods = self.pods_of(&matches)?;
        let work = match meaning {
            LineCommand::Action(action) => {
                check_action(&action)?;
                Work::Action(Box::new(action), pods)
            }
            LineCommand::Check(check) => {
                for pilot in &check.egg_pilots {
                    self.check_pod(*pilot)?;
                }
                Work::Check(check, pods)
            }
            LineCommand::Tool(command) => {
                flags.dialect = flags.dialect.or(self.context.flags.dialect.clone());
                Work::Tool(Box::new(ToolLine {
                    command,
                    flags,
                    given: given.clone(),
                    pods,
                    written_path,
                    write_access: self.write_access.clone(),
                }))
            }
        };
        Ok(ParsedLine {
            work,
            effects,
            given,
        })
    }

    /// The pods that `--pod` names. There are none if it means all.
    fn pods_of(&self, matches: &ArgMatches) -> Outcome<Vec<PodIndex>> {
        let (_, matches) = allowed::innermost_subcommand(matches);
        let lists = matches.try_get_many::<PodList>("pod").ok().flatten();
        let mut pods = Vec::new();
        let mut means_all = false;
        for range in lists.into_iter().flatten().flat_map(|list| &list.0) {
            if range.server.is_some() {
                return Err(Failure::usage("a scenario names pods by number alone"));
            }
            match range.numbers.clone() {
                Some(numbers) => {
                    self.check_pod(PodIndex(*numbers.end()))?;
                    pods.extend(numbers.map(PodIndex));
                }
                None => means_all = true,
            }
        }
        if means_all {
            pods.clear();
        }
        Ok(pods)
    }

    fn check_pod(&self, wanted: PodIndex) -> Outcome {
        if wanted.0 <= self.pod_count {
            return Ok(());
        }
        let count = self.pod_count as usize;
        Err(Failure::usage(testbed::Error::NoSuchPod { wanted, count }))
    }
}

/// Finds the mistakes that need no server.
fn check_action(action: &Action) -> Outcome {
    if let Action::AddFault(fault) = action {
        Fault::parse(fault.clone(), 0).map_err(|refusal| Failure::usage(refusal.message))?;
    }
    Ok(())
}

/// This text is only advice for a refusal. `meaning_of` decides what is allowed.
const USABLE_COMMANDS: &str = "a scenario can use only apps, clock, console, decode, dialect, \
    dismiss, egg, fault, log, missions, power-off, power-on, provision, reboot, reprovision, \
    reset, restore, roster, set, start-game, status, stop-game, trace save, verify, wait";

/// Refuses every command that it does not name, because a scenario may come from someone else.
fn meaning_of(command: Command) -> Outcome<LineCommand> {
    Ok(match command {
        Command::PowerOn(_) => LineCommand::Action(Action::PowerOn),
        Command::PowerOff(_) => LineCommand::Action(Action::PowerOff),
        Command::Reboot(_) => LineCommand::Action(Action::Reboot),
        Command::StartGame(_) => LineCommand::Action(Action::StartGame),
        Command::StopGame(_) => LineCommand::Action(Action::StopGame),
        Command::Dismiss(_) => LineCommand::Action(Action::DismissAlerts),
        Command::Reset(_) => LineCommand::Action(Action::Reset),
        Command::Reprovision(_) => LineCommand::Action(Action::Reprovision),
        Command::Set(command) => LineCommand::Action(command.action()?),
        Command::Wait(command) => LineCommand::Action(command.action()?),
        Command::Verify(command) => LineCommand::Check(command.check()?),
        Command::Restore(command) => LineCommand::Action(command.action()),
        Command::Clock(command) => LineCommand::Action(command.action()),
        Command::Fault(command) => match command.action() {
            Some(action) => LineCommand::Action(action),
            None => LineCommand::Tool(ToolCommand::ListFaults(command.pods)),
        },
        Command::Status(command) => LineCommand::Tool(ToolCommand::Status(command)),
        Command::Log(command) => LineCommand::Tool(ToolCommand::Log(command)),
        Command::Missions(command) => LineCommand::Tool(ToolCommand::Missions(command)),
        Command::Egg(command) => match command.action() {
            Some(action) => LineCommand::Action(action),
            None => LineCommand::Tool(ToolCommand::Egg(command)),
        },
        Command::Apps(pods) => LineCommand::Tool(ToolCommand::Apps(pods)),
        Command::Provision(command) => LineCommand::Tool(ToolCommand::Provision(command)),
        Command::Dialect(command) => LineCommand::Tool(ToolCommand::Dialect(command)),
        Command::Decode(command) => LineCommand::Tool(ToolCommand::Decode(command)),
        Command::Trace(command) if command.is_show() => return Err(Failure::usage(MUST_END)),
        Command::Trace(command) => LineCommand::Tool(ToolCommand::Trace(command)),
        Command::Console(command) => LineCommand::Tool(ToolCommand::Console(command)),
        Command::Roster(command) => LineCommand::Tool(ToolCommand::Roster(command)),
        Command::Watch(_) | Command::Display(_) => return Err(Failure::usage(MUST_END)),
        Command::Run(_) | Command::Explore(_) | Command::Lease(_) => {
            return Err(Failure::usage(
                "a scenario cannot start a program, or take a lease",
            ));
        }
        Command::Add(_) | Command::Remove(_) => {
            return Err(Failure::usage(
                "a scenario cannot add or remove pods; set `pods`, or use power-off",
            ));
        }
        _ => return Err(Failure::usage(USABLE_COMMANDS)),
    })
}

fn refusal(error: clap::Error) -> Failure {
    if !error.use_stderr() {
        return Failure::usage("it is no command");
    }
    let text = error.render().to_string();
    let cause = text.split("\n\n").next().unwrap_or_default();
    Failure::usage(cause.trim_start_matches("error: ").trim_end())
}

/// Returns the line's name for messages. The name goes into traces, so it has no secret.
pub fn label(line: &Line) -> String {
    let text = hide_key_like_words(&without_secrets(&line.text));
    format!("line {}, `{}`", line.number, excerpt(&text))
}

pub fn with_line_label(label: &str, failure: Failure) -> Failure {
    let message = format!("{label}:\n  {}", failure.message.replace('\n', "\n  "));
    Failure { message, ..failure }
}

fn without_secrets(line: &str) -> String {
    let is_secret = |flag: &str| SECRET_FLAGS.contains(&flag.trim_matches(['"', '\'']));
    let mut words = Vec::new();
    let mut previous = "";
    for word in line.split_whitespace() {
        words.push(match word.split_once('=') {
            _ if is_secret(previous) => "<hidden>".to_owned(),
            Some((flag, _)) if is_secret(flag) => format!("{flag}=<hidden>"),
            _ => word.to_owned(),
        });
        previous = word;
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::explore::baseline::Baseline;
    use crate::client::explore::cases::derive;
    use crate::client::explore::record::{Occurrence, Record};

    /// A finding's scenario has its case as a line, so that line must mean what explore did.
    #[test]
    fn the_line_of_every_case_parses_to_its_action() {
        let mut record = Record::default();
        record.pods.entry(PodIndex(1)).or_default().occurrences = Occurrence::samples();
        let baseline = Baseline {
            records: vec![record],
            ..Default::default()
        };
        let rounds = derive::every_round(&baseline);
        assert!(rounds.len() > 100);
        for case in rounds.iter().flat_map(|round| &round.injections) {
            let line = format!("vpodctl {}", case.line());
            let cli = <Cli as clap::Parser>::try_parse_from(line.split(' ')).unwrap();
            let Ok(LineCommand::Action(action)) = meaning_of(cli.command) else {
                panic!("{line} is no action");
            };
            assert_eq!(action, case.action, "{line}");
        }
    }
}
