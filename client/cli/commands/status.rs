//! `status`: a row for each pod.

use super::pod_words::{faults, game, state};
use super::{detail, health_words};
use crate::api::client::{Client, PodNumber};
use crate::api::{enum_words, v1};
use crate::client::cli::selection::{Responses, Selection, to_targets};
use crate::client::cli::{Context, Failure, Outcome, Server, output};
use crate::client::lab;
use crate::util::format;
use crate::wire::ports;

#[derive(Clone, clap::Args)]
pub struct Status {
    /// Show each pod in full, as a single one always is
    #[arg(long)]
    full: bool,
    /// Print only the cursor, for a later --after
    #[arg(long, conflicts_with = "full")]
    cursor: bool,
    #[command(flatten)]
    pods: Selection,
}

impl Status {
    /// The pods that the command is for.
    pub fn selection_mut(&mut self) -> Option<&mut Selection> {
        Some(&mut self.pods)
    }

    pub async fn run(self, context: &Context) -> Outcome {
        let mut responses = list(context, &self.pods).await?;
        if self.cursor && !context.flags.json {
            context.printer.line(responses.cursor());
            return Failure::gather(responses.failures);
        }
        self.revise_lab_alerts(context, &mut responses).await?;
        responses.print(context, |responses| {
            for (server, list) in &responses.answers {
                for warning in &list.warnings {
                    let warning = server.prefix(Failure::failed(warning));
                    context.printer.warning(warning.message);
                }
            }
            let count = responses.pods().count();
            if count == 0 && responses.failures.is_empty() {
                context
                    .printer
                    .note("There are no pods. `vpodctl add` adds one.");
            } else if self.full || (count == 1 && responses.failures.is_empty()) {
                for (index, (server, pod)) in responses.pods().enumerate() {
                    if index > 0 {
                        context.printer.line("");
                    }
                    detail::print(&context.printer, server, pod);
                }
            } else {
                print_table(context, responses.pods());
            }
        })
    }

    async fn revise_lab_alerts(
        &self,
        context: &Context,
        responses: &mut Responses<'_, v1::ListPodsResponse>,
    ) -> Outcome {
        let targets = to_targets(context, &self.pods.or_all(context)?)?;
        if !targets.spans_servers() {
            return Ok(());
        }
        let mut unreachable = Vec::from_iter(targets.pods.iter().map(|(index, _)| *index));
        let mut pods = Vec::new();
        for (server, list) in &mut responses.answers {
            let server_index = context.server_index(server);
            unreachable.retain(|index| *index != server_index);
            pods.extend(list.pods.iter_mut().map(|pod| (server_index, pod)));
        }
        lab::alerts::revise_all(&targets.servers, &unreachable, pods).await;
        Ok(())
    }
}

pub async fn list<'a>(
    context: &'a Context,
    pods: &Selection,
) -> Outcome<Responses<'a, v1::ListPodsResponse>> {
    let targets = to_targets(context, &pods.or_all(context)?)?;
    let list = async |server: &Client, pods: &v1::PodSelector| Ok(server.list_pods(pods).await?);
    Responses::of(context, targets.ask(list).await)
}

impl<'a> Responses<'a, v1::ListPodsResponse> {
    pub fn pods(&self) -> impl Iterator<Item = (&'a Server, &v1::Pod)> {
        self.answers
            .iter()
            .flat_map(|(server, list)| list.pods.iter().map(|pod| (*server, pod)))
    }
}

pub fn print_table<'a>(context: &Context, pods: impl Iterator<Item = (&'a Server, &'a v1::Pod)>) {
    let rows = pods.map(|(server, pod)| {
        let mut notes = Vec::from_iter(pod.alerts.iter().map(health_words::alert));
        notes.extend(faults(pod));
        if pod.clock.is_some_and(|clock| clock.paused) {
            notes.push("clock paused".to_owned());
        }
        let style = match pod.power() {
            _ if !notes.is_empty() => output::WARNING,
            v1::Power::On => output::PLAIN,
            _ => output::FAINT,
        };
        if !pod.lease_holder.is_empty() {
            notes.push(format!("leased to {}", pod.lease_holder));
        }
        let cells = [
            server.pods_name(&[PodNumber(pod.number)]),
            address(pod),
            enum_words(pod.power()),
            game(pod),
            state(pod),
            pod.munga_connection_count.to_string(),
            launcher_summary(pod),
            notes.join("; "),
        ];
        (style, cells)
    });
    let header = [
        "POD", "ADDRESS", "POWER", "GAME", "STATE", "CONSOLES", "LAUNCHER", "NOTES",
    ];
    context.printer.table(header, rows.collect());
}

/// The pod's address, with the Munga port if that is not the standard one.
fn address(pod: &v1::Pod) -> String {
    match pod.ports.unwrap_or_default().munga {
        port if port == u32::from(ports::MUNGA) => pod.address.clone(),
        port => format!("{}:{port}", pod.address),
    }
}

fn launcher_summary(pod: &v1::Pod) -> String {
    let Some(provisioning) = &pod.provisioning else {
        return String::new();
    };
    if !provisioning.provisioned {
        let id = &provisioning.request_id;
        let passphrase = &provisioning.passphrase;
        return if id.is_empty() {
            "no key".to_owned()
        } else {
            format!("request {id}, passphrase {passphrase}")
        };
    }
    let mut words = "provisioned".to_owned();
    if let Some(launcher) = pod.launcher.as_ref().filter(|own| !own.apps.is_empty()) {
        let apps = format::count(launcher.apps.len(), "app");
        words += &format!(", {apps}, {} running", launcher.running_apps.len());
    }
    words
}
