//! The dialect's `[launcher]` section, and the checks that it must pass.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Method;
use crate::wire::named::named_enum;
use crate::wire::setting::{SettingError, check_distinct};

named_enum! {
    ArgStyle, "way to pass arguments" {
        ByPosition = "by-position",
        ByName = "by-name",
    }
}

named_enum! {
    ArgKind, "thing that an argument holds" {
        Value = "value",
        App = "app",
        LaunchKey = "launch-key",
        ProcessId = "process-id",
        Volume = "volume",
        Restart = "restart",
        Job = "job",
        Constant = "constant",
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Settings {
    pub(super) arguments: ArgStyle,
    pub(super) package_length_width: usize,
    pub(super) fixed_methods: Vec<FixedMethod>,
    pub(super) envelope: Envelope,
    pub(super) methods: BTreeMap<Method, Signature>,
    pub(super) app: AppNames,
    pub(super) running_app: RunningAppNames,
    pub(super) progress: ProgressNames,
    pub(super) status: StatusTexts,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedMethod {
    pub name: String,
    #[serde(default)]
    pub result: Value,
    /// The result as JSON text, since TOML has no null.
    json: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Envelope {
    pub method: String,
    pub arguments: String,
    pub result: String,
    pub error: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Signature {
    pub name: String,
    pub arguments: Vec<Argument>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub holds: ArgKind,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub value: Value,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct AppNames {
    pub launch_key: String,
    pub display_name: String,
    pub exe_file: String,
    pub working_directory: String,
    pub arguments: String,
    pub auto_restart: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct RunningAppNames {
    pub launch_key: String,
    pub process_id: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ProgressNames {
    pub percent: String,
    pub status: String,
    pub is_completed: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct StatusTexts {
    pub receiving: String,
    pub extracting: String,
    pub complete: String,
    pub failed: String,
}

impl Settings {
    pub(super) fn checked(mut self) -> Result<Self, SettingError> {
        self.check_field_names()?;
        let mut names = Vec::new();
        for (method, signature) in &self.methods {
            signature.check(*method, self.arguments)?;
            names.push((format!("methods.{}.name", method.key()), &signature.name));
        }
        for (index, fixed) in self.fixed_methods.iter().enumerate() {
            names.push((format!("fixed-methods[{index}].name"), &fixed.name));
        }
        check_distinct("launcher", &names, &[])?;
        for (index, fixed) in self.fixed_methods.iter_mut().enumerate() {
            let refuse =
                |reason| SettingError::new(format!("launcher.fixed-methods[{index}]"), reason);
            let Some(json) = &fixed.json else { continue };
            if !fixed.result.is_null() {
                return Err(refuse("give result or json, not both".to_owned()));
            }
            fixed.result = serde_json::from_str(json)
                .map_err(|error| refuse(format!("its json is malformed: {error}")))?;
        }
        Ok(self)
    }

    fn check_field_names(&self) -> Result<(), SettingError> {
        let envelope = &self.envelope;
        let app = &self.app;
        let running_app = &self.running_app;
        let progress = &self.progress;
        let status = &self.status;
        let request = [
            ("method", &envelope.method),
            ("arguments", &envelope.arguments),
        ];
        check_distinct("launcher.envelope", &request, &[])?;
        let reply = [("result", &envelope.result), ("error", &envelope.error)];
        check_distinct("launcher.envelope", &reply, &[])?;
        let app = [
            ("launch-key", &app.launch_key),
            ("display-name", &app.display_name),
            ("exe-file", &app.exe_file),
            ("working-directory", &app.working_directory),
            ("arguments", &app.arguments),
            ("auto-restart", &app.auto_restart),
        ];
        let optional = ["working-directory", "arguments", "auto-restart"];
        check_distinct("launcher.app", &app, &optional)?;
        let running_app = [
            ("launch-key", &running_app.launch_key),
            ("process-id", &running_app.process_id),
        ];
        check_distinct("launcher.running-app", &running_app, &[])?;
        let progress = [
            ("percent", &progress.percent),
            ("status", &progress.status),
            ("is-completed", &progress.is_completed),
        ];
        check_distinct("launcher.progress", &progress, &["is-completed"])?;
        let status = [
            ("receiving", &status.receiving),
            ("extracting", &status.extracting),
            ("complete", &status.complete),
            ("failed", &status.failed),
        ];
        check_distinct("launcher.status", &status, &[])
    }
}

impl Signature {
    fn check(&self, method: Method, style: ArgStyle) -> Result<(), SettingError> {
        let section = format!("launcher.methods.{}", method.key());
        let needed: &[ArgKind] = match method {
            Method::Ping => &[ArgKind::Value],
            Method::InstallApp => &[ArgKind::App],
            Method::UninstallApp | Method::LaunchApp | Method::KillAllOfType => {
                &[ArgKind::LaunchKey]
            }
            Method::KillApp => &[ArgKind::LaunchKey, ArgKind::ProcessId],
            Method::SetVolume => &[ArgKind::Volume],
            Method::Shutdown => &[ArgKind::Restart],
            Method::GetInstallProgress => &[ArgKind::Job],
            _ => &[],
        };
        let mut given: Vec<_> = self.arguments.iter().map(|it| it.holds).collect();
        given.retain(|&holds| holds != ArgKind::Constant);
        given.sort();
        if given != needed && !(method == Method::Ping && given.is_empty()) {
            let needed: Vec<_> = needed.iter().map(|holds| holds.name()).collect();
            let reason = format!("besides constants, {method} takes [{}]", needed.join(", "));
            return Err(SettingError::new(format!("{section}.arguments"), reason));
        }
        if style == ArgStyle::ByPosition {
            return Ok(());
        }
        let names: Vec<_> = self
            .arguments
            .iter()
            .enumerate()
            .map(|(index, argument)| (format!("arguments[{index}].name"), &argument.name))
            .collect();
        check_distinct(&section, &names, &[])
    }
}
