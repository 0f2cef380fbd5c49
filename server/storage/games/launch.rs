//! Turns a launch entry into a command line with real paths.

use std::path::{Path, PathBuf};

use super::arguments::{map_paths, split_arguments};
use super::names::{self, BadPath};
use super::{GamesRoot, Launch};
use crate::server::storage::disk::{self, Context, DiskError};
use crate::wire::app::App;

/// The longest command line that Windows takes.
const MAX_COMMAND_LINE: usize = 32_767;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{0} is registered but not yet installed")]
    NotInstalled(String),
    #[error("{0} {1}")]
    Refused(String, BadPath),
    #[error("the working folder {0} does not exist")]
    NoWorkingFolder(String),
    #[error("the arguments are longer than the {MAX_COMMAND_LINE} characters that Windows allows")]
    ArgumentsTooLong,
    #[error(transparent)]
    Disk(#[from] DiskError),
}

impl GamesRoot {
    pub fn resolve(&self, app: &App) -> Result<Launch, LaunchError> {
        let exe_names = self.exe_names(app)?;
        let found = self.find(&app.exe_file, &exe_names)?;
        let program = found
            .filter(|program| program.is_file())
            .ok_or_else(|| LaunchError::NotInstalled(app.display_name.clone()))?;
        let folder = app.working_directory.trim();
        let directory = if folder.is_empty() {
            program.parent().unwrap_or(self.path()).to_owned()
        } else {
            let folder_names = self.names(folder)?;
            let found = self.find(folder, &folder_names)?;
            found
                .filter(|directory| directory.is_dir())
                .ok_or_else(|| LaunchError::NoWorkingFolder(folder.to_owned()))?
        };
        if app.arguments.chars().count() > MAX_COMMAND_LINE {
            return Err(LaunchError::ArgumentsTooLong);
        }
        let arguments = split_arguments(&app.arguments).into_iter();
        Ok(Launch {
            variables: Vec::new(),
            program,
            arguments: arguments.map(|one| map_paths(&one, self.path())).collect(),
            directory,
        })
    }

    /// Returns the path components from the root to the exe. A bare file name is taken to be in the
    /// working folder.
    pub(super) fn exe_names<'a>(&self, app: &'a App) -> Result<Vec<&'a str>, LaunchError> {
        let exe = self.names(&app.exe_file)?;
        let is_bare = exe.len() == 1
            && !app.exe_file.contains(':')
            && !Path::new(&app.exe_file).is_absolute();
        if is_bare {
            let folder = self.names(&app.working_directory)?;
            Ok([folder, exe].concat())
        } else {
            Ok(exe)
        }
    }

    fn names<'a>(&self, text: &'a str) -> Result<Vec<&'a str>, LaunchError> {
        names::launch_path(text, self.path()).map_err(|bad| LaunchError::Refused(text.into(), bad))
    }

    /// The path on disk, if it exists and no link on the way leads out of the root.
    fn find(&self, text: &str, names: &[&str]) -> Result<Option<PathBuf>, LaunchError> {
        let path = names::locate(self.path(), names);
        let Some(real) = disk::if_present(path.canonicalize()).context("open", &path)? else {
            return Ok(None);
        };
        let real_root = self.path().canonicalize().context("open", self.path())?;
        if real.starts_with(real_root) {
            Ok(Some(path))
        } else {
            Err(LaunchError::Refused(text.into(), BadPath::Outside))
        }
    }
}
