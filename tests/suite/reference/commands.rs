//! The page of `vpodctl`'s commands, from its help.

use std::collections::BTreeSet;

use clap::{Arg, Command};

use super::{check_page, table};

/// A flag as it is typed, such as `--pod PODS`.
pub fn usage(flag: &Arg) -> String {
    let takes_value = flag.get_action().takes_values() && !flag.is_require_equals_set();
    let names = flag.get_value_names().filter(|_| takes_value);
    let names = names.into_iter().flatten().map(ToString::to_string);
    let long = flag.get_long().map(|long| format!("--{long}"));
    Vec::from_iter(long.into_iter().chain(names)).join(" ")
}

pub fn help(flag: &Arg) -> String {
    let text = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let mut text = text.replace('<', "&lt;");
    let choices = flag.get_possible_values();
    let choices = choices.iter().filter(|it| !it.is_hide_set());
    let choices = Vec::from_iter(choices.map(|it| it.get_name()));
    if flag.get_action().takes_values() {
        if !choices.is_empty() && !flag.is_hide_possible_values_set() {
            text += &format!(" [one of: {}]", choices.join(", "));
        }
        if let [default] = flag.get_default_values() {
            text += &format!(" [default: {}]", default.display());
        }
    }
    text
}

pub fn visible_flags(command: &Command) -> impl Iterator<Item = &Arg> {
    let is_built_in = |flag: &Arg| matches!(flag.get_id().as_str(), "help" | "version");
    let flags = command.get_arguments();
    flags.filter(move |flag| !flag.is_hide_set() && !is_built_in(flag))
}

pub fn vpodctl() -> Command {
    let mut command = vpod::client::command_line();
    command.build();
    command
}

/// A flag is listed under the first command that takes it, and not again under its subcommands.
fn describe(command: &Command, name: &str, inherited: &BTreeSet<String>, page: &mut String) {
    *page += &format!("## {name}\n\n{}.\n\n", command.get_about().unwrap());
    let flags = Vec::from_iter(visible_flags(command).filter(|it| !inherited.contains(&usage(it))));
    let rows = flags.iter().map(|flag| {
        let variable = flag
            .get_env()
            .map(|it| format!(" [variable: `{}`]", it.display()));
        [
            format!("`{}`", usage(flag)),
            help(flag) + &variable.unwrap_or_default(),
        ]
    });
    *page += &table(["flag or argument", "meaning"], rows);
    if let Some(examples) = command.get_after_help() {
        *page += &format!("```text\n{examples}\n```\n\n");
    }
    if name == "vpodctl fault add" {
        *page += "[Faults](faults.md) has each kind of fault, with its own flags.\n\n";
        return;
    }
    let mut inherited = inherited.clone();
    inherited.extend(
        flags
            .iter()
            .filter(|it| it.is_global_set())
            .map(|it| usage(it)),
    );
    for subcommand in command.get_subcommands() {
        if !subcommand.is_hide_set() && subcommand.get_name() != "help" {
            let name = format!("{name} {}", subcommand.get_name());
            describe(subcommand, &name, &inherited, page);
        }
    }
}

#[test]
fn the_page_of_commands_is_current() {
    let mut page = "The flags of a command also work with each of its subcommands. \
        [vpodctl](vpodctl.md) explains how to choose pods and servers, and what it prints.\n\n"
        .to_owned();
    describe(&vpodctl(), "vpodctl", &BTreeSet::new(), &mut page);
    check_page("commands", "Commands", &page);
}
