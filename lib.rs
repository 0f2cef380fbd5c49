//! The code behind `vpod-server` and `vpodctl`.
//!
//! The two programs and the files in `proto/` are the product. No Rust item here is a stable
//! interface. `docs/maintainers/architecture.md` maps the modules.

#[doc(hidden)]
#[path = "common/api/mod.rs"]
pub mod api;
#[doc(hidden)]
pub mod client;
#[doc(hidden)]
#[path = "common/model/mod.rs"]
pub mod model;
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
#[path = "common/trace/mod.rs"]
pub mod trace;
#[doc(hidden)]
#[path = "common/util/mod.rs"]
pub mod util;
#[doc(hidden)]
#[path = "common/web/mod.rs"]
pub mod web;
#[doc(hidden)]
#[path = "common/wire/mod.rs"]
pub mod wire;
