//! Parsers for the values of flags.

use std::ffi::OsStr;
use std::fmt::Debug;

use clap::builder::{PossibleValue, TypedValueParser};
use clap::error::ErrorKind;

use crate::api::{duration_to_proto, enum_words};
use crate::client::capture::finding::Protocol;
use crate::client::roster::Flaw;
pub use crate::util::format::parse_duration as duration;
use crate::util::text::same_name;
use crate::wire::app::SessionKey;

pub fn api_duration(text: &str) -> Result<prost_types::Duration, String> {
    duration(text).map(duration_to_proto)
}

/// Parses `--limit`: a number, or "all".
pub fn limit(text: &str) -> Result<usize, std::num::ParseIntError> {
    if text.eq_ignore_ascii_case("all") {
        Ok(usize::MAX)
    } else {
        text.parse()
    }
}

/// One of a few words, in any letter case and with any separators.
#[derive(Clone)]
pub struct Choice<T>(pub Vec<(&'static str, T)>);

/// Parses a switch as `status` prints it, or as the server's config file has it.
pub fn on_off() -> Choice<bool> {
    Choice(vec![
        ("on", true),
        ("off", false),
        ("true", true),
        ("false", false),
    ])
}

/// The values of an API enum, as their numbers.
pub fn api_enum<E: TryFrom<i32> + Debug>() -> Choice<i32> {
    let named = (1..).map_while(|number| {
        let name = enum_words(E::try_from(number).ok()?).replace(' ', "-");
        Some((&*name.leak(), number))
    });
    Choice(named.collect())
}

impl<T: Copy> Choice<T> {
    pub fn find(&self, text: &str) -> Option<T> {
        let found = self.0.iter().find(|(name, _)| same_name(name, text));
        found.map(|(_, value)| *value)
    }
}

impl<T: Copy + Send + Sync + 'static> TypedValueParser for Choice<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<T, clap::Error> {
        self.find(&text.to_string_lossy()).ok_or_else(|| {
            // clap's own parser words the refusal, and suggests the nearest choice.
            let names = self.0.iter().map(|(name, _)| *name);
            clap::builder::PossibleValuesParser::new(names)
                .parse_ref(command, argument, text)
                .expect_err("an exact name would have been found")
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let names = self.0.iter().map(|(name, _)| PossibleValue::new(name));
        Some(Box::new(names))
    }
}

/// Parses `--key`. clap's own refusal would quote the value.
#[derive(Clone)]
pub struct KeyParser;

impl TypedValueParser for KeyParser {
    type Value = SessionKey;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<SessionKey, clap::Error> {
        text.to_string_lossy().parse().map_err(|problem| {
            clap::Error::raw(ErrorKind::ValueValidation, format!("--key: {problem}\n"))
                .with_cmd(command)
        })
    }
}

/// Lets flags take a library's enum. The doc comments of its variants are their help.
macro_rules! value_enums {
    ($($name:ty),*) => {$(
        impl clap::ValueEnum for $name {
            fn value_variants<'a>() -> &'a [Self] {
                strum::VariantArray::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let help = strum::EnumMessage::get_documentation(self);
                Some(PossibleValue::new(<&str>::from(self)).help(help))
            }
        }
    )*};
}

value_enums!(Flaw, Protocol);
