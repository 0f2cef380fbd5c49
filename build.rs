//! Compiles `proto/` with protox, so that building needs no `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut files = fs::read_dir("proto/vpod/v1")?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>, std::io::Error>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end == "proto"));
    files.sort();
    files.push("proto/vpod/adapter/v1/adapter.proto".into());

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler
        .include_imports(true)
        .include_source_info(true)
        .open_files(files)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(
        out.join("descriptors.bin"),
        compiler.encode_file_descriptor_set(),
    )?;

    let mut config = prost_build::Config::new();
    config.enable_type_names();
    // The journal holds many events, and each is as large as the largest case.
    config.boxed(".vpod.v1.Event.detail.settings");
    config.boxed(".vpod.v1.FleetEvent.pod");
    config.boxed(".vpod.v1.FaultEvent.fault");
    config.boxed(".vpod.v1.ProvisioningEvent.network");
    // The list of all rules is computed from this enum.
    config.type_attribute(".vpod.v1.Rule", "#[derive(strum::VariantArray)]");
    // For the server's ready file.
    config.type_attribute(".vpod.v1.Ports", "#[derive(serde::Serialize)]");
    tonic_prost_build::configure()
        .compile_fds_with_config(compiler.file_descriptor_set(), config)?;
    Ok(())
}
