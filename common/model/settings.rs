//! The settings that can change while a pod runs.

use std::time::Duration;

use humantime_serde::Serde;
use serde::Deserialize;

use super::{Refusal, checked_duration};
use crate::api::{Reason, duration_to_proto, v1};
use crate::wire::mission::{Game, Role};

const MAX_ASSUMED_PEERS: usize = 256;
const MAX_PEER_BYTES: usize = 255;

/// The one list of settings, which it passes to the macro `$expand`. Each has a field of the same
/// name in `settings.proto`. From here it gets its default, its key in the config file, its flag
/// with that flag's help, and its place in `vpodctl status`.
macro_rules! with_settings {
    ($expand:ident) => {
        $expand! {
            settings {
                /// The game to report
                game: Game = Game::RedPlanet,
                /// The host id to report
                host_id: u32 = 1,
                /// game, live-camera or mission-review; only a game pod must be listed in its egg
                role: Role = Role::Game,
                /// At a mission's end, the game exits and is started again
                watchdog: bool = true,
                /// Abort ends the game as Stop does
                exit_on_abort: bool = false,
                /// Stay in LoadingMission until every pilot in the egg is there
                wait_for_peers: bool = false,
                /// The pilots that count as there; with no value, none
                assumed_peers: Vec<String> = Vec::new(),
                /// Launch real processes; needs a server with --allow-exec
                real_launch: bool = false,
                /// An AutoRestart app that exits by itself starts again
                auto_restart: bool = true,
                /// Run a package's postinstall.bat; needs a server with --allow-exec
                run_postinstall: bool = false,
            }
            // The field, its flag, and its default in milliseconds.
            timings {
                /// The time in LoadingMission
                loading, loading_time = 1000,
                /// The time in LaunchingMission
                launching, launching_time = 1000,
                /// The time in ResumingMission
                resuming, resuming_time = 500,
                /// The time in EndingMission
                ending, ending_time = 500,
                /// The time in AbortingMission
                aborting, aborting_time = 500,
                /// From the game's exit to its return
                game_restart, game_restart_time = 2000,
                /// The time dark in a reboot
                reboot, reboot_time = 3000,
                /// From an app's exit to its restart
                app_restart, app_restart_time = 2000,
                /// The time between beacons
                beacon, beacon_time = 2000,
            }
        }
    };
}
pub(crate) use with_settings;

