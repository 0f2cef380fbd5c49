//! Results to stdout and notes to stderr. Text passes through `printable` on its way, so that
//! a peer cannot send escape sequences to the terminal.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::failure::{Failure, Outcome};
use crate::api::json::Json;
use crate::util::text::{encoding_warning, is_display_control, printable};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
const ERROR: Style = AnsiColor::Red.on_default().bold();

/// The first failed write to stdout. A command that changes pods still runs to its end.
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();

static COLOURED: LazyLock<bool> =
    LazyLock::new(|| anstream::stdout().current_choice() != anstream::ColorChoice::Never);

/// Whether anyone still reads stdout.
pub fn has_reader() -> bool {
    STDOUT_ERROR.get().is_none()
}

/// Returns once the reader of stdout has left, though nothing is being written.
pub async fn closed() {
    match watch_reader().await {
        Ok(()) => drop(STDOUT_ERROR.set(io::ErrorKind::BrokenPipe.into())),
        // A file has no reader to watch.
        Err(_) => std::future::pending().await,
    }
}

#[cfg(unix)]
async fn watch_reader() -> io::Result<()> {
    use std::os::fd::AsFd;
    use tokio::io::Interest;
    use tokio::net::unix::pipe::Sender;

    // Unchecked, so that stdout stays blocking and may be a socket. Nothing is written through it.
    let stdout = Sender::from_owned_fd_unchecked(io::stdout().as_fd().try_clone_to_owned()?)?;
    while !stdout.ready(Interest::WRITABLE).await?.is_write_closed() {
        // Clears the readiness, to wait for its next change.
        let _ = stdout.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}

/// Windows tells the writer of a pipe only when it writes.
#[cfg(not(unix))]
async fn watch_reader() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Fails if output was lost, unless its reader chose to leave.
pub fn finish() -> Outcome {
    STDOUT_ERROR.get().map_or(Ok(()), outcome_of_write_error)
}

/// Turns a failed write to stdout into the command's outcome. A closed pipe is no failure.
pub fn outcome_of_write_error(error: &io::Error) -> Outcome {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Failure::failed(format!("cannot write the output: {error}"))),
    }
}

fn write_stdout(mut stdout: impl Write, bytes: &[u8]) {
    if has_reader()
        && let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush())
    {
        let _ = STDOUT_ERROR.set(error);
    }
}

/// Where a command's results and notes go. Clones print to the same destination.
#[derive(Clone)]
pub struct Printer {
    /// The collected text, or `None` for the terminal.
    buffer: Option<Arc<Mutex<Vec<u8>>>>,
}

impl Printer {
    /// Prints results to stdout, and notes and warnings to stderr.
    pub fn terminal() -> Self {
        Self { buffer: None }
    }

    /// Prints nothing, and keeps the text for `collected`.
    pub fn collecting() -> Self {
        Self {
            buffer: Some(Arc::default()),
        }
    }

    /// All results and notes so far, in order and without colours. The terminal's printer has none.
    pub fn collected(&self) -> String {
        match self.lock_buffer() {
            Some(buffer) => String::from_utf8_lossy(&buffer).into_owned(),
            None => String::new(),
        }
    }

