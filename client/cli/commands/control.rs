//! Carries out an action on the selected pods, and prints what came of it.

use crate::client::cli::selection::{Selection, print_json_line, to_targets};
use crate::client::cli::{Context, Failure, Outcome, output};
use crate::client::control::{Action, ActionOutcome, Targets};

pub async fn run(context: &Context, action: Action, pods: &Selection) -> Outcome {
    let selected = pods.or_lone(context)?;
    if matches!(action, Action::RemoveFault { .. }) && selected.len() > 1 {
        return Err(Failure::usage(
            "each server numbers its own faults; choose one, as in --pod bay2/all",
        ));
    }
    let targets = to_targets(context, &selected)?;
    report(context, &targets, action.apply(&targets).await)
}

/// Prints what was done, and fails if any pod or server had a problem.
pub fn report(context: &Context, targets: &Targets, applied: ActionOutcome) -> Outcome {
    let printer = &context.printer;
    applied.warnings().for_each(|it| printer.warning(it));
    let mut failures = Vec::new();
    if context.flags.json {
        let servers = context.servers()?;
        let cursor = targets.cursor_of(&applied.answers, |answer| &answer.cursor);
        for (server_index, answer) in &applied.answers {
            let line = (answer.to_json)().map_err(output::json_failure);
            failures.extend(print_json_line(context, &servers[*server_index], line, &cursor).err());
        }
    } else {
        applied.done.iter().for_each(|line| printer.line(line));
    }
    let problems = applied.problems.into_iter();
    let problems = problems.map(|problem| context.given.explain_problem(problem));
    Failure::gather(problems.chain(failures))
}
