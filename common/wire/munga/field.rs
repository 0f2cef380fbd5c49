//! One field of a frame, as a dialect describes it.

use std::ops::Range;

use serde::Deserialize;

use crate::wire::mission::MessageKind;
use crate::wire::named::named_enum;
use crate::wire::setting::{ByteOrder, Bytes, Integer, SettingError, check_range};

const MAX_OFFSET: usize = 32 * 1024;

named_enum! {
    /// The kind of value that a frame's field holds.
    Holds, "thing that a field holds" {
        Length = "length",
        Id = "id",
        Magic = "magic",
        Constant = "constant",
        Sender = "sender",
        Timestamp = "timestamp",
        Counter = "counter",
        Padding = "padding",
        HostId = "host-id",
        State = "state",
        Game = "game",
        Sequence = "sequence",
        ChunkOffset = "chunk-offset",
        EggLength = "egg-length",
        ChunkLength = "chunk-length",
        ExitCode = "exit-code",
    }
}

impl Holds {
    /// Returns the one message that can have this field, or `None` if any message can.
    pub(super) fn owner(self) -> Option<MessageKind> {
        match self {
            Self::HostId | Self::State | Self::Game => Some(MessageKind::StateResponse),
            Self::Sequence | Self::ChunkOffset | Self::EggLength | Self::ChunkLength => {
                Some(MessageKind::EggFile)
            }
            Self::ExitCode => Some(MessageKind::Stop),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(super) struct FieldSettings {
    offset: usize,
    width: Option<usize>,
    holds: Holds,
    name: Option<String>,
    value: Option<Value>,
    counts_from: Option<usize>,
    byte_order: Option<ByteOrder>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, a text or a list of bytes")]
enum Value {
    Number(u64),
    Bytes(Bytes),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    /// The field's offset from the start of the frame.
    pub offset: usize,
    pub integer: Integer,
    pub holds: Holds,
    /// The bytes of an id, a magic or a constant.
    pub fixed: Vec<u8>,
    /// For a length, how many bytes at the start of the frame it does not count. For a counter, its
    /// first value.
    pub counts_from: usize,
    pub name: String,
    /// The dialect key that defines this field.
    pub key: String,
}

impl Field {
    /// Compiles a field whose offset counts from byte `base` of the frame.
    pub(super) fn new(
        key: String,
        settings: FieldSettings,
        base: usize,
        order: ByteOrder,
    ) -> Result<Self, SettingError> {
        let FieldSettings { holds, value, .. } = settings;
        let refuse = |reason: &str| SettingError::new(&key, reason);
        match (holds, &value) {
            (Holds::Magic | Holds::Constant, None) => return Err(refuse("this needs a value")),
            (Holds::Magic | Holds::Constant, _) | (_, None) => {}
            _ => return Err(refuse("only a magic or a constant takes a value")),
        }
        match (holds, settings.counts_from) {
            (Holds::Length, None) => {
                return Err(refuse(
                    "a length needs counts-from: 0 if it counts the whole frame, \
                     or the header's size if it counts the body alone",
                ));
            }
            (Holds::Length | Holds::Counter, _) | (_, None) => {}
            _ => return Err(refuse("only a length or a counter takes counts-from")),
        }
        let order = settings.byte_order.unwrap_or(order);
        let (integer, fixed) = match (value, settings.width) {
            (Some(Value::Bytes(Bytes(bytes))), width) => {
                if width.is_some_and(|width| width != bytes.len()) {
                    return Err(refuse("the width is not the number of bytes in the value"));
                }
                let width = bytes.len();
                (Integer { width, order }, bytes)
            }
            (_, None) => return Err(refuse("this needs a width")),
            (Some(Value::Number(number)), Some(width)) => {
                let integer = Integer::new(&key, width, order)?;
                check_range(&format!("{key}.value"), number, 0..=integer.max())?;
                (integer, integer.to_bytes(number))
            }
            (None, Some(width)) if holds == Holds::Padding => (Integer { width, order }, vec![]),
            (None, Some(width)) => (Integer::new(&key, width, order)?, vec![]),
        };
        check_range(&format!("{key}.offset"), settings.offset, 0..=MAX_OFFSET)?;
        check_range(&format!("{key}.width"), integer.width, 1..=MAX_OFFSET)?;
        Ok(Self {
            offset: base + settings.offset,
            integer,
            holds,
            fixed,
            counts_from: settings.counts_from.unwrap_or(0),
            name: settings.name.unwrap_or_else(|| holds.to_string()),
            key,
        })
    }

    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.integer.width
    }

    /// Reads the field's value. The frame must be long enough to hold it.
    pub fn read(&self, frame: &[u8]) -> u64 {
        self.integer.read(&frame[self.range()])
    }

    /// Refuses a setting's number if it is too large for this field.
    pub(super) fn check_fits(&self, key: &str, number: u64) -> Result<(), SettingError> {
        if number <= self.integer.max() {
            return Ok(());
        }
        let reason = format!(
            "{number} does not fit the {}-byte {} field, {}",
            self.integer.width, self.holds, self.key
        );
        Err(SettingError::new(key, reason).conflicts(&self.key))
    }
}
