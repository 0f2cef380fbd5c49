//! `status`: a row for each pod.

use super::detail;
use crate::api::{enum_words, v1};
use crate::client::cli::selection::{Replies, Selection, Target, ask};
use crate::client::cli::{Context, Failure, Outcome, Server, output};
use crate::util::format;
use crate::wire::ports;

#[derive(clap::Args)]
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
    pub async fn run(self, context: &Context) -> Outcome {
        let replies = list(&self.pods.or_all(context)?).await;
        if self.cursor && !context.flags.json {
            output::line(replies.cursor());
            return Failure::gather(replies.failures);
        }
        replies.print(context, |replies| {
            for (server, list) in &replies.answers {
                let warnings = list.warnings.iter().map(Failure::failed);
                warnings.for_each(|it| output::warning(server.prefix(it).message));
            }
            let count = replies.pods().count();
            if count == 0 && replies.failures.is_empty() {
                output::note("There are no pods. `vpodctl add` adds one.");
            } else if self.full || (count == 1 && replies.failures.is_empty()) {
                for (index, (server, pod)) in replies.pods().enumerate() {
                    if index > 0 {
                        output::line("");
                    }
                    detail::print(server, pod);
                }
            } else {
                print_table(replies.pods());
            }
        })
    }
}

pub async fn list<'a>(targets: &[Target<'a>]) -> Replies<'a, v1::ListPodsResponse> {
    let list = async |target: &Target| Ok(target.server.list_pods(&target.pods).await?);
    ask(targets, list).await
}

impl<'a> Replies<'a, v1::ListPodsResponse> {
    pub fn pods(&self) -> impl Iterator<Item = (&'a Server, &v1::Pod)> {
        (self.answers.iter()).flat_map(|(server, list)| list.pods.iter().map(|pod| (*server, pod)))
    }
}

pub fn print_table<'a>(pods: impl Iterator<Item = (&'a Server, &'a v1::Pod)>) {
    let rows = pods.map(|(server, pod)| {
        let mut notes = problems(pod);
        let style = match pod.power() {
            _ if !notes.is_empty() => output::WARNING,
            v1::Power::On => output::PLAIN,
            _ => output::FAINT,
        };
        if !pod.lease_holder.is_empty() {
            notes.push(format!("leased to {}", pod.lease_holder));
        }
        let cells = [
            server.pods_name(&[pod.number]),
            address(pod),
            enum_words(pod.power()),
            game(pod),
            state(pod),
            pod.munga_connection_count.to_string(),
            site(pod),
            notes.join("; "),
        ];
        (style, cells)
    });
    let header = [
        "POD", "ADDRESS", "POWER", "GAME", "STATE", "CONSOLES", "LAUNCHER", "NOTES",
    ];
    output::table(header, rows.collect());
}

/// With the Munga port, if that is not the standard one.
fn address(pod: &v1::Pod) -> String {
    match pod.ports.unwrap_or_default().munga {
        port if port == u32::from(ports::MUNGA) => pod.address.clone(),
        port => format!("{}:{port}", pod.address),
    }
}

pub fn game(pod: &v1::Pod) -> String {
    let game = (pod.settings.as_ref()).and_then(|settings| settings.game().known());
    game.map(|game| game.to_string()).unwrap_or_default()
}

pub fn state(pod: &v1::Pod) -> String {
    match (pod.state().known(), pod.power()) {
        (Some(state), _) => state.to_string(),
        (None, v1::Power::On) => "game stopped".to_owned(),
        (None, _) => "-".to_owned(),
    }
}

fn site(pod: &v1::Pod) -> String {
    let Some(provisioning) = &pod.provisioning else {
        return String::new();
    };
    if !provisioning.provisioned {
        let (id, passphrase) = (&provisioning.request_id, &provisioning.passphrase);
        return match id.is_empty() {
            true => "no key".to_owned(),
            false => format!("request {id}, passphrase {passphrase}"),
        };
    }
    let mut words = "provisioned".to_owned();
    if let Some(launcher) = pod.launcher.as_ref().filter(|own| !own.apps.is_empty()) {
        let apps = format::count(launcher.apps.len(), "app");
        words += &format!(", {apps}, {} running", launcher.running_apps.len());
    }
    words
}

/// Whatever may keep the pod from doing what a console expects.
pub fn problems(pod: &v1::Pod) -> Vec<String> {
    let mut notes = Vec::new();
    if pod.hung {
        notes.push("hung".to_owned());
    }
    let faults = pod.faults.iter();
    notes.extend(faults.map(|fault| format!("fault {}: {}", fault.id, fault.description)));
    if !pod.missing_peers.is_empty() {
        notes.push(format!("waits for {}", pod.missing_peers.join(", ")));
    }
    if pod.clock.is_some_and(|clock| clock.paused) {
        notes.push("clock paused".to_owned());
    }
    notes.extend(pod.warnings.iter().cloned());
    notes
}
