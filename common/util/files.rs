//! Reading a file that may be huge by mistake, or a device that never ends.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// This size limit is far beyond any egg, which is the largest file that is read whole.
pub const MAX_MIB: u64 = 64;

pub fn read(path: &Path, max_mib: u64) -> io::Result<Vec<u8>> {
    let max = max_mib << 20;
    let mut bytes = Vec::new();
    let file = File::open(path)?;
    let length = file.take(max + 1).read_to_end(&mut bytes)?;
    if length as u64 > max {
        return Err(io::Error::other(format!("it is larger than {max_mib} MiB")));
    }
    Ok(bytes)
}
