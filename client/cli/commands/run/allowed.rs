//! The flags and paths that a scenario's line may use, since a scenario may come from someone else.
//! `lines.rs` says which commands it may use.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::{Failure, Outcome};
use crate::client::run::write_access::WriteAccess;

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
pub const MUST_END: &str = "a scenario's line must end by itself";

/// The whole name of the line's command, such as `roster write`, and that command's own arguments.
pub fn innermost_subcommand(mut matches: &ArgMatches) -> (String, &ArgMatches) {
    let mut names = Vec::new();
    while let Some((name, inner)) = matches.subcommand() {
        names.push(name);
        matches = inner;
    }
    (names.join(" "), matches)
}

/// Returns the path that the line writes to, if there is one.
pub fn written_path(matches: &ArgMatches) -> Option<PathBuf> {
    let (command, arguments) = innermost_subcommand(matches);
    let (_, id) = WRITTEN_PATHS.iter().find(|(name, _)| *name == command)?;
    arguments.get_one::<PathBuf>(id).cloned()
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

pub fn check_flags(given: &GivenArgs) -> Outcome {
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
        let refused = ["run", "explore", "lease", "sdk", "trace show"];
        paths.retain(|(command, _)| !refused.iter().any(|it| command.starts_with(it)));
        for (command, id) in WRITTEN_PATHS {
            let position = paths.iter().position(|it| it.0 == command && it.1 == id);
            paths.remove(position.unwrap());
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
            "missions: trace",
            "provision: import",
            "roster apply: file",
            "roster show: file",
            "trace save: command_output",
        ];
        assert_eq!(Vec::from_iter(only_read), expected);
    }
}
