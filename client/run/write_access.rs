//! Limits where a scenario's lines may write files, since a scenario may come from someone else.

use std::path::{Component, Path, PathBuf};

/// The folders in which a scenario may write: its own, and the working directory.
#[derive(Default)]
pub struct WriteAccess {
    /// These paths are canonical, so they contain no links.
    folders: Vec<PathBuf>,
}

impl WriteAccess {
    pub fn for_scenario(file: Option<&Path>) -> Self {
        // A pipe, such as /dev/stdin, has no folder of its own.
        let real_file = file.and_then(|file| file.canonicalize().ok());
        let own_folder = real_file.filter(|file| file.is_file()).and_then(|file| {
            let folder = file.parent()?;
            Some(folder.to_owned())
        });
        let present_folder = Path::new(".").canonicalize().ok();
        Self {
            folders: own_folder.into_iter().chain(present_folder).collect(),
        }
    }

    /// Whether the path leads below one of the folders, once its links are followed.
    pub fn allows(&self, path: &Path) -> bool {
        let Some(existing) = real_existing_part(path) else {
            return false;
        };
        self.folders
            .iter()
            .any(|folder| existing.starts_with(folder))
    }
}

/// Returns the longest prefix of the path that exists, with its links resolved. Returns `None` if
/// the rest could lead elsewhere, as through `..` or a dangling link.
fn real_existing_part(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
    let mut rest = path.strip_prefix(existing).ok()?.components();
    if !rest.all(|part| matches!(part, Component::Normal(_))) {
        return None;
    }
    existing.canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_paths_that_stay_below_the_scenario_are_allowed() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("scenarios");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("s.toml"), "").unwrap();
        let access = WriteAccess::for_scenario(Some(&folder.join("s.toml")));

        assert!(access.allows(&folder.join("new/roster.json")));
        assert!(access.allows(Path::new("roster.json")));
        assert!(!access.allows(&folder.join("../roster.json")));
        assert!(!access.allows(&folder.join("new/../../roster.json")));
        #[cfg(unix)]
        {
            use std::os::unix::fs::symlink;
            symlink(top.path(), folder.join("up")).unwrap();
            symlink(top.path().join("missing"), folder.join("dangling")).unwrap();
            assert!(!access.allows(&folder.join("up/roster.json")));
            assert!(!access.allows(&folder.join("dangling")));
        }
    }
}
