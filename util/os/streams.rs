//! Streams that stand between a child and this program's own output.

use std::fs::File;
use std::io::{self, IsTerminal};

use self::platform::{Owned, terminal_like};
pub use self::platform::{duplicate, is_same_file};

/// A new stream's reading and writing ends, which a child takes for the same kind of stream as
/// `model`: a terminal for a terminal, and otherwise a pipe. `None` if there can be no such stream.
pub fn stream_like(model: &File) -> io::Result<Option<(File, File)>> {
    if model.is_terminal() {
        return Ok(terminal_like(model).ok());
    }
    let (reader, writer) = io::pipe()?;
    let reader = File::from(Owned::from(reader));
    let writer = File::from(Owned::from(writer));
    Ok(Some((reader, writer)))
}

#[cfg(unix)]
mod platform {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{Mode, OFlags};
    use rustix::io::{FdFlags, fcntl_setfd};
    use rustix::pty::{self, OpenptFlags};
    use rustix::termios::{self, OptionalActions, OutputModes};

    pub type Owned = std::os::fd::OwnedFd;

    /// A standard stream as a file, whose writes are not buffered.
    pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
        Ok(stream.as_fd().try_clone_to_owned()?.into())
    }

    pub fn is_same_file(left: &File, right: &File) -> bool {
        let identity = |file: &File| file.metadata().ok().map(|it| (it.dev(), it.ino()));
        identity(left) == identity(right)
    }

    pub fn terminal_like(model: &File) -> io::Result<(File, File)> {
        let reader = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
        pty::grantpt(&reader)?;
        pty::unlockpt(&reader)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;

        // The real terminal turns each newline into CR LF, so this one must not.
        let mut settings = termios::tcgetattr(model)?;
        settings.output_modes.remove(OutputModes::OPOST);
        termios::tcsetattr(&writer, OptionalActions::Now, &settings)?;
        termios::tcsetwinsize(&writer, termios::tcgetwinsize(model)?)?;
        Ok((reader.into(), writer.into()))
    }
}

#[cfg(windows)]
mod platform {
    use std::fs::File;
    use std::io;
    use std::os::windows::io::AsHandle;

    pub type Owned = std::os::windows::io::OwnedHandle;

    /// A standard stream as a file, whose writes are not buffered.
    pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
        Ok(stream.as_handle().try_clone_to_owned()?.into())
    }

    /// Windows gives a pipe no number by which to know it again, so all streams count as different.
    pub fn is_same_file(_left: &File, _right: &File) -> bool {
        false
    }

    /// A program that moves the console's cursor fails on anything but the console itself.
    pub fn terminal_like(_model: &File) -> io::Result<(File, File)> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
