//! What the commands for a pod's key and apps print.

use std::fs;

use crate::support::*;

#[test]
fn an_app_is_installed_launched_and_removed() {
    let server = Server::paused("");
    fs::write(
        server.path("game.zip"),
        site::package(&[("Game/game.exe", "")]),
    )
    .unwrap();
    let shown = server.transcript(&[
        "provision",
        "console launch",
        "console install game.zip --exe Game/game.exe --name Game",
        "console launch",
        "apps",
        "console kill",
        "console volume 0.5",
        "console uninstall Game",
        "apps",
    ]);
    assert_output!(shown, @r"
    $ vpodctl provision
    pod 1: provisioned
    [exit 0]

    $ vpodctl console launch
    [stderr]
    error: pod 1: no app is registered; `vpodctl console install --exe` registers one (clock paused)
    [exit 1]

    $ vpodctl console install game.zip --exe Game/game.exe --name Game
    pod 1: installed game.zip, and registered Game
    [exit 0]

    $ vpodctl console launch
    pod 1: launched Game as process 1004
    [exit 0]

    $ vpodctl apps
    POD  APP   KEY                                   RUNNING           COMMAND
    1    Game  6ca5cab7-7e70-8c78-bb4c-14b3d3bf26ba  1004 (simulated)  C:/Games/Game/game.exe
    [exit 0]

    $ vpodctl console kill
    pod 1: killed every app
    [exit 0]

    $ vpodctl console volume 0.5
    pod 1: volume 0.5
    [exit 0]

    $ vpodctl console uninstall Game
    pod 1: uninstalled Game
    [exit 0]

    $ vpodctl apps
    [stderr]
    No app is registered. `vpodctl console install` installs one.
    [exit 0]
    ");
}
