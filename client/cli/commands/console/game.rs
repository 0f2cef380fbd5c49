//! The `console` commands that take one step of a mission: `query`, `suspend`, `resume`, `stop`,
//! `abort` and `reset`.

use serde_json::json;

use super::report::{self, PodOutput, on_each};
use crate::api::v1;
use crate::client::cli::selection::FoundPods;
use crate::client::cli::{Context, Outcome, output};
use crate::client::console::game::{GameSession, Transition};
use crate::client::console::{Error, Options, Pod};
use crate::wire::mission::MissionState::WaitingForEgg;
use crate::wire::munga::{Message, StateReport};

pub async fn query(context: &Context, found: FoundPods, options: Options) -> Outcome {
    let query = async |pod: &Pod| GameSession::new(pod, options).query().await;
    let print = |reports: Vec<(&Pod, StateReport)>| {
        if context.flags.json {
            return report::print(context, reports.iter().map(|(pod, it)| (*pod, as_json(it))));
        }
        let rows = reports.iter().map(|(pod, report)| {
            let cells = [
                pod.status()
                    .map(|_| context.pod_name(pod))
                    .unwrap_or_default(),
                pod.munga.to_string(),
                report.host_id.map(|id| id.to_string()).unwrap_or_default(),
                report.game.map(|game| game.to_string()).unwrap_or_default(),
                report.state.to_string(),
            ];
            (output::PLAIN, cells)
        });
        context
            .printer
            .table(["POD", "ADDRESS", "HOST", "GAME", "STATE"], rows.collect());
    };
    report::on_each_with(context, found, query, print).await
}

fn as_json(report: &StateReport) -> PodOutput {
    let members = json!({
        "hostId": report.host_id,
        "game": report.game.map(|game| v1::Game::from(game).as_str_name()),
        "state": v1::MissionState::from(report.state).as_str_name(),
    });
    PodOutput(report.state.to_string(), members)
}

pub async fn apply_transition(
    context: &Context,
    found: FoundPods,
    options: Options,
    transition: Transition,
) -> Outcome {
    on_each(context, found, async |pod| {
        let mut session = GameSession::new(pod, options);
        let goal = transition.2;
        match session.apply(transition).await {
            Err(Error::WrongState(..)) if session.is_in(goal) => {
                Ok(format!("already in {goal}").into())
            }
            result => result.map(|()| format!("in {goal}").into()),
        }
    })
    .await
}

pub async fn end_mission(
    context: &Context,
    found: FoundPods,
    options: Options,
    how: Message<'_>,
) -> Outcome {
    on_each(context, found, async |pod| {
        let was_busy = GameSession::new(pod, options).return_to_idle(how).await?;
        let word = if was_busy { "back" } else { "already" };
        Ok(format!("{word} in {WaitingForEgg}").into())
    })
    .await
}
