//! `vpodctl`'s commands for the API.

mod checks;
mod commands;
mod credentials;
mod encodings;
mod jobs;
mod lab;
mod leases;
mod missions;
mod output;
pub mod rig;
mod site;
mod usage;
mod watch;
