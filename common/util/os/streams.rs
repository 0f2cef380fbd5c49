//! Standard streams and pipes as plain files, whose writes are not buffered.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::fd::{AsFd, OwnedFd as Owned};
#[cfg(windows)]
use std::os::windows::io::{AsHandle, OwnedHandle as Owned};

pub fn pipe_end_as_file(end: impl Into<Owned>) -> File {
    File::from(end.into())
}

#[cfg(unix)]
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

#[cfg(windows)]
pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

#[cfg(unix)]
pub fn is_same_file(left: &File, right: &File) -> bool {
    use std::os::unix::fs::MetadataExt;

    let identity = |file: &File| file.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(left) == identity(right)
}

/// Always returns false, because Windows gives a pipe no id by which two handles could be compared.
#[cfg(windows)]
pub fn is_same_file(_left: &File, _right: &File) -> bool {
    false
}
