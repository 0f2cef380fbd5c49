//! A small program that tests use in place of a shell, so that they run on Windows too.
//!
//! The suite's own executable plays it, before the test harness starts. A script has commands
//! that are joined by `;`, `&&` or `||`, each with a space on both sides. A word such as `$NAME` is a
//! variable, and `$?` is the last exit code. A command that is not one of `built_in` starts a program.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::process::{self, Command};
use std::time::Duration;

use vpod::util::words;

use crate::support::{VPODCTL, eventually};

const FLAG: &str = "--helper";
/// This is the exit code of a shell that cannot find a program.
const NOT_FOUND: i32 = 127;

/// The program and the arguments that run this script.
pub fn words(script: &str) -> Vec<String> {
    let program = std::env::current_exe().unwrap().display().to_string();
    let mut all = vec![program, FLAG.to_owned()];
    all.extend(words::split(script).unwrap());
    all
}

/// The same as one line, as `--adapter` and `--console` take it.
pub fn line(script: &str) -> String {
    let program = std::env::current_exe().unwrap();
    format!("\"{}\" {FLAG} {script}", program.display())
}

/// The line of a config file that makes this script the adapter.
pub fn as_adapter(script: &str) -> String {
    format!("adapter = {}", toml::Value::from(line(script)))
}

// The harness would print its own lines among the script's, and has no other way in.
#[allow(unsafe_code)]
#[ctor::ctor(unsafe)]
fn run_if_helper() {
    let mut arguments = std::env::args().skip(1);
    if arguments.next().as_deref() == Some(FLAG) {
        process::exit(run_script(&Vec::from_iter(arguments)));
    }
}

fn run_script(script: &[String]) -> i32 {
    let is_operator = |word: &String| [";", "&&", "||"].contains(&word.as_str());
    let mut operators = script.iter().filter(|word| is_operator(word));
    let mut is_skipped = false;
    let mut code = 0;
    for command in script.split(is_operator) {
        if !is_skipped {
            let expanded = Vec::from_iter(command.iter().map(|word| expand(word, code)));
            code = run_command(&Vec::from_iter(expanded.iter().map(String::as_str)));
        }
        is_skipped = match operators.next().map(String::as_str) {
            Some("&&") => code != 0,
            Some("||") => code == 0,
            _ => false,
        };
    }
    code
}

fn expand(word: &str, last_code: i32) -> String {
    match word.strip_prefix('$') {
        Some("?") => last_code.to_string(),
        Some(name) => std::env::var(name).unwrap_or_default(),
        None => word.to_owned(),
    }
}

fn run_command(command: &[&str]) -> i32 {
    if let Some(has_succeeded) = built_in(command) {
        return (!has_succeeded).into();
    }
    let program = if command[0] == "vpodctl" {
        VPODCTL
    } else {
        command[0]
    };
    let status = Command::new(program).args(&command[1..]).status();
    status.map_or(NOT_FOUND, |status| status.code().unwrap_or(1))
}

/// Returns whether the command has succeeded, or `None` if it is none of these.
fn built_in(command: &[&str]) -> Option<bool> {
    match *command {
        [] | ["true"] => {}
        ["false"] => return Some(false),
        ["exit", code] => process::exit(code.parse().unwrap()),
        ["crash"] => process::abort(),
        ["hang"] => std::thread::sleep(Duration::from_secs(600)),
        ["echo", ref text @ ..] => println!("{}", text.join(" ")),
        ["warn", ref text @ ..] => eprintln!("{}", text.join(" ")),
        ["flood", bytes] => print!("{}", "y\n".repeat(bytes.parse::<usize>().unwrap() / 2)),
        ["env"] => std::env::vars().for_each(|(name, value)| println!("{name}={value}")),
        ["cat", file] => println!("{}", fs::read_to_string(file).unwrap()),
        ["touch", file] => append(file, ""),
        ["exists", file] => return Some(Path::new(file).exists()),
        ["wait-for", file] => eventually(file, || Path::new(file).exists().then_some(())),
        ["note-pid", file] => append(file, &format!("{}\n", process::id())),
        ["leave-child", file] => {
            let [program, arguments @ ..] = &words("hang")[..] else {
                unreachable!("there is a program");
            };
            #[expect(clippy::zombie_processes, reason = "it is meant to be an orphan")]
            let child = Command::new(program).args(arguments).spawn().unwrap();
            append(file, &format!("{}\n", child.id()));
        }
        // Nobody sees a part of the copy.
        ["copy", from, to] => {
            fs::copy(from, "part").unwrap();
            fs::rename("part", to).unwrap();
        }
        // It adds one to the file's count, and succeeds if that is now within the range.
        ["count", file, first, last] => {
            append(file, ".");
            let range = first.parse().unwrap()..=last.parse().unwrap();
            return Some(range.contains(&fs::metadata(file).unwrap().len()));
        }
        ["has-fault", name] => {
            let list = Command::new(VPODCTL).args(["fault", "list"]).output();
            return Some(String::from_utf8_lossy(&list.unwrap().stdout).contains(name));
        }
        // The file's pilots are those of the lists, each of which has commas.
        ["write-egg", file, ref lists @ ..] => {
            let pilots = lists.iter().flat_map(|list| list.split(','));
            let egg = String::from_iter(pilots.map(|pilot| format!("pilot={pilot}\n")));
            fs::write(file, egg).unwrap();
        }
        // It says hello as an adapter of the Munga link, and stays until the server ends.
        ["be-adapter"] => crate::adapter::say_hello_and_stay(),
        ["be-console", ref switches @ ..] => crate::run::console::main(switches),
        _ => return None,
    }
    Some(true)
}

fn append(file: &str, text: &str) {
    let opened = OpenOptions::new().create(true).append(true).open(file);
    opened.unwrap().write_all(text.as_bytes()).unwrap();
}
