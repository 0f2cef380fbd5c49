//! Finds a console's bugs: derives cases from a run on sound pods, judges each, and groups what it finds.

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
