//! One field of a fault, and its values as people type them.

use std::num::TryFromIntError;
use std::time::Duration;

use prost_reflect::{EnumDescriptor, FieldDescriptor, Kind, Value};

use super::comment::Comment;
use crate::api::{duration_to_proto, json};
use crate::util::format;
use crate::util::text::same_name;
use crate::wire::mission::Game;

pub struct FieldSchema {
    pub descriptor: FieldDescriptor,
    /// The name of its flag, without the dashes.
    pub flag: String,
    pub help: String,
    pub kind: ValueKind,
    pub is_required: bool,
    /// A description of the default that applies if the field is not set.
    pub default: Option<String>,
    /// The limit that its help states, as in "up to 95".
    pub maximum: Option<u32>,
    /// The field's value in the fault's example.
    pub example: Option<Value>,
}

pub enum ValueKind {
    Duration,
    /// A number with "bytes" in its name, which may have a unit such as KiB.
    Size,
    /// A number named `percent`, which may end in a percent sign.
    Percent,
    Number,
    Text,
    /// A text named `method`, which is the name of a launcher method.
    Method,
    /// A game, which also has a short name.
    Game,
    Enum(Vec<EnumValue>),
}

pub struct EnumValue {
    /// The value's name in `proto/`, such as `MISSION_STATE_LOADING_MISSION`.
    pub name: String,
    /// The value's name in a flag, such as `loading-mission`.
    pub word: String,
    pub number: i32,
}

impl FieldSchema {
    pub(super) fn read(descriptor: FieldDescriptor, example_words: &[String]) -> Self {
        let mut comment = Comment::of(&descriptor);
        let flag = match comment.take_code("Flag:") {
            Some(flag) => flag.trim_start_matches('-').to_owned(),
            None => descriptor.name().replace('_', "-"),
        };
        let default = comment.take_last("If unset,");
        let is_required = comment.take("Required.");
        let help = comment.into_help();
        let limit = help.rsplit_once("up to ");
        let mut field = Self {
            kind: ValueKind::of(&descriptor),
            maximum: limit.and_then(|(_, number)| number.parse().ok()),
            example: None,
            descriptor,
            flag,
            help,
            is_required,
            default,
        };
        let flag = format!("--{}", field.flag);
        let given = example_words.windows(2).find(|pair| pair[0] == flag);
        field.example = given.and_then(|pair| field.parse(&pair[1]).ok());
        field
    }

    /// Whether leaving it unset makes the fault act only at a moment that its trigger names.
    pub fn needs_moment_if_unset(&self) -> bool {
        self.default.as_deref() == Some("the trigger's moment")
    }

    pub fn parse(&self, text: &str) -> Result<Value, String> {
        match &self.kind {
            ValueKind::Duration => {
                let duration = duration_to_proto(format::parse_duration(text)?);
                Ok(Value::Message(json::reflect(&duration)))
            }
            ValueKind::Size => {
                let size = text.parse::<bytesize::ByteSize>();
                let size = size.map_err(|_| "write a size like 512, 64KiB or 2MB")?;
                self.integer(size.as_u64())
            }
            ValueKind::Percent => self.parse_integer(text.trim_end_matches('%')),
            ValueKind::Number => self.parse_integer(text),
            ValueKind::Text | ValueKind::Method => Ok(Value::String(text.to_owned())),
            ValueKind::Game => Ok(Value::EnumNumber(text.parse::<Game>()?.into())),
            ValueKind::Enum(values) => {
                let found = values.iter().find(|value| same_name(&value.word, text));
                let found = found.ok_or("that is none of the choices")?;
                Ok(Value::EnumNumber(found.number))
            }
        }
    }

    /// The reverse of `parse`.
    pub fn word(&self, value: &Value) -> String {
        match value {
            Value::Message(_) => duration_word(duration_of(value).unwrap_or_default()),
            Value::String(text) => text.clone(),
            Value::EnumNumber(number) => {
                let found = self
                    .enum_values()
                    .into_iter()
                    .find(|it| it.number == *number);
                found.map_or_else(|| number.to_string(), |it| it.word)
            }
            Value::U32(number) => number.to_string(),
            Value::U64(number) => number.to_string(),
            Value::I32(number) => number.to_string(),
            Value::I64(number) => number.to_string(),
            other => unreachable!("no kind of value is {other:?}"),
        }
    }

    /// The values that it can be set to. There are none unless it is an enum.
    pub fn enum_values(&self) -> Vec<EnumValue> {
        let kind = self.descriptor.kind();
        kind.as_enum().map(EnumValue::all).unwrap_or_default()
    }

    /// Returns the field's value in the fault's example, if that is a duration.
    pub fn example_duration(&self) -> Option<Duration> {
        duration_of(self.example.as_ref()?)
    }

    fn parse_integer(&self, text: &str) -> Result<Value, String> {
        let number = text.parse::<u64>().map_err(|error| error.to_string())?;
        self.integer(number)
    }

    fn integer(&self, number: u64) -> Result<Value, String> {
        let value: Result<Value, TryFromIntError> = match self.descriptor.kind() {
            Kind::Uint32 => number.try_into().map(Value::U32),
            Kind::Int32 => number.try_into().map(Value::I32),
            Kind::Int64 => number.try_into().map(Value::I64),
            _ => Ok(Value::U64(number)),
        };
        value.map_err(|_| "that is too much".to_owned())
    }
}

impl ValueKind {
    fn of(field: &FieldDescriptor) -> Self {
        let name = field.name();
        match field.kind() {
            _ if field.is_list() => unsupported(field),
            Kind::Message(it) if it.full_name() == "google.protobuf.Duration" => Self::Duration,
            Kind::Enum(it) if it.name() == "Game" => Self::Game,
            Kind::Enum(it) => Self::Enum(EnumValue::all(&it)),
            Kind::String if name == "method" => Self::Method,
            Kind::String => Self::Text,
            Kind::Uint32 | Kind::Uint64 | Kind::Int32 | Kind::Int64 => match name {
                "percent" => Self::Percent,
                _ if name.contains("bytes") => Self::Size,
                _ => Self::Number,
            },
            _ => unsupported(field),
        }
    }
}

fn unsupported(field: &FieldDescriptor) -> ! {
    panic!("add a ValueKind for the type of {}", field.full_name())
}

impl EnumValue {
    /// Every value but the unspecified one.
    fn all(descriptor: &EnumDescriptor) -> Vec<Self> {
        let unspecified = descriptor.default_value();
        let prefix = unspecified.name().trim_end_matches("UNSPECIFIED");
        let values = descriptor.values().filter(|value| value.number() != 0);
        let values = values.map(|value| {
            let own_part = value.name().trim_start_matches(prefix);
            Self {
                name: value.name().to_owned(),
                word: own_part.to_lowercase().replace('_', "-"),
                number: value.number(),
            }
        });
        values.collect()
    }
}

fn duration_of(value: &Value) -> Option<Duration> {
    let duration: prost_types::Duration = value.as_message()?.transcode_to().ok()?;
    duration.try_into().ok()
}

pub(super) fn duration_word(duration: Duration) -> String {
    let text = humantime::format_duration(duration).to_string();
    text.replace(' ', "")
}
