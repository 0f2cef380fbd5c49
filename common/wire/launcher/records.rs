//! The JSON objects inside calls and replies: apps, running apps and progress.

use serde_json::Value;
use uuid::Uuid;

use super::{Codec, DecodeError, Phase, Progress};
use crate::util::json::{describe_members, member, quote};
use crate::wire::app::{App, RunningApp};

/// A type that can be read from a JSON value.
pub trait FromJson: Sized {
    const EXPECTED: &str;
    fn from_json(value: &Value) -> Option<Self>;
}

macro_rules! from_json {
    ($($type:ty, $expected:literal, $read:expr;)+) => {$(
        impl FromJson for $type {
            const EXPECTED: &str = $expected;
            fn from_json(value: &Value) -> Option<Self> {
                let read: fn(&Value) -> Option<Self> = $read;
                read(value)
            }
        }
    )+};
}

from_json! {
    Uuid, "a GUID", |value| value.as_str()?.parse().ok();
    String, "a text", |value| value.as_str().map(str::to_owned);
    bool, "true or false", Value::as_bool;
    f64, "a number", Value::as_f64;
    u32, "a process id", |value| value.as_u64()?.try_into().ok();
    u8, "a percentage", |value| value.as_u64().filter(|&it| it <= 100)?.try_into().ok();
}

/// A value in a frame, with the context that an error about it needs.
pub struct JsonField<'a> {
    pub value: Option<&'a Value>,
    /// The JSON value that should contain this field.
    pub parent: &'a Value,
    pub name: &'a str,
    pub setting: &'a str,
}

impl<'a> JsonField<'a> {
    pub fn member(parent: &'a Value, name: &'a str, setting: &'a str) -> Self {
        let value = member(parent, name);
        Self {
            value,
            parent,
            name,
            setting,
        }
    }

    pub fn present(&self) -> Result<&'a Value, DecodeError> {
        self.value
            .ok_or_else(|| self.error(format!("is missing ({})", describe_members(self.parent))))
    }

    pub fn read<T: FromJson>(&self) -> Result<T, DecodeError> {
        let value = self.present()?;
        T::from_json(value).ok_or_else(|| self.mismatch(T::EXPECTED))
    }

    fn read_or_default<T: FromJson + Default>(&self) -> Result<T, DecodeError> {
        match self.value {
            None | Some(Value::Null) => Ok(T::default()),
            Some(_) => self.read(),
        }
    }

    pub fn list<T>(
        &self,
        read: impl Fn(&Value) -> Result<T, DecodeError>,
    ) -> Result<Vec<T>, DecodeError> {
        let items = self.present()?.as_array();
        let items = items.ok_or_else(|| self.mismatch("an array"))?;
        items.iter().map(read).collect()
    }

    pub fn mismatch(&self, expected: &str) -> DecodeError {
        let found = quote(self.value.unwrap_or(&Value::Null));
        self.error(format!("should be {expected}, and is {found}"))
    }

    fn error(&self, problem: String) -> DecodeError {
        DecodeError::Shape {
            problem: format!("{} {problem}", self.name),
            setting: self.setting.to_owned(),
        }
    }
}

/// Builds a JSON object. Members whose name is empty are left out, since the dialect does not have
/// them.
pub fn object<const N: usize>(members: [(&String, Value); N]) -> Value {
    let named = members.into_iter().filter(|(name, _)| !name.is_empty());
    named.map(|(name, value)| (name.clone(), value)).collect()
}

impl Codec {
    pub(super) fn app_to_json(&self, app: &App) -> Value {
        let names = &self.settings.app;
        let or_null = |text: &str| Some(text).filter(|it| !it.is_empty()).into();
        object([
            (&names.launch_key, app.launch_key.to_string().into()),
            (&names.display_name, app.display_name.as_str().into()),
            (&names.exe_file, app.exe_file.as_str().into()),
            (&names.working_directory, or_null(&app.working_directory)),
            (&names.arguments, or_null(&app.arguments)),
            (&names.auto_restart, app.auto_restart.into()),
        ])
    }

    pub(super) fn app_from_json(&self, app: &Value) -> Result<App, DecodeError> {
        let names = &self.settings.app;
        let field_named = |name| JsonField::member(app, name, "launcher.app");
        Ok(App {
            launch_key: field_named(&names.launch_key).read()?,
            display_name: field_named(&names.display_name).read()?,
            exe_file: field_named(&names.exe_file).read()?,
            working_directory: field_named(&names.working_directory).read_or_default()?,
            arguments: field_named(&names.arguments).read_or_default()?,
            auto_restart: field_named(&names.auto_restart).read_or_default()?,
        })
    }

    pub(super) fn running_to_json(&self, app: &RunningApp) -> Value {
        let names = &self.settings.running_app;
        object([
            (&names.launch_key, app.launch_key.to_string().into()),
            (&names.process_id, app.process_id.into()),
        ])
    }

    pub(super) fn running_from_json(&self, app: &Value) -> Result<RunningApp, DecodeError> {
        let names = &self.settings.running_app;
        let field_named = |name| JsonField::member(app, name, "launcher.running-app");
        Ok(RunningApp {
            launch_key: field_named(&names.launch_key).read()?,
            process_id: field_named(&names.process_id).read()?,
        })
    }

    pub(super) fn progress_to_json(&self, progress: &Progress) -> Value {
        let names = &self.settings.progress;
        let texts = &self.settings.status;
        let status = match &progress.phase {
            Phase::Receiving => texts.receiving.clone(),
            Phase::Extracting => texts.extracting.clone(),
            Phase::Complete => texts.complete.clone(),
            Phase::Failed(reason) => format!("{}{reason}", texts.failed),
        };
        object([
            (&names.percent, progress.percent.into()),
            (&names.status, status.into()),
            (&names.is_completed, progress.phase.is_over().into()),
        ])
    }

    pub(super) fn progress_from_json(&self, progress: &Value) -> Result<Progress, DecodeError> {
        let names = &self.settings.progress;
        let texts = &self.settings.status;
        let field_named = |name| JsonField::member(progress, name, "launcher.progress");
        let phase = match field_named(&names.status).read::<String>()? {
            status if status == texts.receiving => Phase::Receiving,
            status if status == texts.extracting => Phase::Extracting,
            status if status == texts.complete => Phase::Complete,
            status => match status.strip_prefix(&texts.failed) {
                Some(reason) => Phase::Failed(reason.to_owned()),
                None => {
                    let field = JsonField::member(progress, &names.status, "launcher.status");
                    return Err(field.mismatch("one of the status texts"));
                }
            },
        };
        let percent = field_named(&names.percent).read()?;
        Ok(Progress { percent, phase })
    }
}
