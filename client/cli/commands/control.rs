//! Carries out an action on the selected pods, and prints what came of it.

use crate::client::cli::selection::{Selection, Target};
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::control::{Action, Targets};

pub async fn run(context: &Context, action: Action, pods: &Selection) -> Outcome {
    let selected = pods.or_lone(context)?;
    if matches!(action, Action::RemoveFault { .. }) && selected.len() > 1 {
        return Err(Failure::usage(
            "each server numbers its own faults; choose one, as in --pod bay2/all",
        ));
    }
    let selected = selected.into_iter();
    let targets = Targets {
        servers: context.clients()?,
        pods: selected
            .map(|Target { server, pods }| (context.place_of(server), pods))
            .collect(),
    };
    let applied = action.apply(&targets).await;

    let printer = &context.printer;
    applied.warnings().for_each(|it| printer.warning(it));
    let mut failures = Vec::new();
    if context.flags.json {
        let cursor = targets.cursor_of(&applied.answers, |answer| &answer.cursor);
        for (server_index, answer) in &applied.answers {
            match (answer.to_json)() {
                Ok(mut line) => {
                    line["cursor"] = cursor.as_str().into();
                    line["server"] = targets.servers[*server_index].name.as_str().into();
                    printer.json(&line);
                }
                Err(error) => failures.push(Failure::failed(format!(
                    "cannot print the answer as JSON: {error}"
                ))),
            }
        }
    } else {
        applied.done.iter().for_each(|line| printer.line(line));
    }
    let problems = applied.problems.into_iter();
    let problems = problems.map(|problem| context.given.explain_problem(problem));
    Failure::gather(problems.chain(failures))
}
