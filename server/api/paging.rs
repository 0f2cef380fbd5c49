//! The sizes of pages and batches, which keep a message within what clients take by default.

use crate::model::Refusal;

pub(super) const PAGE_BYTES: usize = 1 << 20;
/// This limits one message of a watch, which stays in memory until the watcher reads it.
pub(super) const BATCH_BYTES: usize = 256 << 10;

pub(super) fn page_size(asked: i32) -> Result<usize, Refusal> {
    if asked < 0 {
        return Err(Refusal::invalid("page_size", "must not be negative"));
    }
    Ok(crate::api::page_size(asked))
}

/// Parses the page token of a list that is sorted by number, and returns the page's first number.
pub(super) fn first_number(page_token: &str) -> Result<u32, Refusal> {
    match page_token {
        "" => Ok(0),
        token => token.parse().map_err(|_| bad_token()),
    }
}

pub(super) fn bad_token() -> Refusal {
    Refusal::invalid(
        "page_token",
        "pass back the next_page_token of the page before",
    )
}

/// Returns how many messages of these sizes fit on a page. The first always fits, however large.
pub(super) fn count_that_fit(sizes: impl Iterator<Item = usize>, max: usize) -> usize {
    let mut bytes = 0;
    let fits = sizes.take(max).take_while(|size| {
        let has_room = bytes < PAGE_BYTES;
        bytes += size;
        has_room
    });
    fits.count()
}
