//! Files and process trees on Windows.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_DELETE_ON_CLOSE,
};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use crate::util::os::Job;

const RETRY_DELAY: Duration = Duration::from_millis(5);

/// Flushes a folder where the file system and our rights allow it. Windows promises neither, and
/// NTFS journals its names anyway.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    let _ = options.open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// This is false on Windows, where only an administrator may flush a whole volume.
pub const CAN_SYNC_FILE_SYSTEM: bool = false;

pub fn sync_file_system(_folder: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Does nothing, because Windows' cache manager starts the writeback by itself.
pub fn start_writeback(_file: &File, _offset: u64) {}

pub fn create_file(path: &Path, _executable: bool) -> io::Result<File> {
    File::create_new(path)
}

#[expect(
    clippy::permissions_set_readonly_false,
    reason = "on Windows this clears an attribute and grants nothing"
)]
pub fn allow_removal(path: &Path, found: &Metadata) -> io::Result<()> {
    let mut permissions = found.permissions();
    permissions.set_readonly(false);
    fs::set_permissions(path, permissions)
}

/// Backs up a file that is about to be replaced. A running program can be moved, not overwritten.
pub fn back_up(file: &Path, backup: &Path) -> io::Result<()> {
    fs::rename(file, backup)
}

/// An exclusive lock on a folder, across threads and processes.
pub struct FolderLock {
    _unshared: File,
}

impl FolderLock {
    pub fn acquire(folder: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.write(true).create(true).share_mode(0);
        options.custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
        // While the last holder's file is being deleted, access is denied for a moment.
        let mut denials = 0..100;
        loop {
            match options.open(folder.join(".vpod-lock")) {
                Ok(file) => return Ok(Self { _unshared: file }),
                Err(e) if e.raw_os_error() == Some(ERROR_SHARING_VIOLATION.cast_signed()) => {}
                Err(e) if e.kind() == io::ErrorKind::PermissionDenied => {
                    denials.next().ok_or(e)?;
                }
                Err(e) => return Err(e),
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }
}

/// The server's handle on an app's processes: a job, which Windows kills if the server dies.
pub struct ProcessTree(Job);

impl ProcessTree {
    pub fn supervisor_command() -> io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.creation_flags(CREATE_NO_WINDOW);
        Ok(command)
    }

    /// The supervisor waits for its start byte, so no process can start outside the job.
    pub fn attach(supervisor: &tokio::process::Child) -> io::Result<Self> {
        let job = Job::killing_on_close()?;
        job.assign(supervisor)?;
        Ok(Self(job))
    }

    /// Call this after the supervisor has exited.
    pub async fn kill(self, _orphan: Option<u32>) {
        // Polls, because only a completion port signals an empty job, and it may drop messages.
        while self.0.terminate().is_ok() && self.0.active_processes().is_ok_and(|left| left > 0) {
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }
}

/// Sends `app`'s output to the supervisor's stderr.
pub fn become_supervisor(app: &mut Command) -> io::Result<()> {
    app.stdout(Stdio::from(io::stderr().as_handle().try_clone_to_owned()?));
    Ok(())
}

/// Waits until the app exits, and returns its code. The job ends the rest.
pub fn wait_for_app(mut app: Child) -> Option<i32> {
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
    app.wait().ok()?.code()
}
