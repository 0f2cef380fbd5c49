//! One install, from its first byte to its result. It blocks on the disk, so it runs in slices.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::slices::spawn_in_slices;
use super::{CallError, check_connected, processes, with_launcher};
use crate::model::launcher::InstallFault;
use crate::model::{ConnectionId, Pod};
use crate::server::process::{self, BatchError};
use crate::server::runtime::jobs::{Job, JobKind};
use crate::server::runtime::{Instance, run_to_completion};
use crate::server::storage::games::{
    self, Abort, CodePage, InstallObserver, InstallOptions, Upload,
};
use crate::util::text::excerpt;
use crate::wire::launcher::{EXTRACTED_PERCENT, Phase, RECEIVED_PERCENT};

const SCRIPT: &str = "postinstall.bat";
/// At most this many chunks wait to be written, which bounds the memory of an upload.
const CHUNKS_IN_FLIGHT: usize = 4;

/// The next bytes of a package, or why no more will come.
pub type Chunk = Result<Vec<u8>, Abort>;

/// Why an install stops, other than for its package or the disk.
#[derive(Debug, thiserror::Error)]
enum Interruption {
    #[error("the pod was powered off")]
    PowerOff,
    #[error("the connection was cut")]
    ConnectionCut,
    #[error("an injected fault")]
    Fault,
    #[error("cannot run {0}: {1}")]
    NoRunner(String, BatchError),
    #[error("cannot run {SCRIPT}: {0}")]
    Spawn(io::Error),
    #[error("{SCRIPT} was killed after {} (limits.postinstall-timeout)", humantime::format_duration(*.0))]
    ScriptTimeout(Duration),
}

/// An install fails if it is dropped before it has finished.
pub struct Install {
    pub id: Uuid,
    instance: Arc<Instance>,
    job: Job,
    /// The last progress that the pod was told, which saves taking its lock for each chunk.
    reported: Option<(Phase, u8)>,
    runs_scripts: bool,
}

impl Drop for Install {
    fn drop(&mut self) {
        self.fail(&Interruption::ConnectionCut);
    }
}

impl Install {
    pub(super) fn begin(instance: &Arc<Instance>, from: ConnectionId) -> Result<Self, CallError> {
        let id = Uuid::new_v4();
        let job = instance.update(|it| {
            check_connected(it.pod, from)?;
            it.pod.launcher.installs.begin(&mut it.pod.context, id)?;
            Ok::<_, CallError>(it.state.jobs.begin(JobKind::Install))
        })?;
        Ok(Self {
            id,
            instance: instance.clone(),
            job,
            reported: None,
            runs_scripts: false,
        })
    }

    pub fn fail(&self, cause: &dyn Display) {
        self.finish(Some(cause));
    }

    /// Reports the install's result to the pod. Only the first result counts.
    fn finish(&self, failure: Option<&dyn Display>) {
        self.instance.update(|it| {
            let cause = failure.map(|cause| {
                if self.job.cancel.is_cancelled() {
                    Interruption::PowerOff.to_string()
                } else {
                    cause.to_string()
                }
            });
            let installs = &mut it.pod.launcher.installs;
            installs.finish(&mut it.pod.context, self.id, cause.as_deref());
        });
    }

    /// Returns a sender for the package's `length` bytes, and the task that saves them. That task
    /// ends once the package is on disk or the install has failed. Unpacking has a task of its own.
    pub fn receive(mut self, length: u64) -> (mpsc::Sender<Chunk>, JoinHandle<()>) {
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let saving = spawn_in_slices(async move {
            match self.save(length, chunks).await {
                Ok(upload) => drop(spawn_in_slices(async move {
                    let result = self.extract(upload).await;
                    self.finish(result.as_ref().err().map(|cause| cause as _));
                })),
                Err(cause) => self.fail(&cause),
            }
        });
        (sender, saving)
    }

    async fn save(
        &mut self,
        length: u64,
        mut chunks: mpsc::Receiver<Chunk>,
    ) -> Result<Upload, Abort> {
        let mut upload = self.instance.games.begin_upload()?;
        let mut received = 0;
        self.report(Phase::Receiving, 0).await?;
        while received < length {
            tokio::task::yield_now().await;
            let Some(chunk) = chunks.recv().await else {
                return Err(Interruption::ConnectionCut.into());
            };
            let bytes = chunk?;
            upload.write_all(&bytes)?;
            received += bytes.len() as u64;
            let percent = scale_progress(received, length, RECEIVED_PERCENT);
            self.report(Phase::Receiving, percent).await?;
        }
        Ok(upload)
    }

