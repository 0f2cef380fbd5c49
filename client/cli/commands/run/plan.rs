//! The flags that `run` and `explore` share, merged with the scenario and checked before anything runs.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use super::lines;
use crate::client::cli::args::flags::text_variable;
use crate::client::cli::selection::PodList;
use crate::client::cli::{Context, Failure, Outcome, output, values};
use crate::client::run::scenario::Scenario;
use crate::client::run::write_access::WriteAccess;
use crate::client::run::written_secrets;
use crate::model::check_speed;
use crate::util::secrets::Secrets;
use crate::util::{named_file, scratch};

const DEFAULT_PODS: u32 = 8;
const DEFAULT_WITHIN: Duration = Duration::from_secs(60);
/// For checking a scenario whose pods only the server knows.
const MAX_PODS: u32 = 100_000;

#[derive(clap::Args)]
pub struct RunFlags {
    /// A TOML file of vpodctl commands, to run before the command and to check after it
    #[arg(long, value_name = "FILE")]
    pub scenario: Option<PathBuf>,
    /// How many pods [default: the scenario's or the config file's, or else 8]
    #[arg(long, value_name = "N")]
    pods: Option<NonZeroU32>,
    /// How many times faster than real time their clocks run
    #[arg(long, value_name = "X")]
    speed: Option<f64>,
    /// The limit on the command [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    within: Option<Duration>,
    /// The same seed gives the same faults. Not on a named server
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The server's config file, as for a dialect or an adapter. Not on a named server
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// These very pods
    #[arg(
        long,
        value_name = "PODS",
        conflicts_with = "pods",
        help_heading = "On a named server"
    )]
    pub pod: Vec<PodList>,
    /// Wait this long for the lease
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration, help_heading = "On a named server")]
    pub queue_for: Duration,
    /// Also wipe keys, apps and games, before the command and after it
    #[arg(long, help_heading = "On a named server")]
    pub wipe: bool,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

pub struct Plan {
    pub flags: RunFlags,
    /// With the flags' values in place of its own.
    pub scenario: Scenario,
    pub is_named: bool,
    pub write_access: WriteAccess,
    pub setup_acts_as_console: bool,
    /// Whether the run itself must check that the command came. `may-fail` would pass one that fails
    /// at once, and a rule would take the setup's console for the command.
    pub needs_a_console: bool,
    /// Those that are written in the command or the scenario.
    pub secrets: Secrets,
}

impl Plan {
    pub fn new(context: &Context, flags: RunFlags) -> Outcome<Self> {
        let in_file = |failure: Failure| match &flags.scenario {
            Some(path) => failure.about(format!("the scenario {}", path.display())),
            None => failure,
        };
        let mut scenario = Scenario::default();
        if let Some(path) = &flags.scenario {
            let bytes = named_file::read("scenario", path)?;
            output::warn_of_encoding(path, &bytes);
            scenario = Scenario::parse(&bytes)
                .map_err(Failure::usage)
                .map_err(in_file)?;
            if scenario == Scenario::default() {
                return Err(in_file(Failure::usage("it is empty")));
            }
        }
        scenario.pods = flags.pods.or(scenario.pods);
        scenario.seed = flags.seed.or(scenario.seed);
        scenario.speed = flags.speed.or(scenario.speed);
        scenario.within = flags.within.or(scenario.within);
        scenario
            .speed
            .map(check_speed)
            .transpose()
            .map_err(Failure::usage)?;

        let is_named = context.names_a_server();
        if is_named && (scenario.seed.is_some() || flags.config.is_some()) {
            return Err(Failure::usage(
                "a named server has its own seed and settings; drop `seed` and --config, or the server's name",
            ));
        }
        if !is_named && !flags.pod.is_empty() {
            return Err(Failure::usage(
                "--pod chooses pods of a named server; give --server, or --pods",
            ));
        }
        if context.lease().is_some() && !flags.pod.is_empty() {
            return Err(Failure::usage(
                "under a lease the command gets all its pods; give --pod to `lease run`",
            ));
        }
        if !is_named {
            scenario
                .seed
                .get_or_insert_with(|| seed_variable().unwrap_or_else(rand::random));
        }
        if flags.config.is_none() && flags.pod.is_empty() && context.lease().is_none() {
            scenario.pods = scenario.pods.or(NonZeroU32::new(DEFAULT_PODS));
        }
        let count = scenario.pods.map_or(MAX_PODS, u32::from).min(MAX_PODS);
        let pods = context.for_pods(Vec::new(), vec![Default::default(); count as usize]);
        let write_access = WriteAccess::for_scenario(flags.scenario.as_deref());
        let keeps_data = is_named && !flags.wipe;
        let mut effects = Vec::new();
        let mut failures = Vec::new();
        for line in scenario.lines() {
            match lines::check(&pods, &write_access, line) {
                Ok(effect) if effect.wipes && keeps_data => {
                    let refusal = Failure::usage(
                        "on a named server, a scenario drops keys, apps or games only if you give --wipe",
                    );
                    failures.push(lines::about(line, refusal));
                }
                Ok(effect) => effects.push(effect),
                Err(failure) => failures.push(failure),
            }
        }
        Failure::gather(failures).map_err(in_file)?;
        let of_setup = &effects[..scenario.setup.len()];
        let setup_acts_as_console = of_setup.iter().any(|it| it.acts_as_console);
        let judges_rules = effects.iter().any(|it| it.judges_rules);
        let needs_a_console = scenario.may_fail || (setup_acts_as_console && judges_rules);

        let mut secrets = Secrets::default();
        let command = flags.command.join(std::ffi::OsStr::new(" "));
        written_secrets::add_from(&mut secrets, &command.to_string_lossy());
        for line in scenario.lines() {
            written_secrets::add_from(&mut secrets, &line.text);
        }
        scratch::remove_abandoned();
        Ok(Self {
            flags,
            scenario,
            is_named,
            write_access,
            setup_acts_as_console,
            needs_a_console,
            secrets,
        })
    }

    pub fn redact_failure(&self, mut failure: Failure) -> Failure {
        failure.message = self.secrets.redact(&failure.message).into_owned();
        failure
    }

    pub fn within(&self) -> Duration {
        self.scenario.within.unwrap_or(DEFAULT_WITHIN)
    }

    /// For a server of its own.
    pub fn server_flags(&self, context: &Context) -> Vec<OsString> {
        let Scenario {
            pods, seed, speed, ..
        } = &self.scenario;
        let flags = [
            ("--pods", pods.map(|it| it.to_string().into())),
            ("--seed", seed.map(|it| it.to_string().into())),
            ("--speed", speed.map(|it| it.to_string().into())),
            ("--config", self.flags.config.clone().map(OsString::from)),
            (
                "--dialect",
                context.flags.dialect.clone().map(OsString::from),
            ),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?]));
        given.flatten().collect()
    }
}

/// The server's own variable, which a failure's report tells users to set.
fn seed_variable() -> Option<u32> {
    text_variable("VPOD_SEED")?.parse().ok()
}
