//! Conversions between the API's types and those of `wire`.

use std::time::Duration;

use super::v1;
use crate::util::text::kebab_case;
use crate::wire::app::App;
use crate::wire::launcher::{Phase, Progress};
use crate::wire::mission::{Game, MessageKind, MissionState, Role};

/// Implements `From<ours>` for the API's enum and for `i32`, and `known()` for the reverse.
macro_rules! convert_enums {
    ($ours:ident, $api:ident: $($case:ident),* $(; $our_name:ident = $api_name:ident)?) => {
        impl From<$ours> for v1::$api {
            fn from(value: $ours) -> Self {
                match value {
                    $($ours::$case => Self::$case,)*
                    $($ours::$our_name => Self::$api_name,)?
                }
            }
        }

        impl From<$ours> for i32 {
            fn from(value: $ours) -> Self {
                v1::$api::from(value).into()
            }
        }

        impl v1::$api {
            /// Returns the matching `wire` value, or `None` if this one is unspecified.
            pub fn known(self) -> Option<$ours> {
                match self {
                    Self::Unspecified => None,
                    $(Self::$case => Some($ours::$case),)*
                    $(Self::$api_name => Some($ours::$our_name),)?
                }
            }
        }
    };
}

convert_enums!(Game, Game: RedPlanet; BattleTech = Battletech);
convert_enums!(Role, Role: Game, LiveCamera, MissionReview);
convert_enums!(MessageKind, MungaMessage:
    StateQuery, StateResponse, EggFile, EggAck, Run, Stop, Suspend, Resume, Abort);
convert_enums!(MissionState, MissionState:
    WaitingForEgg, LoadingMission, WaitingForLaunch, LaunchingMission, RunningMission,
    SuspendingMission, ResumingMission, EndingMission, AbortingMission);

impl From<&App> for v1::App {
    fn from(app: &App) -> Self {
        Self {
            launch_key: app.launch_key.to_string(),
            display_name: app.display_name.clone(),
            exe_file: app.exe_file.clone(),
            working_directory: app.working_directory.clone(),
            arguments: app.arguments.clone(),
            auto_restart: app.auto_restart,
        }
    }
}

impl From<&Phase> for v1::InstallPhase {
    fn from(phase: &Phase) -> Self {
        match phase {
            Phase::Receiving => Self::Receiving,
            Phase::Extracting => Self::Extracting,
            Phase::Complete => Self::Complete,
            Phase::Failed(_) => Self::Failed,
        }
    }
}

impl v1::Install {
    pub fn of(job: String, progress: &Progress) -> Self {
        Self {
            job,
            phase: v1::InstallPhase::from(&progress.phase).into(),
            percent: progress.percent.into(),
            error: match &progress.phase {
                Phase::Failed(cause) => cause.clone(),
                _ => String::new(),
            },
            start_time: None,
        }
    }
}

/// The longest `google.protobuf.Duration`: 10,000 years. JSON has no form for a longer one.
pub const MAX_SECONDS: i64 = 315_576_000_000;

/// Saturates at [`MAX_SECONDS`], which only a pod's clock can reach.
pub fn duration_to_proto(duration: Duration) -> prost_types::Duration {
    let duration = duration.min(Duration::from_secs(MAX_SECONDS as u64));
    prost_types::Duration {
        seconds: duration.as_secs() as i64,
        nanos: duration.subsec_nanos() as i32,
    }
}

/// An API enum's value as people read it: `EventKind::LeftOut` is "left out".
pub fn enum_words(value: impl std::fmt::Debug) -> String {
    kebab_case(&format!("{value:?}")).replace('-', " ")
}

impl v1::Event {
    /// Whether the event matches the `text` filter of ListEvents. `wanted` must be in lower case.
    pub fn has_text(&self, wanted: &str) -> bool {
        let line = || format!("{} {}", enum_words(self.kind()), self.text);
        wanted.is_empty() || line().to_lowercase().contains(wanted)
    }
}

/// Returns the position in its server's journal that a cursor ends with, or 0 if it has none.
pub fn position_of(cursor: &str) -> u64 {
    let (_, position) = cursor.rsplit_once('-').unwrap_or_default();
    position.parse().unwrap_or(0)
}
