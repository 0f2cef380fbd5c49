//! The environment variables that tell a user's command which servers and pods to use.

use std::ffi::OsString;

pub const SERVER: &str = "VPOD_SERVER";
pub const LAB: &str = "VPOD_LAB";
pub const TOKEN_FILE: &str = "VPOD_TOKEN_FILE";
pub const CA: &str = "VPOD_CA";
pub const CLIENT_CERT: &str = "VPOD_CLIENT_CERT";
pub const CLIENT_KEY: &str = "VPOD_CLIENT_KEY";
pub const LEASE: &str = "VPOD_LEASE";
pub const DIALECT: &str = "VPOD_DIALECT";
pub const LEASED_PODS: &str = "VPOD_LEASED_PODS";
pub const LEASED_ADDRESSES: &str = "VPOD_LEASED_ADDRESSES";
/// This repeats the temporary lab file and the tokens as JSON, which any fixture can read.
pub const LEASED_SERVERS: &str = "VPOD_LEASED_SERVERS";
/// This tells a fixture that `vpodctl run` has prepared the pods, so that it does not restore them.
pub const RUN: &str = "VPOD_RUN";
/// This tells the command that presses a console's buttons which process that console is.
pub const CONSOLE_PID: &str = "VPOD_CONSOLE_PID";

/// A variable's value. An empty one counts as unset.
pub fn variable<T: From<OsString>>(name: &str) -> Option<T> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(T::from)
}

pub fn text_variable(name: &str) -> Option<String> {
    variable::<OsString>(name).map(|value| value.to_string_lossy().into_owned())
}
