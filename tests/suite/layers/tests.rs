//! The check itself, on made-up sources.

fn check(sources: &[(&str, &str)]) -> String {
    let owned = |(file, text): &(&str, &str)| (file.to_string(), text.to_string());
    let sources = Vec::from_iter(sources.iter().map(owned));
    Vec::from_iter(super::check(&sources)).join("\n")
}

#[test]
fn a_path_is_seen_however_it_is_written() {
    for (source, seen) in [
        ("use std::{io, {fs::{self}}};", "std::fs"),
        (
            "use std::time::Instant as T; fn f() { T::now(); }",
            "std::time::Instant::now",
        ),
        (
            "use std::net::*; fn f(_: Vec<TcpStream>) {}",
            "std::net::TcpStream",
        ),
        ("use super::super::server::X;", "crate::server::X"),
        (
            "mod m { use super::super::super::server::X; }",
            "crate::server::X",
        ),
        (
            "fn f() { vec![A { a: ::tonic::Code::Ok }]; }",
            "tonic::Code",
        ),
        (
            "macro_rules! m { () => { use $crate::{server}; } }",
            "crate::server",
        ),
        ("#[derive(Debug, clap::Parser)] struct S;", "clap::Parser"),
        ("use crate::util::Alias;", "tokio::Hidden"),
        (
            "fn f(_: crate::wire::munga::Codec) {}",
            "crate::wire::munga::Codec",
        ),
        ("#[cfg(not(test))] use tokio::spawn;", "tokio::spawn"),
    ] {
        let util = ("util/mod.rs", "pub use tokio::Hidden as Alias;");
        let report = check(&[("model/a.rs", source), ("server/mod.rs", ""), util]);
        let expected = format!("model/a.rs uses {seen}, but ");
        assert!(report.contains(&expected), "{source}: {report}");
    }
}

#[test]
fn tests_comments_and_local_names_are_no_imports() {
    let model = "#[cfg(test)] mod checks; #[cfg(all(test, unix))] use std::fs; mod http;
        /// Not tonic::Code.
        fn f(tokio: u32) { http::get(tokio, u32::MAX, \"std::fs\"); }";
    let checks = ("model/checks/a.rs", "use tokio::spawn;");
    assert_eq!(check(&[("model/mod.rs", model), checks]), "");
}

#[test]
fn a_cycle_is_shown_with_an_import_for_each_edge() {
    let sources = [
        ("client/mod.rs", "mod a; mod b; mod c; use a::A; use c::C;"),
        ("client/a/deep/x.rs", "use crate::client::b::B;"),
        ("client/b/mod.rs", "use super::C;"),
        ("client/c/mod.rs", "fn f() { super::a::g() }"),
    ];
    assert_eq!(check(&sources[..3]), "");
    let expected = "cycle: client/a -> client/b -> client/c -> client/a
  client/a/deep/x.rs uses crate::client::b::B
  client/b/mod.rs uses crate::client::c::C
  client/c/mod.rs uses crate::client::a::g";
    assert_eq!(check(&sources), expected);
}

#[test]
fn layers_and_exemptions_hold() {
    let report = check(&[
        ("client/mod.rs", "mod cli; use cli::run;"),
        ("client/cli/mod.rs", "fn run() { println!() }"),
        (
            "client/a.rs",
            "fn f() { m!(println!()); super::cli::run() }",
        ),
        (
            "server/fleet/mod.rs",
            "use crate::{client::A, server::api::W};",
        ),
        ("server/api/mod.rs", ""),
        ("server/new/mod.rs", ""),
    ]);
    let expected = "\
client/a.rs uses crate::client::cli::run, but the command line is the client's top layer
client/a.rs uses println!, but only the command line parses flags and prints
server/fleet/mod.rs uses crate::client::A, but server is not above client
server/fleet/mod.rs uses crate::server::api::W, but fleet is not above api
server/new/ is missing from LAYERS";
    assert_eq!(report, expected);
}
