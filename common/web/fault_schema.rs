//! The module from which the page builds its form for faults. `page/ui/fault-schema.d.ts` has its
//! types.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use crate::api::fault_schema::{EFFECTS, EffectSchema, EnumValue, FieldSchema, ValueKind};
use crate::api::v1;
use crate::wire::launcher::Method;
use crate::wire::mission::MessageKind;

pub const PATH: &str = "ui/fault-schema.js";

pub static MODULE: LazyLock<String> = LazyLock::new(|| {
    let effects = Value::from_iter(EFFECTS.iter().map(effect));
    format!(
        "export const EFFECTS = {effects};\n\
         export const MESSAGES = {};\n\
         export const METHODS = {};\n",
        console_messages(),
        methods()
    )
});

fn effect(effect: &EffectSchema) -> Value {
    json!({
        "name": effect.descriptor.json_name(),
        "label": label(&effect.name),
        "help": effect.help,
        "isLinkFault": effect.is_link_fault,
        "hasDirection": effect.has_direction,
        "needsMoment": effect.needs_moment,
        "fields": Value::from_iter(effect.fields.iter().map(field)),
    })
}

fn field(field: &FieldSchema) -> Value {
    let (kind, choices) = match field.kind {
        ValueKind::Duration => ("duration", json!({})),
        ValueKind::Size | ValueKind::Percent | ValueKind::Number => ("number", json!({})),
        ValueKind::Text => ("text", json!({})),
        ValueKind::Method => ("choice", methods()),
        ValueKind::Game | ValueKind::Enum(_) => ("choice", enum_choices(field)),
    };
    json!({
        "name": field.descriptor.json_name(),
        "label": label(&field.descriptor.name().replace("_bytes", " (bytes)")),
        "kind": kind,
        "choices": choices,
        "isRequired": field.is_required,
        "unsetLabel": label(field.default.as_deref().unwrap_or("default")),
        "needsMomentIfUnset": field.needs_moment_if_unset(),
        "maximum": field.maximum,
        "example": example(field),
    })
}

/// The field's value in the fault's example, as its input holds it.
fn example(field: &FieldSchema) -> Option<String> {
    if let Some(duration) = field.example_duration() {
        return Some(duration.as_secs_f64().to_string());
    }
    let word = field.word(field.example.as_ref()?);
    let chosen = field.enum_values().into_iter().find(|it| it.word == word);
    Some(chosen.map_or(word, |value| value.name))
}

/// The labels of an enum's values, by their names in JSON.
fn enum_choices(field: &FieldSchema) -> Value {
    let kind = field.descriptor.kind();
    let enum_name = kind.as_enum().map_or("", |it| it.name());
    if enum_name == "MungaMessage" {
        return console_messages();
    }
    let label_of = |value: &EnumValue| {
        let own_name = match enum_name {
            "Game" => v1::Game::try_from(value.number)
                .ok()
                .and_then(|it| Some(it.known()?.name())),
            "MissionState" => v1::MissionState::try_from(value.number)
                .ok()
                .and_then(|it| Some(it.known()?.name())),
            _ => None,
        };
        own_name.map_or_else(|| label(&value.word), str::to_owned)
    };
    let values = field.enum_values();
    let choices = values
        .iter()
        .map(|it| (it.name.clone(), label_of(it).into()));
    Map::from_iter(choices).into()
}

/// A fault can neither ignore nor wait for a message that the pod itself sends.
fn console_messages() -> Value {
    let messages = MessageKind::ALL.into_iter().filter(|it| !it.is_from_pod());
    let choices = messages.map(|message| {
        let name = v1::MungaMessage::from(message).as_str_name();
        (name.to_owned(), message.name().into())
    });
    Map::from_iter(choices).into()
}

fn methods() -> Value {
    let choices = Method::ALL.map(|method| (method.to_string(), method.name().into()));
    Map::from_iter(choices).into()
}

/// Writes `power-cut` as "Power cut".
fn label(name: &str) -> String {
    let mut label = name.replace(['-', '_'], " ");
    if let Some(first) = label.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    label
}
