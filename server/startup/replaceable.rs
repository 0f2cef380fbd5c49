//! Keeps the server from replacing a file of the user's with one of its own.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use crate::util::{files, text};

/// Refuses a path that holds anything but an empty file, or one whose text `is_ours` accepts.
/// `role` is what the server would write there, such as "--ready-file".
pub fn check(role: &str, path: &Path, is_ours: impl Fn(&str) -> bool) -> anyhow::Result<()> {
    let name = path.display();
    let bytes = match path.symlink_metadata() {
        Ok(found) if !found.is_file() => {
            bail!("{role} {name} is a folder, a link or a device, so vPOD does not replace it")
        }
        Ok(_) => files::read(path, files::MAX_MIB),
        Err(error) => Err(error),
    };
    if let Err(error) = &bytes
        && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    {
        return Ok(());
    }
    let bytes = bytes.with_context(|| format!("cannot tell whether vPOD wrote {role} {name}"))?;
    let contents = text::decode(&bytes);
    ensure!(
        contents.trim().is_empty() || is_ours(&contents),
        "{role} {name} is a file that vPOD did not write, and the server would overwrite it"
    );
    Ok(())
}
