//! `wait` and `verify`: what tests assert with.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::client::context::Context;
use crate::client::failure::{Failure, Outcome};
use crate::client::replies::{Replies, ask};
use crate::client::select::{Selection, Target};
use crate::client::values::{self, api_enum};
use crate::client::{cursor, output};
use crate::wire::api::duration_to_proto;
use crate::wire::api::v1::{self, EventPattern, condition::Subject, expectation::Assertion};
use crate::wire::launcher::Method;

#[derive(clap::Args)]
pub struct Wait {
    /// Also count any moment since this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// How long to wait
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = values::duration)]
    within: Duration,
    /// One of the pods is enough
    #[arg(long)]
    any: bool,
    /// Wait for the opposite
    #[arg(long, conflicts_with_all = ["message", "call", "kind", "text"])]
    not: bool,
    #[command(flatten)]
    condition: ConditionFlags,
    /// An event has this in its text; alone, or with --message, --call or --kind
    #[arg(long, help_heading = "Conditions")]
    text: Option<String>,
    #[command(flatten)]
    pods: Selection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Conditions")]
#[group(multiple = false)]
struct ConditionFlags {
    /// The game is in this state
    #[arg(long, value_parser = api_enum::<v1::MissionState>())]
    state: Option<i32>,
    /// The power is this
    #[arg(long, value_parser = api_enum::<v1::Power>())]
    power: Option<i32>,
    /// The game is running
    #[arg(long)]
    game_running: bool,
    /// A console has a Munga connection
    #[arg(long)]
    console_connected: bool,
    /// An egg is kept
    #[arg(long)]
    has_egg: bool,
    /// The pod has a session key
    #[arg(long)]
    provisioned: bool,
    /// An app with this name or key is registered
    #[arg(long, value_name = "APP")]
    app_registered: Option<String>,
    /// An app with this name or key is running
    #[arg(long, value_name = "APP")]
    app_running: Option<String>,
    /// The latest install is in this phase
    #[arg(long, value_name = "PHASE", value_parser = api_enum::<v1::InstallPhase>())]
    install: Option<i32>,
    /// The volume is this
    #[arg(long)]
    volume: Option<f64>,
    /// This Munga message passes
    #[arg(long, value_parser = api_enum::<v1::MungaMessage>())]
    message: Option<i32>,
    /// This launcher method is called
    #[arg(long, value_name = "METHOD")]
    call: Option<String>,
    /// An event of this kind happens
    #[arg(long, value_parser = api_enum::<v1::EventKind>())]
    kind: Option<i32>,
}

impl ConditionFlags {
    fn subject(&self, text: Option<&str>) -> Outcome<Subject> {
        let event = EventPattern {
            kind: self.kind.unwrap_or_default(),
            message: self.message.unwrap_or_default(),
            method: self.call.clone().unwrap_or_default(),
            text: text.unwrap_or_default().to_owned(),
            ..EventPattern::default()
        };
        let subjects = [
            self.state.map(Subject::State),
            self.power.map(Subject::Power),
            self.game_running.then_some(Subject::GameRunning(true)),
            (self.console_connected).then_some(Subject::ConsoleConnected(true)),
            self.has_egg.then_some(Subject::HasEgg(true)),
            self.provisioned.then_some(Subject::Provisioned(true)),
            self.app_registered.clone().map(Subject::AppRegistered),
            self.app_running.clone().map(Subject::AppRunning),
            self.install.map(Subject::InstallPhase),
            self.volume.map(Subject::Volume),
            (event != EventPattern::default()).then_some(Subject::Event(event)),
        ];
        let mut given = subjects.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(subject), None) => Ok(subject),
            _ => Err(Failure::usage(
                "name one condition, such as --state running-mission; `vpodctl wait --help` lists them",
            )),
        }
    }
}

impl Wait {
    pub async fn run(self, context: &Context) -> Outcome {
        let condition = v1::Condition {
            subject: Some(self.condition.subject(self.text.as_deref())?),
            negate: self.not,
        };
        let targets = self.pods.or_lone(context)?;
        let wait = async |Target { server, pods }: &Target| {
            let request = v1::WaitRequest {
                pods: Some(pods.clone()),
                condition: Some(condition.clone()),
                after_cursor: cursor::position(self.after.as_deref(), server, &targets)?,
                timeout: Some(duration_to_proto(self.within)),
                any: self.any,
            };
            (server.long_call(self.within, server.checks().wait(request))).await
        };
        let replies = match self.any {
            true => first_answer(&targets, wait).await,
            false => ask(&targets, wait).await,
        };
        replies.print(context, |replies| {
            for (server, answer) in &replies.answers {
                let pods = server.pods_label(&answer.pods);
                output::line(format!("{pods}: the condition held"));
            }
        })
    }
}

/// Asks all targets at once and takes the first answer, with the failures that came before it.
pub async fn first_answer<'a, R>(
    targets: &[Target<'a>],
    question: impl AsyncFn(&Target<'a>) -> Outcome<R>,
) -> Replies<'a, R> {
    let question = &question;
    let mut pending: FuturesUnordered<_> = (targets.iter())
        .map(async |target| (target.server, question(target).await))
        .collect();
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    while answers.is_empty()
        && let Some((server, outcome)) = pending.next().await
    {
        match outcome {
            Ok(answer) => answers.push((server, answer)),
            Err(failure) => failures.push(server.blame(failure)),
        }
    }
    Replies { answers, failures }
}

