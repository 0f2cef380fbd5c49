//! Finds a console's bugs. It runs the console with no fault, derives cases from what it did, judges
//! each case against that baseline, and confirms and groups the findings.

pub mod baseline;
pub mod cases;
pub mod error;
pub mod exploration;
pub mod findings;
pub mod folder;
pub mod html;
pub mod junit;
pub mod limits;
pub mod observe;
pub mod record;
pub mod repeat;
pub mod runner;
mod search;
pub mod symptoms;
