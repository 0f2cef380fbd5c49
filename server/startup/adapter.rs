//! Turns the flags into an adapter.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::flags::Flags;
use crate::server::adapter::{Adapter, Source};
use crate::server::process::Launch;
use crate::util::words;

pub fn source(flags: &Flags) -> anyhow::Result<Option<Source>> {
    let command = match (&flags.adapter, &flags.attach_adapter) {
        (Some(_), Some(_)) => bail!("--adapter cannot go with --attach-adapter"),
        (None, attach) => return Ok(attach.as_ref().map(|_| Source::Attached)),
        (Some(command), None) => command,
    };
    let words = words::split(command).context("--adapter")?;
    let (program, arguments) = words.split_first().context("--adapter: it is empty")?;
    let folder = flags.adapter_folder.clone().unwrap_or_default();
    let directory = std::path::absolute(folder.join(".")).context("--adapter")?;
    // A bare name is looked up in PATH, but Windows users expect the present folder first.
    let beside = directory.join(program);
    let is_path = Path::new(program).components().count() > 1 || cfg!(windows) && beside.is_file();
    let launch = Launch {
        program: if is_path { beside } else { program.into() },
        arguments: arguments.iter().map(Into::into).collect(),
        directory,
        variables: Vec::new(),
    };
    let runner = flags.windows_runner();
    Ok(Some(Source::Command { launch, runner }))
}

pub async fn start(
    source: Option<Source>,
    flags: &Flags,
    data_dir: &Path,
) -> anyhow::Result<Option<Adapter>> {
    let Some(source) = source else {
        return Ok(None);
    };
    let file: PathBuf = (flags.attach_adapter.clone()).unwrap_or(data_dir.join("adapter.json"));
    let adapter = Adapter::start(source, file, flags.limits.adapter_timeout).await;
    Ok(Some(adapter?))
}
