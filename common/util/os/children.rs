//! Ending all of a process's descendants on Unix.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

/// Wine starts these below its first program, shares them with all later ones, and ends them by
/// itself after the last. Killing them with one program would take down the others.
const WINE_SERVICES: [&str; 11] = [
    "wineserver",
    "wineserver32",
    "wineserver64",
    "wineboot.exe",
    "winedevice.exe",
    "services.exe",
    "plugplay.exe",
    "svchost.exe",
    "rpcss.exe",
    "explorer.exe",
    "rundll32.exe",
];

/// A command that starts this very program again, under the name that process lists show.
pub fn own_program(name: &str) -> io::Result<Command> {
    // This link works even after an upgrade has replaced the executable.
    let mut command = if cfg!(target_os = "linux") {
        Command::new("/proc/self/exe")
    } else {
        Command::new(std::env::current_exe()?)
    };
    command.arg0(name);
    Ok(command)
}

/// From now on, a descendant whose parent ends becomes this process's child.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    Ok(())
}

/// Kills and reaps the children, and repeats that as their orphans are adopted. Only direct
/// children are signalled, because their ids cannot be reused until this process reaps them.
pub fn kill_children() {
    // Listing the children reads all of /proc, and usually there is none.
    while !matches!(process::wait(WaitOptions::NOHANG), Err(Errno::CHILD)) {
        let mut killed = children();
        killed.retain(|child| process::kill_process(*child, Signal::KILL).is_ok());
        for child in &killed {
            let _ = process::waitpid(Some(*child), WaitOptions::empty());
        }
        if killed.is_empty() {
            return;
        }
    }
}

fn children() -> Vec<Pid> {
    let own_id = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let number: i32 = entry.file_name().to_str()?.parse().ok()?;
        let id = Pid::from_raw(number)?;
        // The file reads "id (name) state parent ...", where the name may hold any byte.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let parent_id = rest.split(' ').nth(1)?;
        let is_own_child = parent_id == own_id && !WINE_SERVICES.contains(&name);
        is_own_child.then_some(id)
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(child).collect()
}
