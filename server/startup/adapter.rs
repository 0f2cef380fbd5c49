//! Turns the flags into an adapter.

use std::path::Path;

use anyhow::{Context, anyhow, bail};

use super::flags::Flags;
use super::replaceable;
use crate::api::adapter::v1::Endpoint;
use crate::api::json;
use crate::server::adapter::{Adapter, Source};
use crate::server::process::Launch;
use crate::util::words;

pub fn source(flags: &Flags) -> anyhow::Result<Option<Source>> {
    let command = match (&flags.adapter, &flags.attach_adapter) {
        (Some(_), Some(_)) => bail!("--adapter cannot go with --attach-adapter"),
        (None, None) => return Ok(None),
        (None, Some(file)) => {
            replaceable::check("--attach-adapter", file, is_endpoint).map_err(|error| {
                anyhow!("{error:#}; name a new file, or use --adapter to run a program")
            })?;
            return Ok(Some(Source::Attached));
        }
        (Some(command), None) => command,
    };
    let words = words::split(command).context("--adapter")?;
    let (program, arguments) = words.split_first().context("--adapter: it is empty")?;
    let folder = flags.adapter_folder.clone().unwrap_or_default();
    let directory = std::path::absolute(folder.join(".")).context("--adapter")?;
    // A bare name is looked up in PATH, but Windows users expect the present folder first.
    let in_folder = directory.join(program);
    let is_path =
        Path::new(program).components().count() > 1 || cfg!(windows) && in_folder.is_file();
    let launch = Launch {
        program: if is_path { in_folder } else { program.into() },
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
    let file = match &flags.attach_adapter {
        Some(file) => file.clone(),
        None => {
            let file = data_dir.join("adapter.json");
            replaceable::check("the adapter's file", &file, is_endpoint)?;
            file
        }
    };
    match Adapter::start(source, file, flags.limits.adapter_timeout).await {
        Ok(adapter) => Ok(Some(adapter)),
        Err(error) => match unquoted_path(flags) {
            Some(path) => bail!(
                "{error}\n  the adapter's command is split at spaces, so put this path in quotes \
                 within it: \"{path}\""
            ),
            None => Err(error.into()),
        },
    }
}

fn is_endpoint(text: &str) -> bool {
    let endpoint = json::from_str::<Endpoint>(text);
    endpoint.is_ok_and(|it| !it.address.is_empty() && !it.secret.is_empty())
}

/// Looks for a path with spaces that was left unquoted in the adapter's command, and so was split
/// into several words.
fn unquoted_path(flags: &Flags) -> Option<String> {
    let command = flags.adapter.as_ref()?;
    let words = words::split(command).ok()?;
    let folder = flags.adapter_folder.clone().unwrap_or_default();
    for (first, word) in words.iter().enumerate() {
        // A path in Program Files counts even if no file is there, as under Wine or after a typo.
        let is_in_program_files = word.to_ascii_lowercase().ends_with(r":\program");
        for last in first + 1..words.len() {
            let path = words[first..=last].join(" ");
            let has_extension = Path::new(&words[last]).extension().is_some();
            if folder.join(&path).is_file() || (is_in_program_files && has_extension) {
                return Some(path);
            }
        }
    }
    None
}