    async fn extract(&mut self, upload: Upload) -> Result<(), Abort> {
        self.report(Phase::Extracting, RECEIVED_PERCENT).await?;
        let instance = self.instance.clone();
        self.runs_scripts = instance.read(|pod, _| pod.context.settings().run_postinstall);
        let limits = &instance.shared.config.limits;
        let options = InstallOptions {
            max_unpacked_bytes: limits.package_unpacked.as_u64(),
            max_entries: limits.package_entries,
            code_page: instance.shared.options.zip_code_page,
        };
        Ok(instance.games.install(upload, &options, self).await?)
    }

    /// Reports progress to the pod, and fails or stalls if an install fault applies by that point.
    async fn report(&mut self, phase: Phase, percent: u8) -> Result<(), Interruption> {
        let progress = (phase, percent);
        while !self.job.cancel.is_cancelled() {
            if self.reported.as_ref() == Some(&progress) {
                return Ok(());
            }
            let id = self.id;
            let phase = &progress.0;
            let fault = with_launcher(&self.instance, |it, cx| {
                it.installs.advance(cx, id, phase, percent)
            });
            match fault {
                None => self.reported = Some(progress.clone()),
                Some(InstallFault::Fail) => return Err(Interruption::Fault),
                Some(InstallFault::Stall) => {
                    let is_held = |pod: &Pod| pod.launcher.installs.is_held(&pod.context, id);
                    let released = self
                        .instance
                        .read_until(|pod| (!is_held(pod)).then_some(()));
                    self.job.cancel.run_until_cancelled(released).await;
                }
            }
        }
        Err(Interruption::PowerOff)
    }

    fn note(&self, text: String) {
        self.instance.update(|it| it.pod.context.note(text));
    }
}

impl InstallObserver for Install {
    async fn checking(&mut self) -> Result<(), Abort> {
        self.extracted(0, 1).await
    }

    async fn extracted(&mut self, done: u64, total: u64) -> Result<(), Abort> {
        tokio::task::yield_now().await;
        let percent =
            RECEIVED_PERCENT + scale_progress(done, total, EXTRACTED_PERCENT - RECEIVED_PERCENT);
        Ok(self.report(Phase::Extracting, percent).await?)
    }

    fn assumed_code_page(&mut self, name: &str, page: CodePage) {
        self.note(format!(
            "the package does not mark the encoding of some names, such as \"{}\"; they are read \
             as {page}, and the server's --zip-code-page changes that",
            excerpt(name)
        ));
    }

    fn found_postinstall(&mut self, name: &str) -> Result<(), Abort> {
        if self.runs_scripts {
            let possible = process::can_run_batch(&self.instance.shared.options.windows_runner);
            possible.map_err(|cause| Interruption::NoRunner(name.to_owned(), cause))?;
            return Ok(());
        }
        self.note(format!(
            "{name} is removed unrun, because run-postinstall is off"
        ));
        Ok(())
    }

    fn replaced_foreign_files(&mut self, paths: &[PathBuf]) {
        let text = format!(
            "the install replaced files that vPOD has no record of installing, and a wipe will \
             leave them: {}",
            games::summarize_paths(paths)
        );
        self.instance.update(|it| it.pod.context.warn(text));
    }

    async fn postinstall(&mut self, script: &Path) -> Result<(), Abort> {
        if !self.runs_scripts {
            return Ok(());
        }
        // The script has its own task, so that a flood of output never holds a blocking thread.
        let instance = self.instance.clone();
        let kill = self.job.cancel.child_token();
        let exit = run_to_completion(run_script(instance, script.to_owned(), kill)).await?;
        if exit.killed {
            return Err(Interruption::PowerOff.into());
        }
        let code = exit.code.map_or("none".to_owned(), |code| code.to_string());
        self.note(format!("{SCRIPT} ran, and its exit code was {code}"));
        Ok(())
    }
}

async fn run_script(
    instance: Arc<Instance>,
    script: PathBuf,
    kill: CancellationToken,
) -> Result<process::Exit, Abort> {
    let runner = &instance.shared.options.windows_runner;
    let launch = process::batch_launch(&script, runner)?;
    let spawned = process::spawn(launch, runner.clone()).await;
    let process = spawned.map_err(Interruption::Spawn)?;
    let mut exit = std::pin::pin!(processes::supervise(
        &instance,
        process,
        SCRIPT,
        kill.clone()
    ));
    let limit = instance.shared.config.limits.postinstall_timeout;
    if let Ok(exit) = tokio::time::timeout(limit, &mut exit).await {
        return Ok(exit);
    }
    kill.cancel();
    exit.await;
    Err(Interruption::ScriptTimeout(limit).into())
}

/// Maps `done` out of `total` to a number from 0 to `span`. A total of 0 counts as complete.
fn scale_progress(done: u64, total: u64, span: u8) -> u8 {
    let part = (u128::from(done.min(total)) * u128::from(span)).checked_div(total.into());
    part.map_or(span, |part| part as u8)
}
