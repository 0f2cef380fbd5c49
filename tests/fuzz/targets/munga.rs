//! Munga frames: messages are encoded, damaged, cut into reads, and decoded.
#![no_main]

use arbitrary::{Result, Unstructured};
use vpod::wire::mission::{Game, MessageKind, MissionState};
use vpod::wire::munga::{Codec, DecodeError, EggChunk, LengthError, Message, Stamp, StateReport};
use vpod_fuzz::{Cuts, Damage, assert_safe_to_show, dialect};

const LIMIT: usize = 2000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = check(Unstructured::new(input));
});

fn check(mut input: Unstructured) -> Result<()> {
    let codec = &dialect(input.arbitrary()?).munga;
    let (cuts, damage): (Cuts, Damage) = input.arbitrary()?;
    let (mut sent, mut stream) = (Vec::new(), Vec::new());
    for _ in 0..input.int_in_range(0..=6)? {
        let message = message(codec, &mut input)?;
        let (host_id, millis, counter) = input.arbitrary()?;
        let stamp = Stamp {
            host_id,
            millis,
            counter,
        };
        codec.encode(&message, stamp, &mut stream);
        sent.push(Ok(message));
    }
    assert_eq!(read(codec, &stream, &cuts), (sent, None));

    let stream = [&damage.apply(&stream), input.take_rest()].concat();
    let whole = read(codec, &stream, &Cuts::default());
    assert_eq!(read(codec, &stream, &cuts), whole);
    whole.1.iter().for_each(assert_safe_to_show);
    for decoded in whole.0 {
        match decoded {
            Ok(message) => {
                let mut frame = Vec::new();
                codec.encode(&message, Stamp::default(), &mut frame);
                assert_eq!(codec.decode(&frame), Ok(message));
            }
            Err(error) => assert_safe_to_show(error),
        }
    }
    Ok(())
}

/// A message whose numbers fit the fields of both dialects.
fn message<'a>(codec: &Codec, input: &mut Unstructured<'a>) -> Result<Message<'a>> {
    Ok(match input.choose(&MessageKind::ALL)? {
        MessageKind::StateQuery => Message::StateQuery,
        MessageKind::StateResponse => Message::StateResponse(StateReport {
            host_id: Some(input.int_in_range(0..=0xffff)?),
            state: codec.reported_state(*input.choose(&MissionState::ALL)?),
            game: Some(*input.choose(&Game::ALL)?),
        }),
        MessageKind::EggFile => {
            let size = input.int_in_range(0..=codec.chunking().size)?;
            Message::EggFile(EggChunk {
                index: input.int_in_range(0..=0xfffe)?,
                egg_length: input.arbitrary()?,
                data: input.bytes(size.min(input.len()))?,
            })
        }
        MessageKind::EggAck => Message::EggAck,
        MessageKind::Run => Message::Run,
        MessageKind::Stop => Message::Stop {
            exit_code: input.int_in_range(0..=0xff)?,
        },
        MessageKind::Suspend => Message::Suspend,
        MessageKind::Resume => Message::Resume,
        MessageKind::Abort => Message::Abort,
    })
}

/// Each whole frame, and the length that ended the stream, if one did.
fn read<'a>(
    codec: &Codec,
    stream: &'a [u8],
    cuts: &Cuts,
) -> (Vec<Result<Message<'a>, DecodeError>>, Option<LengthError>) {
    let (mut frames, mut start, mut arrived) = (Vec::new(), 0, 0);
    let mut sizes = cuts.sizes();
    loop {
        let buffered = &stream[start..arrived];
        match codec.frame_length(buffered, LIMIT) {
            Ok(Some(length)) => {
                assert!((codec.header_size()..=LIMIT).contains(&length));
                let decoded = codec.decode(&buffered[..length]);
                assert!(decoded.is_err() || !codec.rules_out(buffered));
                frames.push(decoded);
                start += length;
            }
            Ok(None) if arrived < stream.len() => {
                assert!(buffered.len() < LIMIT);
                arrived += sizes.next().unwrap().min(stream.len() - arrived);
            }
            end => return (frames, end.err()),
        }
    }
}
