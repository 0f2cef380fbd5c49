use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::wire::testing::{assert_mentions, bytes, dialect, seeded};

const LIMIT: usize = 64 * 1024;

const NARROW: &str = "
[munga]
byte-order = 'big'
header-size = 6
header = [
  { offset = 0, holds = 'magic', value = 'TP' },
  { offset = 2, width = 1, holds = 'id' },
  { offset = 3, width = 1, holds = 'counter', counts-from = 1 },
  { offset = 4, width = 2, holds = 'length', counts-from = 6 },
]
chunks = { size = 4, padded = false, first-sequence = 1 }
states.aborting-mission = 'ending-mission'
[munga.messages]
state-query = { id = 1, body = [] }
state-response = { id = 2, body = [], header = [{ offset = 3, width = 1, holds = 'state' }] }
egg-file = { id = 3, body = [
  { offset = 0, width = 1, holds = 'sequence' }, { offset = 1, width = 2, holds = 'egg-length' }] }
egg-ack.id = 4
run.id = 5
stop = { id = 6, body = [] }
suspend = { id = 7, body = [{ offset = 0, width = 1, holds = 'magic', value = 1 }] }
resume = { id = 7, body = [{ offset = 0, width = 1, holds = 'magic', value = 0 }] }
abort.id = 8
";

static CODECS: LazyLock<[Codec; 2]> = LazyLock::new(|| ["", NARROW].map(|it| dialect(it).munga));

fn encoded(codec: &Codec, message: Message) -> Vec<u8> {
    let mut frame = Vec::new();
    codec.encode(&message, Stamp::default(), &mut frame);
    frame
}

fn report(state: MissionState) -> Message<'static> {
    Message::StateResponse(StateReport {
        host_id: None,
        state,
        game: None,
    })
}

#[test]
fn the_built_in_query_and_response_have_the_known_bytes() {
    let codec = &CODECS[0];
    let query = bytes("04000000 00000000 00000000 00000000 10000000 03000000 01000000 00000000");
    assert_eq!(encoded(codec, Message::StateQuery), query);
    assert_eq!(codec.decode(&query), Ok(Message::StateQuery));

    let response = Message::StateResponse(StateReport {
        host_id: Some(3),
        state: MissionState::WaitingForLaunch,
        game: Some(Game::BattleTech),
    });
    let mut frame = Vec::new();
    let stamp = Stamp {
        host_id: 3,
        ..Stamp::default()
    };
    codec.encode(&response, stamp, &mut frame);
    let header = "05000000 00000000 03000000 00000000 18000000 01000000 01000000";
    assert_eq!(
        frame,
        bytes(&format!("{header} 03000000 03000000 01000000"))
    );
    assert_eq!(codec.decode(&frame), Ok(response));
}

#[test]
fn a_narrow_big_endian_layout_has_its_own_bytes() {
    let codec = &CODECS[1];
    assert_eq!(
        encoded(codec, Message::Suspend),
        bytes("5450 07 01 0001 01")
    );
    let running = report(MissionState::RunningMission);
    assert_eq!(encoded(codec, running), bytes("5450 02 05 0000"));
    assert_eq!(codec.decode(&bytes("5450 02 05 0000")), Ok(running));
    let last = Message::EggFile(codec.chunks(b"abcde").last().unwrap());
    assert_eq!(encoded(codec, last), bytes("5450 03 01 0004 02 0005 65"));
}

#[test]
fn a_state_may_borrow_another_states_number() {
    let frame = encoded(&CODECS[1], report(MissionState::AbortingMission));
    assert_eq!(
        CODECS[1].decode(&frame),
        Ok(report(MissionState::EndingMission))
    );
}

#[test]
fn padded_chunks_need_no_length_of_their_own() {
    let codec = dialect(
        "munga.messages.egg-file.body = [{ offset = 0, width = 4, holds = 'chunk-offset' },
            { offset = 4, width = 4, holds = 'egg-length' }]",
    )
    .munga;
    for chunk in codec.chunks(&[7; 2500]).map(Message::EggFile) {
        let frame = encoded(&codec, chunk);
        assert_eq!((frame.len(), codec.decode(&frame)), (1036, Ok(chunk)));
    }
}

