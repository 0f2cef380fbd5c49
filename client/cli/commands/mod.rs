//! The commands, and which code runs each.

/// The end of a command's help. Each example is what follows `vpodctl`.
macro_rules! examples {
    ($only:literal) => { concat!("Example:\n  vpodctl ", $only) };
    ($($each:literal),* $(,)?) => { concat!("Examples:", $("\n  vpodctl ", $each),*) };
}

mod capture;
mod clock;
mod console;
mod control;
mod detail;
mod display;
mod egg;
mod events;
mod explore;
mod fault;
mod fault_kinds;
mod fault_words;
mod fleet;
mod health_words;
mod lease;
mod log;
mod log_trace;
mod missions;
mod pod_words;
mod roster;
mod run;
mod sdk;
mod settings;
mod site;
mod status;
mod trace;
mod verify;
mod wait;
mod watch;

use clap::{CommandFactory, Parser, Subcommand};

use super::args::flags::Flags;
use super::selection::Selection;
use super::{Context, Outcome};
use crate::client::control::Action;

/// Controls and watches the virtual pods of one or more vpod-servers.
#[derive(Parser)]
#[command(
    name = "vpodctl",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  vpodctl status
  vpodctl power-off --pod 3
  vpodctl console mission --all

Exit codes: 0 done, 1 refused or failed, 2 usage, 3 a wait or a check did not hold, 4 no answer."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

// Deferring builds the flags of the chosen command alone, which shortens every run.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show the pods, or one pod in full
    #[command(after_help = examples!["status", "status --pod 3"])]
    Status(status::Status),
    /// Drop the alerts about the past that status and the display show
    #[command(after_help = examples!["dismiss --all"])]
    Dismiss(Selection),
    /// Print events as they happen
    #[command(after_help = examples!["watch --pod 1-4 --kind state,power"])]
    Watch(watch::Watch),
    /// Show past events and protocol traffic, newest first
    #[command(after_help = examples!["log --pod 3 --kind frame --hex", "log --follow --polls", "log run.zip"])]
    Log(log::Log),
    /// List missions, with their faults and the rules broken
    #[command(after_help = examples!["missions", "missions --broken --full", "missions run.zip"])]
    Missions(missions::Missions),
    /// Show, save or clear the last egg
    #[command(after_help = examples!["egg --pod 3", "egg --pod 3 --output mission.egg"])]
    Egg(egg::Egg),
    /// List the registered apps and their processes
    #[command(after_help = examples!["apps --pod 3"])]
    Apps(Selection),
    /// Switch pods on, and return once their ports accept
    #[command(after_help = examples!["power-on --pod 3"])]
    PowerOn(Selection),
    /// Switch pods off, and return once their ports refuse
    #[command(after_help = examples!["power-off --pod 1-4,7"])]
    PowerOff(Selection),
    /// Switch pods off; they come on again by themselves
    #[command(after_help = examples!["reboot --pod 3 && vpodctl wait --pod 3 --power on"])]
    Reboot(Selection),
    /// Start the game of pods that are on
    #[command(after_help = examples!["start-game --pod 3"])]
    StartGame(Selection),
    /// End the game alone, as a crash would; the launcher stays up
    #[command(after_help = examples!["stop-game --pod 3"])]
    StopGame(Selection),
    /// Return running games to WaitingForEgg
    #[command(after_help = examples!["reset --all"])]
    Reset(Selection),
    /// Add pods to a running server
    #[command(after_help = examples!["add --count 2 --game bt"])]
    Add(fleet::Add),
    /// Switch pods off and forget them; their files stay
    #[command(after_help = examples!["remove --pod 9-10"])]
    Remove(Selection),
    /// Change the settings of pods
    #[command(after_help = examples!["set --all --game bt --watchdog off --loading-time 200ms"])]
    Set(settings::Set),
    /// Give pods a session key, with no key exchange
    #[command(after_help = examples![
        "provision --all",
        "provision --pod 1 --import %LocalAppData%\\vPOD",
    ])]
    Provision(site::Provision),
    /// Drop the key and the registered apps, and return to beacons
    #[command(after_help = examples!["reprovision --pod 3"])]
    Reprovision(Selection),
    /// Wait until something is true of the pods
    #[command(after_help = examples![
        "wait --all --state waiting-for-launch --within 5s",
        "wait --pod 3 --message run --after \"$cursor\"",
    ])]
    Wait(wait::Wait),
    /// Check what has happened to each pod
    #[command(after_help = examples![
        "verify --all --rule all --flew 1 --checked-within 250ms",
        "verify --all --order egg-file,run,stop --nothing-unexpected",
        "verify --pod 3 --message abort --times 0 --egg-field mission.map=canal",
    ])]
    Verify(verify::Verify),
    /// Return pods to how they were at the start
    #[command(after_help = examples!["restore --all --wipe"])]
    Restore(fleet::Restore),
    /// Make pods misbehave
    #[command(after_help = examples!["fault add --pod 3 hang --in loading-mission"])]
    Fault(fault::Faults),
    /// Stop, hurry or step the clocks of pods
    #[command(after_help = examples!["clock pause --all && vpodctl clock advance --all 1s"])]
    Clock(clock::Clock),
    /// Show the dialect, or check it against a capture or a live pod
    #[command(after_help = examples!["dialect check console.pcapng --dialect mine.toml"])]
    Dialect(capture::dialect::Dialects),
    /// Print the pod protocols in a packet capture or a trace
    #[command(after_help = examples!["decode console.pcapng --key-file TeslaKeyStore.key"])]
    Decode(Box<capture::decode::Decode>),
    /// Give a command fresh pods, and check what it did to them
    #[command(after_help = "\
