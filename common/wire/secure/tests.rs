use std::io;

use futures_util::FutureExt;
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::wire::testing::{assert_mentions, bytes, dialect, seeded};

const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const PING: &[u8] = br#"{"Method":"Ping","Args":[1]}"#;
/// A console's IV, proof and `PING`, as two other AES libraries encrypt them.
const CONSOLE: &str = "a0a1a2a3a4a5a6a7a8a9aaabacadaeaf 9fd04fbb \
    6ab87c0d7469a5e07f63838415e7c09e2408670a18498938e6d2fc0f2fd5ce42";

/// Gives its bytes a few at a time, and keeps what it is sent.
struct Script {
    incoming: io::Cursor<Vec<u8>>,
    step: usize,
    sent: Vec<u8>,
}

impl Script {
    fn new(incoming: &[u8], step: usize) -> Self {
        Self {
            incoming: io::Cursor::new(incoming.to_vec()),
            step,
            sent: Vec::new(),
        }
    }
}

impl Transport for &mut Script {
    async fn receive(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let max = buf.len().min(self.step);
        io::Read::read(&mut self.incoming, &mut buf[..max])
    }

    async fn send(&mut self, data: &[u8]) -> io::Result<()> {
        self.sent.extend(data);
        Ok(())
    }
}

fn key() -> [u8; 32] {
    bytes(KEY).try_into().unwrap()
}

fn run<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

#[test]
fn a_known_console_stream_is_read_in_any_steps() {
    let format = dialect("").secure;
    for step in 1..60 {
        let mut script = Script::new(&bytes(CONSOLE), step);
        let mut pod = run(SecureStream::accept(&mut script, &key(), &format)).unwrap();
        assert_eq!(run(pod.read_frame(100)).unwrap().unwrap(), PING);
        assert_eq!(run(pod.read_frame(100)).unwrap(), None);
    }
}

#[test]
fn a_console_reads_what_a_pod_writes() {
    let format = dialect("secure = { length-width = 2, byte-order = 'big' }").secure;
    assert_eq!(format.frame(b"a").unwrap(), b"\0\x01a");
    assert_mentions(
        format.frame(&[0; 65536]).unwrap_err(),
        &["secure.length-width"],
    );
    let mut to_pod = Script::new(&bytes(CONSOLE), 64);
    let mut pod = run(SecureStream::accept(&mut to_pod, &key(), &format)).unwrap();
    run(pod.write_frame(&[7; 9000])).unwrap();
    let mut to_console = Script::new(&to_pod.sent, 1000);
    let mut console = run(SecureStream::connect(&mut to_console, &key(), &format)).unwrap();
    assert_eq!(run(console.read_frame(9000)).unwrap().unwrap(), [7; 9000]);
}

#[test]
fn a_wrong_key_gets_the_iv_and_nothing_more() {
    let format = dialect("").secure;
    let mut to_pod = Script::new(&bytes(CONSOLE), 64);
    let error = run(SecureStream::accept(&mut to_pod, &[0; 32], &format))
        .err()
        .unwrap();
    assert_mentions(error, &["the key or passphrase is wrong", "secure.proof"]);
    assert_eq!(to_pod.sent.len(), IV_LENGTH);
    let mut to_console = Script::new(&to_pod.sent, 64);
    let error = run(SecureStream::connect(&mut to_console, &key(), &format))
        .err()
        .unwrap();
    assert!(error.suggests_wrong_key(), "{error}");
}

#[test]
fn a_frame_that_is_cut_or_too_long_is_an_error() {
    let format = dialect("").secure;
    for (kept, limit, expected) in [
        (22, 99, "closed"),
        (40, 99, "closed"),
        (24, 27, "limit of 27"),
    ] {
        let mut script = Script::new(&bytes(CONSOLE)[..kept], 64);
        let mut pod = run(SecureStream::accept(&mut script, &key(), &format)).unwrap();
        assert_mentions(run(pod.read_frame(limit)).unwrap_err(), &[expected]);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_cipher_split_and_cloned_anywhere_gives_one_keystream(cuts in vec(0..50_usize, 0..8)) {
        let mut whole = vec![0; cuts.iter().sum()];
        Cipher::new(&key(), &[1; 16]).apply(&mut whole);
let mut cipher = Cipher::new(&key(), &[1; 16]);
let mut pieces = Vec::new();
        for cut in cuts {
            let mut piece = vec![0; cut];
            cipher = cipher.clone();
            cipher.apply(&mut piece);
            pieces.extend(piece);
        }
        prop_assert_eq!(pieces, whole);
    }
}
