//! What the fuzz targets share.

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use vpod::wire::dialect::Dialect;

static DIALECTS: LazyLock<[Dialect; 2]> = LazyLock::new(|| {
    let other = Dialect::parse(include_bytes!("../suite/dialect/other.toml"));
    [Dialect::builtin(), other.unwrap()]
});

/// The built-in dialect, or one in which every setting differs.
pub fn dialect(other: bool) -> &'static Dialect {
    &DIALECTS[usize::from(other)]
}

/// Changes to what an encoder wrote, so that bad input starts past the magic numbers.
#[derive(Debug, Arbitrary)]
pub struct Damage {
    flips: Vec<(u16, u8)>,
    keep: Option<u16>,
}

impl Damage {
    pub fn apply(&self, sound: &[u8]) -> Vec<u8> {
        let mut bytes = sound.to_vec();
        for &(at, bits) in &self.flips {
            if let Some(byte) = bytes.get_mut(usize::from(at) % sound.len().max(1)) {
                *byte ^= bits;
            }
        }
        bytes.truncate(self.keep.map_or(usize::MAX, usize::from));
        bytes
    }
}

/// How many bytes each read gives. With none listed, the first gives all.
#[derive(Debug, Default, Arbitrary)]
pub struct Cuts(Vec<u8>);

impl Cuts {
    pub fn sizes(&self) -> impl Iterator<Item = usize> + Send {
        let listed = self.0.iter().map(|&size| usize::from(size) + 1);
        listed.cycle().chain(std::iter::repeat(usize::MAX))
    }
}

/// Text from characters and from the words that a parser looks for.
#[derive(Debug, Arbitrary)]
pub struct Text(Vec<Result<u8, char>>);

impl Text {
    pub fn spell(&self, words: &[&str]) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            match *piece {
                Ok(word) => text.push_str(words[usize::from(word) % words.len()]),
                Err(character) => text.push(character),
            }
        }
        text
    }
}

/// Runs `work`, which may never hold more than `most` bytes of heap.
#[track_caller]
pub fn within_memory<T>(most: usize, work: impl FnOnce() -> T) -> T {
    let mut result = None;
    let peak = allocation_counter::measure(|| result = Some(work())).bytes_max;
    assert!(peak <= most as u64, "it held {peak} bytes, of {most}");
    result.unwrap()
}

/// An error may quote a peer, but neither at length nor so that a terminal obeys it.
#[track_caller]
pub fn assert_safe_to_show(error: impl ToString) {
    let text = error.to_string();
    assert!(text.len() < 8192, "{text}");
    assert_eq!(vpod::util::text::printable(&text), text);
}
