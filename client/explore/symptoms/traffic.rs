//! Compares the console's silences, connections and rate with their limits.

use std::time::Duration;

use super::{Kind, Span, Symptom};
use crate::client::explore::observe::Figures;
use crate::model::health::link_name;
use crate::util::format::duration;

pub fn floods(figures: &Figures, max_rate: u32) -> Vec<Symptom> {
    let flooded = figures.iter().filter(|(_, it)| it.max_rate > max_rate);
    let symptoms = flooded.map(|(&(pod, link), figures)| {
        let details = format!(
            "the {} link of pod {pod} had {} polls and connects in one second; --max-rate is {max_rate}",
            link_name(link),
            figures.max_rate
        );
        Symptom::new(Kind::Floods(link), details)
    });
    symptoms.collect()
}

impl Span<'_> {
    pub(super) fn excess_traffic(&self) -> Vec<Symptom> {
        let limits = &self.baseline.limits;
        let mut found = floods(&self.seen.figures, limits.max_rate);
        for (&(pod, link), figures) in &self.seen.figures {
            let subject = format!("the {} link of pod {pod}", link_name(link));
            if figures.max_connection_count > limits.max_connections {
                let details = format!(
                    "{subject} had {} connections open at once; --max-connections is {}",
                    figures.max_connection_count, limits.max_connections
                );
                found.push(Symptom::new(Kind::PilesUpConnections(link), details));
            }
        }
        found
    }

    pub(super) fn neglect_of_other_pods(&self) -> Option<Symptom> {
        // A restart is a silence too, and a round with no fault has nobody to blame.
        if self.round.restart_console || self.round.injections.is_empty() {
            return None;
        }
        let habits = self.baseline.habits.as_ref()?;
        let broken = self.round.pods_with(|_| true);
        let mut others = habits.links.keys().filter(|(pod, _)| !broken.contains(pod));
        others.find_map(|&(pod, link)| {
            let silence = self.seen.figures.get(&(pod, link))?.longest_silence?;
            let silence = Duration::try_from(silence).ok()?;
            // A console that polls in turn waits once for each pod that is silent.
            let limit = self.baseline.limits.polled_within(link) * broken.len() as u32;
            let details = format!(
                "the {} link of pod {pod}, which had no fault, went unpolled for {}; --polled-within is {}",
                link_name(link),
                duration(silence),
                duration(limit)
            );
            (silence > limit).then(|| Symptom::new(Kind::NeglectsOtherPods, details))
        })
    }
}
