//! Conversions between the API's types and those of `wire`.

use std::time::{Duration, SystemTime};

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

/// Splits a cursor into its server's boot id, and its position in that server's journal.
pub fn split_cursor(cursor: &str) -> Option<(&str, u64)> {
    let (boot, position) = cursor.split_once('-')?;
    Some((boot, position.parse().ok()?))
}

/// Returns the most items that a page has. A request that gives no size gets the largest page.
pub fn page_size(asked: i32) -> usize {
    const MAX_PAGE_SIZE: usize = 1000;
    match usize::try_from(asked) {
        Ok(size @ 1..) => size.min(MAX_PAGE_SIZE),
        _ => MAX_PAGE_SIZE,
    }
}

/// Returns a cursor's position, or 0 if it has none.
pub fn position_of(cursor: &str) -> u64 {
    split_cursor(cursor).map_or(0, |(_, position)| position)
}

/// Moves a time forward by these seconds, or back if they are negative.
pub fn shifted(time: SystemTime, seconds: f64) -> Option<SystemTime> {
    let size = Duration::try_from_secs_f64(seconds.abs()).ok()?;
    if seconds > 0.0 {
        time.checked_add(size)
    } else {
        time.checked_sub(size)
    }
}

impl v1::TraceServer {
    /// How many seconds the server's clock was ahead of the one that saved the trace.
    pub fn clock_offset_seconds(&self) -> f64 {
        let offset = self.clock_offset.unwrap_or_default();
        offset.seconds as f64 + f64::from(offset.nanos) / 1e9
    }
}
