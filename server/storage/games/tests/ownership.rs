use super::*;
use crate::util::inventory;

/// A games root that the user named, with these files of the user's in it.
fn named_root(files: &[&str]) -> Site {
    let mut site = Site::new();
    let around = site.around.path();
    site.games = GamesRoot::new(around.join("mine"), &around.join("pod"));
    for file in files {
        fs::create_dir_all(site.path(file).parent().unwrap()).unwrap();
        fs::write(site.path(file), "mine").unwrap();
    }
    site
}

#[test]
fn a_file_that_replaced_one_of_the_users_stays_in_any_letter_case() {
    let site = named_root(&["Demo/game.exe", "Demo/saves/1"]);
    let zip = package(&[("DEMO/GAME.EXE", "new"), ("demo/SAVES/new/2", "new")]);
    for _ in 0..2 {
        let mut watcher = Watcher::default();
        site.install_watched(&zip, &mut watcher).unwrap();
        assert_eq!(watcher.foreign_files, [Path::new("Demo/game.exe")]);
    }
    site.games.wipe().unwrap().unwrap();
    assert_eq!(site.contents(), ["Demo/game.exe=new", "Demo/saves/1=mine"]);
}

#[test]
fn an_update_is_wiped_with_what_it_updated() {
    let site = named_root(&[]);
    let old = package(&[("Demo/a", "old"), ("Demo/b", "old")]);
    site.install(&old).unwrap();
    fs::write(site.path("Demo/b"), "changed by the game").unwrap();
    let update = package(&[("demo/A", "newer"), ("demo/B", "newer")]);
    site.install(&update).unwrap();
    assert_eq!(site.games.wipe().unwrap(), None);
    assert_eq!(site.contents(), [""; 0]);
}

#[test]
fn an_install_that_is_undone_leaves_the_inventory_as_it_was() {
    let site = named_root(&[]);
    site.install(&package(&[("Demo/a", "old")])).unwrap();
    let zip = package(&[("Demo/a", "newer"), ("Demo/Fresh/b", "")]);
    retry::scanner::holding("Fresh", 3600, || drop(site.install(&zip).unwrap_err()));
    assert_eq!(site.games.wipe().unwrap(), None);
    assert_eq!(site.contents(), [""; 0]);
}

#[test]
fn an_install_killed_before_or_after_it_was_recorded_is_wiped_once_it_is_finished() {
    for was_recorded in [false, true] {
        let site = named_root(&["Demo/b"]);
        let staging = recovery::unpacked(&site);
        staging.begin_merge(&["postinstall.bat".into()]).unwrap();
        if was_recorded {
            let plan = merge::Merge::plan(&staging, site.games.path()).unwrap();
            site.games.record_merge(&plan).unwrap();
            fs::rename(staging.unpacked().join("Demo/a"), site.path("Demo/a")).unwrap();
        }
        staging.abandon();
        assert!(site.games.recover()[0].starts_with("finished"));
        site.games.wipe().unwrap().unwrap();
        assert_eq!(site.contents(), ["Demo/b=new"]);
    }
}

#[test]
fn an_uninstall_takes_the_whole_product_and_its_entries() {
    let site = named_root(&["Demo/save", "Other/a"]);
    site.install(&package(&[("Demo/a", "new")])).unwrap();
    site.games.remove_product(&app("demo/a")).unwrap();
    assert_eq!(site.contents(), ["Other/a=mine"]);
}

#[test]
fn a_damaged_inventory_accounts_for_nothing_and_stops_no_install() {
    let site = named_root(&[]);
    site.install(&package(&[("Old/a", "old")])).unwrap();
    fs::write(site.path(inventory::FILE_NAME), "{").unwrap();
    let warning = site.games.wipe().unwrap().unwrap();
    assert!(warning.contains("it is damaged"), "{warning}");
    site.install(&package(&[("New/a", "new")])).unwrap();
    site.games.wipe().unwrap().unwrap();
    assert_eq!(site.contents(), ["Old/a=old"]);
}
