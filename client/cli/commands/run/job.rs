//! The flags that `run` and `explore` share, merged with the scenario into a plan.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::net::Ipv4Addr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::explain::explain_without_a_job;
use super::lines::{self, LineParser};
use crate::client::cli::args::flags::text_variable;
use crate::client::cli::args::given::GivenArgs;
use crate::client::cli::selection::{PodList, Selection, targets_of};
use crate::client::cli::{Context, Failure, Outcome, values};
use crate::client::run::plan::{Console, Plan};
use crate::client::run::round::Round;
use crate::client::run::scenario::{Line, Scenario};
use crate::client::run::write_access::WriteAccess;
use crate::client::run::written_secrets;
use crate::client::testbed::lease::{self, WantedPods};
use crate::client::testbed::server::ServerOptions;
use crate::client::testbed::{Source, Step, attach};
use crate::model::check_speed;
use crate::util::secrets::Secrets;
use crate::util::{named_file, scratch, words};
use crate::wire::app::SessionKey;

/// The heading of the flags for a console that does not exit.
pub const STAYING: &str = "A console that stays";
const DEFAULT_PODS: u32 = 8;
/// The pod count that is assumed when checking a scenario, if only the server knows the real count.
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
    /// The limit on the command or, with a console that stays, on its start and on each press of its buttons [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    within: Option<Duration>,
    /// The same seed gives the same faults. Not on a named server
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// The server's config file, as for a dialect or an adapter. Not on a named server
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The address of pod 1, as in your console's site file; the others count up from it. Runs and tests take turns on it [default: free addresses]
    #[arg(long, value_name = "IP")]
    bind: Option<Ipv4Addr>,
    /// Start the pods provisioned, with this session key of 64 hex digits. The config file can hold it too
    #[arg(long, value_name = "HEX", value_parser = values::KeyParser)]
    key: Option<SessionKey>,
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
    /// Start this console, which stays open. The command after `--` then presses its buttons
    #[arg(long, value_name = "COMMAND", help_heading = STAYING)]
    console: Option<String>,
    /// Take the console that is already polling the pods of a named server
    #[arg(long, conflicts_with_all = ["console", "pods", "wipe"], help_heading = STAYING)]
    attach: bool,
    /// How long it may take to return to its habits after an outage [default: 50 polls, and at least 10s]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = STAYING)]
    recover_within: Option<Duration>,
    /// The command and its arguments
    #[arg(last = true, required_unless_present_any = ["console", "attach"])]
    pub command: Vec<OsString>,
}

pub struct Job<'a> {
    pub context: &'a Context,
    pub plan: Plan,
    /// The arguments of each of the scenario's lines, by the id of its step.
    pub(super) arguments_of_steps: Vec<Rc<GivenArgs>>,
    /// An exploration starts many servers, and each would give the same warnings.
    pub(super) shown_warnings: RefCell<HashSet<String>>,
}

