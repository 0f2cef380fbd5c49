//! What a wipe takes from a games root that is a folder of the user's.

use super::*;

const MINE: [&str; 2] = ["Doom/save=mine", "notes.txt=mine"];

fn home_with_games() -> std::sync::Arc<tempfile::TempDir> {
    let home = new_home();
    let games = home.path().join("games");
    fs::create_dir_all(games.join("Doom")).unwrap();
    fs::write(games.join("Doom/save"), "mine").unwrap();
    fs::write(games.join("notes.txt"), "mine").unwrap();
    home
}

fn install_demo(server: &Server) {
    let zip = package(&[("Demo/bin/demo.exe", "game"), ("doom/mod", "mod")]);
    managed(server, 1).install(&zip);
}

/// Asserts success, and returns standard error.
fn warnings_of(ran: Ran) -> String {
    assert_eq!(ran.code, Some(0), "{ran:?}");
    ran.stderr
}

#[test]
fn a_wipe_takes_only_what_was_installed_and_says_what_it_left() {
    let server = Server::start_in(&home_with_games(), "--games-root games");
    install_demo(&server);
    let warnings = warnings_of(server.ctl("restore --wipe"));
    assert_eq!(files(&server.path("games")), MINE);
    assert!(!server.path("games/Demo").exists());
    assert_has(&warnings, "pod 1: the wipe left");
    assert_has(&warnings, ": Doom");
    assert_has(&server.ctl("log").ok(), "notes.txt");
}

#[test]
fn the_wipe_at_the_end_of_a_lease_does_the_same() {
    let server = Server::start_in(&home_with_games(), "--games-root games");
    install_demo(&server);
    let mut command = server.ctl_command("lease run --pod 1 --wipe --");
    let warnings = warnings_of(run(command.args([VPODCTL, "--version"])));
    assert_eq!(files(&server.path("games")), MINE);
    assert_has(&warnings, "notes.txt");
}

#[test]
fn an_installed_file_that_was_edited_stays() {
    let server = Server::start("--games-root games");
    managed(&server, 1).install(&package(&[("Demo/a", "game"), ("Demo/ini", "game")]));
    fs::write(server.path("games/Demo/ini"), "mine").unwrap();
    server.ctl("restore --wipe-games").ok();
    assert_eq!(files(&server.path("games/Demo")), ["ini=mine"]);
}

#[test]
fn servers_that_share_a_games_root_share_its_inventory() {
    let home = new_home();
    let servers = [(); 2].map(|()| Server::start_in(&home, "--games-root games"));
    for (server, file) in servers.iter().zip(["One/a", "Two/a"]) {
        managed(server, 1).install(&package(&[(file, "game")]));
    }
    assert_eq!(warnings_of(servers[0].ctl("restore --wipe")), "");
    assert_eq!(files(&home.path().join("games")), [""; 0]);
}

only_on!(unix, "it needs symbolic links": a_link_in_the_data_folder_leads_to_a_folder_of_the_users);
#[cfg(unix)]
#[test]
fn a_link_in_the_data_folder_leads_to_a_folder_of_the_users() {
    let home = home_with_games();
    let games = home.path().join("games");
    let pod = home.path().join("data/pods/1");
    fs::create_dir_all(&pod).unwrap();
    std::os::unix::fs::symlink(&games, pod.join("Games")).unwrap();
    let server = Server::start_in(&home, "--data-dir data");
    install_demo(&server);
    server.ctl("restore --wipe").ok();
    assert_eq!(files(&games), MINE);
}
