//! Helpers that the codecs' unit tests share.

use proptest::test_runner::{Config, RngSeed};

use super::dialect::Dialect;

pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1501),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn bytes(hex: &str) -> Vec<u8> {
    hex::decode(hex.replace(' ', "")).unwrap()
}

pub fn dialect(overrides: &str) -> Dialect {
    Dialect::parse(overrides.as_bytes()).unwrap()
}

#[track_caller]
pub fn assert_mentions(error: impl ToString, words: &[&str]) {
    let error = error.to_string();
    for word in words {
        assert!(error.contains(word), "no \"{word}\" in: {error}");
    }
}

pub fn utf16_with_bom(text: &str) -> Vec<u8> {
    let units = std::iter::once(0xfeff).chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}
