//! Site management on real files and processes. It takes requests, and knows none of their bytes.

pub mod calls;
pub mod install;
mod processes;
pub mod slices;
pub mod stored;

pub use processes::start_app;

use std::io;
use std::sync::Arc;

use super::Instance;
use crate::model::launcher::{Launcher, LauncherError};
use crate::model::{ConnectionId, Context, Pod};
use crate::server::storage::DiskError;
use crate::server::storage::games::{LaunchError, RemoveError};

/// Why a console's call failed. The console is told this text.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the connection is closed")]
    Disconnected,
    #[error("the app was killed as it started")]
    KilledAtStart,
    #[error(transparent)]
    Launcher(#[from] LauncherError),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Remove(#[from] RemoveError),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Spawn(#[from] io::Error),
}

/// Fails if power-off or a restore has cut the connection, because its calls must then not act.
pub fn check_connected(pod: &Pod, id: ConnectionId) -> Result<(), CallError> {
    if !pod.connections.is_open(id) {
        return Err(CallError::Disconnected);
    }
    Ok(())
}

fn with_launcher<T>(
    instance: &Arc<Instance>,
    input: impl FnOnce(&mut Launcher, &mut Context) -> T,
) -> T {
    instance.update(|it| input(&mut it.pod.launcher, &mut it.pod.context))
}
