use super::*;

#[test]
fn backslashes_make_folders_and_letter_case_makes_no_twins() {
    let site = Site::with(&[
        (r"Demo\bin\a.txt", "a"),
        (r"DEMO/Bin\b.txt", "first"),
        (r".\demo\BIN\B.TXT", "b"),
        (r"Demo\empty.\", ""),
    ]);
    let expected = ["Demo/bin/a.txt=a", "Demo/bin/b.txt=b", "Demo/empty/"];
    assert_eq!(site.contents(), expected);
}

#[test]
fn a_package_merges_over_what_is_there_in_any_letter_case() {
    let site = Site::with(&[("Démo/a.txt", "old"), ("Démo/save.dat", "kept")]);
    let update = package(&[("DÉMO/A.TXT", "new"), ("démo/maps/m", "m")]);
    site.install(&update).unwrap();
    let expected = ["Démo/a.txt=new", "Démo/maps/m=m", "Démo/save.dat=kept"];
    assert_eq!(site.contents(), expected);
}

#[test]
fn zip64_and_code_page_names_unpack() {
    let site = Site::new();
    let options = SimpleFileOptions::default().large_file(true);
    let zip = package_with(&[("Demo/cafX.txt", "text")], options);
    site.install(&patched(zip, b"cafX", b"caf\x82")).unwrap();
    assert_eq!(site.contents(), ["Demo/café.txt=text"]);
}

#[test]
fn deflate64_unpacks() {
    // Deflate data with no match of 258 bytes is Deflate64 data too.
    let text = "one two three, one two three, one two three";
    let mut zip = package_with(&[("a", text)], SimpleFileOptions::default());
    let central = zip.windows(4).position(|at| at == b"PK\x01\x02").unwrap();
    for method in [8, central + 10] {
        assert_eq!(std::mem::replace(&mut zip[method], 9), 8);
    }
    let site = Site::new();
    site.install(&zip).unwrap();
    assert_eq!(site.contents(), [format!("a={text}")]);
}

#[test]
fn an_empty_file_needs_no_compressed_bytes() {
    for compression in [8, 9] {
        let mut zip = package(&[("a", "")]);
        let central = zip.windows(4).position(|at| at == b"PK\x01\x02").unwrap();
        zip[8] = compression;
        zip[central + 10] = compression;
        let site = Site::new();
        site.install(&zip).unwrap();
        assert_eq!(site.contents(), ["a="]);
    }
}

#[test]
fn a_refused_package_says_why_and_changes_nothing() {
    let site = Site::with(&[("Demo/a", "old"), ("Demo/maps/m", "m")]);
    let after_good = |name, text| package(&[("Demo/a", "new"), (name, text)]);
    let mut link = ZipWriter::new(Cursor::new(Vec::new()));
    link.add_symlink("Demo/link", "..", stored()).unwrap();
    let deep: Vec<_> = (0..20).map(|n| format!("{n}{}", "/d".repeat(60))).collect();
    let deep: Vec<_> = deep.iter().map(|name| (name.as_str(), "")).collect();
    let huge = "0".repeat(17 << 20);
    let cases = [
        (b"not a zip".to_vec(), "not a zip file"),
        (Vec::new(), "not a zip file"),
        (after_good("b", "b")[..90].to_vec(), "not a zip file"),
        (
            patched(after_good("b", "sound"), b"sound", b"wrong"),
            "damaged",
        ),
        (after_good(r"..\x", ""), "outside the games root"),
        (after_good(r"Demo\.. \x", ""), "outside the games root"),
        (after_good(r"C:\x", ""), "outside the games root"),
        (after_good("/x", ""), "outside the games root"),
        (after_good("Demo/a:stream", ""), "does not allow"),
        (after_good("Demo/nul.txt", ""), "device"),
        (after_good("Demo/com¹", ""), "device"),
        (after_good("Demo/LPT³.txt", ""), "device"),
        (after_good(".VPOD-install-x/merging", ""), "vPOD's own"),
        (link.finish().unwrap().into_inner(), "symbolic link"),
        (after_good("demo/A/x", ""), "both a file and a folder"),
        (after_good("Demo/MAPS", ""), "has a file where"),
        (package(&[("Demo/a/x", "")]), "has a folder where"),
        (package(&deep), "limit of 1000 entries"),
        (after_good("b", &huge), "over the limit of 16.0 MiB"),
    ];
    for (package, cause) in cases {
        let refusal = site.install(&package).unwrap_err();
        assert!(refusal.contains(cause), "{refusal:?} lacks {cause:?}");
        let kept = ["pod/Games/Demo/a=old", "pod/Games/Demo/maps/m=m"];
        assert_eq!(contents(site.around.path()), kept, "after {refusal}");
    }
}

#[test]
fn an_entry_may_not_outgrow_its_listed_size() {
    let zip = package_with(&[("a", &"0".repeat(0x12345))], SimpleFileOptions::default());
    let lying = patched(zip, &0x12345_u32.to_le_bytes(), &9_u32.to_le_bytes());
    let refusal = Site::new().install(&lying).unwrap_err();
    assert!(refusal.contains("is damaged"), "{refusal}");
}

#[test]
fn progress_rises_by_at_most_a_mebibyte_to_the_total() {
    let mut watcher = Watcher::default();
    let zip = package(&[("a", &"0".repeat(3 << 20)), ("b", "1")]);
    Site::new().install_watched(&zip, &mut watcher).unwrap();
    let total = (3 << 20) + 1;
    assert_eq!(watcher.progress[0], (0, total));
    assert_eq!(watcher.progress.last(), Some(&(total, total)));
    let mut steps = watcher.progress.windows(2).map(|two| two[1].0 - two[0].0);
    assert!(steps.all(|step| step <= 1 << 20));
}

#[test]
fn an_abort_before_the_merge_changes_nothing() {
    let site = Site::with(&[("Demo/a", "old")]);
    let zip = package(&[("Demo/a", "new"), ("postinstall.bat", "rem")]);
    for refuses in ["checks", "runner", "unpacking", "merge"] {
        let mut watcher = Watcher {
            refuses,
            ..Watcher::default()
        };
        assert_eq!(
            site.install_watched(&zip, &mut watcher),
            Err(format!("no {refuses}"))
        );
        assert_eq!(site.contents(), ["Demo/a=old"]);
    }
}

#[test]
fn scripts_at_the_top_and_in_top_folders_are_offered_and_removed() {
    let zip = package(&[
        ("Demo/PostInstall.BAT", "second"),
        ("Demo/deep/postinstall.bat", "data"),
        ("postinstall.bat", "first"),
    ]);
    for (refuses, offered) in [("", &["first", "second"][..]), ("script", &["first"])] {
        let site = Site::new();
        let mut watcher = Watcher {
            refuses,
            ..Watcher::default()
        };
        let outcome = site.install_watched(&zip, &mut watcher);
        assert_eq!(outcome.is_ok(), refuses.is_empty());
        assert_eq!(watcher.scripts, offered);
        assert_eq!(site.contents(), ["Demo/deep/postinstall.bat=data"]);
    }
}

#[test]
fn a_dropped_upload_leaves_nothing() {
    let site = Site::new();
    drop(site.upload(b"half a package"));
    assert_eq!(site.contents(), [""; 0]);
}

#[test]
fn a_package_of_many_entries_installs_over_itself() {
    let names: Vec<_> = (0..300).map(|n| format!("Demo/{n}/file")).collect();
    let site = Site::new();
    for text in ["old", "new"] {
        let files: Vec<_> = names.iter().map(|name| (name.as_str(), text)).collect();
        site.install(&package(&files)).unwrap();
    }
    let contents = site.contents();
    assert_eq!(
        contents.iter().filter(|it| it.ends_with("=new")).count(),
        300
    );
}

#[test]
fn installs_and_removals_at_once_leave_one_whole_version() {
    let site = &Site::new();
    std::thread::scope(|threads| {
        for version in ["1", "2", "3", "4"] {
            let zip = package(&[("Demo/a", version), ("Demo/b", version)]);
            threads.spawn(move || {
                for _ in 0..3 {
                    site.games.remove_product(&app("Demo/a")).unwrap();
                    site.install(&zip).unwrap();
                }
            });
        }
    });
    let version = fs::read_to_string(site.path("Demo/a")).unwrap();
    let whole = [format!("Demo/a={version}"), format!("Demo/b={version}")];
    assert_eq!(site.contents(), whole);
}

#[test]
fn uninstalling_removes_the_product_folder_and_no_more() {
    let site = Site::with(&[("Demo/bin/a", ""), ("Other/b", ""), ("top.exe", "")]);
    for exe in [
        r"C:\Games\top.exe",
        r"C:\Games",
        r"C:\Games\..\pod\x",
        r"C:\Games\No\x",
        "",
    ] {
        site.games.remove_product(&app(exe)).unwrap();
    }
    site.games
        .remove_product(&app("c:/GAMES/demo/bin/a"))
        .unwrap();
    assert_eq!(site.contents(), ["Other/b=", "top.exe="]);
    site.games.wipe().unwrap();
    assert_eq!(contents(site.around.path()), ["pod/Games/"]);
}

#[test]
fn a_root_above_the_data_folder_never_loses_that_folder() {
    let site = Site::with(&[("data/pods/1/key", "secret")]);
    let games = GamesRoot::new(site.path(""), &site.path("data/pods/1"));
    assert!(games.wipe().unwrap().unwrap().ends_with(": data"));
    assert!(games.remove_product(&app(r"C:\Games\data\x")).is_err());
    assert_eq!(site.contents(), ["data/pods/1/key=secret"]);
}

#[cfg(unix)]
#[test]
fn programs_are_executable_and_nothing_is_read_only() {
    use std::os::unix::fs::MetadataExt;
    let files = [("run", "#!/bin/sh"), ("elf", "\x7fELF"), ("text", "words")];
    let site = Site::new();
    site.install(&package_with(&files, stored().unix_permissions(0o444)))
        .unwrap();
    let modes = files.map(|(name, _)| fs::metadata(site.path(name)).unwrap().mode() & 0o700);
    assert_eq!(modes, [0o700, 0o700, 0o600]);
}

#[cfg(unix)]
#[test]
fn no_link_leads_a_write_a_launch_or_a_removal_out_of_the_root() {
    let site = Site::with(&[("Other/a", "")]);
    let outside = site.around.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("x"), "kept").unwrap();
    std::os::unix::fs::symlink(&outside, site.path("Demo")).unwrap();
    std::os::unix::fs::symlink(outside.join("x"), site.path("Other/x")).unwrap();

    assert!(
        site.install(&package(&[("Demo/x", "new")]))
            .unwrap_err()
            .contains("link")
    );
    let launch = site.games.resolve(&app(r"C:\Games\Demo\x"));
    assert!(
        matches!(launch, Err(LaunchError::Refused { .. })),
        "{launch:?}"
    );
    site.install(&package(&[("Other/x", "new")])).unwrap();
    site.games.remove_product(&app(r"C:\Games\Demo\x")).unwrap();
    assert_eq!(site.contents(), ["Other/a=", "Other/x=new"]);
    assert_eq!(contents(&outside), ["x=kept"]);
}
