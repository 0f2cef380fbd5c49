use super::*;

#[test]
fn each_pod_has_a_games_root_of_its_own_from_its_first_install() {
    let server = Server::start("--pods 2 --data-dir data");
    let root = games_root(&server, 2);
    assert!(
        root.is_absolute() && root.ends_with("data/pods/2/Games"),
        "{root:?}"
    );
    let mut launcher = managed(&server, 2);
    assert!(!root.exists());
    launcher.install(&package(&[(r"Demo\bin\demo.exe", "game")]));
    assert_eq!(files(&root), ["Demo/bin/demo.exe=game"]);
    assert!(!games_root(&server, 1).exists());
}

#[test]
fn a_lone_pod_can_have_another_games_root() {
    let server = Server::start("--games-root my/games");
    managed(&server, 1).install(&package(&[("Demo/a", "a")]));
    assert_eq!(files(&server.path("my/games/Demo")), ["a=a"]);
    assert!(games_root(&server, 1).ends_with("my/games"));
}

#[test]
fn progress_follows_the_bytes_and_never_goes_down() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    let zip = package(&[("Demo/big", &"x".repeat(2 << 20))]);
    let (job, mut second) = launcher.begin_install(zip.len());
    let (first_half, second_half) = zip.split_at(zip.len().div_ceil(2));

    second.stream.write(first_half);
    let halfway = launcher.progress(&job, |now| now["PercentComplete"].as_u64() >= Some(25));
    assert_eq!(
        halfway,
        json!({"PercentComplete": 25, "Status": "Receiving", "IsCompleted": false})
    );
    second.stream.write(second_half);
    let end = launcher.progress(&job, |now| now["IsCompleted"] == true);
    assert_eq!(
        end,
        json!({"PercentComplete": 99, "Status": "Complete", "IsCompleted": true})
    );
    assert_eq!(
        second.call("Ping", json!(["still in step"])),
        "still in step"
    );

    let events = server.events(1, "INSTALL");
    let percent = |event: &Value| event["install"]["percent"].as_u64().unwrap();
    assert!(events.iter().map(percent).is_sorted());
    let extracting = events
        .iter()
        .filter(|it| it["install"]["phase"] == "INSTALL_PHASE_EXTRACTING");
    let extracting: Vec<_> = extracting.map(percent).collect();
    assert!(matches!(extracting[..], [50, _, .., 95]), "{extracting:?}");
}

#[test]
fn a_package_merges_over_the_old_one_by_windows_rules() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    launcher.install(&package(&[
        ("Demo/demo.exe", "old"),
        ("Demo/scores", "kept"),
    ]));
    launcher.install(&package(&[
        (r"DEMO\Demo.EXE", "new"),
        (r"demo\maps\canal", "map"),
    ]));
    let merged = [
        "Demo/demo.exe=new",
        "Demo/maps/canal=map",
        "Demo/scores=kept",
    ];
    assert_eq!(files(&games_root(&server, 1)), merged);
}

#[test]
fn power_off_fails_an_install_and_leaves_what_was_there() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    launcher.install(&package(&[("Demo/a", "old")]));
    for percent in [20, 70] {
        server
            .ctl(&format!("fault add stall-install --at {percent}"))
            .ok();
        let job = launcher.upload(&package(&[("Demo/a", "new")]));
        launcher.progress(&job, |now| now["PercentComplete"] == percent);
        server.ctl("power-off").ok();
        assert_eq!(files(&games_root(&server, 1)), ["Demo/a=old"]);
        server.ctl("fault clear").ok();
        server.ctl("power-on").ok();
        launcher = Launcher::connect(&server, 1, KEY);
        assert_eq!(launcher.verdict(&job), "Failed: the pod was powered off");
    }
}

