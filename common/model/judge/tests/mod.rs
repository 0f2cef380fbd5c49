//! Tests of the judge. `scripts` has single cases. `properties` judges simulated days, in which
//! model consoles drive real model pods in virtual time.

mod console;
mod day;
mod link;
mod network;
mod plan;
mod properties;
mod scripts;
mod site;
mod verdict;
