//! Imports point one way, as `docs/maintainers/architecture.md` draws them.

mod imports;
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::sync::LazyLock;

use imports::{Path, imports, module_of};

/// A module, and all its folders. Each may use only those after it. `a|b` may not use each other.
const LAYERS: [(&str, &str); 2] = [
    ("crate", "server|client trace|web model api wire util"),
    (
        "crate::server",
        "startup api fleet runtime adapter journal storage process platform",
    ),
];

/// The only outside crates that the model may use.
const MODEL_CRATES: &str =
    "bytesize humantime humantime_serde prost_types rand serde strum thiserror uuid";

const SOCKETS: &str =
    "std::net::TcpListener std::net::TcpStream std::net::UdpSocket std::net::ToSocketAddrs";
const PRINTING: &str = "print! println! eprint! eprintln! dbg! std::print std::println std::eprint \
    std::eprintln std::dbg std::io::stdout std::io::stderr tokio::io::stdout tokio::io::stderr";

/// The rule, the files that it covers (`-` exempts), and the paths that they must not use.
/// `*::Name` is that name in any module.
#[rustfmt::skip]
const BANS: [(&str, &str, &[&str]); 11] = [
    ("the model calls no server", "model/", &["crate::api::client crate::api::local"]),
    ("the model does no I/O", "model/", &["std::fs std::process std::thread std::env", SOCKETS]),
    ("the model is given the time", "model/", &["std::time::Instant::now std::time::SystemTime::now"]),
    ("the model takes messages, not bytes", "model/", &["crate::wire::dialect crate::wire::secure *::Codec"]),
    ("wire has only messages and codecs", "wire/", &["tokio socket2 tonic clap", SOCKETS]),
    ("gRPC, HTTP and flags stay above the fleet",
        "server/fleet/ server/runtime/ server/adapter/ server/journal/ server/storage/ server/process/ server/platform/",
        &["tonic axum clap"]),
    ("the API has no command line", "api/", &["clap", PRINTING]),
    ("only the command line parses flags and prints", "client/ -client/cli/",
        &["clap clap_complete anstream indicatif comfy_table", PRINTING]),
    ("the command line is the client's top layer", "client/ -client/cli/ -client/mod.rs -client/main.rs",
        &["crate::client::cli"]),
    ("the testbed runs processes and takes leases, and the command line only calls it", "client/cli/",
        &["tokio::process std::process::Command *::Process crate::client::testbed::server::OwnServer crate::client::testbed::capture *::AcquireLeaseRequest *::RenewLeaseRequest"]),
    ("the testbed knows nothing of the jobs on it", "client/testbed/ client/control/",
        &["crate::client::run crate::client::explore crate::client::report"]),
];

#[test]
fn the_source_keeps_to_its_layers() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let list = |folder: &str| {
        let entries = fs::read_dir(root.join(folder)).into_iter().flatten();
        let names = entries.map(|entry| entry.unwrap().file_name());
        Vec::from_iter(names.map(|name| format!("{folder}{}", name.display())))
    };
    let mut pending = [list(""), list("common/")].concat();
    pending.retain(|top| root.join(top).join("mod.rs").exists());
    let mut sources = Vec::new();
    while let Some(path) = pending.pop() {
        if path.ends_with(".rs") {
            let text = fs::read_to_string(root.join(&path)).unwrap();
            // `lib.rs` makes `common/X` the module `crate::X`, so the rules name it `X/`.
            let name = path.strip_prefix("common/").unwrap_or(&path);
            sources.push((name.to_owned(), text));
        } else {
            pending.extend(list(&format!("{path}/")));
        }
    }
    assert!(sources.iter().any(|(file, _)| file == "model/mod.rs"));
    let problems = Vec::from_iter(check(&sources));
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}