impl<'a> Job<'a> {
    /// It finds every mistake that it can before any pod is touched.
    pub async fn new(context: &'a Context, flags: &RunFlags) -> Outcome<Self> {
        let scenario = flags.scenario(context)?;
        let console = flags.console(context)?;
        if let (Some(path), Some(problem)) = (&flags.scenario, scenario.misfit(console.as_ref())) {
            return Err(in_scenario(path, Failure::usage(problem)));
        }
        let parser = LineParser {
            context,
            write_access: Rc::new(WriteAccess::for_scenario(flags.scenario.as_deref())),
            pod_count: scenario.pods.map_or(MAX_PODS, u32::from).min(MAX_PODS),
        };
        let keeps_data = context.names_a_server() && !flags.wipe;
        let mut steps = Vec::new();
        let mut effects = Vec::new();
        let mut arguments_of_steps = Vec::new();
        let mut failures = Vec::new();
        for line in scenario.lines() {
            let label = lines::label(line);
            match parser.parse(line) {
                Err(failure) => failures.push(lines::with_line_label(&label, failure)),
                Ok(parsed) if parsed.effects.destroys_stored_data && keeps_data => {
                    let refusal = Failure::usage(
                        "on a named server, a scenario drops or replaces keys, apps or games only if you give --wipe",
                    );
                    failures.push(lines::with_line_label(&label, refusal));
                }
                Ok(parsed) => {
                    let id = Some(steps.len());
                    let work = parsed.work;
                    steps.push(Step { id, label, work });
                    effects.push(parsed.effects);
                    arguments_of_steps.push(parsed.given);
                }
            }
        }
        if let (Some(path), Err(failure)) = (&flags.scenario, Failure::gather(failures)) {
            return Err(in_scenario(path, failure));
        }
        let of_setup = &effects[..scenario.setup.len()];
        let setup_acts_as_console = of_setup.iter().any(|it| it.acts_as_console);
        let judges_rules = effects.iter().any(|it| it.judges_rules);

        let mut secrets = Secrets::default();
        let command = flags.command.join(OsStr::new(" "));
        written_secrets::add_from(&mut secrets, &command.to_string_lossy());
        written_secrets::add_from(&mut secrets, flags.console.as_deref().unwrap_or_default());
        for line in scenario.lines() {
            written_secrets::add_from(&mut secrets, &line.text);
        }
        if let Some(key) = &flags.key {
            secrets.add_key(&key.0);
        }
        scratch::remove_abandoned();

        let mut steps = steps.into_iter();
        let mut steps_of = |lines: &[Line]| Vec::from_iter(steps.by_ref().take(lines.len()));
        let setup = steps_of(&scenario.setup);
        let expect = steps_of(&scenario.expect);
        let expect_if_success = steps_of(&scenario.expect_if_success);
        let rounds = scenario.rounds.iter().map(|round| Round {
            break_steps: steps_of(&round.break_lines),
            restart_console: round.restart_console,
            watch_time: round.watch_time,
            expect: steps_of(&round.expect),
            mend: steps_of(&round.mend),
        });
        let plan = Plan {
            console,
            command: flags.command.clone(),
            rounds: rounds.collect(),
            source: flags.source(context, &scenario).await?,
            setup,
            expect,
            expect_if_success,
            wipe: flags.wipe,
            setup_acts_as_console,
            needs_a_console: scenario.may_fail || (setup_acts_as_console && judges_rules),
            secrets,
            scenario,
        };
        Ok(Self {
            context,
            plan,
            arguments_of_steps,
            shown_warnings: RefCell::default(),
        })
    }
}

impl RunFlags {
    /// The scenario, with these flags' values in place of its own.
    fn scenario(&self, context: &Context) -> Outcome<Scenario> {
        let mut scenario = match &self.scenario {
            Some(path) => read_scenario(context, path)?,
            None => Scenario::default(),
        };
        scenario.pods = self.pods.or(scenario.pods);
        scenario.seed = self.seed.or(scenario.seed);
        scenario.speed = self.speed.or(scenario.speed);
        scenario.within = self.within.or(scenario.within);
        scenario.recover_within = self.recover_within.or(scenario.recover_within);
        if let Some(speed) = scenario.speed {
            check_speed(speed).map_err(Failure::usage)?;
        }

        let is_named = context.names_a_server();
        if is_named && (scenario.seed.is_some() || self.config.is_some()) {
            return Err(Failure::usage(
                "a named server has its own seed and settings; drop `seed` and --config, or the server's name",
            ));
        }
        if is_named && (self.bind.is_some() || self.key.is_some()) {
            return Err(Failure::usage(
                "a named server's pods have their own addresses and keys; drop --bind and --key, or the server's name",
            ));
        }
        if !is_named && !self.pod.is_empty() {
            return Err(Failure::usage(
                "--pod chooses pods of a named server; give --server, or --pods",
            ));
        }
        if context.lease().is_some() && !self.pod.is_empty() {
            return Err(Failure::usage(
                "under a lease the command gets all its pods; give --pod to `lease run`",
            ));
        }
        if !is_named && scenario.seed.is_none() {
            scenario.seed = Some(seed_variable().unwrap_or_else(rand::random));
        }
        let has_pods = self.attach || !self.pod.is_empty() || context.lease().is_some();
        if self.config.is_none() && !has_pods {
            scenario.pods = scenario.pods.or(NonZeroU32::new(DEFAULT_PODS));
        }
        Ok(scenario)
    }

