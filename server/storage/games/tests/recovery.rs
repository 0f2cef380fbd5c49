use super::*;
use crate::server::storage::games::merge::Merge;
use crate::server::storage::games::staging::Staging;
use crate::server::storage::games::unpack::Package;

const OLD: [(&str, &str); 2] = [("Demo/a", "old"), ("Demo/b", "old")];

pub(super) fn unpacked(site: &Site) -> Staging {
    let zip = package(&[
        ("Demo/a", "new"),
        ("Demo/b", "new"),
        ("postinstall.bat", ""),
    ]);
    let staging = site.upload(&zip).finish();
    let mut watcher = Watcher::default();
    let package = run_now(Package::open(&staging.package(), &options(), &mut watcher)).unwrap();
    run_now(package.unpack(&staging.unpacked(), &mut watcher)).unwrap();
    staging
}

#[test]
fn an_install_killed_before_its_merge_is_removed() {
    let site = Site::with(&OLD);
    unpacked(&site).abandon();
    assert!(site.games.recover()[0].starts_with("removed"));
    assert_eq!(site.contents(), ["Demo/a=old", "Demo/b=old"]);
    assert_eq!(site.games.recover(), [""; 0]);
}

#[test]
fn an_install_killed_in_its_merge_is_finished() {
    let site = Site::with(&OLD);
    let staging = unpacked(&site);
    staging.begin_merge(&["postinstall.bat".into()]).unwrap();
    fs::rename(staging.unpacked().join("Demo/a"), site.path("Demo/a")).unwrap();
    staging.abandon();
    assert!(site.games.recover()[0].starts_with("finished"));
    assert_eq!(site.contents(), ["Demo/a=new", "Demo/b=new"]);
}

#[test]
fn a_merge_that_fails_at_any_step_is_undone() {
    for missing in ["Demo/a", "Demo/b", "postinstall.bat"] {
        let site = Site::with(&OLD);
        let staging = unpacked(&site);
        let mut merge = Merge::plan(&staging, site.games.path()).unwrap();
        fs::remove_file(staging.unpacked().join(missing)).unwrap();
        merge.apply().unwrap_err();
        merge.undo().unwrap();
        drop(staging);
        assert_eq!(site.contents(), ["Demo/a=old", "Demo/b=old"]);
    }
}

#[test]
fn recovery_and_wiping_leave_a_live_install_alone() {
    let site = Site::with(&OLD);
    let upload = site.upload(&package(&[("Other/a", "new")]));
    assert_eq!(site.games.recover(), [""; 0]);
    site.games.wipe().unwrap();
    run_now(
        site.games
            .install(upload, &options(), &mut Watcher::default()),
    )
    .unwrap();
    assert_eq!(site.contents(), ["Other/a=new"]);
}

#[test]
fn a_killed_uninstall_is_finished() {
    let site = Site::with(&OLD);
    fs::rename(site.path("Demo"), site.path(".vpod-removed-1")).unwrap();
    assert!(site.games.recover()[0].contains("uninstall"));
    assert_eq!(site.contents(), [""; 0]);
}
