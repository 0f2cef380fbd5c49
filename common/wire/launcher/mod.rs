//! The launcher's RPC: one JSON text a frame.

mod message;
mod records;
mod settings;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::message::{
    EXTRACTED_PERCENT, Method, Phase, Progress, RECEIVED_PERCENT, Reply, Request,
};
use self::records::{JsonField, object};
pub(super) use self::settings::Settings;
use self::settings::{ArgKind, ArgStyle, Argument};
use super::setting::{ByteOrder, Integer, SettingError};
use crate::util::json::{extent, member};
use crate::util::text::{self, excerpt};

const ENVELOPE: &str = "launcher.envelope";
/// The most JSON values in a request. A two-byte value takes about 70 bytes once parsed.
const MAX_VALUES: usize = 65_536;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("bad JSON: {0}")]
    Json(String),
    #[error("the JSON nests deeper than the limit of {0}")]
    TooDeep(usize),
    #[error("the JSON has more than the limit of {MAX_VALUES} values")]
    TooManyValues,
    #[error(
        "unknown method \"{0}\"; see the names under launcher.methods, or add it to \
         launcher.fixed-methods"
    )]
    UnknownMethod(String),
    #[error("{problem}; see {setting}")]
    Shape { problem: String, setting: String },
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "a package of {length} bytes is too long for a {width}-byte length; see \
     launcher.package-length-width"
)]
pub struct PackageTooLong {
    pub length: u64,
    pub width: usize,
}

#[derive(Debug, Clone)]
pub struct Codec {
    settings: Settings,
    package_length: Integer,
}

impl Codec {
    pub(super) fn new(settings: Settings, order: ByteOrder) -> Result<Self, SettingError> {
        let width = settings.package_length_width;
        let package_length = Integer::new("launcher.package-length-width", width, order)?;
        let settings = settings.checked()?;
        Ok(Self {
            settings,
            package_length,
        })
    }

    pub fn decode_request(&self, frame: &[u8], max_depth: usize) -> Result<Request, DecodeError> {
        let text = text::decode(frame);
        let extent = extent(&text);
        if extent.depth > max_depth {
            return Err(DecodeError::TooDeep(max_depth));
        }
        if extent.members > MAX_VALUES {
            return Err(DecodeError::TooManyValues);
        }
        let call = parse(&text)?;
        let settings = &self.settings;
        let name: String = JsonField::member(&call, &settings.envelope.method, ENVELOPE).read()?;
        if let Some((method, _)) = settings.methods.iter().find(|(_, it)| it.name == name) {
            return self.read_arguments(*method, &call);
        }
        let fixed = settings.fixed_methods.iter().find(|it| it.name == name);
        let Some(fixed) = fixed else {
            return Err(DecodeError::UnknownMethod(excerpt(&name)));
        };
        let result = fixed.result.clone();
        Ok(Request::Fixed { name, result })
    }

    fn read_arguments(&self, method: Method, call: &Value) -> Result<Request, DecodeError> {
        let wanted = &self.settings.methods[&method].arguments;
        let list = JsonField::member(call, &self.settings.envelope.arguments, ENVELOPE);
        let given = match list.value {
            _ if wanted.is_empty() => &Value::Null,
            None if method == Method::Ping => &Value::Null,
            _ => list.present()?,
        };
        let (fits, expected) = match self.settings.arguments {
            ArgStyle::ByPosition => (given.is_array(), "an array"),
            ArgStyle::ByName => (given.is_object(), "an object"),
        };
        if !fits && !given.is_null() {
            let setting = "launcher.arguments";
            return Err(JsonField { setting, ..list }.mismatch(expected));
        }
        let setting = format!("launcher.methods.{}.arguments", method.key());
        let find = |holds| {
            let index = wanted.iter().position(|it| it.holds == holds)?;
            given.get(index).or(member(given, &wanted[index].name))
        };
        let argument = |holds: ArgKind| JsonField {
            value: find(holds),
            parent: given,
            name: holds.name(),
            setting: &setting,
        };
        let launch_key = || argument(ArgKind::LaunchKey).read();
        Ok(match method {
            Method::Ping => Request::Ping(find(ArgKind::Value).cloned().unwrap_or_default()),
            Method::GetInstalledApps => Request::GetInstalledApps,
            Method::GetLaunchedApps => Request::GetLaunchedApps,
            Method::InstallApp => {
                let json = argument(ArgKind::App).present()?;
                let app = self.app_from_json(json)?;
                Request::InstallApp(app)
            }
            Method::UninstallApp => Request::UninstallApp(launch_key()?),
            Method::LaunchApp => Request::LaunchApp(launch_key()?),
            Method::KillApp => {
                Request::KillApp(launch_key()?, argument(ArgKind::ProcessId).read()?)
            }
            Method::KillAllOfType => Request::KillAllOfType(launch_key()?),
            Method::KillAllApps => Request::KillAllApps,
            Method::GetVolume => Request::GetVolume,
            Method::SetVolume => Request::SetVolume(argument(ArgKind::Volume).read()?),
            Method::Shutdown => Request::Shutdown {
                restart: argument(ArgKind::Restart).read()?,
            },
            Method::ClearStore => Request::ClearStore,
            Method::BeginInstall => Request::BeginInstall,
            Method::GetInstallProgress => {
                Request::GetInstallProgress(argument(ArgKind::Job).read()?)
            }
        })
    }

