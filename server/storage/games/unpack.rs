//! Checks a package and unpacks it into a folder of its own.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use zip::read::ZipFileEntry;
use zip::unstable::format::flags::ZipFlags;
use zip::{CompressionMethod, ZipReadOptions};

use super::archive::Archive;
use super::layout::{Clash, Layout};
use super::names::{self, SEPARATORS};
use super::{CodePage, InstallError, InstallObserver, InstallOptions, times};
use crate::server::platform;
use crate::server::storage::disk::{self, Context};
use crate::util::retry;

const CHUNK: usize = 256 << 10;
/// A large file's writeback starts in steps of this size, to overlap with unpacking.
const WRITEBACK_STEP_BYTES: u64 = 8 << 20;
const DOS_FOLDER: u32 = 0x10;
/// The first bytes of scripts, ELF and Windows programs, and Mach-O programs (thin and fat).
const PROGRAM_MAGIC: [&[u8]; 5] = [
    b"#!",
    b"\x7fELF",
    b"MZ",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
];

/// A package whose every entry has been checked.
pub(super) struct Package {
    archive: Archive,
    code_page: CodePage,
    layout: Layout,
    pub unpacked_bytes: u64,
    /// The paths of the package's `postinstall.bat` files, starting with the one at its top level.
    pub scripts: Vec<String>,
}

impl Package {
    pub async fn open(
        path: &Path,
        options: &InstallOptions,
        observer: &mut impl InstallObserver,
    ) -> Result<Self, InstallError> {
        let mut archive = Archive::open(path)?;
        let check_count = |count| match options.max_entries {
            limit if count > limit => Err(InstallError::TooManyEntries { limit }),
            _ => Ok(()),
        };
        check_count(archive.count())?;

        let mut layout = Layout::default();
        let mut unpacked_bytes = 0_u64;
        let mut scripts = BTreeSet::new();
        let mut assumed = BTreeSet::new();
        let mut entries = archive.entries()?;
        while let Some(entry) = entries.next_entry()? {
            observer.checking().await.map_err(InstallError::Aborted)?;
            let entry = entry.as_ref();
            let (name, page) = name_of(&entry, options.code_page)?;
            // This is reported before the name is checked, since a wrong code page may fail the
            // check.
            if let Some(page) = page.filter(|page| assumed.insert(*page)) {
                observer.assumed_code_page(&name, page);
            }
            let target = Target::of(&entry, &name, &mut layout)?;
            check_count(layout.len())?;
            if !target.is_folder {
                unpacked_bytes = unpacked_bytes.saturating_add(entry.size());
                scripts.extend(target.script_depth().map(|depth| (depth, target.path)));
            }
        }
        if unpacked_bytes > options.max_unpacked_bytes {
            return Err(InstallError::TooLarge {
                size: unpacked_bytes,
                limit: options.max_unpacked_bytes,
            });
        }
        Ok(Self {
            archive,
            code_page: options.code_page,
            layout,
            unpacked_bytes,
            scripts: scripts.into_iter().map(|(_, path)| path).collect(),
        })
    }

    /// Unpacks into a new folder, syncs that, and removes the package's file.
    pub async fn unpack(
        mut self,
        into: &Path,
        observer: &mut impl InstallObserver,
    ) -> Result<(), InstallError> {
        fs::create_dir(into).context("create", into)?;
        let in_bulk = disk::syncs_in_bulk(self.layout.len());
        let source = self.archive.path.clone();
        let package = File::open(&source).context("read", &source)?;
        let mut unpacker = Unpacker {
            package: &package,
            chunk: vec![0; CHUNK],
            done: 0,
            total: self.unpacked_bytes,
            observer,
        };
        let mut folders = BTreeSet::from([into.to_owned()]);
        let mut last_file = None;
        let mut entries = self.archive.entries()?;
        while let Some(entry) = entries.next_entry()? {
            unpacker.advance(0).await?;
            let entry = entry.as_ref();
            let (name, _) = name_of(&entry, self.code_page)?;
            let target = Target::of(&entry, &name, &mut self.layout)?;
            let mut path = into.to_owned();
            path.extend(target.path.split_terminator('/'));
            let folder = path.parent().filter(|_| !target.is_folder).unwrap_or(&path);
            if !folders.contains(folder) {
                fs::create_dir_all(folder).context("create", folder)?;
                let new = folder.ancestors().take_while(|above| *above != into);
                folders.extend(new.map(Path::to_owned));
            }
            if !target.is_folder {
                // Windows may refuse to replace a file that is still open.
                last_file.take_if(|(_, last_path)| *last_path == path);
                let file = unpacker.write(entry, &target.path, &path).await?;
                sync(last_file.take())?;
                last_file = (!in_bulk).then_some((file, path));
            }
        }
        // The package is removed before the last sync, so that its bytes need never reach the disk.
        drop((package, self.archive));
        disk::remove(&source)?;
        if in_bulk {
            disk::sync_file_system(into)?;
            return Ok(());
        }
        sync(last_file)?;
        for folder in folders {
            disk::sync_folder(&folder)?;
            let verdict = observer.extracted(self.unpacked_bytes, self.unpacked_bytes);
            verdict.await.map_err(InstallError::Aborted)?;
        }
        Ok(())
    }
}

fn sync(written: Option<(File, PathBuf)>) -> Result<(), disk::DiskError> {
    written.map_or(Ok(()), |(file, path)| {
        file.sync_all().context("sync", &path)
    })
}

