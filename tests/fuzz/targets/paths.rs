//! Windows paths in packages and launch entries, and command lines.
#![no_main]

use std::path::{Component, Path};

use typed_path::{Utf8WindowsComponent, Utf8WindowsPath};
use vpod::server::storage::games::{entry_path, launch_path, split_arguments};
use vpod_fuzz::Text;

const ROOT: &str = "/pod/Games";
const WORDS: [&str; 24] = [
    "'",
    "=",
    "\\",
    "/",
    ".",
    "..",
    " ",
    "\t",
    "\"",
    ":",
    "a",
    "C:",
    "Games",
    r"C:\Games\",
    r"\\?\",
    r"\\.\",
    ROOT,
    ".VPOD-",
    "nul",
    "Con",
    "com",
    "LPT",
    "1",
    "²",
];

libfuzzer_sys::fuzz_target!(|texts: Vec<Text>| {
    let texts: Vec<_> = texts.iter().map(|it| it.spell(&WORDS)).collect();
    for text in &texts {
        let (entry, launch) = (entry_path(text), launch_path(text, Path::new(ROOT)));
        if entry.is_ok() {
            assert!(!Utf8WindowsPath::new(text).has_root());
            assert!(text.split(['\\', '/']).all(|name| name != ".."));
        }
        for names in [entry, launch].into_iter().flatten() {
            check_names(&names);
        }
        let arguments = split_arguments(text);
        let command = vpod::util::words::split(text);
        if !text.contains(['"', '\'']) {
            assert!(text.split_whitespace().eq(&command.unwrap()));
        }
        if !text.contains('"') {
            let words = text.split([' ', '\t', '\r', '\n']);
            assert!(words.filter(|word| !word.is_empty()).eq(&arguments));
        }
    }
    let line: Vec<_> = texts.iter().map(|text| quoted(text)).collect();
    assert_eq!(split_arguments(&line.join(" ")), texts);
});

/// Each name is one plain step down on every system, and the path reads the same again.
fn check_names(names: &[&str]) {
    for &name in names {
        let here = Path::new(name).components();
        assert!(here.eq([Component::Normal(name.as_ref())]));
        let on_windows = Utf8WindowsPath::new(name);
        assert!((on_windows.components()).eq([Utf8WindowsComponent::Normal(name)]));
        assert!(on_windows.is_valid() && !name.ends_with(['.', ' ']));
        assert!(!is_device(name), "{name}");
    }
    let top = names.first().unwrap_or(&"");
    assert!(!top.to_ascii_lowercase().starts_with(".vpod-"));
    let path = names.join("\\");
    assert_eq!(entry_path(&path).as_deref(), Ok(names));
    let path = format!(r"C:\Games\{path}\");
    assert_eq!(launch_path(&path, Path::new(ROOT)).as_deref(), Ok(names));
}

/// As Microsoft's "Naming Files, Paths, and Namespaces" lists them.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap().to_ascii_uppercase();
    match stem.trim_end_matches(' ').split_at_checked(3) {
        Some(("CON" | "PRN" | "AUX" | "NUL", "")) => true,
        Some(("COM" | "LPT", digit)) => digit
            .parse()
            .is_ok_and(|it: char| "123456789¹²³".contains(it)),
        _ => false,
    }
}

/// Quotes an argument for Microsoft's C runtime: backslashes double only before a quote.
fn quoted(argument: &str) -> String {
    let doubled = |part: &str| [part, &part[part.trim_end_matches('\\').len()..]].concat();
    let parts: Vec<_> = argument.split('"').map(doubled).collect();
    format!("\"{}\"", parts.join("\\\""))
}
