//! The faults of `fault.proto`, each as a subcommand of `fault add`.

use clap::builder::{TypedValueParser, ValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Subcommand};
use prost_reflect::Value;

use crate::api::fault_schema::{EFFECTS, EffectSchema, FieldSchema, ValueKind};
use crate::api::v1;
use crate::client::cli::args::values::{Choice, api_enum};

#[derive(Args)]
struct OnLink {
    /// The link [default: launcher if --on names a call, else munga]
    #[arg(long, value_parser = api_enum::<v1::Link>())]
    link: Option<i32>,
    /// The bytes that it meets [default: both for bandwidth and stall, else from-pod]
    #[arg(long, value_parser = api_enum::<v1::Direction>())]
    direction: Option<i32>,
}

/// The fault that the subcommand and its own flags describe. It has no trigger yet.
pub struct Kind(pub v1::Fault);

impl Subcommand for Kind {
    fn augment_subcommands(command: Command) -> Command {
        command.subcommands(EFFECTS.iter().map(subcommand))
    }

    fn augment_subcommands_for_update(command: Command) -> Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        EffectSchema::named(name).is_some()
    }
}

impl FromArgMatches for Kind {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let missing = || clap::Error::new(ErrorKind::MissingSubcommand);
        let (name, flags) = matches.subcommand().ok_or_else(missing)?;
        let effect = EffectSchema::named(name).ok_or_else(missing)?;
        let mut fault = effect.fault(|field| flags.get_one(field.descriptor.name()).cloned());
        if effect.is_link_fault {
            let on_link = OnLink::from_arg_matches(flags)?;
            fault.link = on_link.link.unwrap_or_default();
            fault.direction = on_link.direction.unwrap_or_default();
        }
        Ok(Self(fault))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn subcommand(effect: &'static EffectSchema) -> Command {
    let mut command = Command::new(effect.name.as_str()).args(effect.fields.iter().map(flag));
    if effect.needs_at_least_one_field
        && let [first, others @ ..] = effect.fields.as_slice()
    {
        let others = others.iter().map(|field| field.descriptor.name());
        command = command.mut_args(|flag| {
            if flag.get_id() == first.descriptor.name() {
                flag.required_unless_present_any(others.clone())
            } else {
                flag
            }
        });
    }
    if effect.is_link_fault {
        command = OnLink::augment_args(command);
    }
    command
        .about(&effect.help)
        .after_help(format!("Example:\n  {}", effect.example))
}

/// The flag's id is the field's name, so that a server's refusal of the field can name the flag.
fn flag(field: &'static FieldSchema) -> Arg {
    let help = match &field.default {
        Some(default) => format!("{} [default: {default}]", field.help),
        None => field.help.clone(),
    };
    Arg::new(field.descriptor.name())
        .long(field.flag.as_str())
        .value_name(value_name(field))
        .value_parser(value_parser(field))
        .required(field.is_required)
        .help(help)
}

fn value_name(field: &FieldSchema) -> &'static str {
    match field.kind {
        ValueKind::Duration => "TIME",
        ValueKind::Size => "SIZE",
        ValueKind::Percent => "PERCENT",
        ValueKind::Number => "N",
        ValueKind::Text => "TEXT",
        ValueKind::Method => "METHOD",
        ValueKind::Game => "rp|bt",
        ValueKind::Enum(_) => field.descriptor.name().to_uppercase().leak(),
    }
}

fn value_parser(field: &'static FieldSchema) -> ValueParser {
    if let ValueKind::Enum(values) = &field.kind {
        // A choice lists its words in the help, and suggests the nearest one.
        let words = values.iter().map(|it| (it.word.as_str(), it.number));
        return Choice(words.collect()).map(Value::EnumNumber).into();
    }
    ValueParser::new(move |text: &str| field.parse(text))
}
