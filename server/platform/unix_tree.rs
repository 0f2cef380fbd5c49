//! Process trees on Unix. The supervisor is a subreaper, so it can kill every descendant.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::util::os::{adopt_orphans, kill_children, own_program};

/// The server's handle on an app's processes. Empty, because the supervisor does the work.
pub struct ProcessTree;

impl ProcessTree {
    pub fn supervisor_command() -> io::Result<Command> {
        own_program("vpod-keeper")
    }

    pub fn attach(_supervisor: &tokio::process::Child) -> io::Result<Self> {
        Ok(Self)
    }

    /// Call this once the supervisor has exited. If the supervisor was killed, `orphan` is the
    /// process id of its app, whose group is then killed.
    pub async fn kill(self, orphan: Option<u32>) {
        if let Some(app) = orphan.and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = process::kill_process_group(app, Signal::KILL);
        }
    }
}

/// Makes this process a supervisor, and sends `app`'s output to its stderr.
pub fn become_supervisor(app: &mut Command) -> io::Result<()> {
    // Neither Ctrl-C at the server's terminal nor the app's `kill 0` may reach the supervisor.
    process::setsid()?;
    app.process_group(0);
    adopt_orphans()?;
    app.stdout(Stdio::from(io::stderr().as_fd().try_clone_to_owned()?));
    Ok(())
}

/// Waits until the app exits or stdin closes, kills the tree, and returns the app's code.
pub fn wait_for_app(app: Child) -> Option<i32> {
    let app = Pid::from_child(&app);
    std::thread::spawn(move || {
        let _ = io::stdin().read_to_end(&mut Vec::new());
        if process::kill_process(app, Signal::KILL) == Err(Errno::PERM) {
            // The app became another user, and waiting for it would hang the pod.
            std::process::exit(1);
        }
    });
    let code = loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if child == app => break status.exit_status(),
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break None,
        }
    };
    let _ = process::kill_process_group(app, Signal::KILL);
    kill_children();
    code
}
