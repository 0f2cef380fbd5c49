//! Black-box tests of the two real programs. Each test has a server and addresses of its own, so
//! they run in parallel. They are one binary, because linking many would take longer than the tests.

mod adapter;
mod alerts;
mod capture;
mod console;
mod ctl;
mod dialect;
mod fault_schema;
mod faults;
mod fleet;
mod growth;
mod health;
mod helper;
mod journal;
mod judge;
mod lab;
mod layers;
mod leases;
mod mission;
mod power;
mod reference;
mod released;
mod run;
mod running;
mod security;
mod site;
mod suite_tools;
pub mod support;
mod trace;
mod web_json;
mod web_page;
mod web_support;
