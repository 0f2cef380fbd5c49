//! Parses the comment on a field of `fault.proto`.

use prost_reflect::FieldDescriptor;

/// The part of a field's comment that has not been parsed yet, joined into one line.
pub struct Comment(String);

impl Comment {
    pub fn of(field: &FieldDescriptor) -> Self {
        let file = field.parent_file();
        let source = file.file_descriptor_proto().source_code_info.as_ref();
        let mut locations = source.into_iter().flat_map(|source| &source.location);
        let location = locations.find(|location| location.path == field.path());
        let text = location.map_or("", |location| location.leading_comments());
        Self(Vec::from_iter(text.split_whitespace()).join(" "))
    }

    /// Removes a sentence, and returns whether it was there.
    pub fn take(&mut self, sentence: &str) -> bool {
        let was_there = self.0.contains(sentence);
        self.0 = self.0.replace(sentence, "");
        was_there
    }

    /// Removes the last sentence if it begins with `opening`, and returns the rest of that sentence.
    pub fn take_last(&mut self, opening: &str) -> Option<String> {
        let (before, rest) = self.0.split_once(opening)?;
        let rest = rest.trim().trim_end_matches('.').to_owned();
        self.0 = before.to_owned();
        Some(rest)
    }

    /// As `take_last`, for a sentence whose rest is in backticks.
    pub fn take_code(&mut self, opening: &str) -> Option<String> {
        let code = self.take_last(opening)?;
        Some(code.trim_matches('`').to_owned())
    }

    /// Returns the rest of the comment, which no call has taken, without its last full stop.
    pub fn into_help(self) -> String {
        self.0.trim().trim_end_matches('.').to_owned()
    }
}
