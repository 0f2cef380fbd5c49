mod code_pages;
mod in_use;
mod installs;
mod ownership;
mod paths;
mod recovery;

use std::fs;
use std::io::{Cursor, Write};

use futures_util::FutureExt;
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

fn options() -> InstallOptions {
    InstallOptions {
        max_unpacked_bytes: 16 << 20,
        max_entries: 1000,
        code_page: CodePage::default(),
    }
}

/// Runs a future that never waits, which is true of every install in these tests.
fn run_now<T>(work: impl Future<Output = T>) -> T {
    work.now_or_never().unwrap()
}

/// A games root inside a temporary folder, so that a test can see a write outside the root.
struct Site {
    around: TempDir,
    games: GamesRoot,
    options: InstallOptions,
}

impl Site {
    fn new() -> Self {
        let around = tempfile::tempdir().unwrap();
        let pod = around.path().join("pod");
        let games = GamesRoot::new(pod.join("Games"), &pod);
        Self {
            around,
            games,
            options: options(),
        }
    }

    fn with(files: &[(&str, &str)]) -> Self {
        let site = Self::new();
        site.install(&package(files)).unwrap();
        site
    }

    fn upload(&self, package: &[u8]) -> Upload {
        let mut upload = self.games.begin_upload().unwrap();
        upload.write_all(package).unwrap();
        upload
    }

    fn install(&self, package: &[u8]) -> Result<(), String> {
        self.install_watched(package, &mut Watcher::default())
    }

    fn install_watched(&self, package: &[u8], watcher: &mut Watcher) -> Result<(), String> {
        let outcome = run_now(
            self.games
                .install(self.upload(package), &self.options, watcher),
        );
        outcome.map_err(|error| error.to_string())
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.games.path().join(relative)
    }

    fn contents(&self) -> Vec<String> {
        contents(self.games.path())
    }
}

/// Each file as `path=text` and each empty folder as `path/`, in order.
fn contents(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in disk::list(folder).unwrap() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let mut inside = contents(&entry.path());
            inside.resize(inside.len().max(1), String::new());
            found.extend(inside.iter().map(|rest| format!("{name}/{rest}")));
        } else {
            let text = fs::read_to_string(entry.path()).unwrap();
            found.push(format!("{name}={text}"));
        }
    }
    found.sort();
    found
}

fn stored() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)
}

fn package(files: &[(&str, &str)]) -> Vec<u8> {
    package_with(files, stored())
}

fn package_with(files: &[(&str, &str)], options: SimpleFileOptions) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(*name, options).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Replaces bytes, to make what the zip writer will not.
fn patched(mut package: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    while let Some(at) = package.windows(from.len()).position(|bytes| bytes == from) {
        package[at..at + to.len()].copy_from_slice(to);
    }
    package
}

fn app(exe_file: &str) -> App {
    App {
        display_name: "Demo".into(),
        exe_file: exe_file.into(),
        ..App::default()
    }
}

#[derive(Default)]
struct Watcher {
    progress: Vec<(u64, u64)>,
    scripts: Vec<String>,
    assumed: Vec<String>,
    foreign_files: Vec<PathBuf>,
    refuses: &'static str,
}

impl Watcher {
    fn verdict(&self, step: &str) -> Result<(), Abort> {
        if self.refuses == step {
            return Err(format!("no {step}").into());
        }
        Ok(())
    }
}

impl InstallObserver for Watcher {
    async fn checking(&mut self) -> Result<(), Abort> {
        self.verdict("checks")
    }

    fn assumed_code_page(&mut self, name: &str, page: CodePage) {
        self.assumed.push(format!("{name} in {page}"));
    }

    async fn extracted(&mut self, done: u64, total: u64) -> Result<(), Abort> {
        self.progress.push((done, total));
        self.verdict(if done == total { "merge" } else { "unpacking" })
    }

    fn found_postinstall(&mut self, _name: &str) -> Result<(), Abort> {
        self.verdict("runner")
    }

    fn replaced_foreign_files(&mut self, paths: &[PathBuf]) {
        self.foreign_files.extend_from_slice(paths);
    }

    async fn postinstall(&mut self, script: &Path) -> Result<(), Abort> {
        self.scripts.push(fs::read_to_string(script).unwrap());
        self.verdict("script")
    }
}
