//! Windows' rules for names and paths, applied on every system.

use std::path::{Path, PathBuf};

use typed_path::constants::windows::RESERVED_DEVICE_NAMES_STR;

use crate::server::storage::disk;

pub(super) const SEPARATORS: [char; 2] = ['\\', '/'];
/// The names of vPOD's own working files at the top of a games root start with this prefix.
pub(super) const RESERVED_PREFIX: &str = ".vpod-";
const MAX_DEPTH: usize = 100;
/// Device names that `typed_path` does not list.
const MORE_DEVICES: [&str; 8] = [
    "CONIN$", "CONOUT$", "COM¹", "COM²", "COM³", "LPT¹", "LPT²", "LPT³",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPath {
    #[error("leads outside the games root")]
    Outside,
    #[error("holds {0:?}, which Windows does not allow in a name")]
    Character(char),
    #[error("names a Windows device")]
    Device,
    #[error("starts with {RESERVED_PREFIX}, which is kept for vPOD's own files")]
    Reserved,
    #[error("is more than {MAX_DEPTH} folders deep")]
    TooDeep,
}

/// Folds letter case, so that two names that Windows treats as the same give equal results.
pub(super) fn fold_case(name: &str) -> String {
    let upper = |c: char| match c.to_uppercase() {
        mut upper if upper.len() == 1 => upper.next().unwrap_or(c),
        _ => c,
    };
    name.chars().map(upper).collect()
}

/// Splits a package entry's path into its components, and refuses one that is unsafe on Windows.
pub fn entry_path(text: &str) -> Result<Vec<&str>, BadPath> {
    let mut parts = parts(text);
    if text.starts_with(SEPARATORS) || has_drive(text) || parts.any(|part| part == "..") {
        return Err(BadPath::Outside);
    }
    check_components(self::parts(text).collect())
}

/// The names below the games root along a launch entry's path. That may start with `C:\Games` or
/// with the real root, or be relative to the root.
pub fn launch_path<'a>(text: &'a str, root: &Path) -> Result<Vec<&'a str>, BadPath> {
    let text = text.trim().trim_matches('"');
    let real = Path::new(text).strip_prefix(root).ok();
    let names = match real.and_then(Path::to_str) {
        Some(rest) => resolve_dots(rest),
        None if has_drive(text) || text.starts_with(SEPARATORS) => below_c_games(text),
        None => resolve_dots(text),
    };
    let names = names.ok_or(BadPath::Outside)?;
    check_components(names)
}

/// The names that follow `C:\Games`, if the path ends up there.
pub(super) fn below_c_games(text: &str) -> Option<Vec<&str>> {
    let text = text.strip_prefix(r"\\?\").unwrap_or(text);
    let rest = text.strip_prefix("C:").or(text.strip_prefix("c:"))?;
    let rest = rest.strip_prefix(SEPARATORS)?;
    let mut names = resolve_dots(rest)?;
    let is_games = names.first()?.eq_ignore_ascii_case("Games");
    is_games.then(|| names.split_off(1))
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(SEPARATORS);
    parts.filter(|part| !matches!(*part, "" | "."))
}

fn has_drive(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// Splits a path and resolves each `..`. Returns `None` if one climbs above the start.
fn resolve_dots(text: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for part in parts(text) {
        if part == ".." {
            names.pop()?;
        } else {
            names.push(part);
        }
    }
    Some(names)
}

fn check_components(mut names: Vec<&str>) -> Result<Vec<&str>, BadPath> {
    if names.len() > MAX_DEPTH {
        return Err(BadPath::TooDeep);
    }
    for name in &mut names {
        *name = checked_name(name)?;
    }
    match names.first() {
        Some(top) if is_reserved(top) => Err(BadPath::Reserved),
        _ => Ok(names),
    }
}

pub(super) fn is_reserved(top: &str) -> bool {
    fold_case(top).starts_with(&fold_case(RESERVED_PREFIX))
}

fn checked_name(name: &str) -> Result<&str, BadPath> {
    if let Some(bad) = name.chars().find(|c| *c < ' ' || r#"<>:"|?*"#.contains(*c)) {
        return Err(BadPath::Character(bad));
    }
    // Windows strips trailing dots and spaces, so ".. " would mean the parent.
    let name = name.trim_end_matches(['.', ' ']);
    let stem = name.split('.').next().unwrap_or(name).trim_end();
    let mut devices = RESERVED_DEVICE_NAMES_STR.iter().chain(&MORE_DEVICES);
    if name.is_empty() {
        Err(BadPath::Outside)
    } else if devices.any(|device| device.eq_ignore_ascii_case(stem)) {
        Err(BadPath::Device)
    } else {
        Ok(name)
    }
}

/// Joins names to a folder, each in the letter case that it has on disk if it is there.
pub(super) fn locate(folder: &Path, names: &[impl AsRef<str>]) -> PathBuf {
    let mut path = folder.to_owned();
    for name in names.iter().map(AsRef::as_ref) {
        let mut spelling = None;
        // Windows finds a name in any case, so only the listing tells its spelling there.
        if cfg!(windows) || path.join(name).symlink_metadata().is_err() {
            let wanted = fold_case(name);
            let present = disk::list(&path).into_iter().flatten();
            spelling = present
                .filter_map(|entry| entry.file_name().into_string().ok())
                .filter(|present| fold_case(present) == wanted)
                .min();
        }
        path.push(spelling.as_deref().unwrap_or(name));
    }
    path
}