    pub fn encode_request(&self, request: &Request) -> Vec<u8> {
        let signature = request.method().map(|it| &self.settings.methods[&it]);
        let name = signature.map_or(request.name(), |signature| &signature.name);
        let arguments = signature.into_iter().flat_map(|it| &it.arguments);
        let values = arguments.map(|it| (it.name.clone(), self.argument_value(it, request)));
        let arguments = match self.settings.arguments {
            ArgStyle::ByPosition => values.map(|(_, value)| value).collect(),
            ArgStyle::ByName => values.collect(),
        };
        let names = &self.settings.envelope;
        let call = object([(&names.method, name.into()), (&names.arguments, arguments)]);
        call.to_string().into_bytes()
    }

    fn argument_value(&self, argument: &Argument, request: &Request) -> Value {
        match (argument.holds, request) {
            (ArgKind::Constant, _) => argument.value.clone(),
            (ArgKind::ProcessId, Request::KillApp(_, process_id)) => (*process_id).into(),
            (_, Request::Ping(value)) => value.clone(),
            (_, Request::InstallApp(app)) => self.app_to_json(app),
            (_, Request::SetVolume(volume)) => (*volume).into(),
            (_, Request::Shutdown { restart }) => (*restart).into(),
            (
                _,
                Request::UninstallApp(guid)
                | Request::LaunchApp(guid)
                | Request::KillApp(guid, _)
                | Request::KillAllOfType(guid)
                | Request::GetInstallProgress(guid),
            ) => guid.to_string().into(),
            _ => Value::Null,
        }
    }

    pub fn encode_reply(&self, reply: &Result<Reply, String>) -> Vec<u8> {
        let result = match reply {
            Err(_) | Ok(Reply::Nothing) => Value::Null,
            Ok(Reply::Value(value)) => value.clone(),
            Ok(Reply::Apps(apps)) => apps.iter().map(|it| self.app_to_json(it)).collect(),
            Ok(Reply::Running(apps)) => apps.iter().map(|it| self.running_to_json(it)).collect(),
            Ok(Reply::ProcessId(process_id)) => (*process_id).into(),
            Ok(Reply::Volume(volume)) => (*volume).into(),
            Ok(Reply::Job(job)) => job.to_string().into(),
            Ok(Reply::Progress(progress)) => self.progress_to_json(progress),
        };
        let error = reply.as_ref().err().cloned().into();
        let names = &self.settings.envelope;
        let reply = object([(&names.result, result), (&names.error, error)]);
        reply.to_string().into_bytes()
    }

    /// Reads the answer to `request`. The inner error is the pod's own.
    pub fn decode_reply(
        &self,
        request: &Request,
        frame: &[u8],
    ) -> Result<Result<Reply, String>, DecodeError> {
        let reply = parse(&text::decode(frame))?;
        let names = &self.settings.envelope;
        let error = member(&reply, &names.error);
        match error {
            None | Some(Value::Null) => {}
            Some(Value::String(error)) => return Ok(Err(error.clone())),
            Some(error) => return Ok(Err(error.to_string())),
        }
        let result = JsonField::member(&reply, &names.result, ENVELOPE);
        // A serializer may omit nulls, but an object with only other names is a wrong envelope.
        if error.is_none() && reply.as_object().is_none_or(|it| !it.is_empty()) {
            result.present()?;
        }
        let value = result.value.unwrap_or(&Value::Null);
        let result = JsonField {
            value: Some(value),
            parent: &reply,
            name: "the result",
            setting: "launcher.methods, for this call's name",
        };
        Ok(Ok(match request {
            Request::Ping(_) | Request::Fixed { .. } => Reply::Value(value.clone()),
            Request::GetInstalledApps => Reply::Apps(result.list(|it| self.app_from_json(it))?),
            Request::GetLaunchedApps => {
                Reply::Running(result.list(|it| self.running_from_json(it))?)
            }
            Request::LaunchApp(_) => Reply::ProcessId(result.read()?),
            Request::GetVolume => Reply::Volume(result.read()?),
            Request::BeginInstall => Reply::Job(result.read()?),
            Request::GetInstallProgress(_) => Reply::Progress(self.progress_from_json(value)?),
            _ => Reply::Nothing,
        }))
    }

    pub fn package_prefix_length(&self) -> usize {
        self.package_length.width
    }

    pub fn decode_package_length(&self, prefix: &[u8]) -> u64 {
        self.package_length.read(prefix)
    }

    pub fn encode_package_length(&self, length: u64) -> Result<Vec<u8>, PackageTooLong> {
        if length > self.package_length.max() {
            let width = self.package_length.width;
            return Err(PackageTooLong { length, width });
        }
        Ok(self.package_length.to_bytes(length))
    }
}

fn parse(text: &str) -> Result<Value, DecodeError> {
    serde_json::from_str(text).map_err(|error| DecodeError::Json(error.to_string()))
}
