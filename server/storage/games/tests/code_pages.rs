use super::*;

/// Returns what is installed of a file with this unmarked name, and what the observer is told.
fn installed(page: CodePage, name: &[u8]) -> Result<[String; 2], String> {
    let placeholder = "#".repeat(name.len());
    let zip = package(&[(&format!("Demo/{placeholder}"), "")]);
    let zip = patched(zip, b"Demo/#", &[b"Demo/", name].concat());
    let mut site = Site::new();
    let mut watcher = Watcher::default();
    site.options.code_page = page;
    site.install_watched(&zip, &mut watcher)?;
    Ok([site.contents().concat(), watcher.assumed.concat()])
}

#[test]
fn unmarked_names_are_read_in_the_code_page_that_is_set() {
    let cases: [(&str, &[u8], &str, &str); 9] = [
        ("932", b"\x95\x5c.txt", "表.txt", "code page 932"),
        ("Shift_JIS", b"\x83\x7c", "ポ", "code page 932"),
        ("437", b"\x9b", "¢", "code page 437"),
        ("cp850", b"\x9b", "ø", "code page 850"),
        ("IBM866", b"\x9f", "Я", "code page 866"),
        ("windows-1252", b"\xe9", "é", "code page 1252"),
        ("latin1", b"\xe9", "é", "code page 1252"),
        // These bytes are valid in both.
        ("gbk", b"\xc3\xa9", "茅", "code page 936"),
        ("utf-8", b"\xc3\xa9", "é", "UTF-8"),
    ];
    for (setting, bytes, name, page) in cases {
        let expected = [format!("Demo/{name}="), format!("Demo/{name} in {page}")];
        assert_eq!(installed(setting.parse().unwrap(), bytes), Ok(expected));
    }
}

#[test]
fn with_none_set_a_name_is_utf_8_or_else_in_code_page_437() {
    for (bytes, page) in [(&b"\xc3\xa9"[..], "UTF-8"), (b"\x82", "code page 437")] {
        let expected = ["Demo/é=".to_owned(), format!("Demo/é in {page}")];
        assert_eq!(installed(CodePage::default(), bytes), Ok(expected));
    }
}

#[test]
fn marked_and_ascii_names_need_no_code_page() {
    let mut site = Site::new();
    let mut watcher = Watcher::default();
    site.options.code_page = "932".parse().unwrap();
    let zip = package(&[("é", ""), (r"a\b", "")]);
    site.install_watched(&zip, &mut watcher).unwrap();
    assert_eq!(site.contents(), ["a/b=", "é="]);
    assert_eq!(watcher.assumed, [""; 0]);
}

#[test]
fn a_name_that_the_code_page_lacks_is_refused() {
    let refusal = installed("932".parse().unwrap(), b"a\x95").unwrap_err();
    let cause = "not valid in code page 932 (--zip-code-page)";
    assert!(refusal.contains(cause), "{refusal}");
}

#[test]
fn a_setting_is_a_number_or_a_name_of_a_page_that_names_can_have() {
    for bad in ["", "0", "99999", "klingon", "utf-16", "1200", "iso-2022-jp"] {
        let refusal = bad.parse::<CodePage>().unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("\"{bad}\" is not a code page")));
    }
    type Table = std::collections::BTreeMap<String, CodePage>;
    let table: Table = toml::from_str("a = 932\nb = 'shift_jis'").unwrap();
    assert_eq!([table["a"], table["b"]], ["932".parse().unwrap(); 2]);
    let refusal = toml::from_str::<Table>("a = 5").unwrap_err().to_string();
    assert!(refusal.contains("\"5\" is not a code page"), "{refusal}");
}
