//! `egg`: the last whole egg of a pod.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::control;
use super::pod_words::egg_summary;
use crate::api::v1;
use crate::client::cli::selection::{Responses, Selection};
use crate::client::cli::{Context, Exit, Failure, Outcome, output};
use crate::client::control::Action;
use crate::util::whole_file;

#[derive(Clone, clap::Args)]
pub struct Egg {
    /// Save its exact bytes in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["raw", "clear"])]
    output: Option<PathBuf>,
    /// Write its exact bytes to a pipe
    #[arg(long, conflicts_with = "clear")]
    raw: bool,
    /// Forget it
    #[arg(long)]
    clear: bool,
    #[command(flatten)]
    pods: Selection,
}

impl Egg {
    /// The pods that the command is for.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        Some(&mut self.pods)
    }

    /// Returns `None` if the command only shows or saves the egg.
    pub fn action(&self) -> Option<Action> {
        self.clear.then_some(Action::ClearEgg)
    }

    pub async fn run(self, context: &Context) -> Outcome {
        if let Some(action) = self.action() {
            return control::run(context, action, &self.pods).await;
        }
        let targets = self.pods.or_lone(context)?;
        if self.raw && (context.flags.json || std::io::stdout().is_terminal()) {
            return Err(Failure::usage(
                "--raw writes bytes, not JSON or text for a terminal; `--output FILE` saves them",
            ));
        }
        let one_pod = || Failure::usage("an egg is shown for one pod; choose it with --pod N");
        let [target] = &targets[..] else {
            return Err(one_pod());
        };
        let pod = match target.pods.numbers[..] {
            [] => 0,
            [pod] => pod,
            _ => return Err(one_pod()),
        };
        let server = target.server;
        let request = v1::GetEggRequest {
            pod,
            ..Default::default()
        };
        let egg = server.call(server.eggs().get_egg(request)).await;
        let egg = egg.map_err(|failure| match failure.exit {
            Exit::Usage => one_pod(),
            _ => failure,
        })?;
        if let Some(path) = &self.output {
            whole_file::write(path, &egg.data).map_err(|error| {
                Failure::failed(format!("cannot write {}: {error}", path.display()))
            })?;
        }
        Responses::one(server, egg).print(context, |responses| {
            let (_, egg) = &responses.answers[0];
            if self.raw {
                context.printer.raw(&egg.data);
                return;
            }
            let heading = egg_summary(&egg.summary.clone().unwrap_or_default());
            context.printer.styled(output::HEADING, heading);
            match &self.output {
                Some(path) => context.printer.line(format!("saved in {}", path.display())),
                None => egg.lines.iter().for_each(|line| context.printer.line(line)),
            }
            if !egg.warning.is_empty() {
                context.printer.warning(&egg.warning);
            }
        })
    }
}
