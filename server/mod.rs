//! `vpod-server`.

pub mod machine;
