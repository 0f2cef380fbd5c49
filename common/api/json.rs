//! Messages as proto3 JSON, and back.

use std::marker::PhantomData;

use prost::{Message, Name};
use prost_reflect::{
    DescriptorPool, DeserializeOptions, DynamicMessage, Kind, MessageDescriptor, SerializeOptions,
};
use serde::{Serialize, Serializer};
use serde_path_to_error::{Path, Segment, Track};

use super::{DESCRIPTOR_SET, DESCRIPTORS};

/// These options write default values too, so that scripts can read `pod.hung` even when it is
/// false.
pub const WITH_DEFAULTS: SerializeOptions = SerializeOptions::new().skip_default_fields(false);

/// Serializes a message of `proto/`.
pub struct Json<'a, M>(pub &'a M);

impl<M: Message + Name> Serialize for Json<'_, M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        reflect(self.0).serialize_with_options(serializer, &WITH_DEFAULTS)
    }
}

pub fn to_string(message: &impl Name) -> String {
    serde_json::to_string(&Json(message)).unwrap_or_default()
}

/// The message as JSON for people to read, without the fields that are not set.
pub fn to_short_string(message: &impl Name) -> String {
    serde_json::to_string(&reflect(message)).unwrap_or_default()
}

pub fn from_str<M: Message + Name + Default>(text: &str) -> Result<M, String> {
    let message = parse(&descriptor::<M>(), text)?;
    message.transcode_to().map_err(|error| error.to_string())
}

/// Parses JSON and skips unknown fields, because another version may have written it.
pub fn from_str_lenient<M: Message + Name + Default>(text: &str) -> Result<M, String> {
    let options = DeserializeOptions::new().deny_unknown_fields(false);
    let message = parse_with(&descriptor::<M>(), text, &options)?;
    message.transcode_to().map_err(|error| error.to_string())
}

/// A faster `from_str_lenient`, for parsing many texts in a row.
pub struct Reader<M>(MessageDescriptor, PhantomData<M>);

impl<M: Name> Default for Reader<M> {
    fn default() -> Self {
        // Each reader decodes its own pool, because threads that shared one would contend for its
        // reference count.
        let pool = DescriptorPool::decode(DESCRIPTOR_SET).ok();
        let own = pool.and_then(|pool| pool.get_message_by_name(&M::full_name()));
        Self(own.unwrap_or_else(descriptor::<M>), PhantomData)
    }
}

impl<M: Message + Name + Default> Reader<M> {
    pub fn read(&self, text: &str) -> Result<M, String> {
        let options = DeserializeOptions::new().deny_unknown_fields(false);
        let mut reader = serde_json::Deserializer::from_str(text);
        let message =
            DynamicMessage::deserialize_with_options(self.0.clone(), &mut reader, &options);
        if let Ok(message) = message
            && reader.end().is_ok()
            && let Ok(parsed) = message.transcode_to::<M>()
        {
            return Ok(parsed);
        }
        // Only a text that failed is parsed again with the slower reader, whose error names the
        // field.
        from_str_lenient(text)
    }
}

/// Parses a message from JSON. An error names the field, and the values that it takes.
pub fn parse(descriptor: &MessageDescriptor, text: &str) -> Result<DynamicMessage, String> {
    parse_with(descriptor, text, &DeserializeOptions::new())
}

fn parse_with(
    descriptor: &MessageDescriptor,
    text: &str,
    options: &DeserializeOptions,
) -> Result<DynamicMessage, String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let mut track = Track::new();
    let tracked = serde_path_to_error::Deserializer::new(&mut reader, &mut track);
    let message = DynamicMessage::deserialize_with_options(descriptor.clone(), tracked, options);
    let message = message.map_err(|error| {
        let path = track.path();
        let names = valid_names(descriptor, &path).filter(|_| error.is_data());
        let error = serde_path_to_error::Error::new(path, error);
        match names {
            Some(names) => format!("{error}; {names}"),
            None => error.to_string(),
        }
    })?;
    reader.end().map_err(|error| error.to_string())?;
    Ok(message)
}

fn descriptor<M: Name>() -> MessageDescriptor {
    let found = DESCRIPTORS.get_message_by_name(&M::full_name());
    found.expect("every generated message has a descriptor")
}

pub fn reflect<M: Message + Name>(message: &M) -> DynamicMessage {
    let decoded = DynamicMessage::decode(descriptor::<M>(), &*message.encode_to_vec());
    decoded.expect("a message fits its own descriptor")
}

/// The names that the enum or the message at `path` takes.
fn valid_names(root: &MessageDescriptor, path: &Path) -> Option<String> {
    let mut kind = Kind::Message(root.clone());
    for segment in path {
        if let (Kind::Message(message), Segment::Map { key }) = (&kind, segment)
            && let Some(field) = message
                .get_field_by_json_name(key)
                .or_else(|| message.get_field_by_name(key))
        {
            kind = field.kind();
        }
    }
    let (what, names): (_, Vec<String>) = match kind {
        Kind::Enum(names) => {
            let set = names.values().filter(|value| value.number() != 0);
            ("names", set.map(|value| value.name().into()).collect())
        }
        // A duration or a time is a message too, but is written as text.
        Kind::Message(message) if message.package_name() != "google.protobuf" => {
            let fields = message.fields();
            ("fields", fields.map(|it| it.json_name().into()).collect())
        }
        _ => return None,
    };
    (!names.is_empty()).then(|| format!("the valid {what} are {}", names.join(", ")))
}
