//! No check passes with nothing to look at, and none accuses a console that it could not see.

use crate::support::*;

const NO_CONSOLE: &str = "no console connected to any of the selected pods";

#[test]
fn no_rule_passes_if_no_console_came() {
    let server = Server::start("--pods 3");
    for flags in ["--rule all", "--rule none-stranded", "--checked-within 1s"] {
        let miss = server.ctl(&format!("verify --all {flags}")).fails(3);
        assert_has(&miss, NO_CONSOLE);
    }

    // This console looks at one pod, and loads none.
    server.console(3).state();
    server.ctl("verify --all --rule all").ok();
    assert_has(
        &server.ctl("verify --pod 1 --rule all").fails(3),
        NO_CONSOLE,
    );

    let _connected = server.console(3);
    server.ctl("restore --all").ok();
    assert_has(&server.ctl("verify --all --rule all").fails(3), NO_CONSOLE);
}

#[test]
fn a_connection_from_before_the_cursor_counts_while_it_lasts() {
    let server = Server::start("");
    let mut console = server.console(1);
    console.state();
    let from_now = || format!("verify --rule all --after {}", text(&server.cursor()));
    let while_connected = from_now();
    server.ctl(&while_connected).ok();
    drop(console);
    server.ctl("wait --not --console-connected").ok();
    server.ctl(&while_connected).ok();
    assert_has(&server.ctl(&from_now()).fails(3), NO_CONSOLE);
}

#[test]
fn a_console_that_was_turned_away_has_come() {
    let server = Server::start("");
    server.ctl("fault add refuse --times 1").ok();
    // The reset may come before the connect returns.
    let _ = std::net::TcpStream::connect(server.address(1, "munga"));
    server.ctl("verify --rule all --within 50s").ok();
}

#[test]
fn of_pods_that_could_not_be_reached_a_rule_cannot_tell() {
    let server = Server::start("--pods 2");
    // A console may try this pod first, and give up.
    server.ctl("power-off --pod 1").ok();
    let unsure = "cannot tell whether a console came";
    assert_has(&server.ctl("verify --all --rule all").fails(1), unsure);
    server.ctl("power-on --all").ok();
    assert_has(&server.ctl("verify --all --rule all").fails(1), unsure);

    #[cfg(unix)]
    {
        server.ctl("restore --all").ok();
        server.ctl("fault add --all refuse").ok();
        assert_has(&server.ctl("verify --all --rule all").fails(1), unsure);
    }
}

#[test]
fn faults_cannot_have_fired_if_there_are_none() {
    let server = Server::start("--pods 2");
    let miss = server.ctl("verify --all --faults-fired").fails(3);
    assert_has(&miss, "none of the selected pods has a fault");
    server
        .ctl("fault add --pod 2 hang --in waiting-for-egg")
        .ok();
    server.ctl("verify --all --faults-fired").ok();
    server.ctl("fault clear --all").ok();
    server.ctl("verify --all --faults-fired").ok();
}

#[test]
fn a_pod_that_was_left_alone_got_nothing_wrong() {
    let server = Server::start("");
    server
        .ctl("verify --message abort --times 0 --nothing-unexpected")
        .ok();
    let miss = server.ctl("verify --no-egg-field cheat").fails(3);
    assert_has(&miss, "no egg came");
}

fn load_and_reset(server: &Server, egg: &[u8]) {
    server.console(1).load(egg);
    server.ctl("reset").ok();
}

#[test]
fn every_egg_since_the_cursor_is_checked() {
    let server = Server::paused("");
    load_and_reset(
        &server,
        &operator::egg_with(&["map=wrong"], &["10.0.0.2".to_owned()]),
    );
    let cursor = server.cursor();
    load_and_reset(&server, &egg(&["10.0.0.1"]));
    for flags in [
        "--no-egg-field map=wrong",
        "--egg-field map=canal",
        "--egg-pilots 10.0.0.1",
    ] {
        let miss = server.ctl(&format!("verify {flags}")).fails(3);
        assert_has(&miss, "but egg 1 of 2 has");
        let later = format!("verify {flags} --after {}", text(&cursor));
        server.ctl(&later).ok();
    }
}

#[test]
fn of_an_egg_that_is_gone_or_unreadable_verify_cannot_tell() {
    let server = Server::configured("", "limits.egg-history = '1 B'");
    load_and_reset(&server, b"[mission]\nmap=wrong\n");
    load_and_reset(&server, &egg(&["10.0.0.1"]));
    let unsure = server.ctl("verify --no-egg-field map=wrong").fails(1);
    assert_has(&unsure, "cannot tell: egg 1 of 2 is no longer kept");

    server.ctl("restore").ok();
    load_and_reset(&server, b"compressed");
    let unsure = server.ctl("verify --no-egg-field map=wrong").fails(1);
    assert_has(&unsure, "cannot tell: an egg has no readable fields");
}
