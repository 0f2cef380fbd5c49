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

    pub fn apply(&self, present: &Settings, first: &Settings) -> Result<Settings, Refusal> {
        if self.paths.is_empty() {
            return present.patched(&self.values);
        }
        let mut wanted = first.patched(&self.values)?.to_proto();
        wanted.assumed_peers.clone_from(&self.values.assumed_peers);
        let mut merged = reflect(&present.to_proto());
        let wanted = reflect(&wanted);
        for path in &self.paths {
            let unknown =
                || Refusal::invalid("update_mask", format!("there is no setting {path:?}"));
            copy_field(&wanted, &mut merged, path).ok_or_else(unknown)?;
        }
        Settings::default().patched(&merged.transcode_to().map_err(Refusal::storage)?)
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

fn copy_field(from: &DynamicMessage, to: &mut DynamicMessage, path: &str) -> Option<()> {
    match path.split_once('.') {
        None => to
            .try_set_field_by_name(path, from.get_field_by_name(path)?.into_owned())
            .ok(),
        Some((name, rest)) => match (
            &*from.get_field_by_name(name)?,
            to.get_field_by_name_mut(name)?,
        ) {
            (Value::Message(from), Value::Message(to)) => copy_field(from, to, rest),
            _ => None,
        },
    }
}