The command gets VPOD_LEASED_ADDRESSES, the other variables of `lease run`, and VPOD_RUN=1. The pods are on a
server of their own, unless a flag or a variable names one. A failed expectation, or a command that outlasts
--within, exits with 3; else the exit code is the command's. A failure leaves a trace.

Example:
  vpodctl run --scenario hung-pod.toml -- vpodctl console mission --within 3s")]
    Run(Box<run::Run>),
    /// Find a console's bugs: run it once for each fault that its pods could meet
    #[command(after_help = "\
The console gets its pods as with `run`. Exit codes: 0 no finding, 3 findings, 1 nothing could be judged.

Examples:
  vpodctl explore --pods 3 --speed 20 --within 10s --out findings -- ./my-console --once
  vpodctl explore --pods 3 --speed 20 --out findings --console ./my-console -- ./press-buttons
  vpodctl explore --local --attach --out findings")]
    Explore(Box<explore::Explore>),
    /// Save a run as one file, or open one
    #[command(after_help = examples!["trace save run.zip", "trace show run.zip"])]
    Trace(trace::Traces),
    /// Show all the named servers in one page, until Ctrl+C
    #[command(after_help = examples!["display --lab lab.toml"])]
    Display(display::Display),
    /// Share pods between jobs
    #[command(after_help = examples!["lease run --count 2 --within 5m -- pytest"])]
    Lease(lease::Leases),
    /// Act as the operator's console, through the pod protocols
    #[command(after_help = examples!["console mission --all", "console configure --all"])]
    Console(console::Console),
    /// Write, show or apply a lobby's session roster
    #[command(
        subcommand,
        after_help = "Example:\n  vpodctl roster write session.json --claim 1-3 && vpodctl roster apply session.json"
    )]
    Roster(roster::Action),
    /// Print a completion script for a shell
    #[command(after_help = examples!["completions bash > ~/.local/share/bash-completion/completions/vpodctl"])]
    Completions { shell: clap_complete::Shell },
    /// Do the work that the Python and C# packages share
    #[command(hide = true, after_help = examples!["sdk report < request.json"])]
    Sdk(sdk::Sdk),
}

impl Command {
    pub async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Status(command) => command.run(context).await,
            Self::Dismiss(pods) => control::run(context, Action::DismissAlerts, &pods).await,
            Self::Watch(command) => command.run(context).await,
            Self::Log(command) => command.run(context).await,
            Self::Missions(command) => command.run(context).await,
            Self::Egg(command) => command.run(context).await,
            Self::Apps(pods) => site::apps(context, &pods).await,
            Self::PowerOn(pods) => control::run(context, Action::PowerOn, &pods).await,
            Self::PowerOff(pods) => control::run(context, Action::PowerOff, &pods).await,
            Self::Reboot(pods) => control::run(context, Action::Reboot, &pods).await,
            Self::StartGame(pods) => control::run(context, Action::StartGame, &pods).await,
            Self::StopGame(pods) => control::run(context, Action::StopGame, &pods).await,
            Self::Reset(pods) => control::run(context, Action::Reset, &pods).await,
            Self::Add(command) => command.run(context).await,
            Self::Remove(pods) => control::run(context, Action::Remove, &pods).await,
            Self::Set(command) => control::run(context, command.action()?, &command.pods).await,
            Self::Provision(command) => command.run(context).await,
            Self::Reprovision(pods) => control::run(context, Action::Reprovision, &pods).await,
            Self::Wait(command) => control::run(context, command.action()?, &command.pods).await,
            Self::Verify(command) => control::run(context, command.action()?, &command.pods).await,
            Self::Restore(command) => control::run(context, command.action(), &command.pods).await,
            Self::Fault(command) => match command.action() {
                Some(action) => control::run(context, action, &command.pods).await,
                None => fault::list(context, &command.pods).await,
            },
            Self::Clock(command) => control::run(context, command.action(), &command.pods).await,
            Self::Dialect(command) => command.run(context).await,
            Self::Decode(command) => command.run(context),
            Self::Run(command) => command.run(context).await,
            Self::Explore(command) => command.run(context).await,
            Self::Trace(command) => command.run(context).await,
            Self::Display(command) => command.run(context).await,
            Self::Lease(command) => command.run(context).await,
            Self::Console(command) => command.run(context).await,
            Self::Roster(command) => command.run(context).await,
            Self::Sdk(command) => command.run(context).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "vpodctl", &mut script);
                context.printer.raw(&script);
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_example(command: &clap::Command, path: &str) -> Vec<String> {
        let path = format!("{path}{} ", command.get_name());
        let help = command.get_after_help().map(ToString::to_string);
        let own = (!help.is_some_and(|help| help.contains("vpodctl "))).then(|| path.clone());
        let inner = (command.get_subcommands())
            .filter(|inner| inner.get_name() != "help")
            .flat_map(|inner| without_example(inner, &path));
        own.into_iter().chain(inner).collect()
    }

    #[test]
    fn every_command_is_well_formed_and_has_an_example() {
        let mut command = Cli::command();
        command.build();
        assert_eq!(without_example(&command, ""), Vec::<String>::new());
    }
}
