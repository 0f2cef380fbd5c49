//! `add` and `restore`.

use std::net::Ipv4Addr;

use super::settings::SettingFlags;
use super::status;
use crate::api::v1;
use crate::client::cli::selection::{Responses, Selection};
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::control::Action;

#[derive(clap::Args)]
pub struct Add {
    /// How many pods
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The first one's number [default: the lowest that is free]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pod: Option<u32>,
    /// The first one's address [default: the server's first address, plus its number, less 1]
    #[arg(long, value_name = "IP")]
    address: Option<Ipv4Addr>,
    /// Leave them off
    #[arg(long)]
    powered_off: bool,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Add {
    pub async fn run(self, context: &Context) -> Outcome {
        let [server] = context.servers()? else {
            return Err(Failure::usage(
                "pods are added to one server; name it with --server",
            ));
        };
        let request = v1::AddPodsRequest {
            count: self.count,
            number: self.pod.unwrap_or_default(),
            address: self.address.map(|ip| ip.to_string()).unwrap_or_default(),
            settings: Some(self.settings.changes().0),
            powered_off: self.powered_off,
        };
        let added = server.call(server.fleet().add_pods(request)).await?;
        Responses::one(server, added).print(context, |responses| {
            status::print_table(
                context,
                responses.answers[0].1.pods.iter().map(|pod| (server, pod)),
            );
        })
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// Also drop the session key
    #[arg(long)]
    wipe_key: bool,
    /// Also drop the registered apps
    #[arg(long)]
    wipe_apps: bool,
    /// Also empty the games root, or with the server's --games-root remove what vPOD installed there
    #[arg(long)]
    wipe_games: bool,
    /// All three
    #[arg(long)]
    wipe: bool,
    #[command(flatten)]
    pub pods: Selection,
}

impl Restore {
    pub fn action(&self) -> Action {
        Action::Restore {
            wipe_key: self.wipe || self.wipe_key,
            wipe_apps: self.wipe || self.wipe_apps,
            wipe_games: self.wipe || self.wipe_games,
        }
    }
}