    fn console(&self, context: &Context) -> Outcome<Option<Console>> {
        if self.attach && !context.names_a_server() {
            return Err(Failure::usage(
                "--attach needs the server that the console is polling; give --server, --lab or --local",
            ));
        }
        if self.attach {
            return Ok(Some(Console::Attached));
        }
        let Some(line) = self.console.clone() else {
            if self.recover_within.is_some() {
                return Err(Failure::usage(
                    "--recover-within needs --console or --attach",
                ));
            }
            return Ok(None);
        };
        let words =
            words::split(&line).map_err(|error| Failure::usage(error).about("--console"))?;
        if words.is_empty() {
            return Err(Failure::usage(
                "--console needs the command that starts your console",
            ));
        }
        let words = words.into_iter().map(OsString::from).collect();
        Ok(Some(Console::Started { line, words }))
    }

    async fn source(&self, context: &Context, scenario: &Scenario) -> Outcome<Source> {
        if !context.names_a_server() {
            let options = ServerOptions {
                pods: scenario.pods,
                seed: scenario.seed,
                speed: scenario.speed,
                config: self.config.clone(),
                dialect: context.flags.dialect.clone(),
                bind: self.bind,
                key: self.key.clone(),
            };
            let timeout = context.flags.timeout;
            return Ok(Source::OwnServer { options, timeout });
        }
        let count = scenario.pods.map(u32::from);
        if context.lease().is_some() {
            let targets = Selection::default().or_all(context)?;
            let servers = targets.iter().map(|it| it.server.client.clone()).collect();
            return Ok(Source::Inherited { servers, count });
        }
        let servers = context.clients()?;
        let wanted = if self.attach && self.pod.is_empty() {
            let polled = attach::polled_pods(&servers).await;
            polled.map_err(|error| explain_without_a_job(context, error))?
        } else if self.pod.is_empty() {
            WantedPods::Count(count.unwrap_or(1))
        } else {
            let targets = targets_of(context, self.pod.iter().flat_map(|list| &list.0))?;
            let pods = targets
                .into_iter()
                .map(|it| (it.server.client.clone(), it.pods));
            WantedPods::Pods(pods.collect())
        };
        let request = lease::Request {
            holder: lease::default_holder(),
            wanted,
            within: self.queue_for,
            ttl: Source::TTL,
            wipe: self.wipe,
        };
        Ok(Source::Lease {
            servers,
            request,
            puts_back: self.attach,
        })
    }
}

fn read_scenario(context: &Context, path: &Path) -> Outcome<Scenario> {
    let bytes = named_file::read("scenario", path)?;
    context.printer.warn_of_encoding(path, &bytes);
    match Scenario::parse(&bytes) {
        Ok(scenario) if scenario == Scenario::default() => {
            Err(in_scenario(path, Failure::usage("it is empty")))
        }
        Ok(scenario) => Ok(scenario),
        Err(error) => Err(in_scenario(path, Failure::usage(error))),
    }
}

fn in_scenario(path: &Path, failure: Failure) -> Failure {
    failure.about(format!("the scenario {}", path.display()))
}

/// The server's own variable, which a failure's report tells users to set.
fn seed_variable() -> Option<u32> {
    text_variable("VPOD_SEED")?.parse().ok()
}
