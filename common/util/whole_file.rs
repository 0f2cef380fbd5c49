//! Writes a file whole or not at all, so that a full disk or a crash leaves the old one as it was.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::os::private_file;
use super::retry;

/// The start of the name that a file has until it is complete.
const DRAFT_PREFIX: &str = ".vpod-draft-";

/// Writes the file whole or not at all. An existing file keeps its permissions, and a link to it
/// stays a link.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let real_path = match fs::canonicalize(path) {
        Ok(real_path) if real_path.is_file() => real_path,
        Err(_) if fs::symlink_metadata(path).is_err() => {
            let draft = create_draft(folder_of(path))?;
            return write_and_rename(draft, bytes, path);
        }
        // A pipe, a device or a link to nothing has no contents to lose, and must not be replaced.
        _ => return fs::write(path, bytes),
    };
    // Opening the file checks that it is writable, since a rename would replace even a read-only
    // file.
    let old = retry::open_for_writing(&real_path)?.metadata()?;

    let draft = create_draft(folder_of(&real_path))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file to another user, and only a member to another group.
        let _ = fchown(draft.as_file(), None, Some(old.gid()));
        let _ = fchown(draft.as_file(), Some(old.uid()), None);
    }
    draft.as_file().set_permissions(old.permissions())?;
    write_and_rename(draft, bytes, &real_path)
}

/// Like `write`, but no other user can read the new file, whatever the old one allowed.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = private_file(DRAFT_PREFIX, folder_of(path))?;
    write_and_rename(draft, bytes, path)
}

fn write_and_rename(mut draft: NamedTempFile, bytes: &[u8], path: &Path) -> io::Result<()> {
    // The draft's own `write_all` would put its random name into the error.
    draft.as_file_mut().write_all(bytes)?;
    if path.exists() {
        // Some file systems report a full disk only on a sync, which must show before the old file
        // is replaced.
        draft.as_file().sync_data()?;
    }
    replace_with(draft, path)
}

/// Moves a temporary file to `path`. It uses `rename`, because on Windows `persist` cannot replace
/// a file that another program has open.
pub fn replace_with(file: NamedTempFile, path: &Path) -> io::Result<()> {
    let (_, temporary) = file.keep()?;
    retry::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// Makes a draft with the permissions of an ordinary new file. A temporary file would be private by
/// default.
fn create_draft(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(DRAFT_PREFIX);
    builder.make_in(folder, |path| File::create_new(path))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_and_no_draft_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("trace.zip");
        write(&path, b"old").unwrap();
        write(&path, b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_write_waits_while_the_old_file_or_the_draft_is_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ready.json");
        write(&path, b"old").unwrap();
        for name in ["ready.json", DRAFT_PREFIX] {
            let replace = || write(&path, name.as_bytes()).unwrap();
            assert_eq!(retry::scanner::holding(name, 5, replace), 5);
            assert_eq!(fs::read_to_string(&path).unwrap(), name);
        }

        let give_up = || drop(write(&path, b"lost").unwrap_err());
        assert_eq!(retry::scanner::holding(DRAFT_PREFIX, 3600, give_up), 30);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_stays_a_link_and_its_file_keeps_its_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let link = folder.path().join("link");
        fs::write(&file, b"old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&file, &link).unwrap();

        write(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
