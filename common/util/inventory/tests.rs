use super::*;

/// Writes and records files, whose contents are "ours", and the folders above them.
fn folder_with(paths: &[&str]) -> (tempfile::TempDir, Inventory) {
    let folder = tempfile::tempdir().unwrap();
    let mut inventory = Inventory::read(folder.path()).unwrap();
    assert!(!inventory.was_found());
    for path in paths.iter().map(Path::new) {
        let parent = path.parent().unwrap();
        fs::create_dir_all(folder.path().join(parent)).unwrap();
        for above in parent.ancestors().filter(|it| *it != Path::new("")) {
            inventory.add_folder(above).unwrap();
        }
        fs::write(folder.path().join(path), "ours").unwrap();
        inventory.add_file(path, b"ours").unwrap();
    }
    inventory.save().unwrap();
    let inventory = Inventory::read(folder.path()).unwrap();
    assert!(inventory.was_found());
    (folder, inventory)
}

#[test]
fn only_what_is_listed_and_unchanged_is_removed() {
    let (folder, mut inventory) = folder_with(&["a/b/gone", "c/edited", "c/gone"]);
    let at = |path| folder.path().join(path);
    fs::write(at("c/edited"), "mine").unwrap();
    fs::create_dir(at("saves")).unwrap();
    fs::write(at("saves/1"), "mine").unwrap();
    assert!(inventory.owns(Path::new("c/gone")));
    assert!(!inventory.owns(Path::new("c/edited")));

    let left = inventory.remove_all().unwrap();
    assert_eq!(left, ["c/edited", "saves"].map(PathBuf::from));
    assert!(!at("a").exists() && !at("c/gone").exists());
    assert!(at("c/edited").exists() && at("saves/1").exists());
    assert_eq!(Vec::from_iter(inventory.entries.keys()), ["c", "c/edited"]);
}

#[test]
fn one_sub_folder_is_removed_and_an_empty_record_goes() {
    let (folder, mut inventory) = folder_with(&["a/file", "ab/file"]);
    assert!(inventory.remove(Path::new("a")).unwrap().is_empty());
    assert!(!folder.path().join("a").exists());
    assert!(inventory.owns(Path::new("ab/file")));

    assert!(inventory.remove_all().unwrap().is_empty());
    inventory.save().unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn the_stored_form_of_version_1_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let record = r#"{"version": 1, "entries": {"a": "folder",
        "a/timed": {"file": {"size": 0, "modified_ns": 1500000000}},
        "a/summed": {"file": {"size": 0,
            "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}}}}"#;
    fs::write(folder.path().join(FILE_NAME), record).unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    File::create(folder.path().join("a/summed")).unwrap();
    let timed = File::create(folder.path().join("a/timed")).unwrap();

    let inventory = Inventory::read(folder.path()).unwrap();
    assert!(inventory.owns(Path::new("a")) && inventory.owns(Path::new("a/summed")));
    assert!(!inventory.owns(Path::new("a/timed")));
    let recorded_time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(1500);
    timed.set_modified(recorded_time).unwrap();
    assert!(inventory.owns(Path::new("a/timed")));
}

#[test]
fn a_damaged_or_later_record_is_an_error_that_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let later = r#"{"version": 2, "entries": []}"#;
    for (record, cause) in [("{", "it is damaged"), (later, "it has version 2")] {
        fs::write(folder.path().join(FILE_NAME), record).unwrap();
        let error = Inventory::read(folder.path()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn no_path_leads_outside_the_folder() {
    let (outer, _) = folder_with(&["inner/file", "outside"]);
    let mut inventory = Inventory::empty(&outer.path().join("inner"));
    let absolute = outer.path().join("outside");
    for path in [Path::new("../outside"), &absolute] {
        assert!(inventory.add_file(path, b"ours").is_err());
        // As in a record that was edited.
        inventory.add_file(Path::new("moved"), b"ours").unwrap();
        let entry = inventory.entries.remove("moved").unwrap();
        inventory.entries.insert(path.display().to_string(), entry);
        assert!(!inventory.owns(path));
        assert!(inventory.remove(path).is_err());
    }
    inventory.remove_all().unwrap();
    assert!(absolute.exists());
}

#[cfg(unix)]
#[test]
fn a_link_in_the_place_of_a_folder_is_left_and_not_followed() {
    let (folder, mut inventory) = folder_with(&["a/file"]);
    let elsewhere = tempfile::tempdir().unwrap();
    let moved = elsewhere.path().join("a");
    fs::rename(folder.path().join("a"), &moved).unwrap();
    std::os::unix::fs::symlink(&moved, folder.path().join("a")).unwrap();

    assert!(!inventory.owns(Path::new("a/file")));
    assert_eq!(inventory.remove(Path::new("a/file")).unwrap().len(), 1);
    assert_eq!(inventory.remove_all().unwrap(), [PathBuf::from("a")]);
    assert!(moved.join("file").exists());
}
