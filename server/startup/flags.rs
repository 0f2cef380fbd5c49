//! The command line. The config file has the same names, so it is read into the same type.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU8, NonZeroU16};
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ContextValue};
use clap::{Arg, CommandFactory, FromArgMatches, Parser, ValueEnum};
use serde::Deserialize;

use super::config_file::PodTable;
use crate::model::Limits;
use crate::model::settings::SettingsTable;
use crate::server::storage::games::{CodePage, split_arguments};
use crate::util::secrets::HIDDEN;
use crate::wire::app::SessionKey;
use crate::wire::mission::{Game, Role};

const AFTER_HELP: &str = "\
The original's flags work as typed, in any letter case:
  -net PORT  -app rp|bt  -lc  -mr  -host ID  -res W H  -nomanage  -bind IP

Each flag that sets something has a VPOD_* variable, such as VPOD_PODS, and a key in the config \
file. Flags win over variables, and variables over the file. A switch takes =off.

Examples:
  vpod-server --pods 8
  vpod-server -net 1501 -app bt -bind 127.0.0.2
  vpod-server --pods 8 --ephemeral --free-addresses --ready-file ready.json";

#[derive(Clone, Copy, Debug, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    Text,
    Json,
}

/// Declares each setting once: as a flag, a variable and a key, and in the merge of the three.
macro_rules! flags {
    (
        values { $($(#[$value_doc:meta])* $value:ident: $type:ty = $name:literal $value_env:literal,)* }
        switches { $($(#[$switch_doc:meta])* $switch:ident = $switch_env:literal,)* }
    ) => {
        /// Hosts virtual Tesla pods, for testing the operator's console without cockpits.
        #[derive(Default, Deserialize, Parser)]
        #[command(name = "vpod-server", version, after_help = AFTER_HELP, args_override_self = true)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct Flags {
            $(
                $(#[$value_doc])*
                #[arg(long, value_name = $name, env = $value_env, hide_env = true)]
                pub $value: Option<$type>,
            )*
            $(
                $(#[$switch_doc])*
                #[arg(long, env = $switch_env, hide_env = true, value_name = "off")]
                #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "on")]
                #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
                pub $switch: Option<bool>,
            )*
            /// A TOML file of settings [default: vpod.toml beside the program, if there is one]
            #[arg(long, value_name = "FILE", env = "VPOD_CONFIG", hide_env = true)]
            #[serde(skip)]
            pub config: Option<PathBuf>,
            /// Write a new random token to this file, and exit
            #[arg(long, value_name = "FILE")]
            #[serde(skip)]
            pub make_token: Option<PathBuf>,
            /// Print the completions for a shell, and exit
            #[arg(long, value_name = "SHELL", ignore_case = true)]
            #[serde(skip)]
            pub completions: Option<clap_complete::Shell>,
            /// The original's screen size, which means nothing here
            #[arg(long, num_args = 2, value_names = ["W", "H"], hide = true)]
            #[serde(skip)]
            pub res: Vec<u32>,
            /// The server belongs to a fixture or a run, which reads `owner::Message`s
            #[arg(long, hide = true)]
            #[serde(skip)]
            pub owned: bool,
            /// The address of pod 1 on such a server, which takes turns on it with others
            #[arg(long, value_name = "IP", requires = "owned", hide = true)]
            #[serde(skip)]
            pub owned_bind: Option<Ipv4Addr>,
            /// The config file's folder, if the adapter's command came from that file.
            #[arg(skip)]
            #[serde(skip)]
            pub adapter_folder: Option<PathBuf>,
            #[arg(skip)]
            pub settings: SettingsTable,
            #[arg(skip)]
            pub pod: Vec<PodTable>,
            #[arg(skip)]
            pub limits: Limits,
        }

        impl Flags {
            /// These flags, with the file's values where they have none.
            pub fn merge(self, file: Self) -> Self {
                Self {
                    $($value: self.$value.or(file.$value),)*
                    $($switch: self.$switch.or(file.$switch),)*
                    adapter_folder: file.adapter_folder,
                    settings: file.settings,
                    pod: file.pod,
                    limits: file.limits,
                    ..self
                }
            }
        }
    };
}

flags! {
    values {
        /// How many pods to host [default: 1]
        pods: u32 = "N" "VPOD_PODS",
        /// The address of pod 1; pod n is at it plus n - 1. 0.0.0.0 is every address, for a lone
        /// pod [default: 127.0.0.1]
        bind: Ipv4Addr = "IP" "VPOD_BIND",
        /// Start the pods provisioned, with this session key of 64 hex digits. A key that a pod has
        /// stored wins. Other users can read a command line, so prefer the config file
        key: SessionKey = "HEX" "VPOD_KEY",
        /// Where the API and the page listen [default: loopback, the Munga port plus 6000]
        listen: SocketAddr = "IP:PORT" "VPOD_LISTEN",
        /// The game that pods report: rp or bt [default: rp]
        game: Game = "GAME" "VPOD_GAME",
        /// What pods are used for: game, live-camera or mission-review [default: game]
        role: Role = "ROLE" "VPOD_ROLE",
        /// The host id of pod 1; the others count up from it [default: 1]
        host_id: u32 = "ID" "VPOD_HOST_ID",
        /// The TCP port of the game [default: 1501]
        munga_port: NonZeroU16 = "PORT" "VPOD_MUNGA_PORT",
        /// The TCP port of the launcher [default: 53290]
        launcher_port: NonZeroU16 = "PORT" "VPOD_LAUNCHER_PORT",
        /// The UDP and TCP port of provisioning [default: 53292]
        provisioning_port: NonZeroU16 = "PORT" "VPOD_PROVISIONING_PORT",
        /// The console's UDP port for beacons [default: 53291]
        beacon_port: NonZeroU16 = "PORT" "VPOD_BEACON_PORT",
        /// Where beacons go [default: 127.255.255.255 from loopback, else 255.255.255.255]
        beacon_to: Ipv4Addr = "IP" "VPOD_BEACON_TO",
        /// Overrides of the built-in dialect [default: dialect.toml beside the program, if there
        /// is one]
        dialect: PathBuf = "FILE" "VPOD_DIALECT",
        /// A program that speaks the console's bytes in place of the dialect. It is split into
        /// words, with quotes and no shell
        adapter: String = "COMMAND" "VPOD_ADAPTER",
        /// Write this new file, and wait for an adapter that you start yourself, as under a
        /// debugger, with the file in its VPOD_ADAPTER_FILE
        attach_adapter: PathBuf = "FILE" "VPOD_ATTACH_ADAPTER",
        /// Where keys, apps and games are kept [default: vPOD/<bind>-<Munga port> in the user's
        /// local data folder]
        data_dir: PathBuf = "DIR" "VPOD_DATA_DIR",
        /// The folder that stands for C:\Games, for a lone pod. A wipe takes from it only what vPOD
        /// installed [default: in the data folder]
        games_root: PathBuf = "DIR" "VPOD_GAMES_ROOT",
        /// The code page of names that a package does not mark as UTF-8, such as 932 or shift_jis
        /// [default: UTF-8 if they are valid as that, else 437]
        zip_code_page: CodePage = "PAGE" "VPOD_ZIP_CODE_PAGE",
        /// Write this JSON file once all is up, with the addresses of the API and the pods
        ready_file: PathBuf = "FILE" "VPOD_READY_FILE",
        /// How many times faster than real time the pods' clocks run [default: 1]
        speed: f64 = "X" "VPOD_SPEED",
        /// The same seed gives the same faults [default: a random one]
        seed: u32 = "N" "VPOD_SEED",
        /// The command that runs Windows programs on another system, such as wine
        windows_runner: String = "COMMAND" "VPOD_WINDOWS_RUNNER",
        /// A lab file, whose other servers' pods count as peers. Its variable is VPOD_SERVER_LAB,
        /// since VPOD_LAB is for vpodctl
        lab: PathBuf = "FILE" "VPOD_SERVER_LAB",
        /// Callers of the API must bring the token in this file
        token_file: PathBuf = "FILE" "VPOD_TOKEN_FILE",
        /// Serve the API over TLS, with this PEM certificate chain
        tls_cert: PathBuf = "FILE" "VPOD_TLS_CERT",
        /// The PEM private key of the certificate
        tls_key: PathBuf = "FILE" "VPOD_TLS_KEY",
        /// Callers of the API must bring a certificate from this PEM authority
        tls_client_ca: PathBuf = "FILE" "VPOD_TLS_CLIENT_CA",
        /// Append the log to this file [default: standard error]
        log_file: PathBuf = "FILE" "VPOD_LOG_FILE",
        /// The form of the log's lines [default: text]
        log_format: LogFormat = "FORMAT" "VPOD_LOG_FORMAT",
        /// error, warn, info, or debug, which logs every event [default: info]
        log_level: String = "LEVEL" "VPOD_LOG_LEVEL",
        /// The threads that serve pods and the API [default: half of the cores, up to 8]
        threads: NonZeroU8 = "N" "VPOD_THREADS",
    }
    switches {
        /// Give pods no launcher, beacons or provisioning
        no_manage = "VPOD_NO_MANAGE",
        /// Start with the pods off
        powered_off = "VPOD_POWERED_OFF",
        /// For test suites: a temporary data folder, a free API port, and an exit when standard
        /// input is a pipe that closes
        ephemeral = "VPOD_EPHEMERAL",
        /// Put the pods on a block of 127.x.x.x that no other server has
        free_addresses = "VPOD_FREE_ADDRESSES",
        /// For fixtures: both of those, and no effect of --bind, --listen, --data-dir,
        /// --games-root, --lab, --log-file, --open or TLS, as a shared config file may have them
        isolated = "VPOD_ISOLATED",
        /// Allow real-launch and run-postinstall, which run the console's programs unsandboxed
        allow_exec = "VPOD_ALLOW_EXEC",
        /// Keep the bytes on the pods' ports, for traces
        record = "VPOD_RECORD",
        /// Open the live display in the browser, also if a server already runs on the data folder
        open = "VPOD_OPEN",
    }
}

impl Flags {
    pub fn windows_runner(&self) -> Vec<String> {
        split_arguments(self.windows_runner.as_deref().unwrap_or_default())
    }

    /// Exits, with clap's message, if the command line is wrong.
    pub fn from_command_line() -> Self {
        let command = Self::command().mut_args(ignore_empty_env);
        let matches = command.try_get_matches_from(std::env::args_os().map(map_original_flag));
        let flags = matches.and_then(|matches| Self::from_arg_matches(&matches));
        flags.unwrap_or_else(|mut error| {
            if let Some(variable) = offending_env_var(&error) {
                let tip = format!("the value comes from the variable {variable}");
                let tips = ContextValue::StyledStrs(vec![tip.into()]);
                error.insert(ContextKind::Suggested, tips);
            }
            let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            if flag.is_some_and(|flag| flag.starts_with("--key")) {
                let hidden = ContextValue::String(HIDDEN.to_owned());
                error.insert(ContextKind::InvalidValue, hidden);
            }
            error.exit()
        })
    }
}

/// An empty variable counts as unset.
fn ignore_empty_env(flag: Arg) -> Arg {
    match flag.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => flag.env(None),
        _ => flag,
    }
}

/// Returns the environment variable that a bad value came from. Clap's error names only the flag.
fn offending_env_var(error: &clap::Error) -> Option<String> {
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let name = flag.trim_start_matches('-').split([' ', '[', '=']).next()?;
    let variable = format!("VPOD_{}", name.to_uppercase().replace('-', "_"));
    let value = error.get(ContextKind::InvalidValue)?.to_string();
    let is_from_variable = std::env::var(&variable).is_ok_and(|set| set == value);
    is_from_variable.then_some(variable)
}

fn map_original_flag(argument: OsString) -> OsString {
    let ours = match argument.to_ascii_lowercase().to_str() {
        Some("-net") => "--munga-port",
        Some("-app") => "--game",
        Some("-lc") => "--role=live-camera",
        Some("-mr") => "--role=mission-review",
        Some("-host") => "--host-id",
        Some("-res") => "--res",
        Some("-nomanage") => "--no-manage",
        Some("-bind") => "--bind",
        _ => return argument,
    };
    ours.into()
}
