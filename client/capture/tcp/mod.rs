//! Puts one TCP connection's bytes back in order.
//!
//! A segment is delivered once the bytes before it have been, and also those that it acknowledges,
//! so that a reply never comes before its request. A stream whose opening was not captured starts
//! at the earliest of its bytes that are seen before the peer acknowledges any, or `fix_starts`.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::file::Position;
use super::finding::Side;

/// The memory, in bytes, that a waiting segment is assumed to use besides its data.
const SEGMENT_OVERHEAD: usize = 128;

#[derive(Debug, Clone, Copy, Default)]
pub struct Segment<'a> {
    pub sequence: u32,
    pub acknowledges: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub reset: bool,
    pub data: &'a [u8],
}

#[derive(Debug, PartialEq, Eq)]
pub struct Delivery {
    pub position: Position,
    pub sender: Side,
    pub content: Content,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Bytes(Vec<u8>),
    Missing {
        offset: u64,
        count: u64,
    },
    /// Bytes that belong before offset 0, but were captured after delivery had begun.
    Earlier {
        count: u64,
    },
}

#[derive(Default)]
pub struct Reassembler {
    halves: [HalfStream; 2],
    waiting_bytes: usize,
}

/// One direction of a connection.
#[derive(Default)]
struct HalfStream {
    /// The sequence number of offset 0.
    origin: Option<u32>,
    start: OriginSource,
    /// The offset of the next byte to deliver.
    next: u64,
    /// The furthest offset that the sender is known to have reached, and when.
    reached: (u64, Position),
    waiting: BTreeMap<u64, WaitingSegment>,
    finished: bool,
}

/// How the sequence number of a stream's first byte was determined.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum OriginSource {
    /// Nothing is delivered yet, so earlier bytes can still move the origin.
    #[default]
    Open,
    /// The origin was fixed with no SYN. The number counts the earlier bytes that came afterwards.
    Assumed(u64),
    Syn,
}

struct WaitingSegment {
    position: Position,
    acknowledges: Option<u32>,
    fin: bool,
    data: Vec<u8>,
}

impl HalfStream {
    /// Converts a sequence number to a stream offset. Sequence numbers wrap, so this picks the
    /// offset nearest to `next`.
    fn offset(&self, sequence: u32) -> Option<i64> {
        let origin = self.origin?;
        let expected = origin.wrapping_add(self.next as u32);
        Some(self.next as i64 + i64::from(sequence.wrapping_sub(expected) as i32))
    }

    /// Moves the origin back to `sequence` if that is still possible. Returns how many bytes come
    /// too late to be included.
    fn begin_at(&mut self, sequence: u32, syn: bool) -> u64 {
        self.origin.get_or_insert(sequence);
        let bytes_before_origin = self.offset(sequence).unwrap_or(0).min(0).unsigned_abs();
        match &mut self.start {
            OriginSource::Open => {
                if bytes_before_origin > 0 {
                    self.origin = Some(sequence);
                    self.reached.0 += bytes_before_origin;
                    let waiting = std::mem::take(&mut self.waiting).into_iter();
                    self.waiting = waiting
                        .map(|(at, it)| (at + bytes_before_origin, it))
                        .collect();
                }
                if syn {
                    self.start = OriginSource::Syn;
                }
                0
            }
            OriginSource::Assumed(counted) => {
                let late = bytes_before_origin.saturating_sub(*counted);
                *counted += late;
                late
            }
            OriginSource::Syn => 0,
        }
    }

    fn fix_start(&mut self) {
        if self.start == OriginSource::Open {
            self.start = OriginSource::Assumed(0);
        }
    }

    fn front(&self) -> Option<(u64, &WaitingSegment)> {
        self.waiting
            .first_key_value()
            .map(|(offset, waiting)| (*offset, waiting))
    }
}

impl Reassembler {
    /// Whether an opening segment is a repeat of the one that began this connection.
    pub fn began_with(&self, syn: &Segment) -> bool {
        let origin = self.halves[Side::Console as usize].origin;
        origin == Some(syn.sequence.wrapping_add(1))
    }

    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    /// Whether both sides have closed and all bytes are delivered. A reset does not count, since
    /// bytes that were under way may follow it.
    pub fn is_over(&self) -> bool {
        self.waiting_bytes == 0 && self.halves.iter().all(|half| half.finished)
    }

    pub fn push(
        &mut self,
        position: Position,
        sender: Side,
        segment: Segment,
        out: &mut Vec<Delivery>,
    ) {
        if segment.reset {
            return;
        }
        let peer = &mut self.halves[sender.other() as usize];
        let acknowledged = segment.acknowledges.and_then(|it| peer.offset(it));
        if peer.start == OriginSource::Open && acknowledged.is_some_and(|offset| offset > 0) {
            peer.fix_start();
            self.deliver_ready(out);
        }
        let half = &mut self.halves[sender as usize];
        let sequence = segment.sequence.wrapping_add(segment.syn.into());
        if segment.syn || segment.fin || !segment.data.is_empty() {
            let count = half.begin_at(sequence, segment.syn);
            if count > 0 {
                out.push(Delivery {
                    position,
                    sender,
                    content: Content::Earlier { count },
                });
            }
        }
        let Some(start) = half.offset(sequence).filter(|_| !half.finished) else {
            return;
        };
        if start > half.reached.0 as i64 {
            half.reached = (start as u64, position);
        }
        let repeated = (half.next as i64 - start).max(0) as usize;
        let fresh = segment.data.get(repeated..);
        let Some(data) = fresh.filter(|data| segment.fin || !data.is_empty()) else {
            return;
        };
        let offset = (start + repeated as i64) as u64;
        let duplicate = half.waiting.get(&offset);
        if duplicate.is_none_or(|it| (it.data.len(), it.fin) < (data.len(), segment.fin)) {
            self.waiting_bytes -= duplicate.map_or(0, |it| it.data.len() + SEGMENT_OVERHEAD);
            self.waiting_bytes += data.len() + SEGMENT_OVERHEAD;
            let waiting = WaitingSegment {
                position,
                acknowledges: segment.acknowledges,
                fin: segment.fin,
                data: data.to_vec(),
            };
            half.waiting.insert(offset, waiting);
        }
        self.deliver_ready(out);
    }

