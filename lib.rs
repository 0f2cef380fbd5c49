//! The code behind `vpod-server` and `vpodctl`.
//!
//! The two programs and the files in `proto/` are the product. No Rust item here is a stable
//! interface. `docs/architecture.md` maps the modules.

#[doc(hidden)]
pub mod api;
#[doc(hidden)]
pub mod client;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod util;
#[doc(hidden)]
pub mod web;
#[doc(hidden)]
pub mod wire;