#[derive(clap::Args)]
pub struct Verify {
    /// Look only after this cursor [default: since the last restore]
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    #[command(flatten)]
    expectations: ExpectationFlags,
    #[command(flatten)]
    pods: Selection,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Expectations")]
struct ExpectationFlags {
    /// This Munga message passed
    #[arg(long, value_parser = api_enum::<v1::MungaMessage>())]
    message: Vec<i32>,
    /// This launcher method was called
    #[arg(long, value_name = "METHOD")]
    call: Vec<String>,
    /// The game entered this state
    #[arg(long, value_parser = api_enum::<v1::MissionState>())]
    state: Vec<i32>,
    /// An event of this kind happened
    #[arg(long, value_parser = api_enum::<v1::EventKind>())]
    kind: Vec<i32>,
    /// Each of those, or else any event, had this in its text
    #[arg(long)]
    text: Option<String>,
    /// Each of those happened exactly this often [default: at least once]
    #[arg(long, value_name = "N", conflicts_with_all = ["at_least", "at_most"])]
    times: Option<u32>,
    /// Each of those happened at least this often
    #[arg(long, value_name = "N")]
    at_least: Option<u32>,
    /// Each of those happened at most this often
    #[arg(long, value_name = "N")]
    at_most: Option<u32>,
    /// These messages, states or launcher methods came in this order
    #[arg(long, value_name = "A,B,C", value_parser = order)]
    order: Vec<v1::OrderExpectation>,
    /// The egg has this field
    #[arg(long, value_name = "[SECTION.]KEY[=VALUE]")]
    egg_field: Vec<String>,
    /// No message or call came in the wrong state, or made no sense
    #[arg(long)]
    nothing_unexpected: bool,
}

impl ExpectationFlags {
    fn counted_events(&self) -> Vec<EventPattern> {
        let mut events = Vec::new();
        let narrowed = || EventPattern {
            text: self.text.clone().unwrap_or_default(),
            ..EventPattern::default()
        };
        macro_rules! each {
            ($($flag:ident as $field:ident),*) => {$(
                for $field in self.$flag.clone() {
                    events.push(EventPattern { $field, ..narrowed() });
                }
            )*};
        }
        each!(
            message as message,
            call as method,
            state as state,
            kind as kind
        );
        if events.is_empty() && self.text.is_some() {
            events.push(narrowed());
        }
        events
    }

    fn expectations(&self) -> Outcome<Vec<v1::Expectation>> {
        let (at_least, at_most) = (self.times.or(self.at_least), self.times.or(self.at_most));
        let events = self.counted_events();
        if events.is_empty() && at_least.or(at_most).is_some() {
            return Err(Failure::usage(
                "say what to count, with --message, --call, --state, --kind or --text",
            ));
        }
        let counts = events.into_iter().map(|event| {
            Assertion::Count(v1::CountExpectation {
                event: Some(event),
                at_least,
                at_most,
            })
        });
        let orders = self.order.iter().cloned().map(Assertion::Order);
        let all: Vec<_> = (counts.chain(orders))
            .chain(self.egg_field.iter().map(|field| egg_field(field)))
            .chain((self.nothing_unexpected).then_some(Assertion::NothingUnexpected(true)))
            .map(|assertion| v1::Expectation {
                assertion: Some(assertion),
            })
            .collect();
        match all.is_empty() {
            true => Err(Failure::usage(
                "name an expectation, such as --message run; `vpodctl verify --help` lists them",
            )),
            false => Ok(all),
        }
    }
}

fn order(list: &str) -> Result<v1::OrderExpectation, String> {
    let events = list.split(',').map(named_event).collect::<Result<_, _>>()?;
    Ok(v1::OrderExpectation { events })
}

/// A message, a state, or a launcher method. No name is two of these.
fn named_event(name: &str) -> Result<EventPattern, String> {
    let mut event = EventPattern::default();
    if let Some(message) = api_enum::<v1::MungaMessage>().find(name) {
        event.message = message;
    } else if let Some(state) = api_enum::<v1::MissionState>().find(name) {
        event.state = state;
    } else {
        let unknown = |_| {
            format!(
                "{name:?} is no message (as run), state (as running-mission) or launcher method (as LaunchApp)"
            )
        };
        event.method = name.trim().parse::<Method>().map_err(unknown)?.to_string();
    }
    Ok(event)
}

fn egg_field(text: &str) -> Assertion {
    let (name, value) = match text.split_once('=') {
        Some((name, value)) => (name, Some(value.to_owned())),
        None => (text, None),
    };
    // A pilot's section is named by an address, so the last dot divides.
    let (section, key) = name.rsplit_once('.').unwrap_or(("", name));
    Assertion::EggField(v1::EggFieldExpectation {
        section: section.to_owned(),
        key: key.to_owned(),
        value,
    })
}

impl Verify {
    pub async fn run(self, context: &Context) -> Outcome {
        let expectations = self.expectations.expectations()?;
        let targets = self.pods.or_lone(context)?;
        let replies = ask(&targets, async |Target { server, pods }| {
            let request = v1::VerifyRequest {
                pods: Some(pods.clone()),
                return_partial_success: true,
                expectations: expectations.clone(),
                after_cursor: cursor::position(self.after.as_deref(), server, &targets)?,
            };
            server.call(server.checks().verify(request)).await
        });
        replies.await.report(context, "verified", "verified")
    }
}
