//! The secure stream, with launcher requests inside it. Damage is done before the encryption,
//! which in OFB is the same as after it.
#![no_main]

use std::io;

use arbitrary::{Result, Unstructured};
use futures_util::FutureExt;
use serde_json::json;
use uuid::Uuid;
use vpod::wire::app::App;
use vpod::wire::launcher::{Codec, Reply, Request};
use vpod::wire::secure::{Cipher, Format, SecureStream, StreamError, Transport};
use vpod_fuzz::{Cuts, Damage, Text, assert_safe_to_show, dialect, within_memory};

const KEY: [u8; 32] = [7; 32];
const LIMIT: usize = 1 << 30;
const MAX_DEPTH: usize = 16;
const WORDS: [&str; 12] = [
    "[",
    "]",
    "{",
    "}",
    "\"",
    "\\",
    ":",
    ",",
    "null",
    "1e-7",
    r#"{"Method":"Ping","Args":["#,
    r#"{"op":"echo","with":{"what":"#,
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = check(Unstructured::new(input));
});

fn check(mut input: Unstructured) -> Result<()> {
    let dialect = dialect(input.arbitrary()?);
    let (format, codec) = (&dialect.secure, &dialect.launcher);
    let (cuts, damage): (Cuts, Damage) = input.arbitrary()?;
    let mut frames = Vec::new();
    for _ in 0..input.int_in_range(0..=3)? {
        let request = request(&mut input)?;
        let frame = codec.encode_request(&request);
        assert_eq!(codec.decode_request(&frame, MAX_DEPTH), Ok(request));
        frames.push(frame);
    }
    frames.push(input.arbitrary::<Text>()?.spell(&WORDS).into_bytes());
    frames.retain(|frame| frame.len() as u64 <= format.max_payload());
    let mut plain = format.proof().to_vec();
    plain.extend(frames.iter().flat_map(|it| format.frame(it).unwrap()));
    assert_eq!(read(format, &plain, &cuts), (frames, None));

    let plain = [&damage.apply(&plain), input.take_rest()].concat();
    let (frames, end) = read(format, &plain, &cuts);
    assert!(plain.starts_with(format.proof()) || frames.is_empty() && end.is_some());
    frames.iter().for_each(|frame| check_request(codec, frame));
    assert_eq!(read(format, &plain, &Cuts::default()), (frames, end));
    Ok(())
}

fn request(input: &mut Unstructured) -> Result<Request> {
    let guid = Uuid::from_bytes(input.arbitrary()?);
    let number = Some(input.arbitrary()?).filter(|it: &f64| it.is_finite());
    Ok(match input.int_in_range(0..=6)? {
        0 => Request::Ping(json!([number, input.arbitrary::<&str>()?])),
        1 => Request::InstallApp(App {
            launch_key: guid,
            display_name: input.arbitrary()?,
            exe_file: input.arbitrary()?,
            arguments: input.arbitrary()?,
            auto_restart: input.arbitrary()?,
            ..App::default()
        }),
        2 => Request::KillApp(guid, input.arbitrary()?),
        3 => Request::SetVolume(number.unwrap_or_default()),
        4 => Request::Shutdown {
            restart: input.arbitrary()?,
        },
        5 => Request::GetInstallProgress(guid),
        _ => Request::BeginInstall,
    })
}

/// What is read can be written and read again, and a ping's value comes back as it went.
fn check_request(codec: &Codec, frame: &[u8]) {
    let request = match codec.decode_request(frame, MAX_DEPTH) {
        Ok(request) => request,
        Err(error) => return assert_safe_to_show(error),
    };
    let again = codec.decode_request(&codec.encode_request(&request), MAX_DEPTH);
    assert_eq!(again.as_ref(), Ok(&request));
    if let Request::Ping(value) = &request {
        let reply = Ok(Reply::Value(value.clone()));
        let frame = codec.encode_reply(&reply);
        assert_eq!(codec.decode_reply(&request, &frame), Ok(reply));
    }
}

/// The frames that a pod reads when a console encrypts `plain`, and the error that ends them.
fn read(format: &Format, plain: &[u8], cuts: &Cuts) -> (Vec<Vec<u8>>, Option<String>) {
    let iv = [3; 16];
    let mut bytes = [&iv, plain].concat();
    Cipher::new(&KEY, &iv).apply(&mut bytes[iv.len()..]);
    let console = Console(&bytes, cuts.sizes());
    let mut frames = Vec::new();
    let reading = async {
        let mut pod = SecureStream::accept(console, &KEY, format).await?;
        while let Some(frame) = pod.read_frame(LIMIT).await? {
            frames.push(frame);
        }
        Ok::<_, StreamError>(())
    };
    let end = within_memory(16384 + 40 * plain.len(), || reading.now_or_never());
    (frames, end.unwrap().err().map(|error| error.to_string()))
}

struct Console<'a, Sizes>(&'a [u8], Sizes);

impl<Sizes: Iterator<Item = usize> + Send> Transport for Console<'_, Sizes> {
    async fn receive(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let most = self.1.next().unwrap().min(buf.len());
        io::Read::read(&mut self.0, &mut buf[..most])
    }

    async fn send(&mut self, _data: &[u8]) -> io::Result<()> {
        Ok(())
    }
}
