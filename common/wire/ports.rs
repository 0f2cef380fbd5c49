//! The standard ports, which are the only ones that the real console uses.

/// TCP, on the pod: game control.
pub const MUNGA: u16 = 1501;
/// TCP, on the pod: the launcher's RPC.
pub const LAUNCHER: u16 = 53290;
/// UDP, on the console: beacons of unprovisioned pods.
pub const BEACON: u16 = 53291;
/// UDP and TCP, on the pod: the console's reply, and the key exchange.
pub const PROVISIONING: u16 = 53292;
