//! Records which arguments the user gave, so that an error can name the one to change.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use crate::client::cli::failure::{Failure, Outcome};

/// The fields of the API whose argument has another name.
const ARGUMENT_NAMES: [(&str, &str); 9] = [
    ("on_message", "cue"),
    ("on_method", "cue"),
    ("delay", "after"),
    ("after_cursor", "after"),
    ("duration", "time"),
    ("files", "import"),
    ("pod_numbers", "pod"),
    ("number", "pod"),
    ("timeout", "within"),
];

/// The arguments that were typed on the command line, each with its values.
pub struct GivenArgs(Vec<(Arg, Vec<OsString>)>);

impl GivenArgs {
    /// `command` has parsed `words` into `matches`.
    pub fn new(
        mut command: &Command,
        mut matches: &ArgMatches,
        words: &[OsString],
    ) -> Outcome<Self> {
        while let Some((name, inner)) = matches.subcommand()
            && let Some(subcommand) = command.find_subcommand(name)
        {
            command = subcommand;
            matches = inner;
        }
        let is_given = |argument: &&Arg| {
            matches.value_source(argument.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let given: Vec<&Arg> = command.get_arguments().filter(is_given).collect();
        // clap checks each side of a subcommand by itself, and keeps only the later side's values.
        for flag in given.iter().filter(|flag| flag.is_global_set()) {
            let name = name(flag);
            let conflicts = command.get_arg_conflicts_with(flag);
            if let Some(other) = conflicts.into_iter().find(is_given).map(self::name) {
                return Err(Failure::usage(format!("give {name} or {other}, not both")));
            }
            let kept = matches.get_raw_occurrences(flag.get_id().as_str());
            if matches!(flag.get_action(), clap::ArgAction::Append)
                && times_typed(&name, &given, words) > kept.map_or(0, Iterator::count)
            {
                return Err(Failure::usage(format!(
                    "put every {name} on the same side of the subcommand"
                )));
            }
        }
        let with_values = given.into_iter().map(|argument| {
            let values = matches
                .get_raw(argument.get_id().as_str())
                .into_iter()
                .flatten();
            (argument.clone(), values.map(Into::into).collect())
        });
        Ok(Self(with_values.collect()))
    }

    /// The flags with these ids, as they could be typed again.
    pub fn words(&self, ids: &[&str]) -> Vec<OsString> {
        let chosen = self
            .0
            .iter()
            .filter(|(flag, _)| ids.contains(&flag.get_id().as_str()));
        let pairs = chosen.flat_map(|(flag, values)| {
            let takes_value = flag.get_action().takes_values();
            values
                .iter()
                .map(move |value| [Some(name(flag).into()), takes_value.then(|| value.clone())])
        });
        pairs.flatten().flatten().collect()
    }

    /// The argument that filled a field of a request, such as `--at` for `fault.fail_install.percent`.
    pub fn argument_for(&self, field: &str) -> Option<String> {
        let names = field.split('.').flat_map(|part| {
            let renamed = ARGUMENT_NAMES.iter().find(|(own, _)| *own == part);
            let renamed = renamed.map(|(_, name)| (*name).to_owned());
            // A fault's own `delay` is --delay, and only its trigger's is --after.
            let renamed = renamed.filter(|_| part != "delay" || field.contains("trigger"));
            // The timing `loading` is --loading-time.
            renamed
                .into_iter()
                .chain([part.to_owned(), format!("{part}_time")])
        });
        let mut given =
            names.filter_map(|id| self.0.iter().find(|(given, _)| *given.get_id() == id));
        given.next().map(|(given, _)| name(given))
    }
}

/// An argument's name as the help shows it: `--at`, or `SPEED`.
fn name(argument: &Arg) -> String {
    match argument.get_long() {
        Some(long) => format!("--{long}"),
        None => argument.get_id().as_str().to_uppercase(),
    }
}

fn times_typed(flag: &str, given: &[&Arg], words: &[OsString]) -> usize {
    let takes_any_word = given
        .iter()
        .filter(|given| given.is_allow_hyphen_values_set());
    let takes_any_word: Vec<String> = takes_any_word.map(|given| name(given)).collect();
    let mut words = words.iter().map(|word| word.to_string_lossy().into_owned());
    let mut mentions = 0;
    while let Some(word) = words.next().filter(|word| word != "--") {
        if takes_any_word.contains(&word) {
            // Its value is text, though it may look like a flag.
            words.next();
        } else if word.split('=').next() == Some(flag) {
            mentions += 1;
        }
    }
    mentions
}
