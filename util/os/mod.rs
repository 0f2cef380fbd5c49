//! The system calls that the standard library does not wrap, for both programs. All our `unsafe`
//! is below this module.

#[cfg(windows)]
mod acl;
#[cfg(unix)]
mod children;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod win32;

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;
#[cfg(windows)]
pub use win32::*;
#[cfg(unix)]
pub use {children::*, unix::*};

/// Replaces a file, whole or not at all, with one that no other user can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = private_file(".tmp", path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}

/// A new file in `folder` that no other user can read, whatever the folder allows. It keeps those
/// rights when it is renamed.
pub fn private_file(prefix: &str, folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix);
    #[cfg(unix)]
    let file = builder.tempfile_in(folder);
    #[cfg(windows)]
    let file = builder.make_in(folder, acl::create_private);
    file
}
