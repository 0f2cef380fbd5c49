//! Takes secrets out of what goes into a trace.

use prost::Name;
use prost_reflect::{DynamicMessage, Value};

use crate::api::json;
use crate::util::secrets::Secrets;

/// Redacts every text of a message, so that a field that is added later cannot be forgotten.
pub(super) fn message<M: Name + Default>(secrets: &Secrets, message: M) -> M {
    if !secrets.may_be_in(&message.encode_to_vec()) {
        return message;
    }
    let mut fields = json::reflect(&message);
    redact_fields(secrets, &mut fields);
    let redacted = fields.transcode_to();
    redacted.expect("a message fits its own descriptor")
}

fn redact_fields(secrets: &Secrets, message: &mut DynamicMessage) {
    for (_, value) in message.fields_mut() {
        redact_value(secrets, value);
    }
}

fn redact_value(secrets: &Secrets, value: &mut Value) {
    match value {
        Value::String(text) => *text = secrets.redact(text).into_owned(),
        Value::Bytes(bytes) => *bytes = masked(secrets, bytes).into(),
        Value::Message(message) => redact_fields(secrets, message),
        Value::List(items) => {
            for item in items {
                redact_value(secrets, item);
            }
        }
        Value::Map(entries) => {
            for item in entries.values_mut() {
                redact_value(secrets, item);
            }
        }
        _ => {}
    }
}

/// Bytes from the wire get a `*` for each byte of a secret, so that lengths and offsets stay true.
fn masked(secrets: &Secrets, bytes: &[u8]) -> Vec<u8> {
    let mut masked = bytes.to_vec();
    for secret in secrets.find(bytes) {
        masked[secret].fill(b'*');
    }
    masked
}
