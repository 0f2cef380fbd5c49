//! Packages that an adapter passes on in parts, in any launcher session of their pod.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::bytes::{Excuse, Pumps};
use super::launcher::guid;
use super::session::{Session, bad_line};
use crate::api::adapter::v1::{self as contract, PackagePart};
use crate::server::runtime::links::LinkError;
use crate::server::runtime::links::upload::{CHUNK_BYTES, Source, receive_package};
use crate::server::runtime::site::install::Install;

/// A pod's number, and a job.
type Key = (u32, Uuid);

/// The installs that wait for their next part. One that is getting a part is not here.
#[derive(Clone, Default)]
pub(super) struct Uploads(Arc<Mutex<HashMap<Key, Upload>>>);

struct Upload {
    pieces: mpsc::Sender<Piece>,
    /// The package's length, and how much of it is still to come.
    sizes: Option<(u64, u64)>,
}

enum Piece {
    Length(u64),
    Chunk(Vec<u8>),
}

/// What a session has to do with packages. Dropping it fails the installs that it began.
#[derive(Default)]
pub(super) struct Installs {
    begun: JoinSet<Result<(), LinkError>>,
    /// From the first part that it sends until the last.
    uploading: Option<Excuse>,
}

impl Installs {
    /// Returns once the package of an install that this session began is refused or cut short.
    pub async fn failure(&mut self) -> LinkError {
        while let Some(ended) = self.begun.join_next().await {
            if let Ok(Err(cause)) = ended {
                return cause;
            }
        }
        pending().await
    }
}

struct Parts {
    pieces: mpsc::Receiver<Piece>,
    uploads: Uploads,
    key: Key,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.pieces.close();
        self.uploads.0.lock().remove(&self.key);
    }
}

impl Source for Parts {
    async fn length(&mut self) -> Result<u64, LinkError> {
        match self.pieces.recv().await {
            Some(Piece::Length(length)) => Ok(length),
            _ => Err(LinkError::Closed),
        }
    }

    async fn chunk(&mut self, _left: u64) -> Result<Vec<u8>, LinkError> {
        match self.pieces.recv().await {
            Some(Piece::Chunk(chunk)) => Ok(chunk),
            _ => Err(LinkError::Closed),
        }
    }
}

impl Session<'_> {
    pub(super) fn await_package(&mut self, install: Install) {
        let (key, uploads) = ((self.instance.number(), install.id), &self.adapted.uploads);
        let (pieces, received) = mpsc::channel(1);
        let sizes = None;
        uploads.0.lock().insert(key, Upload { pieces, sizes });
        let mut parts = Parts {
            pieces: received,
            uploads: uploads.clone(),
            key,
        };
        let shared = self.instance.shared.clone();
        (self.installs.begun).spawn(async move {
            receive_package(&mut parts, install, &shared.config.limits).await
        });
    }

    pub(super) async fn receive_part(
        &mut self,
        pumps: &Pumps<'_>,
        part: PackagePart,
    ) -> Result<contract::Result, LinkError> {
        let job = guid("job", &part.job).map_err(bad_line)?;
        let key = (self.instance.number(), job);
        let upload = self.adapted.uploads.0.lock().remove(&key);
        let mut upload = upload.ok_or(LinkError::NoUpload(job))?;
        let length = part.package_bytes;
        let (first_length, left) = upload.sizes.unwrap_or((length, length));
        let left = left.checked_sub(part.part_bytes);
        let Some(left) = left.filter(|_| first_length == length) else {
            let cause = format!("the parts do not add up to {first_length} bytes");
            return Err(bad_line(cause));
        };
        self.set_uploading(pumps, true);
        let is_first = upload.sizes.replace((length, left)).is_none();
        let (pieces, channel) = (&upload.pieces, &mut self.channel);
        let passing = async {
            if is_first {
                let _ = pieces.send(Piece::Length(length)).await;
            }
            let mut unread = part.part_bytes;
            while unread > 0 {
                let chunk = channel.read_raw(unread.min(CHUNK_BYTES) as usize).await;
                let chunk = chunk.map_err(|_| LinkError::Closed)?;
                unread -= chunk.len() as u64;
                if pieces.send(Piece::Chunk(chunk)).await.is_err() {
                    break;
                }
            }
            match unread {
                0 => Ok(()),
                _ => pending().await,
            }
        };
        let passed = tokio::select! {
            biased;
            passed = passing => passed,
            () = pieces.closed() => Err(LinkError::NoUpload(job)),
        };
        if passed.is_ok() && left == 0 {
            // The next call may ask for the progress, which must then cover the whole package.
            pieces.closed().await;
        }
        if let Err(cause) = passed {
            // If the install is this session's own, it knows the cause better.
            drop(upload);
            let own = super::briefly(self.installs.begun.join_next()).await;
            return Err(own.flatten().and_then(|it| it.ok()?.err()).unwrap_or(cause));
        }
        self.set_uploading(pumps, left > 0);
        let mut uploads = self.adapted.uploads.0.lock();
        if !upload.pieces.is_closed() {
            uploads.insert(key, upload);
        }
        Ok(Default::default())
    }

    /// No call waits for an upload, and the package's own time limit applies to it.
    fn set_uploading(&mut self, pumps: &Pumps, uploading: bool) {
        self.installs.uploading = uploading.then(|| pumps.excuse());
        pumps.console.set_exempt(uploading);
        pumps.relay.set_exempt(uploading);
    }
}
