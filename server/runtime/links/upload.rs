//! Reads a package from its source, and hands it to its install in plain chunks.

use super::{LinkError, Stream, TimeLimit};
use crate::model::Limits;
use crate::server::runtime::site::install::Install;
use crate::server::runtime::site::slices::run_on_install_thread;
use crate::wire::secure::Transport;

pub(super) const CHUNK_BYTES: u64 = 256 << 10;
const STALLED: &str = "the upload stalled: nothing came";

/// Where a package's bytes come from: the console's stream, or an adapter.
pub(super) trait Source {
    fn length(&mut self) -> impl Future<Output = Result<u64, LinkError>> + Send;
    /// Returns the next bytes of the package: at least 1, and at most `remaining`.
    fn chunk(&mut self, remaining: u64) -> impl Future<Output = Result<Vec<u8>, LinkError>> + Send;
}

/// Passes a whole package from `source` to `install`. After an error the source is in the middle of
/// a package, so the caller must close it.
pub(super) async fn receive_package(
    source: &mut impl Source,
    install: Install,
    limits: &Limits,
) -> Result<(), LinkError> {
    let length = read_length(source, limits).await;
    let length = length.inspect_err(|cause| install.fail(cause))?;
    let (chunks, saved) = install.receive(length);
    let mut received = 0;
    while received < length {
        let chunk = TimeLimit::upload(limits).run(STALLED, source.chunk(length - received));
        match chunk.await.flatten() {
            Ok(chunk) => {
                received += chunk.len() as u64;
                // If the install has failed, the rest is still read, so the console can ask why.
                let _ = chunks.send(Ok(chunk)).await;
            }
            Err(cause) => {
                let cause = Box::new(cause);
                let error = LinkError::PackageCut {
                    cause,
                    received,
                    length,
                };
                let _ = chunks.send(Err(error.to_string().into())).await;
                return Err(error);
            }
        }
    }
    // The next call may ask for the progress, which must then cover the whole package.
    Ok(saved.await.map_err(std::io::Error::other)?)
}

async fn read_length(source: &mut impl Source, limits: &Limits) -> Result<u64, LinkError> {
    let read = TimeLimit::upload(limits)
        .run(STALLED, source.length())
        .await;
    match read.flatten() {
        Err(cause) => Err(LinkError::NoPackageLength(Box::new(cause))),
        Ok(length) if length > limits.package.as_u64() => {
            Err(LinkError::PackageTooLarge(length, limits.package))
        }
        Ok(length) => Ok(length),
    }
}

impl Source for Stream<'_> {
    async fn length(&mut self) -> Result<u64, LinkError> {
        let shared = self.transport().instance.shared.clone();
        let codec = &shared.dialect.launcher;
        let mut prefix = vec![0; codec.package_prefix_length()];
        self.read_exact(&mut prefix).await?;
        let length = codec.decode_package_length(&prefix);
        self.transport().expect_package(length);
        Ok(length)
    }

    async fn chunk(&mut self, remaining: u64) -> Result<Vec<u8>, LinkError> {
        let mut chunk = vec![0; remaining.min(CHUNK_BYTES) as usize];
        match self.transport().receive(&mut chunk).await? {
            0 => return Err(LinkError::Closed),
            count => chunk.truncate(count),
        }
        // Decrypting here would hold up the other pods on this thread.
        let mut cipher = self.inbound_cipher().clone();
        let decrypted = run_on_install_thread(move || {
            cipher.apply(&mut chunk);
            (cipher, chunk)
        });
        let (cipher, chunk) = decrypted.await;
        *self.inbound_cipher() = cipher;
        Ok(chunk)
    }
}
