//! Fetches the server's log, and has the server remove its secrets from texts for a report.

use super::{Client, Error};
use crate::api::v1;

/// A request and its response must each fit into gRPC's 4 MiB.
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// The most bytes that encoding one text adds to a request, besides the text itself.
const TEXT_OVERHEAD: usize = 8;

impl Client {
    /// The same texts, of any length, with `<hidden>` for each secret that this server knows.
    pub async fn redact(&self, texts: Vec<String>) -> Result<Vec<String>, Error> {
        let mut redacted = vec![String::new(); texts.len()];
        for batch in batches(&texts) {
            let request = v1::RedactTextRequest {
                texts: batch.iter().map(|piece| piece.text.to_owned()).collect(),
            };
            let response = self.call(self.about().redact_text(request)).await?;
            for (piece, text) in batch.iter().zip(response.texts) {
                redacted[piece.text_index].push_str(&text);
            }
        }
        Ok(redacted)
    }

    /// The server's recent warnings and errors, and its adapter's output. An empty cursor asks for
    /// all that it has.
    pub async fn server_log(&self, after_cursor: &str) -> Result<v1::GetServerLogResponse, Error> {
        let request = v1::GetServerLogRequest {
            after_cursor: after_cursor.to_owned(),
        };
        self.call(self.about().get_server_log(request)).await
    }
}

struct TextPiece<'a> {
    text_index: usize,
    text: &'a str,
}

/// Cuts the texts into pieces, and groups those into requests.
fn batches(texts: &[String]) -> Vec<Vec<TextPiece<'_>>> {
    let mut batches = Vec::new();
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    for (text_index, whole) in texts.iter().enumerate() {
        let mut rest = whole.as_str();
        while !rest.is_empty() {
            let (text, later) = rest.split_at(first_piece_length(rest));
            if batch_bytes + text.len() > MAX_REQUEST_BYTES {
                batches.push(std::mem::take(&mut batch));
                batch_bytes = 0;
            }
            batch.push(TextPiece { text_index, text });
            batch_bytes += text.len() + TEXT_OVERHEAD;
            rest = later;
        }
    }
    if !batch.is_empty() {
        batches.push(batch);
    }
    batches
}

/// Returns how much of `text` goes into its first piece. The piece ends after a line, or else after
/// a word, so that no secret is cut in two.
fn first_piece_length(text: &str) -> usize {
    if text.len() <= MAX_REQUEST_BYTES {
        return text.len();
    }
    let longest_piece = &text[..text.floor_char_boundary(MAX_REQUEST_BYTES)];
    let separator = longest_piece
        .rfind('\n')
        .or_else(|| longest_piece.rfind([' ', '"']));
    separator.map_or(longest_piece.len(), |index| index + 1)
}
