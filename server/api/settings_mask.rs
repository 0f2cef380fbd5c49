//! Applies an update of settings, with or without a field mask.

use prost::Name;
use prost_reflect::{DynamicMessage, Value};

use crate::api::{DESCRIPTORS, v1};
use crate::model::{Refusal, Settings};

pub(super) struct SettingsUpdate {
    values: v1::Settings,
    /// With no paths, the update applies to the fields that the request sets.
    paths: Vec<String>,
}

impl SettingsUpdate {
    /// Checks the update, so that one that is wrong for every pod is refused before any pod
    /// changes.
    pub fn new(request: &v1::UpdateSettingsRequest) -> Result<Self, Refusal> {
        let mut paths = request.update_mask.clone().unwrap_or_default().paths;
        if paths.iter().any(|path| path == "*") {
            let fields = descriptor()
                .fields()
                .map(|field| field.name().to_owned())
                .collect();
            paths = fields;
        }
        let update = Self {
            values: request.settings.clone().unwrap_or_default(),
            paths,
        };
        let any = Settings::default();
        update.apply(&any, &any).map(|_| update)
    }

    /// Returns the `current` settings with the update applied. A masked field that the request
    /// leaves unset goes back to its value in `initial`.
    pub fn apply(&self, current: &Settings, initial: &Settings) -> Result<Settings, Refusal> {
        if self.paths.is_empty() {
            return current.patched(&self.values);
        }
        let wanted = initial.patched(&self.values)?;
        let mut wanted = wanted.to_proto();
        wanted.assumed_peers.clone_from(&self.values.assumed_peers);
        let mut merged = reflect(&current.to_proto());
        let wanted = reflect(&wanted);
        for path in &self.paths {
            let unknown =
                || Refusal::invalid("update_mask", format!("there is no setting {path:?}"));
            copy_field(&wanted, &mut merged, path).ok_or_else(unknown)?;
        }
        let merged: v1::Settings = merged.transcode_to().map_err(Refusal::storage)?;
        Settings::default().patched(&merged)
    }
}

fn descriptor() -> prost_reflect::MessageDescriptor {
    let found = DESCRIPTORS.get_message_by_name(&v1::Settings::full_name());
    found.expect("the descriptors come from the same files as the type")
}

fn reflect(settings: &v1::Settings) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor());
    message
        .transcode_from(settings)
        .expect("the descriptor is the type's own");
    message
}

/// Copies the field at a dotted path. Returns `None` if there is no such field.
fn copy_field(from: &DynamicMessage, to: &mut DynamicMessage, path: &str) -> Option<()> {
    let Some((name, rest)) = path.split_once('.') else {
        let value = from.get_field_by_name(path)?;
        return to.try_set_field_by_name(path, value.into_owned()).ok();
    };
    let source = from.get_field_by_name(name)?;
    let target = to.get_field_by_name_mut(name)?;
    match (&*source, target) {
        (Value::Message(from), Value::Message(to)) => copy_field(from, to, rest),
        _ => None,
    }
}
