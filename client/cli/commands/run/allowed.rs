//! What a scenario's line may do. A scenario may come from someone else, so all else is refused.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::{Failure, Outcome};
use crate::client::run::write_access::WriteAccess;

/// Each of these allows its subcommands too.
const COMMANDS: [&str; 23] = [
    "apps",
    "clock",
    "console",
    "decode",
    "dialect",
    "egg",
    "fault",
    "log",
    "power-off",
    "power-on",
    "provision",
    "reboot",
    "reprovision",
    "reset",
    "restore",
    "roster",
    "set",
    "start-game",
    "status",
    "stop-game",
    "trace save",
    "verify",
    "wait",
];

/// The commands that write a file, each with the id of the argument that names it.
const WRITTEN_PATHS: [(&str, &str); 4] = [
    ("decode", "save_eggs"),
    ("egg", "output"),
    ("roster write", "file"),
    ("trace save", "file"),
];

/// A scenario's pods are given to it.
const SERVER_FLAGS: [&str; 8] = [
    "server",
    "lab",
    "local",
    "lease",
    "token_file",
    "ca",
    "client_cert",
    "client_key",
];

const PROGRAM_FLAGS: [&str; 2] = ["real_launch", "run_postinstall"];
const WIPING_COMMANDS: [&str; 2] = ["reprovision", "console reconfigure"];
const WIPE_FLAGS: [&str; 4] = ["wipe", "wipe_key", "wipe_apps", "wipe_games"];
const MUST_END: &str = "a scenario's line must end by itself";

/// What an allowed line does, as far as its run must know.
pub struct Effects {
    /// It connects to pods, which must not be taken for the command's doing.
    pub acts_as_console: bool,
    pub judges_rules: bool,
    /// It drops keys, apps or games.
    pub wipes: bool,
    pub written_path: Option<PathBuf>,
}

/// The whole name of the line's command, such as `roster write`, and that command's own arguments.
pub fn innermost(mut matches: &ArgMatches) -> (String, &ArgMatches) {
    let mut names = Vec::new();
    while let Some((name, inner)) = matches.subcommand() {
        names.push(name);
        matches = inner;
    }
    (names.join(" "), matches)
}

pub fn check(matches: &ArgMatches, given: &GivenArgs, access: &WriteAccess) -> Outcome<Effects> {
    let (command, arguments) = innermost(matches);
    check_flags(given)?;
    if !is_allowed(&command) {
        return Err(Failure::usage(why_not(&command)));
    }
    let written = WRITTEN_PATHS.iter().find(|(name, _)| *name == command);
    let written_path = written.and_then(|(_, id)| arguments.get_one::<PathBuf>(id));
    if let Some(path) = written_path {
        check_written_path(path, access)?;
    }
    let has_flag = |id: &&str| given.argument_for(id).is_some();
    Ok(Effects {
        written_path: written_path.cloned(),
        acts_as_console: command.starts_with("console "),
        judges_rules: command == "verify" && ["rule", "checked_within"].iter().any(has_flag),
        wipes: WIPING_COMMANDS.contains(&command.as_str()) || WIPE_FLAGS.iter().any(has_flag),
    })
}

pub fn check_written_path(path: &Path, access: &WriteAccess) -> Outcome {
    if access.allows(path) {
        return Ok(());
    }
    Err(Failure::usage(format!(
        "a scenario writes only below its own folder or the present one, and {} is elsewhere",
        path.display()
    )))
}

fn is_allowed(command: &str) -> bool {
    let group = command.split(' ').next().unwrap_or_default();
    COMMANDS.contains(&command) || COMMANDS.contains(&group)
}

fn why_not(command: &str) -> String {
    match command.split(' ').next() {
        Some("run" | "explore" | "lease") => {
            "a scenario cannot start a program, or take a lease".to_owned()
        }
        Some("add" | "remove") => {
            "a scenario cannot add or remove pods; set `pods`, or use power-off".to_owned()
        }
        Some("watch" | "display" | "trace") => MUST_END.to_owned(),
        _ => format!("a scenario can use only {}", COMMANDS.join(", ")),
    }
}

fn check_flags(given: &GivenArgs) -> Outcome {
    let first_given = |ids: &[&str]| ids.iter().find_map(|id| given.argument_for(id));
    if let Some(flag) = first_given(&SERVER_FLAGS) {
        return Err(Failure::usage(format!(
            "a scenario cannot take {flag}; give it to the command that runs it"
        )));
    }
    if let Some(flag) = first_given(&PROGRAM_FLAGS) {
        return Err(Failure::usage(format!(
            "a scenario cannot start a program, so it cannot take {flag}"
        )));
    }
    if first_given(&["address"]).is_some() {
        return Err(Failure::usage(
            "a scenario reaches only its own pods; use --pod",
        ));
    }
    if first_given(&["follow", "polls"]).is_some() {
        return Err(Failure::usage(MUST_END));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::any::TypeId;
    use std::collections::BTreeSet;

    use clap::{Command, CommandFactory};

    use super::*;
    use crate::client::cli::commands::Cli;

    /// Each argument that takes a path, after the whole name of its command.
    fn path_arguments(command: &Command, name: &str) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for inner in command.get_subcommands() {
            let name = format!("{name} {}", inner.get_name()).trim().to_owned();
            for argument in inner.get_arguments().filter(|it| !it.is_global_set()) {
                if argument.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
                    found.push((name.clone(), argument.get_id().to_string()));
                }
            }
            found.extend(path_arguments(inner, &name));
        }
        found
    }

    /// A new argument that takes a path fails this test until it is in one of the two lists.
    #[test]
    fn every_path_of_an_allowed_command_is_known_to_be_written_or_only_read() {
        let mut root = Cli::command();
        root.build();
        let mut paths = path_arguments(&root, "");
        paths.retain(|(command, _)| is_allowed(command));
        for (command, id) in WRITTEN_PATHS {
            let place = paths.iter().position(|it| it.0 == command && it.1 == id);
            paths.remove(place.unwrap());
        }
        let only_read = BTreeSet::from_iter(paths.iter().map(|(name, id)| format!("{name}: {id}")));
        let expected = [
            "console install: package",
            "console load: egg",
            "console load: roster",
            "console mission: egg",
            "console mission: roster",
            "decode: capture",
            "decode: key_file",
            "dialect check: capture",
            "dialect check: egg",
            "dialect check: key_file",
            "log: trace",
            "provision: import",
            "roster apply: file",
            "roster show: file",
            "trace save: command_output",
        ];
        assert_eq!(Vec::from_iter(only_read), expected);
    }
}
