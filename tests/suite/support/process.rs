//! Looks at and ends processes by their ids, on either system.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

fn with_process<T>(id: &str, inspect: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    let id = Pid::from_u32(id.trim().parse().expect("a process id"));
    let mut system = System::new().unwrap();
    let only_status = ProcessRefreshKind::nothing();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, only_status);
    system.process(id).map(inspect)
}

/// A process that has ended, and that nobody has reaped, does not run.
pub fn is_running(id: &str) -> bool {
    with_process(id, |it| it.status() != ProcessStatus::Zombie).unwrap_or(false)
}

/// As `kill -9`.
#[track_caller]
pub fn kill(id: &str) {
    assert_eq!(with_process(id, sysinfo::Process::kill), Some(true));
}

/// Declares tests, or modules of tests, that need what only some systems have. Elsewhere each is
/// listed as ignored, with the reason.
#[macro_export]
macro_rules! only_on {
    ($system:meta, $reason:literal: $($name:ident),+) => {$(
        #[cfg(not($system))]
        #[test]
        #[ignore = $reason]
        fn $name() {
            panic!($reason);
        }
    )+};
}
pub use only_on;
