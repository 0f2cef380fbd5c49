//! Follows what a pod writes about itself from frame to frame: its host id, counters and timestamps.

use crate::client::capture::finding::{Problem, Verdict};
use crate::wire::munga::{Field, Holds, Layout};

/// A timestamp of fewer bytes than this wraps too soon to show which way it moved.
const ORDERED_TIMESTAMP_WIDTH: usize = 4;
const INEXPRESSIBLE: &str = "no dialect setting can write a checksum, or an echo of the request";

/// The self-describing fields seen so far on one connection.
pub struct Stamps {
    host_id: LowBits,
    frames_sent: u64,
    /// How many frames the pod sent before those counted in `frames_sent`. It is inferred from the
    /// pod's counter if the capture began late.
    uncounted: LowBits,
    timestamp: LowBits,
}

/// The low bits of a number, as many as the widest field so far has shown.
#[derive(Clone, Copy, Default)]
struct LowBits {
    value: u64,
    mask: u64,
}

impl LowBits {
    /// Records the number, and returns the earlier value if the two differ.
    fn replace(&mut self, value: u64, mask: u64) -> Option<u64> {
        let shared_bits = mask & self.mask;
        let differs = (value ^ self.value) & shared_bits != 0;
        let earlier = differs.then_some(self.value);
        if earlier.is_some() || mask > self.mask {
            *self = Self { value, mask };
        }
        earlier
    }
}

impl Stamps {
    pub fn new(from_start: bool) -> Self {
        let mask = if from_start { u64::MAX } else { 0 };
        Self {
            host_id: LowBits::default(),
            frames_sent: 0,
            uncounted: LowBits { value: 0, mask },
            timestamp: LowBits::default(),
        }
    }

    /// Takes the pod's next frame, and returns a verdict for each field that needs one.
    pub fn follow(&mut self, layout: &Layout, frame: &[u8]) -> Vec<Verdict> {
        let fields = layout.fields.iter();
        let verdicts = fields
            .filter_map(|it| self.check_field(it, frame))
            .collect();
        self.frames_sent += 1;
        verdicts
    }

    fn check_field(&mut self, field: &Field, frame: &[u8]) -> Option<Verdict> {
        let key = &field.key;
        let differs = |number: u64, reason: String| {
            let mut ours = frame.to_vec();
            field.integer.write(number, &mut ours[field.offset..]);
            Verdict::Differs(Problem {
                ours: Some(ours),
                ..Problem::new(reason)
            })
        };
        match field.holds {
            Holds::HostId | Holds::Sender => {
                let host_id = field.read(frame);
                let earlier = self.host_id.replace(host_id, field.integer.max())?;
                let reason = format!(
                    "the host id changes, and vpod-server would write the same one throughout; \
                     see {key}, and the other host-id and sender fields"
                );
                Some(differs(earlier, reason))
            }
            Holds::Counter => {
                let counted = self.frames_sent.wrapping_add(field.counts_from as u64);
                let is_unknown = self.uncounted.mask == 0;
                let uncounted = field.read(frame).wrapping_sub(counted);
                let Some(earlier) = self.uncounted.replace(uncounted, field.integer.max()) else {
                    let reason = "the connection's first frames were not read, so where its \
                        counter starts is not known";
                    return is_unknown.then(|| Verdict::Unjudged(reason.to_owned()));
                };
                let reason = match self.frames_sent {
                    0 => format!(
                        "vpod-server would start this counter elsewhere; if the pod starts it \
                         there on each connection, see counts-from in {key}"
                    ),
                    _ => format!(
                        "{key} is no counter, as it does not rise by one with each of the pod's \
                         frames; {INEXPRESSIBLE}"
                    ),
                };
                Some(differs(counted.wrapping_add(earlier), reason))
            }
            Holds::Timestamp if field.integer.width >= ORDERED_TIMESTAMP_WIDTH => {
                let value = field.read(frame);
                let mask = field.integer.max();
                let earlier = std::mem::replace(&mut self.timestamp, LowBits { value, mask });
                let went_backwards = value.wrapping_sub(earlier.value) & mask > mask / 2;
                (earlier.mask == mask && went_backwards).then(|| {
                    let reason = format!("{key} is no timestamp, as it runs back; {INEXPRESSIBLE}");
                    differs(earlier.value, reason)
                })
            }
            Holds::Padding => frame[field.range()].iter().any(|&it| it != 0).then(|| {
                Verdict::Unjudged(format!(
                    "{key} is padding, so vPOD would write zeros where the pod has other bytes"
                ))
            }),
            _ => None,
        }
    }
}