/// An entry's name, and the code page assumed for it if the zip does not say.
fn name_of(
    entry: &ZipFileEntry<'_>,
    setting: CodePage,
) -> Result<(String, Option<CodePage>), InstallError> {
    let bytes = entry.name_raw();
    let is_marked = entry.flags().matching(ZipFlags::LanguageEncoding);
    match str::from_utf8(bytes) {
        Ok(name) if is_marked || name.is_ascii() => Ok((name.to_owned(), None)),
        _ => match setting.decode(bytes) {
            (page, Some(name)) => Ok((name, Some(page))),
            (page, None) => Err(InstallError::entry(
                &String::from_utf8_lossy(bytes),
                &format!("has a name that is not valid in {page} (--zip-code-page)"),
            )),
        },
    }
}

/// The path that a zip entry is unpacked to.
struct Target {
    path: String,
    is_folder: bool,
}

impl Target {
    fn of(entry: &ZipFileEntry<'_>, name: &str, layout: &mut Layout) -> Result<Self, InstallError> {
        let refuse = |problem: &str| InstallError::entry(name, problem);
        let names = names::entry_path(name).map_err(|bad| refuse(&bad.to_string()))?;
        let marked_as_folder = entry.external_attributes() & DOS_FOLDER != 0 && entry.size() == 0;
        let is_folder = name.ends_with(SEPARATORS) || marked_as_folder;
        let method = entry.compression();
        let methods = [
            CompressionMethod::STORE,
            CompressionMethod::DEFLATE,
            CompressionMethod::DEFLATE64,
        ];
        if entry.is_symlink() {
            Err(refuse("is a symbolic link, which packages may not hold"))
        } else if entry.encrypted() {
            Err(refuse("is encrypted; make the zip without a password"))
        } else if !is_folder && names.is_empty() {
            Err(refuse("has no file name"))
        } else if !is_folder && !methods.contains(&method) {
            Err(refuse(&format!(
                "is compressed with {method}; use Deflate, Deflate64 or no compression"
            )))
        } else {
            let path = layout.insert(&names, is_folder).map_err(|Clash(path)| {
                refuse(&format!("needs {path} to be both a file and a folder"))
            })?;
            Ok(Self { path, is_folder })
        }
    }

    /// Returns the depth of a `postinstall.bat` at the package's top (0) or in a top folder (1),
    /// and `None` for any other file.
    fn script_depth(&self) -> Option<usize> {
        let mut names = self.path.rsplit('/');
        let is_script = names.next()?.eq_ignore_ascii_case("postinstall.bat");
        Some(names.count()).filter(|depth| is_script && *depth <= 1)
    }
}

struct Unpacker<'a, O> {
    package: &'a File,
    chunk: Vec<u8>,
    done: u64,
    total: u64,
    observer: &'a mut O,
}

impl<O: InstallObserver> Unpacker<'_, O> {
    async fn advance(&mut self, bytes: u64) -> Result<(), InstallError> {
        self.done += bytes;
        let verdict = self.observer.extracted(self.done, self.total).await;
        verdict.map_err(InstallError::Aborted)
    }

    /// Unpacks one file. A read-only attribute is dropped, so that later installs and removals
    /// work.
    async fn write(
        &mut self,
        entry: ZipFileEntry<'_>,
        name: &str,
        path: &Path,
    ) -> Result<File, InstallError> {
        let damaged = |cause: String| InstallError::entry(name, &format!("is damaged: {cause}"));
        let wrong_size = || damaged("its size is not the one that the zip lists".to_owned());
        let size = entry.size();
        let mut left = size;
        let mut unflushed_from = size;
        let marked_executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);

        let mut package = self.package;
        // Some writers mark an empty file as deflated, and give it no stream at all.
        let max = match (entry.compressed_size(), entry.crc32()) {
            (0, 0) => 0,
            _ => u64::MAX,
        };
        let content = entry.with_reader(&mut package, ZipReadOptions::new());
        let content = content.map_err(|error| damaged(error.to_string()))?;
        let modified = times::modified(&content);
        let mut content = content.take(max);
        let mut head = Vec::new();
        let read = content.by_ref().take(4).read_to_end(&mut head);
        read.map_err(|error| damaged(error.to_string()))?;
        let is_program = PROGRAM_MAGIC.iter().any(|magic| head.starts_with(magic));
        let mut file = create(path, marked_executable || is_program).context("create", path)?;

        let mut filled = head.len();
        self.chunk[..filled].copy_from_slice(&head);
        loop {
            let read = content.read(&mut self.chunk[filled..]);
            filled += read.map_err(|error| damaged(error.to_string()))?;
            if filled == 0 {
                break;
            }
            left = left.checked_sub(filled as u64).ok_or_else(wrong_size)?;
            file.write_all(&self.chunk[..filled])
                .context("write", path)?;
            if unflushed_from - left >= WRITEBACK_STEP_BYTES {
                platform::start_writeback(&file, size - unflushed_from);
                unflushed_from = left;
            }
            self.advance(std::mem::take(&mut filled) as u64).await?;
        }
        if left > 0 {
            return Err(wrong_size());
        }
        // A file system that cannot keep the time is no reason to fail.
        let _ = modified.map(|time| file.set_modified(time));
        Ok(file)
    }
}

/// Creates a file, and replaces one that exists, so that the later of two entries with one name
/// wins.
fn create(path: &Path, executable: bool) -> std::io::Result<File> {
    match platform::create_file(path, executable) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            retry::remove_file(path)?;
            platform::create_file(path, executable)
        }
        other => other,
    }
}
