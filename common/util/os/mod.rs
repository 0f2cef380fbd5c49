//! The system calls that the standard library does not wrap, for both programs. All our `unsafe`
//! is below this module.

#[cfg(windows)]
mod acl;
#[cfg(unix)]
mod children;
mod streams;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod win32;

use std::io;
use std::path::Path;

pub use streams::*;
use tempfile::NamedTempFile;
#[cfg(windows)]
pub use win32::*;
#[cfg(unix)]
pub use {children::*, unix::*};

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
