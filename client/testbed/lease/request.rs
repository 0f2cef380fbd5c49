//! A job's request for a lease.

use std::sync::Arc;
use std::time::Duration;

use super::variables::text_variable;
use crate::api::client::Client;
use crate::api::v1;

pub enum WantedPods {
    /// The job wants this many pods, and takes any that are free and in no mission.
    Count(u32),
    /// The job wants exactly these pods. There is one entry for each of their servers.
    Pods(Vec<(Arc<Client>, v1::PodSelector)>),
}

pub struct Request {
    /// The name that other jobs see.
    pub holder: String,
    pub wanted: WantedPods,
    /// How long the job waits for pods that are busy.
    pub within: Duration,
    /// How long the lease lasts without a renewal.
    pub ttl: Duration,
    /// Whether the lease's end also wipes keys, apps and games.
    pub wipe: bool,
}

/// The user's name and the id of this process.
pub fn default_holder() -> String {
    let user = text_variable("USER").or_else(|| text_variable("USERNAME"));
    let user = user.as_deref().unwrap_or("vpodctl");
    format!("{user} (process {})", std::process::id())
}