#[test]
fn uninstalling_kills_the_app_and_removes_its_product_folder_alone() {
    let server = Server::start("");
    let mut launcher = managed(&server, 1);
    launcher.install(&package(&[
        ("Demo/bin/demo.exe", ""),
        ("Other/a", ""),
        ("top.exe", ""),
    ]));
    let folder = games_root(&server, 1).parent().unwrap().to_owned();
    fs::create_dir(folder.join("Beside")).unwrap();
    fs::write(folder.join("Beside/a"), "").unwrap();

    let exes = [
        r"C:\Games\top.exe",
        r"C:\Games\..\Beside\a",
        r"..\Beside\a",
        "c:/games/DEMO/bin/demo.exe",
    ];
    for exe in exes {
        launcher.call("InstallApp", json!([demo_with(json!({"ExeFile": exe}))]));
        launcher.call("LaunchApp", json!([APP]));
        launcher.call("UninstallApp", json!([APP]));
        assert_eq!(launcher.get("GetLaunchedApps"), json!([]));
        assert_eq!(launcher.get("GetInstalledApps"), json!([]));
    }
    assert_eq!(files(&folder.join("Games")), ["Other/a=", "top.exe="]);
    assert!(folder.join("Beside/a").exists());
}

#[test]
fn a_postinstall_script_is_logged_and_removed_unrun_by_default() {
    let server = Server::start("");
    let scripts = [
        ("postinstall.bat", "mkdir ran"),
        (r"Demo\PostInstall.bat", "mkdir ran"),
    ];
    managed(&server, 1).install(&package(&[scripts[0], scripts[1], ("Demo/a", "")]));
    assert_eq!(files(&games_root(&server, 1)), ["Demo/a="]);
    let log = server.log(1, "NOTICE");
    assert_has(&log, "postinstall.bat is removed unrun");
    assert_has(&log, "Demo/PostInstall.bat is removed unrun");
}

#[cfg(unix)]
mod as_an_ordinary_user {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    use std::os::unix::process::CommandExt;

    use super::*;

    const NOBODY: u32 = 65534;

    /// Root may write anywhere, so tests that run as root start the server as someone else.
    fn server() -> Server {
        // TMPDIR may be closed to that user.
        let home = std::sync::Arc::new(tempfile::tempdir_in("/tmp").unwrap());
        let mut command = program(SERVER, home.path());
        if rustix::process::geteuid().is_root() {
            // So may the build folder.
            run(program("cp", home.path()).args([SERVER, "server"])).ok();
            chown(home.path(), Some(NOBODY), Some(NOBODY)).unwrap();
            command = program(home.path().join("server"), home.path());
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(["--ephemeral", "--free-addresses", "--data-dir", "data"]);
        let server = Server::launch(&home, &mut command);
        assert_ne!(fs::metadata(server.path("data")).unwrap().uid(), 0);
        server
    }

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    fn read_only_package(version: &str) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for folder in ["Demo", "Demo/maps"] {
            zip.add_directory(folder, stored().unix_permissions(0o555))
                .unwrap();
        }
        zip.start_file("Demo/maps/canal", stored().unix_permissions(0o444))
            .unwrap();
        zip.write_all(version.as_bytes()).unwrap();
        zip.finish().unwrap().into_inner()
    }

    #[test]
    fn a_read_only_package_installs_reinstalls_and_uninstalls() {
        let server = server();
        let (mut launcher, root) = (managed(&server, 1), games_root(&server, 1));
        launcher.install(&read_only_package("1"));
        launcher.install(&read_only_package("2"));
        assert_eq!(files(&root), ["Demo/maps/canal=2"]);

        // As an app or its script might.
        set_mode(&root.join("Demo/maps"), 0o000);
        set_mode(&root.join("Demo"), 0o555);
        launcher.call("InstallApp", json!([demo_app()]));
        launcher.call("UninstallApp", json!([APP]));
        assert_eq!(fs::read_dir(root).unwrap().count(), 0);
    }

    #[test]
    fn an_unwritable_folder_fails_the_install_and_changes_nothing() {
        let server = server();
        let (mut launcher, root) = (managed(&server, 1), games_root(&server, 1));
        launcher.install(&package(&[("Demo/a", "old"), ("Demo/maps/b", "old")]));
        // The second fails only once Demo/a has been replaced.
        for folder in [root.clone(), root.join("Demo/maps")] {
            set_mode(&folder, 0o555);
            let status =
                launcher.try_install(&package(&[("Demo/a", "new"), ("Demo/maps/b", "new")]));
            set_mode(&folder, 0o755);
            for part in ["Failed: ", folder.to_str().unwrap(), "Permission denied"] {
                assert_has(&status, part);
            }
            assert_eq!(files(&root), ["Demo/a=old", "Demo/maps/b=old"]);
        }
    }
}

only_on!(unix, "it needs users and file modes": as_an_ordinary_user);
