use std::net::Ipv4Addr;

use tempfile::TempDir;

use super::*;

const KEY: SessionKey = SessionKey([7; 32]);
const APP_JSON: &str = r#"{"LaunchKey": "00000000-0000-0000-0000-0000000000ab",
    "DisplayName": "Démo", "ExeFile": "C:\\Games\\Demo\\demo.exe", "AutoRestart": true}"#;

fn app() -> App {
    App {
        launch_key: uuid::Uuid::from_u128(0xab),
        display_name: "Démo".into(),
        exe_file: r"C:\Games\Demo\demo.exe".into(),
        auto_restart: true,
        ..App::default()
    }
}

fn network() -> Network {
    Network {
        name: "Bay 1".into(),
        address: Ipv4Addr::new(10, 0, 0, 5),
        mask: Ipv4Addr::new(255, 255, 255, 0),
        gateway: Ipv4Addr::new(10, 0, 0, 1),
        dns: Ipv4Addr::UNSPECIFIED,
    }
}

fn provisioned() -> (TempDir, Store) {
    let data = tempfile::tempdir().unwrap();
    let store = Store::new(data.path().join("pods/1"));
    store.save_key(&KEY, Some(&network()), drop).unwrap();
    store.save_apps(&[app()], drop).unwrap();
    (data, store)
}

#[test]
fn a_fresh_pod_touches_no_disk() {
    let data = tempfile::tempdir().unwrap();
    let store = Store::new(data.path().join("pods/1"));
    assert_eq!(store.load(), StoredPodData::default());
    store.remove_apps().unwrap();
    store.remove_key().unwrap();
    assert!(!data.path().join("pods").exists());
}

