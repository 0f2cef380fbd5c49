//! Finds a console's bugs. It runs the command without faults (a "sound" run), derives fault cases
//! from that run, judges each case, and groups the findings.

pub mod cases;
pub mod findings;
pub mod folder;
pub mod junit;
pub mod record;
pub mod repeat;
pub mod runner;
pub mod search;
pub mod sound;
pub mod symptoms;
mod words;
