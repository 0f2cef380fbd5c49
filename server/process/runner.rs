//! Runs Windows programs and batch files, both on Windows and on other systems.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::Launch;

const NO_RUNNER: &str =
    "this system needs a runner for that: start the server with one, as in --windows-runner wine";

#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    #[error("a batch file is a Windows program, and {NO_RUNNER}")]
    NoRunner,
    #[error("{} is not a plain file name", .0.display())]
    Name(PathBuf),
}

pub fn can_run_batch(runner: &[String]) -> Result<(), BatchError> {
    if cfg!(windows) || !runner.is_empty() {
        Ok(())
    } else {
        Err(BatchError::NoRunner)
    }
}

/// The command that runs a batch file in its own folder.
pub fn batch_launch(script: &Path, runner: &[String]) -> Result<Launch, BatchError> {
    can_run_batch(runner)?;
    // `cmd` reads `&`, `%` and `^` as syntax, so it gets a plain name and never the folder's.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let name = script.file_name().and_then(|name| name.to_str());
    let name = name.filter(|name| name.chars().all(is_plain));
    let (Some(name), Some(folder)) = (name, script.parent()) else {
        return Err(BatchError::Name(script.to_owned()));
    };
    let launch = Launch {
        program: "cmd.exe".into(),
        arguments: vec!["/d".into(), "/c".into(), format!(".\\{name}").into()],
        directory: folder.to_owned(),
        variables: Vec::new(),
    };
    Ok(prepend_runner(launch, runner))
}

/// Puts the runner before a program that needs it.
pub(super) fn with_runner(launch: Launch, runner: &[String]) -> io::Result<Launch> {
    if cfg!(windows) || !is_windows_program(&launch.program) {
        Ok(launch)
    } else if runner.is_empty() {
        let message = format!("it is a Windows program, and {NO_RUNNER}");
        Err(io::Error::new(io::ErrorKind::Unsupported, message))
    } else {
        Ok(prepend_runner(launch, runner))
    }
}

fn prepend_runner(launch: Launch, runner: &[String]) -> Launch {
    let Some((program, options)) = runner.split_first().filter(|_| !cfg!(windows)) else {
        return launch;
    };
    let mut arguments: Vec<OsString> = options.iter().map(Into::into).collect();
    arguments.push(launch.program.into());
    arguments.extend(launch.arguments);
    // A path such as ./run-wine is relative to the server's folder, not the app's.
    let absolute = program.contains('/').then(|| std::path::absolute(program));
    Launch {
        program: absolute.and_then(Result::ok).unwrap_or(program.into()),
        arguments,
        ..launch
    }
}

/// Whether the file is a Windows program or a batch file. Its first bytes decide, so that a Unix
/// script may stand in for a game under the name `game.exe`.
fn is_windows_program(program: &Path) -> bool {
    let mut magic = [0; 2];
    let _ = File::open(program).and_then(|mut file| file.read_exact(&mut magic));
    let extension = program.extension().unwrap_or_default().to_ascii_lowercase();
    let is_batch = extension == "bat" || extension == "cmd";
    program.is_absolute() && (&magic == b"MZ" || is_batch && &magic != b"#!")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn launch_of(folder: &Path, content: &str) -> Launch {
        std::fs::write(folder.join("game.exe"), content).unwrap();
        Launch {
            program: folder.join("game.exe"),
            arguments: vec!["-net".into()],
            directory: folder.to_owned(),
            variables: Vec::new(),
        }
    }

    #[test]
    fn only_windows_programs_go_through_the_runner() {
        let folder = tempfile::tempdir().unwrap();
        let runner = ["env".to_owned(), "wine".to_owned()];
        let script = launch_of(folder.path(), "#!/bin/sh\n");
        assert_eq!(with_runner(script.clone(), &runner).unwrap(), script);

        let exe = launch_of(folder.path(), "MZ");
        let run = with_runner(exe.clone(), &runner).unwrap();
        assert_eq!(run.program, Path::new("env"));
        assert_eq!(
            run.arguments,
            ["wine", exe.program.to_str().unwrap(), "-net"]
        );
        let refusal = with_runner(exe, &[]).unwrap_err().to_string();
        assert!(refusal.contains("--windows-runner"), "{refusal}");
    }

    #[test]
    fn the_folder_of_a_batch_file_never_reaches_cmd() {
        let script = Path::new("/games/a & %b%/PostInstall.bat");
        let launch = batch_launch(script, &["wine".to_owned()]).unwrap();
        assert_eq!(
            launch.arguments,
            ["cmd.exe", "/d", "/c", r".\PostInstall.bat"]
        );
        assert_eq!(launch.directory, Path::new("/games/a & %b%"));
        assert!(
            batch_launch(script, &[])
                .unwrap_err()
                .to_string()
                .contains("--windows-runner")
        );
    }
}
