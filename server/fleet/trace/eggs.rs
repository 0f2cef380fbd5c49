//! Puts the eggs of a trace's pods into it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Contents, Fleet, gap};
use crate::api::v1::{self, event::Detail, trace_gap::Kind};
use crate::model::Egg;
use crate::server::journal::{PodHistory, Position};
use crate::trace::{WriteError, Writer};

struct EggArrival {
    pod: u32,
    /// The position is `None` if the egg arrived before the trace's start.
    position: Option<Position>,
    time: SystemTime,
    egg: Option<Arc<Egg>>,
}

impl Fleet {
    /// `last_eggs` has the egg that each pod holds, which is used if the journal has dropped its own
    /// copy. A pod with an egg whose bytes are gone gets a gap.
    pub(super) fn write_eggs(
        &self,
        writer: &mut Writer,
        contents: &Contents,
        mut last_eggs: HashMap<u32, Option<Arc<Egg>>>,
        gaps: &mut Vec<v1::TraceGap>,
    ) -> Result<Vec<v1::TraceEgg>, WriteError> {
        let mut arrivals = Vec::new();
        for (pod, history) in &contents.pods {
            let own = arrivals_on(*pod, history, last_eggs.remove(pod).flatten());
            if let Some(lost) = own.iter().rfind(|arrival| arrival.egg.is_none()) {
                gaps.push(gap(Kind::Eggs, *pod, lost.time));
            }
            arrivals.extend(own);
        }
        arrivals.sort_by_key(|arrival| arrival.position);

        let mut files = HashMap::new();
        let mut eggs = Vec::new();
        for arrival in &arrivals {
            let Some(egg) = &arrival.egg else {
                continue;
            };
            if !files.contains_key(&Arc::as_ptr(egg)) {
                let file = writer.egg(files.len() + 1, &egg.bytes)?;
                files.insert(Arc::as_ptr(egg), file);
            }
            let cursor = arrival.position.map(|it| self.journal().cursor(it));
            eggs.push(v1::TraceEgg {
                pod: arrival.pod,
                cursor: cursor.unwrap_or_default(),
                file: files[&Arc::as_ptr(egg)].clone(),
            });
        }
        Ok(eggs)
    }
}

/// Lists the egg that the pod had at the trace's start, and those that came later.
fn arrivals_on(pod: u32, history: &PodHistory, last_egg: Option<Arc<Egg>>) -> Vec<EggArrival> {
    let mut arrivals = Vec::new();
    let start = &history.start;
    let start_status = start.status.as_ref();
    let had_egg = start_status.is_some_and(|it| it.status().egg.is_some());
    if had_egg && start.position <= history.span.until {
        arrivals.push(EggArrival {
            pod,
            position: None,
            time: start.time,
            egg: start.egg.upgrade(),
        });
    }
    for entry in &history.entries {
        if matches!(&entry.detail, Detail::Egg(egg) if egg.summary.is_some()) {
            arrivals.push(EggArrival {
                pod,
                position: Some(entry.position),
                time: entry.time,
                egg: entry.egg.upgrade(),
            });
        }
    }

    // If a hole follows the last arrival, the pod's present egg may have come in that hole.
    let last_hole_end = history.holes.last().map_or(0, |hole| hole.end.position);
    if let Some(last) = arrivals.last_mut()
        && last.egg.is_none()
        && last.position.unwrap_or(start.position) >= last_hole_end
    {
        last.egg = last_egg;
    }
    arrivals
}
