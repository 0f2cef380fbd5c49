//! Work that outlasts an update: writes, installs and processes. A command that ends such work waits
//! here until it is really over.

use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Instance, run_blocking};
use crate::model::launcher::LaunchId;
use crate::server::storage::store::Store;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobKind {
    /// The job ends by itself soon, and commands wait for it.
    Brief,
    Install,
    Process(LaunchId),
    /// The adapter provisions the pod on sockets of its own.
    Provisioning,
}

struct Record {
    kind: JobKind,
    cancel: CancellationToken,
    done: CancellationToken,
}

/// The job is over when this is dropped.
pub(super) struct Job {
    pub cancel: CancellationToken,
    _done: DropGuard,
}

#[derive(Default)]
pub(super) struct Jobs(Vec<Record>);

impl Jobs {
    pub fn begin(&mut self, kind: JobKind) -> Job {
        self.0.retain(|record| !record.done.is_cancelled());
        let cancel = CancellationToken::new();
        let done = CancellationToken::new();
        let job = Job {
            cancel: cancel.clone(),
            _done: done.clone().drop_guard(),
        };
        self.0.push(Record { kind, cancel, done });
        job
    }

    pub fn cancel(&self, kind: JobKind) {
        let records = self.0.iter().filter(|record| record.kind == kind);
        records.for_each(|record| record.cancel.cancel());
    }

    pub fn cancel_all(&self) {
        self.0.iter().for_each(|record| record.cancel.cancel());
    }

    /// Returns a future that waits for the brief jobs and the cancelled ones. A command has taken
    /// effect only once those are over.
    pub fn finishing(&self) -> impl Future<Output = ()> + use<> {
        let records = self.0.iter().filter(|record| !record.done.is_cancelled());
        let finishing = records.filter(|r| r.kind == JobKind::Brief || r.cancel.is_cancelled());
        let tokens = Vec::from_iter(finishing.map(|record| record.done.clone()));
        async move {
            for done in tokens {
                done.cancelled().await;
            }
        }
    }
}

pub(super) async fn wait_for_jobs(instance: &Instance) {
    instance.read(|_, state| state.jobs.finishing()).await;
}

/// Changes the pod's files on the blocking pool. It runs to its end even if the caller goes away.
pub(super) async fn with_store<T: Send + 'static>(
    instance: &Arc<Instance>,
    work: impl FnOnce(&Arc<Instance>, &Store) -> T + Send + 'static,
) -> T {
    let job = instance.update(|it| it.state.jobs.begin(JobKind::Brief));
    let instance = instance.clone();
    run_blocking(move || {
        let _job = job;
        work(&instance, &instance.store.lock())
    })
    .await
}
