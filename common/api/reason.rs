//! The values in the `google.rpc.ErrorInfo` of a failed call. `docs/reference/api.md` explains each.

pub const DOMAIN: &str = "vpod";

/// The metadata key that comes with `HistoryLost` and `ServerRestarted`.
pub const OLDEST_CURSOR: &str = "oldest_cursor";

/// Why the server refused a call. On the wire, `PodLeased` is `POD_LEASED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    AddressConflict,
    CannotTell,
    EggNotFound,
    ExecNotAllowed,
    ExpectationFailed,
    FaultNotFound,
    GameNotRunning,
    HistoryLost,
    InvalidField,
    LeaseNotFound,
    LimitReached,
    MissionNotFound,
    NotManaged,
    PodExists,
    PodLeased,
    PodNotFound,
    PortUnavailable,
    PoweredOff,
    SelectionNeeded,
    ServerRestarted,
    ServerStopping,
    StorageFailed,
    TokenRefused,
    WaitTimeout,
}
