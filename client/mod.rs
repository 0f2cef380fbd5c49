//! `vpodctl`. `cli` is its command line. The other folders are libraries, which know no flag parser
//! and print nothing.

pub mod capture;
mod cli;
mod console;
mod control;
mod dialect;
mod explore;
mod lab;
mod report;
mod roster;
mod run;
mod testbed;
mod trace;

pub use cli::{command_line, main};
pub use explore::cases::Cause;
pub use explore::symptoms::Kind as SymptomKind;
