//! TCP reassembly: segments are lost, repeated, cut anew and reordered, and their numbers wrap.
#![no_main]

use arbitrary::Arbitrary;
use vpod::client::capture::Position;
use vpod::client::capture::finding::Side;
use vpod::client::capture::tcp::{Content, Delivery, Reassembler, Segment};

/// The bytes of each side's stream. Each byte is its own offset.
const LENGTH: usize = 256;

#[derive(Debug, Arbitrary)]
struct Input {
    origins: [u32; 2],
    /// The most bytes that may wait.
    patience: Option<u16>,
    packets: Vec<Packet>,
}

#[derive(Debug, Arbitrary)]
struct Packet {
    from_pod: bool,
    start: u8,
    size: u8,
    acknowledged: u8,
    /// A sequence number, SYN, FIN and RST that no real stream would have.
    nonsense: Option<(u32, [bool; 3])>,
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let stream: Vec<u8> = (0..=u8::MAX).collect();
    let (mut tcp, mut out) = (Reassembler::default(), Vec::new());
    for (side, origin) in Side::BOTH.into_iter().zip(input.origins) {
        let syn = Segment {
            sequence: origin.wrapping_sub(1),
            syn: true,
            ..Segment::default()
        };
        tcp.push(Position::default(), side, syn, &mut out);
    }
    let mut captured = [[None; LENGTH]; 2];
    for (number, packet) in (1..).zip(&input.packets) {
        let side = usize::from(packet.from_pod);
        let at = |side: usize, offset: u8| input.origins[side].wrapping_add(offset.into());
        let start = usize::from(packet.start);
        let end = LENGTH.min(start + usize::from(packet.size));
        let real = (at(side, packet.start), [false, end == LENGTH, false]);
        let (sequence, [syn, fin, reset]) = packet.nonsense.unwrap_or(real);
        let segment = Segment {
            sequence,
            acknowledges: Some(at(1 - side, packet.acknowledged)),
            syn,
            fin,
            reset,
            data: &stream[start..end],
        };
        let position = Position {
            packet: number,
            ..Position::default()
        };
        tcp.push(position, Side::BOTH[side], segment, &mut out);
        for &byte in segment.data {
            captured[side][usize::from(byte)] = Some(byte);
        }
        if let Some(patience) = input.patience {
            tcp.skip_gaps_over_limit(patience.into(), &mut out);
            assert!(tcp.waiting_bytes() <= patience.into());
        }
    }
    tcp.finish(&mut out);
    assert_eq!(tcp.waiting_bytes(), 0);

    let is_real = input.packets.iter().all(|it| it.nonsense.is_none());
    for (side, captured) in Side::BOTH.into_iter().zip(captured) {
        let delivered = placed(&out, side);
        if is_real {
            let mut seen = [None; LENGTH];
            for (offset, byte) in delivered {
                assert_eq!(captured[offset as usize], Some(byte));
                seen[offset as usize] = Some(byte);
            }
            // Only giving up may lose a byte that was captured.
            assert!(input.patience.is_some() || seen == captured);
        }
    }
});

/// Each byte that a side delivered, with its offset. Bytes and holes must follow without a gap.
fn placed(out: &[Delivery], side: Side) -> Vec<(u64, u8)> {
    let (mut bytes, mut next) = (Vec::new(), 0);
    for delivery in out.iter().filter(|it| it.sender == side) {
        let count = match &delivery.content {
            Content::Bytes(data) => {
                bytes.extend((next..).zip(data.iter().copied()));
                data.len() as u64
            }
            Content::Missing { offset, count } => {
                assert_eq!(*offset, next);
                *count
            }
            Content::Earlier { .. } => panic!("bytes before the SYN"),
        };
        assert!(count > 0);
        next += count;
    }
    bytes
}
