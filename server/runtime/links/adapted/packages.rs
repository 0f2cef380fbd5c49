//! Packages that an adapter passes on in parts, in any launcher session of their pod.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::bytes::{Forwarder, TimeoutPause};
use super::messages::{bad_line, parse_guid};
use crate::api::adapter::v1::PackagePart;
use crate::server::adapter::Channel;
use crate::server::runtime::Instance;
use crate::server::runtime::links::LinkError;
use crate::server::runtime::links::upload::{CHUNK_BYTES, Source, receive_package};
use crate::server::runtime::site::install::Install;

/// Identifies an install by its pod's number and its job id.
type InstallKey = (u32, Uuid);

/// The installs that wait for their first part.
#[derive(Clone, Default)]
pub(super) struct WaitingInstalls(Arc<Mutex<HashMap<InstallKey, Install>>>);

/// The installs that one session began. Dropping this fails its upload, and those of its installs
/// that still wait for their first part.
pub(super) struct Installs {
    waiting: WaitingInstalls,
    begun: Vec<InstallKey>,
    upload: Option<Upload>,
}

/// An upload lasts from a package's first part to its last.
struct Upload {
    job: Uuid,
    length: u64,
    remaining: u64,
    chunks: mpsc::Sender<Vec<u8>>,
    task: AbortOnDropHandle<Result<(), LinkError>>,
    /// The adapter's time limit is paused, since the package has a limit of its own.
    _timeout_pause: TimeoutPause,
}

impl Upload {
    async fn end(&mut self) -> Result<(), LinkError> {
        let task = &mut self.task;
        match task.await {
            Ok(result) => result,
            Err(error) => Err(std::io::Error::other(error).into()),
        }
    }
}

/// A package whose bytes come from the adapter.
struct AdapterPackage {
    length: u64,
    chunks: mpsc::Receiver<Vec<u8>>,
}

impl Source for AdapterPackage {
    async fn length(&mut self) -> Result<u64, LinkError> {
        Ok(self.length)
    }

    async fn chunk(&mut self, _remaining: u64) -> Result<Vec<u8>, LinkError> {
        self.chunks.recv().await.ok_or(LinkError::Closed)
    }
}

impl Installs {
    pub fn new(waiting: &WaitingInstalls) -> Self {
        Self {
            waiting: waiting.clone(),
            begun: Vec::new(),
            upload: None,
        }
    }

    pub fn begin(&mut self, pod: u32, install: Install) {
        let mut waiting = self.waiting.0.lock();
        self.begun.retain(|key| waiting.contains_key(key));
        self.begun.push((pod, install.id));
        waiting.insert((pod, install.id), install);
    }

    /// Waits until the upload is refused, or stalls between two parts, and returns the error.
    pub async fn failure(&mut self) -> LinkError {
        match &mut self.upload {
            Some(upload) => upload.end().await.err().unwrap_or(LinkError::Closed),
            None => pending().await,
        }
    }

    /// Reads the bytes of one part from `channel`, and adds them to the upload.
    pub async fn receive_part(
        &mut self,
        instance: &Instance,
        channel: &mut Channel,
        forwarder: &Forwarder<'_>,
        part: PackagePart,
    ) -> Result<(), LinkError> {
        let job = parse_guid("job", &part.job).map_err(bad_line)?;
        let mut upload = match self.upload.take() {
            Some(upload) => upload,
            None => self.begin_upload(instance, forwarder, job, part.package_bytes)?,
        };
        let remaining = upload.remaining.checked_sub(part.part_bytes);
        let is_same_package = (upload.job, upload.length) == (job, part.package_bytes);
        let Some(remaining) = remaining.filter(|_| is_same_package) else {
            let cause = format!("the parts do not add up to {} bytes", upload.length);
            return Err(bad_line(cause));
        };
        while upload.remaining > remaining {
            let size = (upload.remaining - remaining).min(CHUNK_BYTES) as usize;
            let chunk = tokio::select! {
                chunk = channel.read_raw(size) => chunk?,
                () = upload.chunks.closed() => return upload.end().await,
            };
            upload.remaining -= chunk.len() as u64;
            let _ = upload.chunks.send(chunk).await;
        }
        if remaining > 0 {
            self.upload = Some(upload);
            return Ok(());
        }
        // The next call may ask for the progress, which must then cover the whole package.
        upload.end().await?;
        forwarder.set_uploading(false);
        Ok(())
    }

    fn begin_upload(
        &self,
        instance: &Instance,
        forwarder: &Forwarder,
        job: Uuid,
        length: u64,
    ) -> Result<Upload, LinkError> {
        let key = (instance.number(), job);
        let install = self.waiting.0.lock().remove(&key);
        let install = install.ok_or(LinkError::NoUpload(job))?;
        let shared = instance.shared.clone();
        let (chunks, received) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let mut package = AdapterPackage {
                length,
                chunks: received,
            };
            receive_package(&mut package, install, &shared.config.limits).await
        });
        forwarder.set_uploading(true);
        Ok(Upload {
            job,
            length,
            remaining: length,
            chunks,
            task: AbortOnDropHandle::new(task),
            _timeout_pause: forwarder.pause_timeout(),
        })
    }
}

impl Drop for Installs {
    fn drop(&mut self) {
        for key in &self.begun {
            // An install takes its pod's lock as it is dropped, so the table is unlocked first.
            let install = self.waiting.0.lock().remove(key);
            drop(install);
        }
    }
}
