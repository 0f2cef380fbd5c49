use super::*;
use crate::util::retry::scanner::holding;

#[test]
fn installs_and_removals_outwait_a_scanner() {
    // The package, a fresh folder, a file that is replaced, the marker, and a script.
    for held in ["package.zip", "Fresh", "old.exe", "merging", "postinstall"] {
        let site = Site::with(&[("Demo/old.exe", "old")]);
        let zip = package(&[
            ("Demo/old.exe", "new"),
            ("Fresh/a", "a"),
            ("postinstall.bat", ""),
        ]);
        let waited = holding(held, 5, || site.install(&zip).unwrap());
        assert_eq!(waited, 5, "{held}");
        assert_eq!(site.contents(), ["Demo/old.exe=new", "Fresh/a=a"]);
    }
    for held in ["Demo", REMOVED_PREFIX] {
        let site = Site::with(&[("Demo/a", "")]);
        let uninstall = || site.games.remove_product(&app("Demo/a")).unwrap();
        assert_eq!(holding(held, 5, uninstall), 5, "{held}");
        assert_eq!(site.contents(), [""; 0]);
    }
}

#[test]
fn a_folder_that_stays_in_use_fails_the_install_and_changes_nothing() {
    let site = Site::with(&[("Demo/a", "old")]);
    let zip = package(&[("Demo/a", "new"), ("Demo/Fresh/b", "")]);
    let install = || assert!(site.install(&zip).unwrap_err().contains("Fresh"));
    assert_eq!(holding("Fresh", 3600, install), 30);
    assert_eq!(site.contents(), ["Demo/a=old"]);
}

#[test]
fn no_install_waits_for_a_replaced_program_that_still_runs() {
    let site = Site::with(&[("Demo/a", "old")]);
    let install = || site.install(&package(&[("Demo/a", "new")])).unwrap();
    assert_eq!(holding(staging::PREFIX, 3600, install), 0);
}