#[test]
fn what_is_saved_loads_until_it_is_wiped() {
    let (_data, store) = provisioned();
    let expected = StoredPodData {
        key: Some(KEY),
        apps: vec![app()],
        network: Some(network()),
        problems: vec![],
    };
    assert_eq!(store.load(), expected);
    store.save_key(&KEY, None, drop).unwrap();
    assert_eq!(store.load().network, None);
    store.remove_apps().unwrap();
    store.remove_key().unwrap();
    assert_eq!(fs::read_dir(&store.folder).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn only_its_user_can_read_the_key() {
    use std::os::unix::fs::MetadataExt;
    let (_data, store) = provisioned();
    let mode = fs::metadata(store.folder.join(KEY_FILE)).unwrap().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn each_damaged_file_is_kept_and_the_others_load() {
    let (_data, store) = provisioned();
    for damage in ["[{", "[3]"] {
        fs::write(store.folder.join(APPS_FILE), damage).unwrap();
        let stored = store.load();
        assert_eq!((stored.key, stored.apps), (Some(KEY), vec![]));
        assert!(stored.problems[0].contains("LaunchApps.json.damaged-"));
    }
    let kept = |name| fs::read_to_string(store.folder.join(name)).unwrap();
    assert_eq!(kept("LaunchApps.json.damaged-1"), "[{");
    assert_eq!(kept("LaunchApps.json.damaged-2"), "[3]");
}

#[cfg(unix)]
#[test]
fn apps_that_could_not_be_read_are_not_overwritten() {
    let (data, store) = provisioned();
    let path = store.folder.join(APPS_FILE);
    let away = data.path().join("away");
    // A link to itself fails as a shortage of open files does: with no word on the content.
    fs::rename(&path, &away).unwrap();
    std::os::unix::fs::symlink(&path, &path).unwrap();
    assert_eq!(store.load().problems.len(), 1);
    fs::rename(&away, &path).unwrap();

    let refusal = store.save_apps(&[], drop).unwrap_err().to_string();
    assert!(refusal.contains("could not be read"), "{refusal}");
    assert_eq!(Store::new(store.folder.clone()).load().apps, [app()]);
    store.remove_apps().unwrap();
    store.save_apps(&[app()], drop).unwrap();
    store.save_apps(&[], drop).unwrap();
}

#[test]
fn a_half_written_file_is_cleared_away() {
    let (_data, store) = provisioned();
    let stale = store.folder.join(".tmp-abc123");
    fs::write(&stale, "[").unwrap();
    assert_eq!(store.load().problems, [""; 0]);
    assert!(!stale.exists());
}

#[test]
fn apps_read_as_dotnet_and_powershell_write_them() {
    let array = format!("[{APP_JSON}]");
    let utf16 = format!("\u{feff}{array}\r\n");
    let spellings = [
        array.clone().into_bytes(),
        utf16.clone().into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        APP_JSON.into(),
        format!(r#"{{"value": {array}, "Count": 1}}"#).into(),
        array.replace("ExeFile", "exeFile").into(),
        array
            .replace(r#""0000"#, r#""{0000"#)
            .replace("ab\"", "AB}\"")
            .into(),
    ];
    for bytes in spellings {
        assert_eq!(formats::read_apps(&bytes), Ok(vec![app()]));
    }
    for none in ["", "\r\n", "null", "[]"] {
        assert_eq!(formats::read_apps(none.as_bytes()), Ok(vec![]));
    }
}

#[test]
fn a_bad_app_is_named_with_its_field() {
    let cause = |text: String| formats::read_apps(text.as_bytes()).unwrap_err();
    let missing = cause(format!("[{APP_JSON}, {{}}]"));
    assert_eq!(missing, "app 2: LaunchKey is missing");
    let twice = cause(format!("[{APP_JSON}, {APP_JSON}]"));
    assert_eq!(twice, "apps 1 and 2 have the same LaunchKey");
    assert!(cause(APP_JSON.replace("true", "3")).starts_with("app 1: AutoRestart: "));
}

#[test]
fn import_takes_both_files_or_names_the_damaged_one() {
    let key = KEY.to_key_file();
    let apps = formats::write_apps(&[app()]);
    assert_eq!(import(&key, apps.as_bytes()), Ok((KEY, vec![app()])));
    assert_eq!(import(&key, b""), Ok((KEY, Vec::new())));
    assert!(import(&key[..9], b"").unwrap_err().contains(KEY_FILE));
    assert!(import(&key, b"[{").unwrap_err().contains(APPS_FILE));
}

#[test]
fn a_misread_file_loads_with_a_warning_and_is_copied_before_it_is_replaced() {
    let (_data, store) = provisioned();
    let in_1252 = |text: &str| encoding_rs::WINDOWS_1252.encode(text).0.into_owned();
    let bay = formats::write_network(&network()).replace("Bay", "Bahía");
    let files = [
        (APPS_FILE, in_1252(APP_JSON)),
        (NETWORK_FILE, in_1252(&bay)),
    ];
    for (name, bytes) in &files {
        fs::write(store.folder.join(name), bytes).unwrap();
    }
    let mut stored = store.load();
    assert_eq!((stored.apps.len(), stored.network.is_some()), (1, true));

    let warnings = RefCell::new(Vec::new());
    let warn = |warning| warnings.borrow_mut().push(warning);
    for _ in 0..2 {
        store.save_apps(&[], warn).unwrap();
        store.save_key(&KEY, Some(&network()), warn).unwrap();
    }
    stored.problems.sort();
    assert_eq!((stored.problems.len(), warnings.borrow().len()), (2, 2));
    for (at, (name, bytes)) in files.into_iter().enumerate() {
        assert!(stored.problems[at].contains(&format!("{name}, line 2: ")));
        let copy = format!("{name}.original-1");
        assert!(warnings.borrow()[at].contains(&copy));
        assert_eq!(fs::read(store.folder.join(copy)).unwrap(), bytes);
    }
}

#[test]
fn an_encoding_that_breaks_the_json_is_named() {
    // In Shift JIS, the second byte of this character is a backslash.
    let text = APP_JSON.replace("Démo", "表");
    let bytes = encoding_rs::SHIFT_JIS.encode(&text).0;
    let refusal = import(&KEY.to_key_file(), &bytes).unwrap_err();
    assert!(refusal.contains("save the file as UTF-8"), "{refusal}");

    let (_data, store) = provisioned();
    fs::write(store.folder.join(APPS_FILE), bytes).unwrap();
    let problems = store.load().problems;
    assert!(
        problems[0].contains("save the file as UTF-8"),
        "{problems:?}"
    );
    assert!(problems[1].contains("set aside"), "{problems:?}");
}

#[test]
fn saves_and_wipes_outwait_a_scanner() {
    use retry::scanner::holding;
    let (_data, store) = provisioned();
    let save = || store.save_apps(&[], drop).unwrap();
    assert_eq!(holding(disk::TEMPORARY_PREFIX, 5, save), 5);
    assert_eq!(holding(KEY_FILE, 5, || store.remove_key().unwrap()), 5);
    assert_eq!(store.load(), StoredPodData::default());
}
