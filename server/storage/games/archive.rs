//! Opens a package as a zip, and checks that its central directory covers the whole package.
//!
//! The zip library trusts the stated entry count, and uses the last directory that it finds, even
//! that of a zip inside another archive. Either would install only some of the files.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use zip::read::{Config, OwnedZipFileEntry};
use zip::result::ZipError;
use zip::unstable::read::{ZipIterable, ZipIterableFiles};

use super::InstallError;
use crate::server::storage::disk::Context;

const FIRST_ENTRY: &[u8] = b"PK\x03\x04";
const FIRST_SPLIT_PART: &[u8] = b"PK\x07\x08";
const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";
const ZIP64_END: &[u8] = b"PK\x06\x06";
/// Formats that are not zip, each as its signature's offset, its signature and its name.
const OTHER_FORMATS: [(usize, &[u8], &str); 8] = [
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (0, b"Rar!\x1a\x07", "a RAR archive"),
    (0, b"MSCF\0\0\0\0", "a CAB archive"),
    (0, b"\x1f\x8b\x08", "a gzip file"),
    (0, b"BZh", "a bzip2 file"),
    (0, b"\xfd7zXZ\0", "an xz file"),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard file"),
    (257, b"ustar", "a tar archive"),
];

type Reader = BufReader<File>;

pub(super) struct Archive {
    pub path: PathBuf,
    /// Unlike `ZipArchive`, this keeps no entry in memory, and tells their number before it reads any.
    zip: ZipIterable<Reader>,
    /// False if something comes first, such as the program of a self-extracting zip.
    starts_as_zip: bool,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, InstallError> {
        let file = File::open(path).context("read", path)?;
        let mut file = BufReader::new(file);
        let head = read_up_to(&mut file, 512).context("read", path)?;
        let starts_as_zip = head.starts_with(FIRST_ENTRY);
        let mut others = OTHER_FORMATS.iter().filter(|_| !starts_as_zip);
        let has = |at: usize, signature| head.get(at..).is_some_and(|it| it.starts_with(signature));
        if let Some((.., format)) = others.find(|(at, signature, _)| has(*at, signature)) {
            return Err(InstallError::OtherFormat(format));
        }
        match ZipIterable::try_new(file, Config::default()) {
            Ok(zip) => Ok(Self {
                path: path.to_owned(),
                zip,
                starts_as_zip,
            }),
            Err(error @ ZipError::Io(_)) => Err(error.into()),
            Err(_) if starts_as_zip || has(0, FIRST_SPLIT_PART) => Err(InstallError::Partial),
            Err(_) => Err(InstallError::NotAZip),
        }
    }

    /// The entry count that the zip states.
    pub fn count(&self) -> usize {
        self.zip.len()
    }

    pub fn entries(&mut self) -> Result<Entries<'_>, InstallError> {
        let count = self.count();
        let files = self.zip.files()?;
        let start = files.reader_mut().stream_position();
        let start = start.context("read", &self.path)?;
        Ok(Entries {
            files,
            count,
            start,
            starts_as_zip: self.starts_as_zip,
        })
    }
}

/// One pass over the central directory.
pub(super) struct Entries<'a> {
    files: &'a mut ZipIterableFiles<Reader>,
    count: usize,
    start: u64,
    starts_as_zip: bool,
}

impl Entries<'_> {
    /// Returns the next entry. At the end it checks that no entry was missed, and returns `None`.
    pub fn next_entry(&mut self) -> Result<Option<OwnedZipFileEntry>, InstallError> {
        match self.files.next() {
            // Only a borrowed entry can be dropped without reading it to its end.
            Some(entry) => Ok(Some(entry?.into())),
            None => self.check_end().map(|()| None),
        }
    }

    fn check_end(&mut self) -> Result<(), InstallError> {
        let record = read_up_to(self.files.reader_mut(), 56).map_err(ZipError::from)?;
        let number = |at: usize, width: usize| {
            let bytes = record.iter().skip(at).take(width).rev();
            bytes.fold(0, |number, byte| (number << 8) | u64::from(*byte))
        };
        let miscounted = InstallError::Miscounted { count: self.count };
        let (list_size, list_start) = match record.get(..4) {
            Some(DIRECTORY_ENTRY) => return Err(miscounted),
            Some(END) => (number(12, 4), number(16, 4)),
            Some(ZIP64_END) => (number(40, 8), number(48, 8)),
            _ => return Ok(()),
        };
        if self.count == 0 && list_size > 0 {
            Err(miscounted)
        } else if self.starts_as_zip && list_start != self.start {
            Err(InstallError::Partial)
        } else {
            Ok(())
        }
    }
}

fn read_up_to(reader: &mut Reader, max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(max).read_to_end(&mut bytes)?;
    Ok(bytes)
}
