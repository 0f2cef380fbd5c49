//! The missions of a trace.

use super::judging::TraceJudge;
use crate::api::v1::{self, trace_gap::Kind};
use crate::trace::{Archive, ReadError};

pub struct TraceMissions {
    /// In a lab's trace, each pod is its number on the server that `server` names.
    pub missions: Vec<v1::Mission>,
    /// The missions that the servers had dropped, if there were any.
    pub dropped: Option<v1::DroppedMissions>,
    /// The list may lack missions that `dropped` does not count: a server gave no trace, or the
    /// missions were worked out from events, of which some are gone.
    pub has_gaps: bool,
}

/// Reads the missions that a trace lists. One of format 1 lists none, so its events are judged.
pub fn missions(archive: Archive) -> Result<TraceMissions, ReadError> {
    let lacks_server = archive.servers.iter().any(|it| !it.problem.is_empty());
    if archive.has_missions() {
        return Ok(TraceMissions {
            missions: archive.missions()?,
            dropped: archive.manifest.dropped_missions,
            has_gaps: lacks_server,
        });
    }
    let mut judge = TraceJudge::new(&archive);
    archive.for_each_event(|event| judge.note_event(event))?;
    let judged = judge.finish(&archive);
    let mut gaps = archive.manifest.gaps.iter();
    let lacks_events = gaps.any(|gap| gap.kind() == Kind::Events);
    Ok(TraceMissions {
        missions: judged.missions,
        dropped: judged.dropped,
        has_gaps: lacks_server || lacks_events,
    })
}
