//! Reading a file that the user named, with an error that says what it is for.

use std::io;
use std::path::{Path, PathBuf};

use super::files;

#[derive(Debug, thiserror::Error)]
#[error("cannot read the {0} {1}: {2}")]
pub struct ReadError(&'static str, PathBuf, io::Error);

/// `role` is what the file is for, such as "token file".
pub fn read(role: &'static str, path: &Path) -> Result<Vec<u8>, ReadError> {
    files::read(path, files::MAX_MIB).map_err(|error| ReadError(role, path.to_owned(), error))
}
