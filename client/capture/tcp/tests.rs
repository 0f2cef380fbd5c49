use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Runs segments through a connection whose two streams both start at `origin`.
fn reassemble(origin: u32, segments: &[(Side, usize, usize, &[u8])]) -> Vec<(Side, Content)> {
    let mut reassembler = Reassembler::default();
    let mut out = Vec::new();
    let syn = Segment {
        sequence: origin.wrapping_sub(1),
        syn: true,
        ..Segment::default()
    };
    for side in Side::BOTH {
        reassembler.push(Position::default(), side, syn, &mut out);
    }
    for (packet, &(side, offset, acknowledged, data)) in (1..).zip(segments) {
        let segment = Segment {
            sequence: origin.wrapping_add(offset as u32),
            acknowledges: Some(origin.wrapping_add(acknowledged as u32)),
            data,
            ..Segment::default()
        };
        reassembler.push(
            Position {
                packet,
                ..Position::default()
            },
            side,
            segment,
            &mut out,
        );
    }
    reassembler.finish(&mut out);
    assert_eq!(reassembler.waiting_bytes(), 0);
    out.into_iter().map(|it| (it.sender, it.content)).collect()
}

fn bytes(text: &str) -> Content {
    Content::Bytes(text.into())
}

#[test]
fn a_reply_captured_early_still_follows_its_request() {
    let delivered = reassemble(
        7,
        &[(Side::Pod, 0, 3, b"yes"), (Side::Console, 0, 0, b"ask")],
    );
    assert_eq!(
        delivered,
        [(Side::Console, bytes("ask")), (Side::Pod, bytes("yes"))]
    );
}

#[test]
fn missing_bytes_are_placed_before_the_reply_to_them() {
    let segments: [(_, _, _, &[u8]); _] = [
        (Side::Console, 0, 0, b"ab"),
        (Side::Console, 5, 0, b"f"),
        (Side::Pod, 0, 6, b"ok"),
        (Side::Pod, 9, 6, b""),
    ];
    let expected = [
        (Side::Console, bytes("ab")),
        (
            Side::Console,
            Content::Missing {
                offset: 2,
                count: 3,
            },
        ),
        (Side::Console, bytes("f")),
        (Side::Pod, bytes("ok")),
        (
            Side::Pod,
            Content::Missing {
                offset: 2,
                count: 7,
            },
        ),
    ];
    assert_eq!(reassemble(u32::MAX - 3, &segments), expected);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1501),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_cuts_repeats_and_order_give_the_same_stream(
        before_wrap in 0..300_u32,
        cuts in Just((0..20_usize).collect::<Vec<_>>()).prop_shuffle(),
        repeats in vec((0..200_usize, 1..40_usize, 0..20_usize), 0..20),
    ) {
        let stream: Vec<u8> = (0..200).collect();
        let piece = |at: usize, size: usize| (Side::Console, at, 0, &stream[at..200.min(at + size)]);
        let mut segments: Vec<_> = cuts.iter().map(|cut| piece(cut * 10, 10)).collect();
        for (at, size, place) in repeats {
            segments.insert(place, piece(at, size));
        }
        let mut joined = Vec::new();
        for (_, content) in reassemble(u32::MAX - before_wrap, &segments) {
            let Content::Bytes(bytes) = content else { panic!("{content:?}") };
            joined.extend(bytes);
        }
        prop_assert_eq!(joined, stream);
    }
}