macro_rules! define_settings {
    (
        settings { $($(#[$help:meta])* $name:ident: $type:ty = $default:expr,)* }
        timings { $($(#[$time_help:meta])* $time:ident, $flag:ident = $millis:literal,)* }
    ) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $(pub $name: $type,)*
            pub timings: Timings,
        }

        #[derive(Clone, Debug, PartialEq)]
        pub struct Timings {
            $(pub $time: Duration,)*
        }

        /// Some of the settings, as a table of the config file has them.
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct SettingsTable {
            $(pub $name: Option<$type>,)*
            timings: TimingsTable,
        }

        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        struct TimingsTable {
            $($time: Option<Serde<Duration>>,)*
        }

        impl SettingsTable {
            pub fn to_proto(&self) -> v1::Settings {
                v1::Settings {
                    $($name: self.$name.as_ref().map(Value::to_proto).unwrap_or_default(),)*
                    timings: Some(v1::Timings {
                        $($time: self.timings.$time.map(|time| duration_to_proto(*time)),)*
                    }),
                }
            }
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($name: $default,)*
                    timings: Timings { $($time: Duration::from_millis($millis),)* },
                }
            }
        }

        impl Settings {
            pub fn to_proto(&self) -> v1::Settings {
                v1::Settings {
                    $($name: self.$name.to_proto(),)*
                    timings: Some(v1::Timings {
                        $($time: Some(duration_to_proto(self.timings.$time)),)*
                    }),
                }
            }

            /// These settings, with those that the patch sets.
            pub fn patched(&self, patch: &v1::Settings) -> Result<Self, Refusal> {
                let mut new = self.clone();
                $(if let Some(value) = <$type>::from_proto(&patch.$name) {
                    new.$name = value.map_err(|problem| Refusal::invalid(stringify!($name), problem))?;
                })*
                $(if let Some(time) = patch.timings.and_then(|timings| timings.$time) {
                    new.timings.$time = checked_duration(concat!("timings.", stringify!($time)), time)?;
                })*
                if new.timings.beacon < Duration::from_millis(1) {
                    return Err(Refusal::invalid("timings.beacon", "must be 1ms or more"));
                }
                Ok(new)
            }
        }

        /// The settings that are on or off, by the names that users type.
        pub fn switches(settings: &v1::Settings) -> Vec<(String, bool)> {
            let all = [$((stringify!($name), <$type>::as_switch(&settings.$name)),)*];
            Vec::from_iter(all.iter().filter_map(|(name, on)| Some((name.replace('_', "-"), (*on)?))))
        }

        /// The timings, by the names that users type.
        pub fn timings(settings: &v1::Settings) -> Vec<(String, prost_types::Duration)> {
            let all = settings.timings.unwrap_or_default();
            vec![$((stringify!($time).replace('_', "-"), all.$time.unwrap_or_default()),)*]
        }
    };
}

with_settings!(define_settings);

impl Settings {
    pub fn check_exec(&self, allow_exec: bool) -> Result<(), Refusal> {
        let name = match (self.real_launch, self.run_postinstall) {
            (true, _) if !allow_exec => "real-launch",
            (_, true) if !allow_exec => "run-postinstall",
            _ => return Ok(()),
        };
        let message = format!(
            "{name} runs other people's code on this machine, so it needs a server started with \
             --allow-exec"
        );
        Err(Refusal::new(Reason::ExecNotAllowed, message))
    }
}

/// A type that a setting can have, and its field in the API.
pub trait Value: Sized {
    type Proto: Default;
    fn to_proto(&self) -> Self::Proto;
    /// `None` if the field is not set. The error says what is wrong with its value.
    fn from_proto(field: &Self::Proto) -> Option<Result<Self, String>>;
    fn as_switch(_: &Self::Proto) -> Option<bool> {
        None
    }
}

impl Value for bool {
    type Proto = Option<bool>;
    fn to_proto(&self) -> Self::Proto {
        Some(*self)
    }
    fn from_proto(field: &Self::Proto) -> Option<Result<Self, String>> {
        field.map(Ok)
    }
    fn as_switch(field: &Self::Proto) -> Option<bool> {
        Some(field.unwrap_or_default())
    }
}

impl Value for u32 {
    type Proto = Option<u32>;
    fn to_proto(&self) -> Self::Proto {
        Some(*self)
    }
    fn from_proto(field: &Self::Proto) -> Option<Result<Self, String>> {
        field.map(Ok)
    }
}

macro_rules! enum_values {
    ($($type:ident $problem:literal),*) => {$(
        impl Value for $type {
            type Proto = Option<i32>;
            fn to_proto(&self) -> Self::Proto {
                Some((*self).into())
            }
            fn from_proto(field: &Self::Proto) -> Option<Result<Self, String>> {
                let known = v1::$type::try_from((*field)?).unwrap_or_default().known();
                Some(known.ok_or_else(|| $problem.to_owned()))
            }
        }
    )*};
}

enum_values!(Game "is no known game", Role "is no known role");

/// A list of pilots' addresses.
impl Value for Vec<String> {
    type Proto = Self;
    fn to_proto(&self) -> Self {
        self.clone()
    }
    fn from_proto(peers: &Self) -> Option<Result<Self, String>> {
        if peers.len() > MAX_ASSUMED_PEERS || peers.iter().any(|it| it.len() > MAX_PEER_BYTES) {
            let limit =
                format!("the limit is {MAX_ASSUMED_PEERS} addresses of {MAX_PEER_BYTES} bytes");
            return Some(Err(limit));
        }
        (!peers.is_empty()).then(|| Ok(peers.iter().map(|it| it.trim().to_owned()).collect()))
    }
}
