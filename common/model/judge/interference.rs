//! What a pod's faults do to the console's side of the Munga link.

use std::time::Duration;

use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, Link};

/// Bytes that a fault has let go may take this much longer to reach the pod on a busy machine.
const DELIVERY_MARGIN: Duration = Duration::from_secs(1);

/// The faults that have fired on a pod, and that may still delay or block the console.
#[derive(Default)]
pub(super) struct Interference(Vec<FiredFault>);

struct FiredFault {
    id: u32,
    effect: LinkEffect,
    /// The uptime of its first firing, of those that followed each other with no pause.
    since: Duration,
    /// The uptime at which its effect is over, or `None` if it lasts until the fault is removed.
    until: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
enum LinkEffect {
    /// The console's bytes are late by up to this much.
    Delays(Duration),
    /// The console's bytes wait for an unknown time.
    Holds,
    /// The console's bytes are not late, but it gets no connection or no answer.
    Blocks,
}

impl Interference {
    pub fn fired(&mut self, fault: &v1::Fault, now: Duration) {
        self.0.retain(|it| it.acts_at(now));
        let Some((effect, duration)) = link_effect(fault) else {
            return;
        };
        let until = duration.map(|it| now.saturating_add(it).saturating_add(DELIVERY_MARGIN));
        match self.0.iter_mut().find(|it| it.id == fault.id) {
            Some(known) => known.until = until,
            None => self.0.push(FiredFault {
                id: fault.id,
                effect,
                since: now,
                until,
            }),
        }
    }

    pub fn removed(&mut self, id: u32, now: Duration) {
        self.0
            .retain(|it| it.id != id || it.effect != LinkEffect::Blocks);
        for fault in self.0.iter_mut().filter(|it| it.id == id) {
            let end = now + DELIVERY_MARGIN;
            fault.until = Some(fault.until.map_or(end, |until| until.min(end)));
        }
    }

    /// Returns the earliest time at which the console can have sent what arrives `now`.
    pub fn earliest_sending(&self, now: Duration) -> Duration {
        let mut earliest = now;
        let mut delay = Duration::ZERO;
        for fault in self.active(now) {
            match fault.effect {
                LinkEffect::Delays(own) => delay = delay.saturating_add(own),
                LinkEffect::Holds => earliest = earliest.min(fault.since),
                LinkEffect::Blocks => {}
            }
        }
        earliest.saturating_sub(delay)
    }

    /// Whether what arrives `now` may have waited for an unknown time.
    pub fn holds_bytes(&self, now: Duration) -> bool {
        self.active(now).any(|it| it.effect == LinkEffect::Holds)
    }

    /// Whether the console may be unable to reach the pod.
    pub fn blocks_console(&self, now: Duration) -> bool {
        self.active(now)
            .any(|it| !matches!(it.effect, LinkEffect::Delays(_)))
    }

    fn active(&self, now: Duration) -> impl Iterator<Item = &FiredFault> {
        self.0.iter().filter(move |it| it.acts_at(now))
    }
}

impl FiredFault {
    fn acts_at(&self, now: Duration) -> bool {
        self.until.is_none_or(|until| now <= until)
    }
}

fn duration_of(duration: Option<prost_types::Duration>) -> Option<Duration> {
    duration.and_then(|it| Duration::try_from(it).ok())
}

fn is_on_munga(fault: &v1::Fault) -> bool {
    matches!(fault.link(), Link::Unspecified | Link::Munga)
}

/// Returns the effect of one firing, and how long it lasts if it ends by itself.
fn link_effect(fault: &v1::Fault) -> Option<(LinkEffect, Option<Duration>)> {
    if !is_on_munga(fault) {
        return None;
    }
    let holding = if fault.direction() == Direction::FromPod {
        LinkEffect::Blocks
    } else {
        LinkEffect::Holds
    };
    let is_limited = fault.trigger.as_ref().is_some_and(|it| it.times.is_some());
    match fault.effect.as_ref()? {
        Effect::Latency(latency) => {
            let delay = duration_of(latency.delay).unwrap_or_default();
            let longest = delay.saturating_add(duration_of(latency.jitter).unwrap_or_default());
            let meets_commands = matches!(fault.direction(), Direction::ToPod | Direction::Both);
            meets_commands.then_some((LinkEffect::Delays(longest), Some(longest)))
        }
        Effect::Stall(stall) => Some((holding, duration_of(stall.duration))),
        Effect::Bandwidth(_) => Some((holding, None)),
        Effect::Refuse(_) if !is_limited => Some((LinkEffect::Blocks, None)),
        _ => None,
    }
}

/// Whether a firing can keep a console from freeing the pod, or make it give the pod up. A kind of
/// fault that is not listed here counts, so that a new one cannot cause a false accusation.
pub(super) fn hinders_console(fault: &v1::Fault) -> bool {
    let is_harmless = matches!(
        fault.effect,
        Some(
            Effect::Latency(_)
                | Effect::Slice(_)
                | Effect::SlowClose(_)
                | Effect::SlowBoot(_)
                | Effect::FailCall(_)
                | Effect::FailInstall(_)
                | Effect::StallInstall(_)
                | Effect::SlowExtract(_)
                | Effect::LoseBeacons(_)
        )
    );
    is_on_munga(fault) && !is_harmless
}

/// Whether a firing makes what the pod got, or what the console saw, differ from what was sent.
pub(super) fn damages_bytes(fault: &v1::Fault) -> bool {
    is_on_munga(fault) && matches!(fault.effect, Some(Effect::Corrupt(_)))
}
