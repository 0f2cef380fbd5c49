//! The code that differs between operating systems.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_tree;
#[cfg(windows)]
mod windows;

#[cfg(windows)]
pub(super) use windows::*;
#[cfg(unix)]
pub(super) use {unix::*, unix_tree::*};
