//! Runs the real processes of apps and scripts, and reports on them to the model.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{CallError, with_launcher};
use crate::model::launcher::LaunchId;
use crate::server::process::{self, Process};
use crate::server::runtime::jobs::JobKind;
use crate::server::runtime::{Instance, Update, run_blocking};
use crate::util::text::clip;
use crate::wire::app::App;

const MAX_SOURCE_NAME: usize = 200;

/// Receives the process id once the app has started, or why it could not start.
pub type Started = oneshot::Receiver<Result<u32, CallError>>;

/// Runs the app in a task of its own.
pub fn start_app(update: &mut Update, id: LaunchId, app: App) -> Started {
    let (report, started) = oneshot::channel();
    let starting = update.state.jobs.begin(JobKind::Brief);
    let running = update.state.jobs.begin(JobKind::Process(id));
    // Reporting also ends the `starting` job, for which commands wait.
    let report = move |result| drop((report.send(result), starting));
    let instance = update.instance.clone();
    tokio::spawn(async move {
        // Moves the whole job here, so that it lasts as long as this task.
        let job = running;
        let name = app.display_name.clone();
        let process = match spawn(&instance, app).await {
            Ok(process) => process,
            Err(error) => {
                with_launcher(&instance, |it, cx| it.apps.failed_to_start(cx, id, &error));
                return report(Err(error));
            }
        };
        if with_launcher(&instance, |it, cx| it.apps.started(cx, id, process.id())) {
            report(Ok(process.id()))
        } else {
            report(Err(CallError::KilledAtStart))
        }
        let exit = supervise(&instance, process, &name, job.cancel.clone()).await;
        with_launcher(&instance, |it, cx| it.apps.exited(cx, id, exit.code));
    });
    started
}

async fn spawn(instance: &Instance, app: App) -> Result<Process, CallError> {
    let games = instance.games.clone();
    let launch = run_blocking(move || games.resolve(&app)).await?;
    let runner = instance.shared.options.windows_runner.clone();
    let process = process::spawn(launch, runner).await?;
    Ok(process)
}

/// Passes the process's output to the model until it has ended.
pub async fn supervise(
    instance: &Arc<Instance>,
    process: Process,
    source: &str,
    kill: CancellationToken,
) -> process::Exit {
    let source = clip(source, MAX_SOURCE_NAME);
    let log = |line| with_launcher(instance, |it, cx| it.process_printed(cx, &source, line));
    process.supervise(kill, log).await
}
