//! Results to stdout and notes to stderr. Text passes through `printable` on its way, so that
//! a peer cannot send escape sequences to the terminal.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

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

tokio::task_local! {
    static CAPTURED: RefCell<Vec<u8>>;
}

/// Appends all that `work` prints to `printed`, in place of printing it.
pub async fn capture<T>(printed: &mut String, work: impl Future<Output = T>) -> T {
    let scoped = CAPTURED.scope(RefCell::default(), async {
        let result = work.await;
        (result, CAPTURED.with(RefCell::take))
    });
    let (result, bytes) = scoped.await;
    printed.push_str(&String::from_utf8_lossy(&bytes));
    result
}

/// False outside `capture`.
fn keep(bytes: &[u8]) -> bool {
    CAPTURED
        .try_with(|kept| kept.borrow_mut().extend(bytes))
        .is_ok()
}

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
    STDOUT_ERROR.get().map_or(Ok(()), write_failed)
}

/// What a failed write to stdout means for the command.
pub fn write_failed(error: &io::Error) -> Outcome {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Failure::failed(format!("cannot write the output: {error}"))),
    }
}

fn write(mut stdout: impl Write, bytes: &[u8]) {
    if !keep(bytes)
        && has_reader()
        && let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush())
    {
        let _ = STDOUT_ERROR.set(error);
    }
}

/// Writes bytes exactly as they are.
pub fn raw(bytes: &[u8]) {
    write(io::stdout().lock(), bytes);
}

pub fn line(text: impl AsRef<str>) {
    styled(PLAIN, text);
}

pub fn styled(style: Style, text: impl AsRef<str>) {
    let text = printable(text.as_ref());
    if *COLOURED && !keep(&[]) {
        let line = format!("{style}{text}{style:#}\n");
        write(anstream::stdout().lock(), line.as_bytes());
    } else {
        raw(format!("{text}\n").as_bytes());
    }
}

/// A line on stderr.
pub fn note(text: impl AsRef<str>) {
    to_stderr(PLAIN, "", text.as_ref());
}

pub fn warning(text: impl AsRef<str>) {
    to_stderr(WARNING, "warning: ", text.as_ref());
}

/// Warns if some of a text file's bytes are not UTF-8.
pub fn warn_of_encoding(path: &Path, bytes: &[u8]) {
    if let Some(text) = encoding_warning(path.display(), bytes) {
        warning(text);
    }
}

pub fn error(text: &str) {
    to_stderr(ERROR, "error: ", text);
}

fn to_stderr(style: Style, label: &str, text: &str) {
    let mut stderr = anstream::stderr().lock();
    for line in text.lines() {
        let label = if line.starts_with(' ') { "" } else { label };
        if !keep(format!("{label}{line}\n").as_bytes()) {
            let _ = writeln!(stderr, "{style}{label}{style:#}{}", printable(line));
        }
    }
}

/// Prints aligned columns, and leaves out those that are empty in every row.
pub fn table<const N: usize>(header: [&str; N], rows: Vec<(Style, [String; N])>) {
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
        styled(style, text.trim_end());
    }
}

/// An API message in proto3 JSON, default values included.
pub fn proto_json<M: prost::Name>(message: &M) -> Outcome<Value> {
    // Only a time outside the range of proto3 JSON fails.
    serde_json::to_value(Json(message))
        .map_err(|error| Failure::failed(format!("cannot print the answer as JSON: {error}")))
}

/// Prints one JSON object on a line.
pub fn json(value: &Value) {
    let mut text = String::new();
    // JSON leaves some characters unescaped that a terminal interprets.
    for character in value.to_string().chars() {
        match is_display_control(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    text.push('\n');
    raw(text.as_bytes());
}

/// A moment as a local time of day, to the millisecond.
pub fn time_of_day(time: Option<prost_types::Timestamp>) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    let time = time.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok());
    let local = time.map(|time| time.to_zoned_datetime(ZONE.clone()));
    local.map_or(String::new(), |it| it.strftime("%H:%M:%S%.3f").to_string())
}
