//! Helpers for both programs, which know nothing of pods.

pub mod files;
pub mod format;
pub mod groups;
pub mod inventory;
pub mod json;
pub mod named_file;
pub mod os;
pub mod retry;
pub mod scratch;
pub mod secrets;
pub mod tasks;
pub mod text;
pub mod toml_file;
pub mod whole_file;
pub mod words;
