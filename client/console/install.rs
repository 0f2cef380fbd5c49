//! Installs a package. One connection uploads it while another polls the progress.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::launcher::LauncherConnection;
use super::tcp::Backoff;
use super::{Error, Options, Pod, Result};
use crate::wire::app::SessionKey;
use crate::wire::launcher::{Phase, Progress, Reply, Request};

const CHUNK_BYTES: usize = 256 << 10;

/// Opens a package, and returns the file and its length.
pub fn open_package(path: &Path) -> Result<(File, u64)> {
    let opened = std::fs::metadata(path).and_then(|metadata| {
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let file = File::open(path)?;
        Ok((file, metadata.len()))
    });
    opened.map_err(|error| Error::UnreadablePackage(path.to_owned(), error))
}

/// Installs the package, and returns the connection that polled its progress, for further calls.
pub async fn install<'a>(
    pod: &'a Pod,
    key: Option<&SessionKey>,
    package: &Path,
    options: Options,
    on_progress: impl Fn(&Progress),
) -> Result<LauncherConnection<'a>> {
    let mut control = LauncherConnection::open(pod, key, options.timeout).await?;
    let mut data = LauncherConnection::open(pod, key, options.timeout).await?;
    let job = match data.call(Request::BeginInstall).await? {
        Reply::Job(job) => job,
        other => return Err(Error::WrongReply(other)),
    };
    // The upload gets a longer timeout, because the polls already detect a pod that has stalled.
    data.stream.transport().timeout = options.within + options.timeout;
    let last_progress = Cell::new(Instant::now());
    let mut polling = Box::pin(poll(
        &mut control,
        job,
        options.within,
        &last_progress,
        on_progress,
    ));
    tokio::select! {
        result = &mut polling => result?,
        sent = upload(&mut data, package, &last_progress) => match sent {
            Ok(()) => (&mut polling).await?,
            // A pod that hangs up tells the cause on the other connection.
            Err(upload_error @ Error::Connection(..)) => {
                match tokio::time::timeout(options.timeout, &mut polling).await {
                    Ok(result) => result?,
                    Err(_) => return Err(upload_error),
                }
            }
            Err(error) => return Err(error),
        },
    }
    drop(polling);
    Ok(control)
}

async fn upload(
    data: &mut LauncherConnection<'_>,
    path: &Path,
    last_progress: &Cell<Instant>,
) -> Result {
    let (mut file, mut remaining) = open_package(path)?;
    let prefix = data.codec.encode_package_length(remaining);
    let mut chunk = prefix.map_err(|error| Error::Unencodable(error.to_string()))?;
    loop {
        let sent = data.stream.write_raw(&mut chunk).await;
        sent.map_err(|error| Error::Connection(data.address, error))?;
        last_progress.set(Instant::now());
        if remaining == 0 {
            return Ok(());
        }
        chunk.resize(remaining.min(CHUNK_BYTES as u64) as usize, 0);
        file.read_exact(&mut chunk)
            .map_err(|error| Error::UnreadablePackage(path.into(), error))?;
        remaining -= chunk.len() as u64;
        // On a fast link a write never blocks, so this yields to let the polling run.
        tokio::task::yield_now().await;
    }
}

/// Polls an install job until it ends. `last_progress` is when a byte last went out or the
/// percentage last rose.
async fn poll(
    control: &mut LauncherConnection<'_>,
    job: Uuid,
    within: Duration,
    last_progress: &Cell<Instant>,
    on_progress: impl Fn(&Progress),
) -> Result {
    let mut backoff = Backoff::up_to(Duration::from_millis(50));
    let mut max_percent = 0;
    loop {
        let progress = match control.call(Request::GetInstallProgress(job)).await? {
            Reply::Progress(progress) => progress,
            other => return Err(Error::WrongReply(other)),
        };
        match progress.phase {
            Phase::Complete => return Ok(()),
            Phase::Failed(cause) => return Err(Error::InstallFailed(progress.percent, cause)),
            Phase::Receiving | Phase::Extracting => on_progress(&progress),
        }
        if progress.percent > max_percent {
            max_percent = progress.percent;
            last_progress.set(Instant::now());
        } else if last_progress.get().elapsed() > within {
            return Err(Error::InstallStalled(progress.percent, within));
        }
        backoff.pause().await;
    }
}
