//! `vpod-server`.

pub mod machine;
pub mod web;
