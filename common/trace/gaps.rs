//! Says what a trace lacks.

use std::collections::BTreeSet;

use super::Archive;
use crate::api::client::{LabPodId, PodIds};
use crate::api::v1::{self, trace_gap::Kind};
use crate::util::text::short_list;

pub const ALL_GAP_KINDS: [Kind; 3] = [Kind::Events, Kind::Eggs, Kind::Traffic];

impl Archive {
    /// Returns a warning for each server that gave no trace, and for each of these kinds of gap.
    pub fn gap_warnings(&self, kinds: &[Kind]) -> Vec<String> {
        let missing = self.servers.iter().filter(|it| !it.problem.is_empty());
        let missing =
            missing.map(|it| format!("the trace has nothing of {}: {}", it.name, it.problem));
        missing
            .chain(gap_warnings(&self.manifest.gaps, &self.ids, kinds))
            .collect()
    }
}

pub fn gap_warnings(gaps: &[v1::TraceGap], ids: &PodIds, kinds: &[Kind]) -> Vec<String> {
    let mut warnings = Vec::new();
    for kind in kinds {
        let gaps = Vec::from_iter(gaps.iter().filter(|gap| gap.kind() == *kind));
        if gaps.is_empty() {
            continue;
        }
        let (what, limit) = match kind {
            Kind::Eggs => ("eggs", "egg-history"),
            Kind::Traffic => ("traffic", "recording"),
            _ => ("events", "journal"),
        };
        let has_hole = gaps.iter().any(|gap| gap.start_time.is_some());
        let which = if has_hole { "some" } else { "the earliest" };
        let pods = BTreeSet::from_iter(gaps.iter().map(|gap| gap.pod));
        let whose = short_list(pods.into_iter().map(|pod| match pod {
            0 => "broadcasts".to_owned(),
            pod => format!("pod {}", ids.name(LabPodId(pod))),
        }));
        warnings.push(format!(
            "the trace lacks {which} {what} of {whose} (limits.{limit})"
        ));
    }
    warnings
}
