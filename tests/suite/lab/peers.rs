//! `vpod-server --lab`.

use super::*;

fn wait_for_missing(bay: &Server, peers: &[&str]) -> Value {
    let is_so = |pod: &Value| pod["missingPeers"] == json!(peers);
    eventually("the missing peers", || Some(bay.pod(1)).filter(is_so))
}

#[test]
fn pods_of_two_servers_are_each_others_peers() {
    let lab = Lab::start();
    assert_has(
        &lab.ctl("console mission --all --drive-clock").ok(),
        "bay1/1-2, bay2/1-2",
    );
    lab.ctl("verify --all --rule all --order egg-file,run,stop")
        .ok();
}

#[test]
fn a_dead_pod_of_one_server_is_missed_on_both() {
    let lab = Lab::start();
    lab.ctl("power-off --pod bay2/2").ok();
    let dead = lab.address(1, 2);
    let egg = egg(&[&lab.address(0, 1), &lab.address(1, 1), &dead]);
    lab.bays.iter().for_each(|bay| bay.console(1).load(&egg));
    for bay in &lab.bays {
        assert_eq!(
            wait_for_missing(bay, &[&dead])["state"],
            "MISSION_STATE_LOADING_MISSION"
        );
    }
    lab.ctl("power-on --pod bay2/2").ok();
    lab.bays[1].console(2).load(&egg);
    lab.ctl("wait --pod bay1/1,bay2/all --state waiting-for-launch --within 1m")
        .ok();
}

#[test]
fn a_server_that_is_cut_off_or_restarted_has_no_pods_present() {
    let mut lab = Lab::start();
    lab.ctl("clock pause --all").ok();
    let (egg, far) = (lab.egg(), lab.address(1, 1));
    lab.bays.iter().for_each(|bay| bay.console(1).load(&egg));
    lab.links[1].cut();
    eventually("the cut", || {
        (followed(&lab.bays[0])[0]["problem"] != "").then_some(())
    });
    lab.bays[0].advance(1, "1s");
    let pod = wait_for_missing(&lab.bays[0], &[&far]);
    assert_has(
        &pod["warnings"].to_string(),
        "no pod of bay2 counts as present",
    );
    assert_has(
        &lab.bays[0].ctl("status").fails(0),
        "no pod of bay2 counts as present",
    );

    lab.links[1].lead_to(&lab.bays[1]);
    lab.bays[0].wait(1, json!({"state": "MISSION_STATE_WAITING_FOR_LAUNCH"}));
    assert_eq!(lab.bays[0].pod(1)["warnings"], json!([]));

    lab.bays[1].kill();
    lab.links[1].cut();
    eventually("the loss", || {
        (followed(&lab.bays[0])[0]["problem"] != "").then_some(())
    });
    lab.bays[1] = Lab::start_bay(&lab.home, &lab.links[1]);
    lab.wait_until_whole();
    lab.bays[0].ctl("reset --pod 1").ok();
    lab.bays[0].console(1).load(&egg);
    lab.bays[0].advance(1, "1s");
    assert_eq!(
        wait_for_missing(&lab.bays[0], &[&far])["warnings"],
        json!([])
    );
}

#[test]
fn a_bad_lab_file_or_a_wrong_token_is_named_and_stops_no_pod() {
    let home = new_home();
    fs::write(home.path().join("right"), "a".repeat(40)).unwrap();
    fs::write(home.path().join("wrong"), "b".repeat(40)).unwrap();
    let locked = Server::start_in(&home, "--token-file right");
    let bay = format!("[servers.bay2]\naddress = '{}'\n", locked.listen());
    let cases = [
        ("[servers.a]\nadress = 'x'".to_owned(), "line 2"),
        (format!("{bay}token-file = 'gone'"), "token file"),
        (
            format!("{bay}token-file = 'wrong'"),
            "refused the token in wrong",
        ),
    ];
    for (lab, cause) in cases {
        fs::write(home.path().join("lab.toml"), lab).unwrap();
        let server = Server::start_in(&home, "--lab lab.toml");
        eventually(cause, || {
            server.ctl("status").fails(0).contains(cause).then_some(())
        });
        server.ctl("console mission --drive-clock").ok();
    }
    let server = Server::start_in(&home, "--lab gone.toml");
    assert_has(&server.ctl("status").fails(0), "gone.toml");
}

#[test]
fn the_server_leaves_vpod_lab_to_vpodctl() {
    let (home, void) = (new_home(), Void::refusing());
    let lab = format!("[servers.a]\naddress = '{}'\n", void.address);
    fs::write(home.path().join("lab.toml"), lab).unwrap();
    for (variable, count) in [("VPOD_LAB", 0), ("VPOD_SERVER_LAB", 1)] {
        let mut command = program(SERVER, home.path());
        command
            .args(["--ephemeral", "--free-addresses"])
            .env(variable, "lab.toml");
        assert_eq!(
            items(&followed(&Server::launch(&home, &mut command))).len(),
            count
        );
    }
}