#[test]
fn an_egg_too_long_for_the_fields_is_refused() {
    assert_eq!(CODECS[1].check_egg(&[0; 1020]), Ok(()));
    assert_mentions(
        CODECS[1].check_egg(&[0; 1021]).unwrap_err(),
        &["can send 1020"],
    );
}

#[test]
fn extra_body_bytes_are_ignored_and_missing_ones_are_named() {
    let codec = &CODECS[0];
    let stop = Message::Stop { exit_code: 9 };
    let mut frame = encoded(codec, stop);
    frame.push(0xff);
    assert_eq!(codec.decode(&frame), Ok(stop));
    let error = codec.decode(&frame[..30]).unwrap_err();
    assert_mentions(
        error,
        &["Stop needs a body of 4", "munga.messages.stop.body"],
    );
}

#[test]
fn a_frame_that_is_not_understood_names_the_setting() {
    let cases = [
        ("5858 01 00 0000", "\"XX\", not \"TP\"; see munga.header[0]"),
        ("5450 63 00 0000", "no message has the id [99]"),
        ("5450 07 00 0001 05", "munga.messages.suspend.body[0]"),
        (
            "5450 02 63 0000",
            "no state has the number 99; see munga.states",
        ),
        ("5450 03 00 0003 00 0000", "munga.chunks.first-sequence"),
    ];
    for (frame, expected) in cases {
        assert_mentions(CODECS[1].decode(&bytes(frame)).unwrap_err(), &[expected]);
    }
}

#[test]
fn an_impossible_length_is_refused_before_its_frame_arrives() {
    for length in [0, 11, LIMIT as u32, u32::MAX] {
        let start = [&[0; 16][..], &length.to_le_bytes()].concat();
        let error = CODECS[0].frame_length(&start, LIMIT).unwrap_err();
        assert_mentions(error, &["the dialect may differ", "munga.byte-order"]);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_split_of_a_stream_decodes_alike(
        which in 0..2_usize,
        egg in vec(any::<u8>(), 0..40),
        cuts in vec(1..90_usize, 1..9),
    ) {
        let codec = &CODECS[which];
        let mut sent = vec![Message::StateQuery, Message::Run, Message::Suspend, Message::Resume];
        sent.extend(codec.chunks(&egg).map(Message::EggFile));
        sent.extend([Message::EggAck, Message::Stop { exit_code: 0 }, Message::Abort]);
        let stream: Vec<u8> = sent.iter().flat_map(|it| encoded(codec, *it)).collect();

let mut start = 0;
let mut end = 0;
let mut received = Vec::new();
        for cut in cuts.iter().cycle().take(stream.len()) {
            end = stream.len().min(end + cut);
            while let Some(length) = codec.frame_length(&stream[start..end], LIMIT).unwrap() {
                received.push(codec.decode(&stream[start..end][..length]).unwrap());
                start += length;
            }
        }
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn a_damaged_frame_is_refused_or_yields_only_its_own_bytes(
        which in 0..2_usize,
        damage in vec((0..44_usize, any::<u8>()), 0..4),
        kept in prop_oneof![0..50_usize, Just(usize::MAX)],
    ) {
        let codec = &CODECS[which];
        let chunk = Message::EggFile(codec.chunks(b"egg").next().unwrap());
        for message in [chunk, report(MissionState::RunningMission), Message::Suspend] {
            let mut frame = encoded(codec, message);
            for (at, byte) in &damage {
                let at = at % frame.len();
                frame[at] = *byte;
            }
            frame.truncate(kept);
            if let Ok(Some(length)) = codec.frame_length(&frame, LIMIT) {
                prop_assert!((codec.header_size()..=frame.len()).contains(&length));
            }
            if let Ok(Message::EggFile(chunk)) = codec.decode(&frame) {
                prop_assert!(chunk.data.len() < frame.len());
            }
        }
    }
}
