//! The supervisor: a small process between the server and one app.
//!
//! One byte on its stdin tells it to start the app. EOF there, which even `kill -9` of the server
//! causes, tells it to kill the app's process tree. It reports on stdout, and its stderr carries
//! the app's output.

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::server::platform;

/// This flag makes the program a supervisor. The app's folder, program and arguments follow it.
pub(super) const FLAG: &str = "--internal-keeper";
/// The server writes this to the supervisor's stdin to have it start the app.
pub(super) const START: &[u8] = b"!";
const BUSY_FILE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// The executable is open for writing, so the start is being retried.
    Busy,
    Started(u32),
    Failed(String),
    Exited(Option<i32>),
}

/// Never returns if this process was started as a supervisor. Call it first thing in `main`.
pub fn run_if_supervisor() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let (Some(directory), Some(program)) = (arguments.next(), arguments.next()) else {
        return;
    };
    let mut app = Command::new(program);
    app.args(arguments).current_dir(directory);
    match start_app(app.stdin(Stdio::null())) {
        Ok(child) => {
            report(&Report::Started(child.id()));
            report(&Report::Exited(platform::wait_for_app(child)));
        }
        Err(error) => report(&Report::Failed(describe_start_error(&app, &error))),
    }
    std::process::exit(0);
}

fn start_app(app: &mut Command) -> io::Result<Child> {
    io::stdin().read_exact(&mut [0; START.len()])?;
    platform::become_supervisor(app)?;
    // While the server starts any child, that child briefly shares the files that installs have
    // open for writing, and Linux refuses to run such a file.
    let deadline = Instant::now() + BUSY_FILE_TIMEOUT;
    let mut busy = Some(Report::Busy);
    loop {
        match app.spawn() {
            Err(e) if e.kind() == ErrorKind::ExecutableFileBusy && Instant::now() < deadline => {
                busy.take().iter().for_each(report);
                std::thread::sleep(Duration::from_millis(2));
            }
            other => return other,
        }
    }
}

fn describe_start_error(app: &Command, error: &io::Error) -> String {
    let program = Path::new(app.get_program());
    match error.kind() {
        ErrorKind::NotFound if program.is_absolute() && program.is_file() => format!(
            "its interpreter is missing, or its first line ends in a carriage return ({error})"
        ),
        ErrorKind::NotFound => format!("{} was not found", program.display()),
        _ => error.to_string(),
    }
}

/// Ignores errors: if the server has died, the tree must still be killed.
fn report(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}
