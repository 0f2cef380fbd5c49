//! `vpodctl console` and `vpodctl roster`.

mod missions;
mod rosters;
mod site;

use crate::support::*;

/// The state of each of the first `N` pods, as a bare console sees it.
fn states<const N: usize>(server: &Server) -> [&'static str; N] {
    std::array::from_fn(|index| server.console(index as u32 + 1).state())
}

/// The pods that have been sent an egg.
fn loaded_pods(server: &Server) -> Vec<u64> {
    let list = server.api.ok("FleetService/ListPods", json!({}));
    let loaded = items(&list["pods"])
        .iter()
        .filter(|pod| !pod["egg"].is_null());
    loaded.map(|pod| pod["number"].as_u64().unwrap()).collect()
}

/// `vpodctl` in the server's home, with no word of the server.
fn serverless(server: &Server, line: &str) -> Ran {
    let void = crate::ctl::rig::Void::refusing();
    let mut command = crate::ctl::rig::bare(server.home.path(), line);
    run(command
        .args(["--timeout", "60s"])
        .env("VPOD_SERVER", void.address.to_string()))
}
