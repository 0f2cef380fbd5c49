//! Guesses where Munga's length field is, from the sizes of packets. Most hold exactly one frame.

use std::collections::BTreeMap;

use crate::wire::munga::{Codec, Holds};
use crate::wire::setting::{ByteOrder, Integer};

const MAX_HEADER: usize = 64;
const MAX_SIZES: usize = 64;

/// Maps each packet size that was seen to the first bytes of one packet of that size.
#[derive(Default)]
pub struct Samples(BTreeMap<usize, Vec<u8>>);

impl Samples {
    pub fn add(&mut self, packet: &[u8]) {
        if self.0.len() < MAX_SIZES {
            let start = || packet[..packet.len().min(MAX_HEADER)].to_vec();
            self.0.entry(packet.len()).or_insert_with(start);
        }
    }

    /// Suggests length fields that match more of the packet sizes than the dialect's field does.
    /// The result is text for the user.
    pub fn better_length(&self, codec: &Codec) -> Option<String> {
        let current = codec.header().iter().find(|it| it.holds == Holds::Length)?;
        let current_score = self
            .count_matches(current.offset, current.integer, current.counts_from)
            .max(1);
        let mut best_score = current_score;
        let mut best_fields = Vec::new();
        for width in [4, 2, 1] {
            for order in ByteOrder::ALL.into_iter().take(width) {
                for (offset, from) in
                    (0..MAX_HEADER).flat_map(|at| (0..=MAX_HEADER).map(move |from| (at, from)))
                {
                    let integer = Integer { width, order };
                    let score = self.count_matches(offset, integer, from);
                    if score > best_score {
                        best_score = score;
                        best_fields.clear();
                    }
                    if score == best_score && score > current_score {
                        best_fields.push((offset, integer, from));
                    }
                }
            }
        }
        let fields = best_fields.iter().take(3).map(|(offset, Integer { width, order }, from)| {
            let order = if *width > 1 { format!(", {order}-endian") } else { String::new() };
            format!("{{ offset = {offset}, width = {width}, holds = \"length\", counts-from = {from} }}{order}")
        });
        let fields = fields.reduce(|list, field| format!("{list}\nor {field}"))?;
        Some(format!(
            "Going by the sizes of the packets, the length may be\n   {fields}"
        ))
    }

    /// Counts the samples whose size this length field would give correctly.
    fn count_matches(&self, offset: usize, integer: Integer, counts_from: usize) -> usize {
        let fits = |(size, start): &(&usize, &Vec<u8>)| {
            let field = start.get(offset..offset + integer.width);
            field.is_some_and(|it| {
                integer.read(it).saturating_add(counts_from as u64) == **size as u64
            })
        };
        self.0.iter().filter(fits).count()
    }
}
