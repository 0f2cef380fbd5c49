//! `console`: the commands of the stand-in console.

mod beacons;
mod configure;
mod flags;
mod game;
mod install;
mod lineup;
mod manage;
mod mission;
mod report;

use std::time::Duration;

use self::flags::ConsoleFlags;
use crate::client::cli::selection::{FoundPods, Selection};
use crate::client::cli::{Context, Outcome, values};
use crate::client::console::Pod;
use crate::client::console::game::{RESUME, STOP, SUSPEND};
use crate::wire::munga::Message::Abort;

#[derive(Clone, clap::Args)]
pub struct Console {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    flags: ConsoleFlags,
}

#[derive(Clone, clap::Subcommand)]
#[command(defer = true)]
enum Action {
    /// Run a whole mission: check, load, run, stop, and see every pod come back
    #[command(after_help = examples![
        "console mission --all",
        "console mission --all --drive-clock",
        "console mission --all --roster session.json --sit-out 4",
    ])]
    Mission {
        /// How long to stay in RunningMission
        #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration)]
        fly_for: Duration,
        #[command(flatten)]
        load: mission::Load,
    },
    /// Ask each pod for its state
    #[command(after_help = examples!["console query --address 127.0.0.3"])]
    Query,
    /// Check the pods, send an egg, and wait for WaitingForLaunch
    #[command(after_help = examples!["console load --pod 1-4 --egg mission.egg"])]
    Load(mission::Load),
    /// Launch the loaded mission
    #[command(after_help = examples!["console run --all"])]
    Run,
    /// Suspend the running mission
    #[command(after_help = examples!["console suspend --all"])]
    Suspend,
    /// Resume the suspended mission
    #[command(after_help = examples!["console resume --all"])]
    Resume,
    /// End the mission, and wait for each pod to come back
    #[command(after_help = examples!["console stop --all"])]
    Stop,
    /// Abandon the mission, and wait for each pod to come back
    #[command(after_help = examples!["console abort --all"])]
    Abort,
    /// Reset Pods: bring each to WaitingForEgg, from any state
    #[command(after_help = examples!["console reset --all"])]
    Reset,
    /// List the pods that send provisioning beacons
    #[command(after_help = examples!["console discover --within 5s"])]
    Discover(beacons::BeaconFlags),
    /// Provision pods, and keep their keys
    #[command(after_help = examples![
        "console configure --all",
        "console configure --address 127.0.0.3 --passphrase 7GKQ2MXD",
    ])]
    Configure(configure::Configure),
    /// Send a package, and wait until it is installed
    #[command(after_help = examples!["console install --all rp.zip --exe RedPlanet/rpl4opt.exe --name \"Red Planet\""])]
    Install(install::Install),
    #[command(flatten)]
    Manage(manage::Manage),
}

impl Console {
    /// The pods that the command is for.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        Some(&mut self.flags.pods)
    }

    /// Whether the command can drop or replace a pod's key, apps or games.
    pub fn destroys_stored_data(&self) -> bool {
        match &self.action {
            // A package overwrites the files of the same names, and its app replaces one with the
            // same launch key.
            Action::Install(_) => true,
            Action::Manage(command) => command.destroys_stored_data(),
            // A pod that has a key keeps it.
            Action::Configure(_) => false,
            Action::Mission { .. }
            | Action::Query
            | Action::Load(_)
            | Action::Run
            | Action::Suspend
            | Action::Resume
            | Action::Stop
            | Action::Abort
            | Action::Reset
            | Action::Discover(_) => false,
        }
    }

    pub async fn run(self, context: &Context) -> Outcome {
        // Each pod takes a connection or two. A limit that stays low shows in the pods' errors.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let flags = &self.flags;
        let options = flags.options(context);
        // The pods are looked for only by the commands that await this.
        let found = flags.find(context);
        match self.action {
            Action::Mission { fly_for, load } => load.run(context, flags, Some(fly_for)).await,
            Action::Load(load) => load.run(context, flags, None).await,
            Action::Query => game::query(context, flags.find_or_all(context).await?, options).await,
            Action::Run => mission::launch(context, found.await?, options).await,
            Action::Suspend => {
                game::apply_transition(context, found.await?, options, SUSPEND).await
            }
            Action::Resume => game::apply_transition(context, found.await?, options, RESUME).await,
            Action::Stop => game::end_mission(context, found.await?, options, STOP).await,
            Action::Abort | Action::Reset => {
                game::end_mission(context, found.await?, options, Abort).await
            }
            Action::Discover(command) => {
                let found = if flags.pods.is_empty() && flags.address.is_empty() {
                    FoundPods::default()
                } else {
                    found.await?
                };
                let within = flags.within.unwrap_or(Duration::from_secs(3));
                command.discover(context, found, within).await
            }
            Action::Configure(command) => command.run(context, found.await?, options).await,
            Action::Install(command) => {
                // A postinstall.bat may take five minutes.
                let options = flags.options_or(context, Duration::from_secs(6 * 60));
                command.run(context, found.await?, options).await
            }
            Action::Manage(command) => {
                let call = async |pod: &Pod| command.run(pod, options.timeout).await;
                report::on_each(context, found.await?, call).await
            }
        }
    }
}
