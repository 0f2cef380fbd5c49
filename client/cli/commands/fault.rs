//! `fault`: adding, listing and removing faults.

use super::fault_kinds::Kind;
use super::status;
use super::verify::named_event;
use crate::api::v1::{self, trigger::On};
use crate::client::cli::args::values::{api_duration, api_enum};
use crate::client::cli::selection::{Selection, Target, ask, command};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::model::faults::Fault;
use crate::util::format;

#[derive(clap::Args)]
pub struct Faults {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    pods: Selection,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Action {
    /// Add a fault, which meets open connections too
    #[command(after_help = examples![
        "fault add --pod 3 hang --in loading-mission",
        "fault add --pod 2 power-cut --on state-query --skip 2",
        "fault add --all reset-connection --skip 5 --times 1",
    ])]
    Add(Add),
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
    /// Let this many chances pass first or, with --on, this many of those
    #[arg(long, global = true, value_name = "N")]
    skip: Option<u32>,
    /// Fire at most this often
    #[arg(long, global = true, value_name = "N")]
    times: Option<u32>,
    /// Fire on this share of the chances, above 0 and up to 1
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
            ..self.kind.clone().into()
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
    /// Finds the mistakes that need no server.
    pub fn check(&self) -> Outcome {
        let Action::Add(add) = &self.action else {
            return Ok(());
        };
        let parsed = Fault::parse(add.fault(), 0);
        parsed
            .map(drop)
            .map_err(|refusal| Failure::usage(refusal.message))
    }

    pub async fn run(self, context: &Context) -> Outcome {
        let targets = match self.action {
            Action::List => &self.pods.or_all(context)?,
            _ => &self.pods.or_lone(context)?,
        };
        match self.action {
            Action::Add(add) => {
                let fault = add.fault();
                let replies = ask(targets, async |Target { server, pods }| {
                    if has_a_moment_or_an_end(&fault) {
                        server
                            .refuse_if_first_release("--on, --while and --for")
                            .await?;
                    }
                    let request = v1::AddFaultRequest {
                        pods: Some(pods.clone()),
                        return_partial_success: true,
                        fault: Some(fault.clone()),
                    };
                    server.call(server.faults().add_fault(request)).await
                })
                .await;
                replies.report_with(context, |answer, _| {
                    let fault = answer.fault.clone().unwrap_or_default();
                    format!("added fault {}: {}", fault.id, fault.description)
                })
            }
            Action::List => status::list(targets).await.print(context, |replies| {
                let rows: Vec<_> = (replies.pods())
                    .flat_map(|(server, pod)| {
                        let name = server.pods_name(&[pod.number]);
                        pod.faults.iter().map(move |fault| row(&name, fault))
                    })
                    .collect();
                if rows.is_empty() && replies.failures.is_empty() {
                    output::note("There are no faults.");
                }
                output::table(["POD", "ID", "FAULT", "TRIGGER", "FIRED"], rows);
            }),
            Action::Remove { .. } if targets.len() > 1 => Err(Failure::usage(
                "each server numbers its own faults; choose one, as in --pod bay2/all",
            )),
            Action::Remove { id } => {
                let replies = command!(targets, faults.remove_fault, RemoveFaultRequest { id: id });
                let removed = format!("removed fault {id}");
                replies.report(context, &removed, &format!("had no fault {id}"))
            }
            Action::Clear => {
                let replies = command!(targets, faults.clear_faults, ClearFaultsRequest {});
                replies.report(context, "faults cleared", "had no faults")
            }
        }
    }
}

fn has_a_moment_or_an_end(fault: &v1::Fault) -> bool {
    let mut trigger = fault.trigger.iter();
    trigger.any(|it| it.on.is_some() || it.while_state != 0)
        || matches!(fault.effect, Some(v1::fault::Effect::StallInstall(it)) if it.duration.is_some())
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

pub fn trigger_words(fault: &v1::Fault) -> String {
    let trigger = fault.trigger.clone().unwrap_or_default();
    let parts = [
        (trigger.on.is_some() || trigger.while_state != 0).then(|| "at a moment".to_owned()),
        (trigger.skip > 0).then(|| format!("skip {}", trigger.skip)),
        (trigger.times).map(|times| format!("at most {}", format::count(times as usize, "time"))),
        (trigger.probability).map(|share| format!("probability {share}")),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    match parts.is_empty() {
        true => "always".to_owned(),
        false => parts.join(", "),
    }
}
