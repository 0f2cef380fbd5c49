//! Runs the scenario lines that need more than an API call: those that print, read a file, or act
//! as a console.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use super::allowed;
use crate::api::client::Client;
use crate::client::cli::args::flags::Flags;
use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::commands::capture::{decode::Decode, dialect::Dialects};
use crate::client::cli::commands::{
    console, egg, fault, log, missions, roster, site, status, trace,
};
use crate::client::cli::output::Printer;
use crate::client::cli::selection::{PodList, PodRange, Selection};
use crate::client::cli::{Context, Exit, Failure, Outcome};
use crate::client::run::write_access::WriteAccess;
use crate::client::testbed::{PodIndex, TestbedPod, Tool, ToolError};

#[derive(Clone)]
pub enum ToolCommand {
    Status(status::Status),
    Log(log::Log),
    Missions(missions::Missions),
    Egg(egg::Egg),
    Apps(Selection),
    Provision(site::Provision),
    ListFaults(Selection),
    Dialect(Dialects),
    Decode(Box<Decode>),
    Trace(trace::Traces),
    Console(console::Console),
    Roster(roster::Action),
}

pub struct ToolLine {
    pub command: ToolCommand,
    pub flags: Flags,
    pub given: Rc<GivenArgs>,
    /// The given pods that its `--pod` names. With none, it keeps its own selection.
    pub pods: Vec<PodIndex>,
    pub written_path: Option<PathBuf>,
    pub write_access: Rc<WriteAccess>,
}

impl ToolCommand {
    /// Whether the command can drop or replace a pod's key, apps or games.
    pub fn destroys_stored_data(&self) -> bool {
        match self {
            // It replaces the key, and with `--import` the apps too.
            Self::Provision(_) => true,
            Self::Console(command) => command.destroys_stored_data(),
            Self::Status(_)
            | Self::Log(_)
            | Self::Missions(_)
            | Self::Egg(_)
            | Self::Apps(_)
            | Self::ListFaults(_)
            | Self::Dialect(_)
            | Self::Decode(_)
            | Self::Trace(_)
            | Self::Roster(_) => false,
        }
    }

    fn selection_mut(&mut self) -> Option<&mut Selection> {
        match self {
            Self::Status(command) => command.selection_mut(),
            Self::Log(command) => command.selection_mut(),
            Self::Missions(command) => command.selection_mut(),
            Self::Egg(command) => command.selection_mut(),
            Self::Provision(command) => command.selection_mut(),
            Self::Trace(command) => command.selection_mut(),
            Self::Console(command) => command.selection_mut(),
            Self::Apps(pods) | Self::ListFaults(pods) => Some(pods),
            Self::Dialect(_) | Self::Decode(_) | Self::Roster(_) => None,
        }
    }

    async fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Status(command) => command.run(context).await,
            Self::Log(command) => command.run(context).await,
            Self::Missions(command) => command.run(context).await,
            Self::Egg(command) => command.run(context).await,
            Self::Apps(pods) => site::apps(context, &pods).await,
            Self::Provision(command) => command.run(context).await,
            Self::ListFaults(pods) => fault::list(context, &pods).await,
            Self::Dialect(command) => command.run(context).await,
            Self::Decode(command) => command.run(context),
            Self::Trace(command) => command.run(context).await,
            Self::Console(command) => command.run(context).await,
            Self::Roster(command) => command.run(context).await,
        }
    }
}

impl ToolLine {
    async fn run_in(&self, context: &Context, pods: &[TestbedPod]) -> Outcome {
        // The command may have made a link since the line was read.
        if let Some(path) = &self.written_path {
            allowed::check_written_path(path, &self.write_access)?;
        }
        let mut command = self.command.clone();
        if let Some(selection) = command.selection_mut()
            && !selection.pod.is_empty()
        {
            let servers = context.servers()?;
            let mut ranges = Vec::new();
            for index in &self.pods {
                let pod = index.find(pods).map_err(Failure::usage)?;
                ranges.push(PodRange {
                    server: Some(servers[pod.server_index].name.clone()),
                    numbers: Some(pod.number.0..=pod.number.0),
                });
            }
            selection.all = ranges.is_empty();
            selection.pod = Vec::from_iter((!selection.all).then_some(PodList(ranges)));
        }
        command.run(context).await
    }
}

impl Tool for ToolLine {
    fn run<'a>(
        &'a self,
        servers: &'a [Arc<Client>],
        pods: &'a [TestbedPod],
        printed: &'a mut String,
    ) -> LocalBoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async move {
            let printer = Printer::collecting();
            let context = Context::on(servers, self.flags.clone(), self.given.clone(), printer);
            let outcome = self.run_in(&context, pods).await;
            printed.push_str(&context.printer.collected());
            outcome.map_err(|failure| ToolError {
                is_unmet: failure.exit == Exit::Unmet,
                cause: Box::new(failure),
            })
        })
    }
}
