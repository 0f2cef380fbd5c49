//! An open trace, and the page's questions about it.

mod overview;
mod routes;
mod run;

pub use routes::routes;
pub use run::Run;
