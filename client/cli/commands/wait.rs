//! `wait`: returns once something is true of the pods.

use std::time::Duration;

use crate::api::v1::{self, EventPattern, condition::Subject};
use crate::client::cli::args::values::api_enum;
use crate::client::cli::selection::Selection;
use crate::client::cli::{Failure, Outcome, values};
use crate::client::control::{self, Action};

#[derive(clap::Args)]
pub struct Wait {
    /// Also count any moment since this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = values::duration)]
    within: Duration,
    /// One of the pods is enough
    #[arg(long)]
    any: bool,
    /// Wait for the opposite
    #[arg(long, conflicts_with_all = ["message", "method", "kind", "text"])]
    not: bool,
    #[command(flatten)]
    condition: ConditionFlags,
    /// An event has this in its text; alone, or with --message, --method or --kind
    #[arg(long, help_heading = "Conditions")]
    text: Option<String>,
    #[command(flatten)]
    pub pods: Selection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Conditions")]
#[group(multiple = false)]
struct ConditionFlags {
    /// The game is in this state
    #[arg(long, value_parser = api_enum::<v1::MissionState>())]
    state: Option<i32>,
    /// The power is this
    #[arg(long, value_parser = api_enum::<v1::Power>())]
    power: Option<i32>,
    /// The game is running
    #[arg(long)]
    game_running: bool,
    /// A console has a Munga connection
    #[arg(long)]
    console_connected: bool,
    /// An egg is kept
    #[arg(long)]
    egg_kept: bool,
    /// The pod has a session key
    #[arg(long)]
    provisioned: bool,
    /// An app with this name or key is registered
    #[arg(long, value_name = "APP")]
    app_registered: Option<String>,
    /// An app with this name or key is running
    #[arg(long, value_name = "APP")]
    app_running: Option<String>,
    /// The latest install is in this phase
    #[arg(long, value_name = "PHASE", value_parser = api_enum::<v1::InstallPhase>())]
    install_phase: Option<i32>,
    /// The volume is this
    #[arg(long)]
    volume: Option<f64>,
    /// This Munga message passes
    #[arg(long, value_parser = api_enum::<v1::MungaMessage>())]
    message: Option<i32>,
    /// This launcher method is called
    #[arg(long, value_name = "METHOD")]
    method: Option<String>,
    /// An event of this kind happens
    #[arg(long, value_parser = api_enum::<v1::EventKind>())]
    kind: Option<i32>,
}

impl ConditionFlags {
    fn subject(&self, text: Option<&str>) -> Outcome<Subject> {
        let event = EventPattern {
            kind: self.kind.unwrap_or_default(),
            message: self.message.unwrap_or_default(),
            method: self.method.clone().unwrap_or_default(),
            text: text.unwrap_or_default().to_owned(),
            ..EventPattern::default()
        };
        let subjects = [
            self.state.map(Subject::State),
            self.power.map(Subject::Power),
            self.game_running.then_some(Subject::GameRunning(true)),
            (self.console_connected).then_some(Subject::ConsoleConnected(true)),
            self.egg_kept.then_some(Subject::EggKept(true)),
            self.provisioned.then_some(Subject::Provisioned(true)),
            self.app_registered.clone().map(Subject::AppRegistered),
            self.app_running.clone().map(Subject::AppRunning),
            self.install_phase.map(Subject::InstallPhase),
            self.volume.map(Subject::Volume),
            (event != EventPattern::default()).then_some(Subject::Event(event)),
        ];
        let mut given = subjects.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(subject), None) => Ok(subject),
            _ => Err(Failure::usage(
                "name one condition, such as --state running-mission; `vpodctl wait --help` lists them",
            )),
        }
    }
}

impl Wait {
    pub fn action(&self) -> Outcome<Action> {
        Ok(Action::Wait(control::Wait {
            condition: v1::Condition {
                subject: Some(self.condition.subject(self.text.as_deref())?),
                negate: self.not,
            },
            after: self.after.clone(),
            within: self.within,
            any: self.any,
        }))
    }
}