/// Every breach of a rule in these files, given as names and contents.
fn check(sources: &[(String, String)]) -> BTreeSet<String> {
    let folders = sources
        .iter()
        .flat_map(|(file, _)| (file.match_indices('/')).map(|(end, _)| module_of(&file[..end])));
    let folders = BTreeSet::from_iter(folders);
    let unlisted = folders.iter().filter(|folder| layer(folder) == Some(None));
    let unlisted =
        unlisted.map(|folder| format!("{}/ is missing from LAYERS", folder[1..].join("/")));
    let mut problems = BTreeSet::from_iter(unlisted);
    let (mut edges, mut reported) = (Edges::new(), BTreeSet::new());
    for (file, path) in imports(sources) {
        let example = format!("{file} uses {}", path.join("::"));
        let mut broken = broken_bans(&file, &path);
        let module = module_of(&file);
        if let Some(fork) = module.iter().zip(&path).position(|(a, b)| a != b)
            && let (Some(from), Some(to)) =
                (folders.get(&module[..=fork]), folders.get(&path[..=fork]))
        {
            if let (Some(Some(upper)), Some(Some(lower))) = (layer(from), layer(to))
                && upper >= lower
            {
                broken.push(format!("{} is not above {}", from[fork], to[fork]));
            }
            edges.entry((from, to)).or_insert(example.clone());
        }
        broken.retain(|rule| reported.insert((file.clone(), rule.clone())));
        problems.extend(broken.iter().map(|rule| format!("{example}, but {rule}")));
    }
    problems.extend(edges.keys().filter_map(|edge| cycle(&edges, *edge)));
    problems
}

/// `None` if the folder's siblings have no order, and `Some(None)` if that order lacks it.
fn layer(folder: &Path) -> Option<Option<usize>> {
    let (name, parent) = folder.split_last()?;
    let (_, order) = LAYERS.iter().find(|(it, _)| *it == parent.join("::"))?;
    Some(
        order
            .split(' ')
            .position(|layer| layer.split('|').any(|it| it == name)),
    )
}

fn broken_bans(file: &str, path: &Path) -> Vec<String> {
    let text = path.join("::") + "::";
    let is_banned = |ban: &str| match ban.strip_prefix("*::") {
        Some(name) => path.iter().any(|it| it == name),
        None => text.starts_with(&format!("{ban}::")),
    };
    let broken = BANS.iter().filter(|(_, files, bans)| {
        let last_match = files
            .rsplit(' ')
            .find(|it| file.starts_with(it.trim_start_matches('-')));
        last_match.is_some_and(|it| !it.starts_with('-'))
            && bans.iter().flat_map(|it| it.split(' ')).any(is_banned)
    });
    let mut broken = Vec::from_iter(broken.map(|(rule, ..)| rule.to_string()));
    if file.starts_with("model/")
        && DEPENDENCIES.contains(&path[0])
        && !MODEL_CRATES.split(' ').any(|it| it == path[0])
    {
        broken.push(format!("{} is not in MODEL_CRATES", path[0]));
    }
    broken
}

/// Tells a crate from the other words that can start a path, such as `u32`.
static DEPENDENCIES: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let manifest = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
    let tables = manifest
        .split("\n[")
        .filter(|it| it.contains("dependencies]"));
    let names = tables
        .flat_map(str::lines)
        .filter_map(|line| line.split([' ', '.']).next());
    names.map(|name| name.replace('-', "_")).collect()
});

/// For each folder that uses a sibling, one example.
type Edges<'a> = BTreeMap<(&'a Path, &'a Path), String>;

/// The shortest cycle through an edge, starting at its first folder by name.
fn cycle(edges: &Edges, (from, to): (&Path, &Path)) -> Option<String> {
    let (mut routes, mut seen) = (VecDeque::from([vec![to]]), BTreeSet::from([to]));
    let mut route = loop {
        let route = routes.pop_front()?;
        let last = *route.last()?;
        if last == from {
            break route;
        }
        let steps = edges.keys().filter(|(a, b)| *a == last && seen.insert(b));
        routes.extend(steps.map(|(_, next)| [&route[..], &[next]].concat()));
    };
    let first = (0..route.len()).min_by_key(|&at| route[at])?;
    route.rotate_left(first);
    route.push(route[0]);
    let names = Vec::from_iter(route.iter().map(|folder| folder[1..].join("/")));
    let examples = Vec::from_iter(route.windows(2).map(|it| edges[&(it[0], it[1])].as_str()));
    Some(format!(
        "cycle: {}\n  {}",
        names.join(" -> "),
        examples.join("\n  ")
    ))
}
