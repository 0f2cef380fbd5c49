//! Keeps a flooding peer or app from flushing its pod's history. Each class of event has a rate
//! limit of its own, and events over the limit are left out and counted in a marker.

use std::time::Instant;

use crate::api::v1::{self, EventKind, MungaMessage, event::Detail};
use crate::model::classify;
use crate::server::journal::Entry;

/// The settings of a token bucket.
#[derive(Clone, Copy, PartialEq)]
struct Rate {
    burst: f32,
    per_second: f32,
}

/// The rate for events that a correct console may cause often.
const NORMAL_RATE: Rate = Rate {
    burst: 1000.0,
    per_second: 100.0,
};
/// The rate for events that a correct console never causes, and for the output of apps.
const LOW_RATE: Rate = Rate {
    burst: 100.0,
    per_second: 10.0,
};
/// A peers event with more missing peers than this gets the low rate. Each arrival makes an event
/// on every waiting pod, which for hundreds of pilots is a flood.
const MAX_PEERS_OF_A_SESSION: usize = 8;
/// An event costs one token per this many bytes of its size, and at least one token.
const BYTES_PER_TOKEN: usize = 1024;
/// Each change of state adds this many tokens to the normal-rate buckets, because missions on a
/// driven clock make traffic faster than real time would.
const TOKENS_PER_STATE: f32 = 50.0;

#[derive(Clone, Copy, PartialEq)]
struct Class {
    kind: EventKind,
    message: MungaMessage,
    unexpected: bool,
    rate: Rate,
}

struct Bucket {
    class: Class,
    tokens: f32,
    refilled_at: Instant,
    left_out: i64,
}

#[derive(Default)]
pub(super) struct Throttle {
    buckets: Vec<Bucket>,
    /// The markers of lost input that are yet to be written, one for each kind.
    lost_input: Vec<v1::LeftOutEvent>,
}

impl Throttle {
    pub fn admits(&mut self, entry: &Entry, now: Instant) -> bool {
        let detail = &entry.detail;
        if matches!(detail, Detail::State(_)) {
            for bucket in &mut self.buckets {
                if bucket.class.rate == NORMAL_RATE {
                    bucket.tokens += TOKENS_PER_STATE;
                }
            }
        }
        let Some(class) = class_of(detail) else {
            return true;
        };
        let Rate { burst, per_second } = class.rate;
        let bucket = self.bucket(class, now);
        let elapsed = now - bucket.refilled_at;
        bucket.refilled_at = now;
        let earned = elapsed.as_secs_f32() * per_second;
        bucket.tokens = (bucket.tokens + earned).min(burst);
        if bucket.tokens < 1.0 {
            bucket.left_out += 1;
            return false;
        }
        bucket.tokens -= (entry.size / BYTES_PER_TOKEN).max(1) as f32;
        true
    }

    /// Counts an event that the model left out before it reached the throttle.
    pub fn leave_out(&mut self, kind: EventKind, now: Instant) {
        let class = Class {
            kind,
            message: MungaMessage::Unspecified,
            unexpected: false,
            rate: LOW_RATE,
        };
        self.bucket(class, now).left_out += 1;
    }

    /// Counts a connection whose input may be lost. Losses of one kind share a marker, because a
    /// console that reconnects in a loop would otherwise flood the journal.
    pub fn lose_input(&mut self, kind: EventKind, cause: String) {
        match self.lost_input.iter_mut().find(|it| it.kind() == kind) {
            Some(marker) => marker.count += 1,
            None => self.lost_input.push(v1::LeftOutEvent {
                kind: kind.into(),
                count: 1,
                cause,
                ..Default::default()
            }),
        }
    }

    fn bucket(&mut self, class: Class, now: Instant) -> &mut Bucket {
        let index = self.buckets.iter().position(|bucket| bucket.class == class);
        let index = index.unwrap_or_else(|| {
            self.buckets.reserve_exact(1);
            self.buckets.push(Bucket {
                class,
                tokens: class.rate.burst,
                refilled_at: now,
                left_out: 0,
            });
            self.buckets.len() - 1
        });
        &mut self.buckets[index]
    }

    pub fn has_gap(&self) -> bool {
        !self.lost_input.is_empty() || self.buckets.iter().any(|bucket| bucket.left_out > 0)
    }

    pub fn take_markers(&mut self) -> Vec<v1::LeftOutEvent> {
        let gaps = self.buckets.iter_mut().filter(|bucket| bucket.left_out > 0);
        let markers = gaps.map(|bucket| v1::LeftOutEvent {
            kind: bucket.class.kind.into(),
            count: std::mem::take(&mut bucket.left_out),
            message: bucket.class.message.into(),
            unexpected: bucket.class.unexpected,
            cause: String::new(),
        });
        markers.chain(self.lost_input.drain(..)).collect()
    }
}

/// Returns the event's class, or `None` for events that are never left out: changes of state, and
/// those that only the API causes.
fn class_of(detail: &Detail) -> Option<Class> {
    use v1::provisioning_event::Step::{Assigned, Rejected};
    let unexpected = classify::is_unexpected(detail);
    let rate = match detail {
        Detail::LeftOut(_) => return None,
        _ if unexpected => LOW_RATE,
        Detail::Output(_) | Detail::Notice(_) => LOW_RATE,
        Detail::Peers(peers) if peers.missing.len() > MAX_PEERS_OF_A_SESSION => LOW_RATE,
        Detail::Provisioning(event) if matches!(event.step(), Assigned | Rejected) => LOW_RATE,
        Detail::Fault(event) if event.change() == v1::fault_event::Change::Fired => NORMAL_RATE,
        Detail::Frame(_) | Detail::Report(_) | Detail::Connection(_) | Detail::Call(_) => {
            NORMAL_RATE
        }
        Detail::App(_) | Detail::Volume(_) | Detail::Install(_) => NORMAL_RATE,
        _ => return None,
    };
    Some(Class {
        kind: classify::kind(detail),
        message: match detail {
            Detail::Frame(frame) => frame.message(),
            _ => MungaMessage::Unspecified,
        },
        unexpected,
        rate,
    })
}
