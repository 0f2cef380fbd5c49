//! `set`, and the flags for a pod's settings.

use clap::Arg;
use prost_types::Duration;

use crate::api::v1;
use crate::client::cli::args::values::{api_duration, on_off};
use crate::client::cli::selection::Selection;
use crate::client::cli::{Failure, Outcome};
use crate::client::control::Action;
use crate::model::settings::{Value, with_settings};
use crate::wire::mission::{Game, Role};

macro_rules! define_flags {
    (
        settings { $($(#[$help:meta])* $name:ident: $type:ty = $default:expr,)* }
        timings { $($(#[$time_help:meta])* $time:ident, $flag:ident = $millis:literal,)* }
    ) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "Settings")]
        $(#[command(mut_arg(stringify!($name), <$type>::configure))])*
        pub struct SettingFlags {
            $($(#[$help])* #[arg(long)] $name: Option<$type>,)*
            $(
                $(#[$time_help])*
                #[arg(long, value_name = "TIME", value_parser = api_duration)]
                $flag: Option<Duration>,
            )*
        }

        impl SettingFlags {
            /// The settings that were given, and their paths in a field mask.
            pub fn changes(&self) -> (v1::Settings, Vec<String>) {
                let mut settings = v1::Settings {
                    $($name: self.$name.as_ref().map(Value::to_proto).unwrap_or_default(),)*
                    timings: Some(v1::Timings { $($time: self.$flag,)* }),
                };
                let peers = settings.assumed_peers.iter().map(|peer| peer.trim().to_owned());
                settings.assumed_peers = peers.filter(|peer| !peer.is_empty()).collect();
                let paths = [
                    $(self.$name.is_some().then_some(stringify!($name)),)*
                    $(self.$flag.map(|_| concat!("timings.", stringify!($time))),)*
                ];
                (settings, paths.into_iter().flatten().map(str::to_owned).collect())
            }
        }
    };
}

with_settings!(define_flags);

/// How a setting of this type is typed on the command line.
trait Flag {
    fn configure(flag: Arg) -> Arg {
        flag
    }
}

impl Flag for Role {}

impl Flag for Game {
    fn configure(flag: Arg) -> Arg {
        flag.value_name("rp|bt")
    }
}

impl Flag for u32 {
    fn configure(flag: Arg) -> Arg {
        flag.value_name("N")
    }
}

impl Flag for bool {
    fn configure(flag: Arg) -> Arg {
        let flag = flag.value_name("on|off").value_parser(on_off());
        flag.hide_possible_values(true)
    }
}

impl Flag for Vec<String> {
    fn configure(flag: Arg) -> Arg {
        flag.value_name("IP").value_delimiter(',').num_args(0..=1)
    }
}

#[derive(clap::Args)]
pub struct Set {
    #[command(flatten)]
    pub pods: Selection,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Set {
    pub fn action(&self) -> Outcome<Action> {
        let (settings, paths) = self.settings.changes();
        if paths.is_empty() {
            return Err(Failure::usage(
                "name a setting, such as --game bt; `vpodctl set --help` lists them",
            ));
        }
        let settings = Box::new(settings);
        Ok(Action::Set { settings, paths })
    }
}