    fn lock_buffer(&self) -> Option<MutexGuard<'_, Vec<u8>>> {
        let buffer = self.buffer.as_ref()?;
        Some(buffer.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Writes bytes exactly as they are.
    pub fn raw(&self, bytes: &[u8]) {
        match self.lock_buffer() {
            Some(mut buffer) => buffer.extend_from_slice(bytes),
            None => write_stdout(io::stdout().lock(), bytes),
        }
    }

    pub fn line(&self, text: impl AsRef<str>) {
        self.styled(PLAIN, text);
    }

    pub fn styled(&self, style: Style, text: impl AsRef<str>) {
        let text = printable(text.as_ref());
        if self.buffer.is_none() && *COLOURED {
            let line = format!("{style}{text}{style:#}\n");
            write_stdout(anstream::stdout().lock(), line.as_bytes());
        } else {
            self.raw(format!("{text}\n").as_bytes());
        }
    }

    /// Prints aligned columns, and leaves out those that are empty in every row.
    pub fn table<const N: usize>(&self, header: [&str; N], rows: Vec<(Style, [String; N])>) {
        if rows.is_empty() {
            return;
        }
        let used: Vec<usize> = (0..N)
            .filter(|&column| rows.iter().any(|(_, row)| !row[column].is_empty()))
            .collect();
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.add_row(used.iter().map(|&column| header[column]));
        for (_, row) in &rows {
            table.add_row(used.iter().map(|&column| printable(&row[column])));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        let styles = std::iter::once(HEADING).chain(rows.iter().map(|(style, _)| *style));
        for (style, text) in styles.zip(table.lines()) {
            self.styled(style, text.trim_end());
        }
    }

    /// Prints one JSON object on a line.
    pub fn json(&self, value: &Value) {
        let mut text = json_text(value);
        text.push('\n');
        self.raw(text.as_bytes());
    }

    /// Prints a line on stderr.
    pub fn note(&self, text: impl AsRef<str>) {
        self.write_stderr(PLAIN, "", text.as_ref());
    }

    pub fn warning(&self, text: impl AsRef<str>) {
        self.write_stderr(WARNING, "warning: ", text.as_ref());
    }

    /// Warns if some of a text file's bytes are not UTF-8.
    pub fn warn_of_encoding(&self, path: &Path, bytes: &[u8]) {
        if let Some(text) = encoding_warning(path.display(), bytes) {
            self.warning(text);
        }
    }

    fn write_stderr(&self, style: Style, label: &str, text: &str) {
        let mut stderr = anstream::stderr().lock();
        for line in text.lines() {
            // An indented line continues the one before it, and so gets no label.
            let label = if line.starts_with(' ') { "" } else { label };
            if let Some(mut buffer) = self.lock_buffer() {
                buffer.extend_from_slice(format!("{label}{line}\n").as_bytes());
            } else {
                let _ = writeln!(stderr, "{style}{label}{style:#}{}", printable(line));
            }
        }
    }
}

// These shorthands print to the terminal. A command that a scenario may use prints through its
// context's printer instead, so that the scenario can collect the text.

pub fn line(text: impl AsRef<str>) {
    Printer::terminal().line(text);
}

pub fn styled(style: Style, text: impl AsRef<str>) {
    Printer::terminal().styled(style, text);
}

pub fn json(value: &Value) {
    Printer::terminal().json(value);
}

pub fn table<const N: usize>(header: [&str; N], rows: Vec<(Style, [String; N])>) {
    Printer::terminal().table(header, rows);
}

pub fn note(text: impl AsRef<str>) {
    Printer::terminal().note(text);
}

pub fn warning(text: impl AsRef<str>) {
    Printer::terminal().warning(text);
}

pub fn error(text: &str) {
    Printer::terminal().write_stderr(ERROR, "error: ", text);
}

/// An API message in proto3 JSON, default values included.
pub fn proto_json<M: prost::Name>(message: &M) -> Outcome<Value> {
    // Only a time outside the range of proto3 JSON fails.
    serde_json::to_value(Json(message)).map_err(json_failure)
}

/// Returns a value as JSON that is safe to print.
pub fn json_text(value: &Value) -> String {
    let mut text = String::new();
    // JSON leaves some characters unescaped that a terminal interprets.
    for character in value.to_string().chars() {
        if is_display_control(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

pub fn json_failure(error: serde_json::Error) -> Failure {
    Failure::failed(format!("cannot print the answer as JSON: {error}"))
}

/// A moment as a local time of day, to the millisecond.
pub fn time_of_day(time: Option<prost_types::Timestamp>) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    let time = time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok());
    let local = time.map(|time| time.to_zoned_datetime(ZONE.clone()));
    local.map_or(String::new(), |it| it.strftime("%H:%M:%S%.3f").to_string())
}
