//! `fault`: adding, listing and removing faults.

use super::fault_kinds::Kind;
use super::fault_words::trigger_words;
use super::status;
use super::verify::named_event;
use crate::api::client::PodNumber;
use crate::api::v1::{self, trigger::On};
use crate::client::cli::args::values::{api_duration, api_enum};
use crate::client::cli::selection::Selection;
use crate::client::cli::{Context, Outcome, output};
use crate::client::control::Action;

#[derive(clap::Args)]
pub struct Faults {
    #[command(subcommand)]
    command: FaultCommand,
    #[command(flatten)]
    pub pods: Selection,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum FaultCommand {
    /// Add a fault, which meets open connections too
    #[command(after_help = examples![
        "fault add --pod 3 hang --in loading-mission",
        "fault add --pod 2 power-cut --on state-query --skip 2",
        "fault add --all reset-connection --skip 5 --times 1",
    ])]
    Add(Box<Add>),
    /// List the faults, and how often each has fired
    #[command(after_help = examples!["fault list"])]
    List,
    /// Remove one fault, and free whatever it holds
    #[command(after_help = examples!["fault remove --pod 3 1"])]
    Remove {
        /// Its id, as `fault list` shows it
        id: u32,
    },
    /// Remove every fault
    #[command(after_help = examples!["fault clear --all"])]
    Clear,
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "Trigger",
    subcommand_value_name = "FAULT",
    subcommand_help_heading = "Faults"
)]
struct Add {
    #[command(subcommand)]
    kind: Kind,
    /// Only while the game is in this state
    #[arg(long = "while", global = true, value_name = "STATE", value_parser = api_enum::<v1::MissionState>(), hide_possible_values = true)]
    while_state: Option<i32>,
    /// Only from this message, launcher call or entry to a state on, such as state-query, LaunchApp or running-mission
    #[arg(long = "on", id = "cue", global = true, value_name = "WHAT", value_parser = cue)]
    cue: Option<On>,
    /// This long after what --on names, on the pod's clock
    #[arg(long, global = true, value_name = "TIME", value_parser = api_duration)]
    after: Option<prost_types::Duration>,
    /// Do not fire the first N times or, with --on, wait for N more of those
    #[arg(long, global = true, value_name = "N")]
    skip: Option<u32>,
    /// Fire at most this often
    #[arg(long, global = true, value_name = "N")]
    times: Option<u32>,
    /// Fire with this probability each time, above 0 and up to 1
    #[arg(long, global = true, value_name = "P")]
    probability: Option<f64>,
}

impl Add {
    fn fault(&self) -> v1::Fault {
        let trigger = v1::Trigger {
            skip: self.skip.unwrap_or_default(),
            times: self.times,
            probability: self.probability,
            while_state: self.while_state.unwrap_or_default(),
            on: self.cue.clone(),
            delay: self.after,
        };
        v1::Fault {
            trigger: Some(trigger).filter(|given| *given != v1::Trigger::default()),
            ..self.kind.0.clone()
        }
    }
}

fn cue(name: &str) -> Result<On, String> {
    Ok(match named_event(name)? {
        event if event.message != 0 => On::OnMessage(event.message),
        event if event.state != 0 => On::OnState(event.state),
        event => On::OnMethod(event.method),
    })
}

impl Faults {
    /// `None` for `fault list`, which changes nothing.
    pub fn action(&self) -> Option<Action> {
        match &self.command {
            FaultCommand::Add(add) => Some(Action::AddFault(add.fault())),
            FaultCommand::Remove { id } => Some(Action::RemoveFault { id: *id }),
            FaultCommand::Clear => Some(Action::ClearFaults),
            FaultCommand::List => None,
        }
    }
}

pub async fn list(context: &Context, pods: &Selection) -> Outcome {
    let replies = status::list(context, pods).await?;
    replies.print(context, |replies| {
        let mut rows = Vec::new();
        for (server, pod) in replies.pods() {
            let name = server.pods_name(&[PodNumber(pod.number)]);
            rows.extend(pod.faults.iter().map(|fault| row(&name, fault)));
        }
        if rows.is_empty() && replies.failures.is_empty() {
            context.printer.note("There are no faults.");
        }
        let header = ["POD", "ID", "FAULT", "TRIGGER", "FIRED"];
        context.printer.table(header, rows);
    })
}

fn row(pod: &str, fault: &v1::Fault) -> (anstyle::Style, [String; 5]) {
    let cells = [
        pod.to_owned(),
        fault.id.to_string(),
        fault.description.clone(),
        trigger_words(fault),
        fault.fire_count.to_string(),
    ];
    (output::PLAIN, cells)
}
