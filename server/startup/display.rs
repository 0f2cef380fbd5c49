//! `--open`: the display in the browser, of this server or of the one that already runs.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::flags::Flags;
use super::folder::FolderInUse;
use crate::api::local::LocalServer;

/// A server that was started a moment ago holds its folder before it is listed.
const LISTING_DEADLINE: Duration = Duration::from_secs(3);
const LISTING_POLL: Duration = Duration::from_millis(20);

/// Opens `url` in the browser. Anyone can see it in the process list, so it never has the token.
pub fn open(url: &str) -> anyhow::Result<()> {
    open::that_detached(url).map_err(|error| anyhow::anyhow!("cannot open a browser: {error}"))
}

/// Handles `--open` when another server has the data folder, as after a second double click, by
/// opening that server's display. In every other case it returns `refusal`, the error that kept
/// this server from getting the folder.
pub async fn open_running_server(flags: &Flags, refusal: anyhow::Error) -> anyhow::Result<()> {
    // A program that waits for a ready file must learn that none will come.
    if flags.open != Some(true) || flags.ready_file.is_some() {
        return Err(refusal);
    }
    let Some(FolderInUse(folder)) = refusal.downcast_ref() else {
        return Err(refusal);
    };
    let Ok(server) = tokio::time::timeout(LISTING_DEADLINE, server_using(folder)).await else {
        return Err(refusal);
    };
    let url = server.url();
    if let Err(error) = open(&url) {
        return Err(refusal.context(format!("{error}; the running server's display is {url}")));
    }
    let message = format!(
        "a vpod-server already uses the data folder {}, so its display is opened: {url}. It keeps \
         the settings that it started with; stop it to change them",
        folder.display()
    );
    if flags.log_file.is_some() {
        tracing::info!("{message}");
    }
    let _ = writeln!(std::io::stdout(), "vpod-server: {message}");
    Ok(())
}

async fn server_using(folder: &Path) -> LocalServer {
    let wanted = folder.canonicalize().ok();
    let uses_it = |server: &LocalServer| {
        let its_folder = Path::new(&server.data_dir).canonicalize();
        its_folder.is_ok_and(|its_folder| Some(its_folder) == wanted)
    };
    loop {
        if let Some(server) = LocalServer::running().into_iter().flatten().find(uses_it) {
            return server;
        }
        tokio::time::sleep(LISTING_POLL).await;
    }
}
