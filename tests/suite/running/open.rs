//! `--open` when a server already runs, with a script in the place of the browser.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_second_start_opens_the_display_of_the_server_that_runs() {
    let first = Server::start("--data-dir data");
    let _bystander = Server::start_in(&first.home, "");
    let opened = first.path("opened");
    let script = format!("#!/bin/sh\necho \"$1\" >> '{}'\n", opened.display());
    fs::write(first.path("xdg-open"), script).unwrap();
    fs::set_permissions(first.path("xdg-open"), fs::Permissions::from_mode(0o755)).unwrap();
    let second = |flags: &str| {
        let mut command = program(SERVER, first.home.path());
        command.args(["--free-addresses", "--data-dir", "data"]);
        run(command
            .args(flags.split(' '))
            .env("PATH", first.home.path()))
    };

    second("--open=off").fails(1);
    second("--open --ready-file ready").fails(1);
    let url = text(&first.ready["url"]);
    assert_has(&second("--open").ok(), url);
    let whole_line = || {
        fs::read_to_string(&opened)
            .ok()
            .filter(|it| it.ends_with('\n'))
    };
    assert_eq!(eventually("the browser", whole_line), format!("{url}\n"));
}
