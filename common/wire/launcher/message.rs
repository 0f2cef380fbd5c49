//! The launcher's calls and replies, whatever a dialect names them.

use serde_json::Value;
use uuid::Uuid;

use crate::wire::app::{App, RunningApp};
use crate::wire::named::named_enum;

named_enum! {
    Method, "launcher method" {
        Ping = "Ping",
        GetInstalledApps = "GetInstalledApps",
        GetLaunchedApps = "GetLaunchedApps",
        InstallApp = "InstallApp",
        UninstallApp = "UninstallApp",
        LaunchApp = "LaunchApp",
        KillApp = "KillApp",
        KillAllOfType = "KillAllOfType",
        KillAllApps = "KillAllApps",
        GetVolume = "GetVolume",
        SetVolume = "SetVolume",
        Shutdown = "Shutdown",
        ClearStore = "ClearStore",
        BeginInstall = "BeginInstall",
        GetInstallProgress = "GetInstallProgress",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Ping(Value),
    GetInstalledApps,
    GetLaunchedApps,
    InstallApp(App),
    UninstallApp(Uuid),
    LaunchApp(Uuid),
    KillApp(Uuid, u32),
    KillAllOfType(Uuid),
    KillAllApps,
    GetVolume,
    /// The volume is as the console sent it. The pod clamps it.
    SetVolume(f64),
    Shutdown {
        restart: bool,
    },
    ClearStore,
    BeginInstall,
    GetInstallProgress(Uuid),
    /// A method that the dialect adds, with the result that it always has.
    Fixed {
        name: String,
        result: Value,
    },
}

impl Method {
    /// Whether consoles repeat this method so often that a pod only counts its calls.
    pub fn is_poll(self) -> bool {
        matches!(self, Self::Ping | Self::GetInstallProgress)
    }
}

impl Request {
    pub fn method(&self) -> Option<Method> {
        Some(match self {
            Self::Ping(_) => Method::Ping,
            Self::GetInstalledApps => Method::GetInstalledApps,
            Self::GetLaunchedApps => Method::GetLaunchedApps,
            Self::InstallApp(_) => Method::InstallApp,
            Self::UninstallApp(_) => Method::UninstallApp,
            Self::LaunchApp(_) => Method::LaunchApp,
            Self::KillApp(..) => Method::KillApp,
            Self::KillAllOfType(_) => Method::KillAllOfType,
            Self::KillAllApps => Method::KillAllApps,
            Self::GetVolume => Method::GetVolume,
            Self::SetVolume(_) => Method::SetVolume,
            Self::Shutdown { .. } => Method::Shutdown,
            Self::ClearStore => Method::ClearStore,
            Self::BeginInstall => Method::BeginInstall,
            Self::GetInstallProgress(_) => Method::GetInstallProgress,
            Self::Fixed { .. } => return None,
        })
    }

    /// The method's built-in name, or a fixed method's own.
    pub fn name(&self) -> &str {
        match self {
            Self::Fixed { name, .. } => name,
            _ => self.method().map_or("", Method::name),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Nothing,
    Value(Value),
    Apps(Vec<App>),
    Running(Vec<RunningApp>),
    ProcessId(u32),
    Volume(f64),
    Job(Uuid),
    Progress(Progress),
}

/// An install's percentage once its whole package has arrived.
pub const RECEIVED_PERCENT: u8 = 50;
/// An install's percentage once its package is unpacked.
pub const EXTRACTED_PERCENT: u8 = 95;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub percent: u8,
    pub phase: Phase,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Phase {
    Receiving,
    Extracting,
    Complete,
    Failed(String),
}

impl Phase {
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Complete | Self::Failed(_))
    }
}
