//! Decides what the link faults do to a transfer. The server carries it out, in this order: latency,
//! stalls, and then the rest. A wait ends early when the fault with its id is removed.

use std::time::Duration;

use super::kind::{FaultKind, TransferFault};
use super::trigger::Trigger;
use super::{DueFault, Fault, Faults};
use crate::api::v1::{Direction, Link};

/// The bytes that go one way on one link.
pub type Path = (Link, Direction);

/// The changes that link faults make to a transfer after its delays are over.
#[derive(Debug, Default, PartialEq)]
pub struct Shaping {
    pub reset: bool,
    /// The bytes to damage.
    pub flips: Vec<usize>,
    /// If this is set, the connection closes after this many bytes have passed.
    pub close_after: Option<usize>,
    /// The fault, the size of a write, and the pause between two.
    pub slices: Option<(u32, usize, Duration)>,
    /// The fault, and its rate.
    pub bytes_per_second: Option<(u32, u32)>,
}

impl Shaping {
    /// Whether some of the bytes will not arrive as they were sent.
    pub fn loses_bytes(&self) -> bool {
        self.reset || self.close_after.is_some() || !self.flips.is_empty()
    }
}

/// The number of bytes that each close-after fault has seen on one connection.
#[derive(Default)]
pub struct ByteCounts(Vec<(u32, usize)>);

impl ByteCounts {
    /// Counts a transfer. If it reaches the limit, returns how much of it lies before that.
    fn reach(&mut self, id: u32, limit: usize, length: usize) -> Option<usize> {
        let known = self.0.iter().position(|(fault, _)| *fault == id);
        let index = known.unwrap_or_else(|| {
            self.0.push((id, 0));
            self.0.len() - 1
        });
        let before = self.0[index].1;
        self.0[index].1 = before.saturating_add(length);
        let left = limit.checked_sub(before)?;
        (left <= length && (left > 0 || before == 0)).then_some(left)
    }
}

impl Faults {
    pub fn has_link_faults(&self) -> bool {
        self.iter().any(|fault| fault.kind.link().is_some())
    }

    pub fn has_fault_on(&self, link: Link) -> bool {
        self.iter().any(|fault| fault.kind.link() == Some(link))
    }

    /// Whether any fault could touch a transfer.
    pub fn apply_to(&self, path: Path) -> bool {
        self.iter().any(|fault| on_path(fault, path).is_some())
    }

    /// The faults that delay a transfer, and by how long each does.
    pub fn latency(&mut self, path: Path) -> Vec<(u32, Duration)> {
        let fired = self.fire_all(|fault| match on_path(fault, path)? {
            TransferFault::Latency { delay, jitter } => Some((delay, jitter.unwrap_or_default())),
            _ => None,
        });
        let delay =
            |due: &DueFault<(Duration, Duration)>| due.value.0 + due.value.1.mul_f64(due.random);
        fired.iter().map(|due| (due.id, delay(due))).collect()
    }

    /// The faults that hold a transfer, and for how long. `None` is for ever.
    pub fn stalls(&mut self, path: Path) -> Vec<(u32, Option<Duration>)> {
        let fired = self.fire_all(|fault| match on_path(fault, path)? {
            TransferFault::Stall(duration) => Some(duration),
            _ => None,
        });
        fired.iter().map(|due| (due.id, due.value)).collect()
    }

    pub fn shape(&mut self, path: Path, length: usize, counts: &mut ByteCounts) -> Shaping {
        use TransferFault::*;
        counts.0.retain(|(id, _)| self.has(*id));
        let mut due = self.due(|fault| match on_path(fault, path)? {
            Latency { .. } | Stall(_) => None,
            CloseAfter(limit) => counts.reach(fault.id(), limit, length).map(CloseAfter),
            other => Some(other),
        });
        // First come those that can leave nothing for the others to act on.
        due.sort_by_key(|due| match due.value {
            Reset => (0, 0),
            CloseAfter(cut) => (1, cut),
            Bandwidth(rate) => (2, rate as usize),
            Slice { .. } => (3, !due.id as usize),
            _ => (4, 0),
        });
        let mut shaping = Shaping::default();
        for due in due {
            let passing = shaping.close_after.unwrap_or(length);
            match due.value {
                _ if shaping.reset || passing == 0 => continue,
                Reset => shaping.reset = true,
                CloseAfter(cut) if shaping.close_after.is_none() => shaping.close_after = Some(cut),
                Bandwidth(rate) if shaping.bytes_per_second.is_none() => {
                    shaping.bytes_per_second = Some((due.id, rate));
                }
                Slice { size, gap } if shaping.slices.is_none() => {
                    shaping.slices = Some((due.id, size, gap));
                }
                Corrupt(offset) => {
                    let random = (passing as f64 * due.random) as usize;
                    let index = offset.filter(|at| *at < passing).unwrap_or(random);
                    // A second flip would mend the byte.
                    if shaping.flips.contains(&index) {
                        continue;
                    }
                    shaping.flips.push(index);
                }
                _ => continue,
            }
            self.fire(due);
        }
        shaping
    }

    /// The fault that delays this close, and by how long.
    pub fn slow_close(&mut self, link: Link) -> Option<(u32, Duration)> {
        let fired = self.fire_first(|fault| match fault.kind {
            FaultKind::SlowClose(on, delay) if on == link => Some(delay),
            _ => None,
        });
        fired.map(|due| (due.id, due.value))
    }

    /// Such a fault fires once, as it closes the port: the connects that it refuses go unseen.
    pub fn closes_port(&mut self, link: Link) -> bool {
        // Windows could not bind the port again while its connections live.
        let closes = |fault: &Fault| always_refuses(fault, link) && !cfg!(windows);
        self.fire_holding(|fault| closes(fault) && fault.message.fire_count == 0);
        self.iter().any(closes)
    }

    pub fn refuses_all(&self, link: Link) -> bool {
        self.iter().any(|fault| always_refuses(fault, link))
    }

    pub fn refuses_connection(&mut self, link: Link) -> bool {
        self.fires(&FaultKind::Refuse(link))
    }
}

fn always_refuses(fault: &Fault, link: Link) -> bool {
    fault.kind == FaultKind::Refuse(link) && fault.trigger == Trigger::default()
}

fn on_path(fault: &Fault, (link, direction): Path) -> Option<TransferFault> {
    match fault.kind {
        FaultKind::Transfer(on, way, fault) if on == link => {
            (way == direction || way == Direction::Both).then_some(fault)
        }
        _ => None,
    }
}
