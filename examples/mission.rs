//! Builds both programs, starts eight pods, and runs one mission on them.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;

fn main() -> anyhow::Result<()> {
    let [server, vpodctl] = build(["vpod-server", "vpodctl"])?;
    let folder = tempfile::tempdir()?;
    let ready_file = folder.path().join("ready.json");

    // An ephemeral server exits when its standard input closes, however this program ends.
    let mut server = Command::new(server)
        .args([
            "--pods",
            "8",
            "--ephemeral",
            "--free-addresses",
            "--ready-file",
        ])
        .arg(&ready_file)
        .stdin(Stdio::piped())
        .spawn()?;
    while !ready_file.exists() {
        ensure!(server.try_wait()?.is_none(), "the server did not start");
        std::thread::sleep(Duration::from_millis(10));
    }
    let ready: Value = serde_json::from_slice(&std::fs::read(ready_file)?)?;
    let listen = ready["listen"]
        .as_str()
        .context("the ready file names no API")?;

    for command in ["console mission --all", "status"] {
        println!("\n$ vpodctl {command}");
        let mut vpodctl = Command::new(&vpodctl);
        let status = vpodctl
            .args(["--server", listen])
            .args(command.split(' '))
            .status()?;
        ensure!(status.success(), "vpodctl {command} failed");
    }
    server.wait()?;
    Ok(())
}

/// Cargo builds no programs for an example, so this asks for them.
fn build(names: [&str; 2]) -> anyhow::Result<[PathBuf; 2]> {
    let mut cargo = Command::new(env!("CARGO"));
    // What `cargo run` set for this program would make `ring`, and all above it, build again.
    for (name, _) in std::env::vars_os() {
        let starts = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if starts
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            cargo.env_remove(name);
        }
    }
    let built = cargo
        .args([
            "build",
            "--bins",
            "--message-format=json-render-diagnostics",
        ])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(built.status.success(), "the programs did not build");
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
    let messages: Vec<Value> = messages.collect::<Result<_, _>>()?;
    let [first, second] = names.map(|name| {
        let own = messages
            .iter()
            .filter(|message| message["target"]["name"] == name);
        let mut paths = own.filter_map(|message| message["executable"].as_str());
        paths
            .next()
            .map(PathBuf::from)
            .with_context(|| format!("cargo did not build {name}"))
    });
    Ok([first?, second?])
}
