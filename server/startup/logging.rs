//! The server's own log. Lines go through a bounded queue, so a full pipe stalls no pod.

use std::fmt::{Debug, Write as _};
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{self, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt, registry};

use super::flags::{Flags, LogFormat};
use super::options::logging_level;
use crate::server::journal::{secrets, server_log};

const QUEUED_LINES: usize = 4096;
const OUR_MODULES: &str = env!("CARGO_CRATE_NAME");
const ADAPTER_MODULE: &str = concat!(env!("CARGO_CRATE_NAME"), "::server::adapter");
const STARTUP_MODULE: &str = concat!(env!("CARGO_CRATE_NAME"), "::server::startup");
/// This module logs the pods' events, which the journal has already.
const EVENTS_MODULE: &str = concat!(env!("CARGO_CRATE_NAME"), "::server::runtime::update");

/// This is false while the log has said only that the server is ready or stopping. Such lines are
/// not searched for secrets, so that a start with thousands of keys need not build the search.
static MAY_HAVE_SECRETS: AtomicBool = AtomicBool::new(false);

/// Starts the log. Dropping the returned guard writes out the lines that are still queued.
pub fn start(flags: &Flags) -> anyhow::Result<WorkerGuard> {
    let sink: Box<dyn Write + Send> = match &flags.log_file {
        Some(path) => {
            let file = File::options().create(true).append(true).open(path);
            let file =
                file.with_context(|| format!("cannot open --log-file {}", path.display()))?;
            Box::new(file)
        }
        None => Box::new(std::io::stderr()),
    };
    let queue = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES);
    let (writer, guard) = queue.finish(RedactingWriter(sink));
    let lines = fmt::layer().with_writer(Queue(writer)).with_target(false);
    let has_colour = cfg!(unix) && flags.log_file.is_none() && std::io::stderr().is_terminal();
    let lines = match flags.log_format.unwrap_or(LogFormat::Text) {
        LogFormat::Text => lines.with_ansi(has_colour).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Only vPOD's lines are logged: the libraries' debug lines would show headers with tokens.
    let level = logging_level(flags)?;
    let ours = Targets::new().with_target(OUR_MODULES, level);
    let worth_keeping = Targets::new()
        .with_target(OUR_MODULES, Level::WARN)
        .with_target(ADAPTER_MODULE, Level::INFO)
        .with_target(EVENTS_MODULE, LevelFilter::OFF);
    registry()
        .with(lines.with_filter(ours))
        .with(KeepInMemory.with_filter(worth_keeping))
        .try_init()?;
    Ok(guard)
}

/// The log's queue. It sets `MAY_HAVE_SECRETS` for any line but the info lines of startup.
struct Queue(NonBlocking);

impl MakeWriter<'_> for Queue {
    type Writer = NonBlocking;

    fn make_writer(&self) -> NonBlocking {
        MAY_HAVE_SECRETS.store(true, Ordering::SeqCst);
        self.0.clone()
    }

    fn make_writer_for(&self, line: &Metadata<'_>) -> NonBlocking {
        if *line.level() == Level::INFO && line.target().starts_with(STARTUP_MODULE) {
            return self.0.clone();
        }
        self.make_writer()
    }
}

/// Hides secrets on the queue's own thread, which writes one whole line at a time.
struct RedactingWriter(Box<dyn Write + Send>);

impl Write for RedactingWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if MAY_HAVE_SECRETS.load(Ordering::SeqCst) {
            self.0.write_all(&secrets::known().redact_bytes(line))?;
        } else {
            self.0.write_all(line)?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Keeps lines for GetServerLog and for traces.
struct KeepInMemory;

impl<S: Subscriber> Layer<S> for KeepInMemory {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let mut text = event.metadata().level().to_string();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(text, " {value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        let is_about_adapter = event.metadata().target().starts_with(ADAPTER_MODULE);
        server_log::append(text, is_about_adapter);
    }
}