    /// Reports the sender's next `count` bytes as missing, without waiting for them.
    pub fn report_missing_bytes(
        &mut self,
        position: Position,
        sender: Side,
        count: u64,
        out: &mut Vec<Delivery>,
    ) {
        let half = &mut self.halves[sender as usize];
        if half.waiting.is_empty() && half.start != OriginSource::Open {
            let offset = half.next;
            half.next += count;
            out.push(Delivery {
                position,
                sender,
                content: Content::Missing { offset, count },
            });
        }
    }

    /// Stops waiting for bytes from before the first ones seen.
    pub fn fix_starts(&mut self, out: &mut Vec<Delivery>) {
        let begun = self.halves.iter_mut().filter(|half| half.origin.is_some());
        begun.for_each(HalfStream::fix_start);
        self.deliver_ready(out);
    }

    /// Delivers waiting segments until at most `allowed` bytes wait, and reports the gaps before
    /// them as missing.
    pub fn skip_gaps_over_limit(&mut self, allowed: usize, out: &mut Vec<Delivery>) {
        while self.waiting_bytes > allowed {
            let blocked_by_gap = Side::BOTH
                .into_iter()
                .filter(|&side| !self.awaits_peer(side));
            let Some(side) = self
                .earliest(blocked_by_gap)
                .or_else(|| self.earliest(Side::BOTH))
            else {
                return;
            };
            self.deliver_front(side, out);
            self.deliver_ready(out);
        }
    }

    /// Delivers all that is left, at the end of the connection or of the capture.
    pub fn finish(&mut self, out: &mut Vec<Delivery>) {
        self.skip_gaps_over_limit(0, out);
        for (sender, half) in Side::BOTH.into_iter().zip(&self.halves) {
            let (reached, position) = half.reached;
            // A gap of one is not reported, because a FIN uses a sequence number and carries no
            // byte.
            if !half.finished && reached > half.next + 1 {
                let offset = half.next;
                let count = reached - half.next;
                let content = Content::Missing { offset, count };
                out.push(Delivery {
                    position,
                    sender,
                    content,
                });
            }
        }
    }

    fn deliver_ready(&mut self, out: &mut Vec<Delivery>) {
        while let Some(side) = self.earliest(Side::BOTH.into_iter().filter(|&it| self.is_ready(it)))
        {
            self.deliver_front(side, out);
        }
    }

    fn is_ready(&self, side: Side) -> bool {
        let half = &self.halves[side as usize];
        let is_next = half.front().is_some_and(|(offset, _)| offset <= half.next);
        is_next && half.start != OriginSource::Open && !self.awaits_peer(side)
    }

    fn awaits_peer(&self, side: Side) -> bool {
        let peer = &self.halves[side.other() as usize];
        let front = self.halves[side as usize].front();
        let acknowledged = front.and_then(|(_, waiting)| peer.offset(waiting.acknowledges?));
        !peer.finished && acknowledged.is_some_and(|offset| offset > peer.next as i64)
    }

    /// Of these sides, the one whose first waiting segment was captured first.
    fn earliest(&self, sides: impl IntoIterator<Item = Side>) -> Option<Side> {
        let with_packet_number = |side: Side| {
            let (_, segment) = self.halves[side as usize].front()?;
            Some((segment.position.packet, side))
        };
        let earliest = sides.into_iter().filter_map(with_packet_number).min();
        earliest.map(|(_, side)| side)
    }

    fn deliver_front(&mut self, sender: Side, out: &mut Vec<Delivery>) {
        let half = &mut self.halves[sender as usize];
        let Some((start, waiting)) = half.waiting.pop_first() else {
            return;
        };
        half.fix_start();
        if half.waiting.is_empty() {
            // `clear` frees the node that an emptied map keeps, which is larger than all the rest
            // of a connection's state.
            half.waiting.clear();
        }
        let position = waiting.position;
        let mut data = waiting.data;
        self.waiting_bytes -= data.len() + SEGMENT_OVERHEAD;
        let mut deliver = |content| {
            out.push(Delivery {
                position,
                sender,
                content,
            })
        };
        if start > half.next {
            let offset = half.next;
            let count = start - half.next;
            deliver(Content::Missing { offset, count });
            half.next = start;
        }
        data.drain(..data.len().min((half.next - start) as usize));
        half.next += data.len() as u64;
        half.finished |= waiting.fin;
        if !data.is_empty() {
            deliver(Content::Bytes(data));
        }
    }
}
