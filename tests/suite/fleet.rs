//! Starting and ending servers: addresses, flags, the config file, and adding and removing pods.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::support::*;

/// A server with its pod off, which keeps a block of addresses free for the test.
struct Block {
    holder: Server,
    first: Ipv4Addr,
}

impl Block {
    fn claim() -> Self {
        let holder = Server::start("--powered-off");
        let first = holder.ready["pods"][0]["address"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        Self { holder, first }
    }

    fn address(&self, offset: u32) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.first.to_bits() + offset)
    }

    fn home(&self) -> &Arc<TempDir> {
        &self.holder.home
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = program(SERVER, self.home().path());
        command.args(flags.split_whitespace());
        command
    }

    fn start(&self, flags: &str) -> Server {
        Server::launch(self.home(), &mut self.command(flags))
    }
}

/// What a server that must not start says.
#[track_caller]
fn refusal(flags: &str, config: &str, code: i32) -> String {
    let home = new_home();
    fs::write(home.path().join("c.toml"), config).unwrap();
    let mut command = program(SERVER, home.path());
    command
        .args(["--ephemeral", "--config", "c.toml"])
        .args(flags.split_whitespace());
    run(&mut command).fails(code)
}

#[test]
fn eight_pods_have_the_standard_ports_on_addresses_of_their_own() {
    let server = Server::start("--pods 8");
    let pods = items(&server.ready["pods"]);
    let address = |pod: &Value| {
        pod["address"]
            .as_str()
            .unwrap()
            .parse::<Ipv4Addr>()
            .unwrap()
    };
    assert_eq!(pods.len(), 8);
    for (pod, offset) in pods.iter().zip(0..) {
        assert_eq!(address(pod).to_bits(), address(&pods[0]).to_bits() + offset);
        assert_eq!(
            pod["ports"],
            json!({"munga": 1501, "launcher": 53290, "provisioning": 53292})
        );
        let mut console = Console::connect((address(pod), 1501).into());
        assert_eq!(console.query().host_id, offset + 1);
    }
    let text = server.output();
    assert_has(&text, &format!("{}:1501", address(&pods[7])));
    assert_has(
        &text,
        &format!("vpodctl --server {} status", server.listen()),
    );
    assert_has(&text, "--bind 0.0.0.0");
}

#[test]
fn the_default_address_is_loopback() {
    let home = new_home();
    let mut command = program(SERVER, home.path());
    let server = Server::launch(&home, command.args(["--ephemeral", "--powered-off"]));
    assert_eq!(server.address(1, "munga").to_string(), "127.0.0.1:1501");
    assert!(server.listen().starts_with("127.0.0.1:"));
}

#[test]
fn the_originals_flags_work_as_typed_in_any_case() {
    let block = Block::claim();
    let address = block.address(1);
    let server = block.start(&format!(
        "-NET 1600 -App BT -lc -host 3 -res 800 600 -NoManage -bind {address}"
    ));
    let report = Console::connect((address, 1600).into()).query();
    assert_eq!((report.host_id, report.game), (3, 1));
    assert_eq!(server.pod(1)["settings"]["role"], "ROLE_LIVE_CAMERA");
    assert_eq!(server.pod(1)["provisioning"], Value::Null);
    assert!(refuses((address, 53292).into()) && refuses((address, 53290).into()));
    assert_eq!(
        Server::start("-mr").pod(1)["settings"]["role"],
        "ROLE_MISSION_REVIEW"
    );
}

#[test]
fn servers_run_side_by_side_with_no_other_flag_and_lock_their_folders() {
    let block = Block::claim();
    let (first, second) = (block.address(1), block.address(2));
    let servers = [
        block.start(&format!("-bind {first}")),
        block.start(&format!("-bind {second}")),
        block.start(&format!("-bind {first} -net 1502 -nomanage")),
    ];
    let listens = servers.each_ref().map(Server::listen);
    assert_eq!(
        listens,
        [
            format!("{first}:7501"),
            format!("{second}:7501"),
            format!("{first}:7502")
        ]
    );
    assert!(block.home().path().join(format!("{first}-1502")).is_dir());

    let twin = run(&mut block.command(&format!("-bind {first}"))).fails(1);
    assert_has(&twin, "another vpod-server is using the data folder");
    let squatter = run(&mut block.command(&format!("-bind {first} --ephemeral"))).fails(1);
    assert_has(&squatter, &format!("pod 1: cannot bind TCP {first}:1501"));
    assert!(
        servers
            .iter()
            .all(|each| each.console(1).state() == "WaitingForEgg")
    );
}

#[test]
fn a_taken_default_api_port_gives_way_and_a_named_one_does_not() {
    let block = Block::claim();
    let usual = SocketAddr::from((block.address(1), 7501));
    let _squatter = TcpListener::bind(usual).unwrap();
    let named = format!("-bind {} --listen {usual}", usual.ip());
    assert_has(
        &run(&mut block.command(&named)).fails(1),
        "--listen: cannot bind",
    );

    let server = block.start(&format!("-bind {}", usual.ip()));
    assert_ne!(server.listen(), usual.to_string());
    assert_has(&server.output(), server.listen());
}

#[test]
fn flags_win_over_variables_and_variables_over_the_file() {
    let home = new_home();
    let config = "pods = 5\nspeed = 2\nseed = 7\ngame = 'bt'\nhost-id = 9\npowered-off = true";
    fs::write(home.path().join("c.toml"), config).unwrap();
    let mut command = program(SERVER, home.path());
    command.envs([
        ("VPOD_CONFIG", "c.toml"),
        ("VPOD_PODS", "4"),
        ("VPOD_SPEED", "3"),
    ]);
    command.args([
        "--ephemeral",
        "--free-addresses",
        "--pods",
        "2",
        "--powered-off=off",
    ]);
    let server = Server::launch(&home, &mut command);
    let info = server.api.ok("ServerService/GetServer", json!({}));
    assert_eq!((&info["podCount"], &info["seed"]), (&json!(2), &json!(7)));
    assert_eq!(server.pod(2)["clock"]["speed"], 3.0);
    let report = server.console(2).query();
    assert_eq!((report.host_id, report.game), (10, 1));
}

#[test]
fn the_config_file_sets_single_pods_however_windows_saved_it() {
    let config = "[settings]\ngame = 'BattleTech'\n\n[[pod]]\nnumber = 7\nmunga-port = 1700\n\
        no-manage = true\n[pod.settings]\nwatchdog = false\ntimings.loading = '250ms'\n\
        [[pod]]\nnumber = 2\npowered-off = true\n";
    let utf16: Vec<u8> = format!("\u{feff}{config}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let crlf = format!("\u{feff}{}", config.replace('\n', "\r\n"));
    for bytes in [config.as_bytes(), crlf.as_bytes(), &utf16] {
        let home = new_home();
        fs::write(home.path().join("c.toml"), bytes).unwrap();
        let server = Server::start_in(&home, "--config c.toml");
        assert_eq!(items(&server.ready["pods"]).len(), 2);
        assert_eq!(server.pod(2)["power"], "POWER_OFF");
        let seventh = server.pod(7);
        assert_eq!(
            seventh["ports"],
            json!({"munga": 1700, "launcher": 0, "provisioning": 0})
        );
        assert_eq!(seventh["settings"]["timings"]["loading"], "0.250s");
        assert_eq!(server.console(7).query().game, 1);
    }
}

#[test]
fn files_beside_the_program_are_read_and_named() {
    let home = Arc::new(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let copy = home
        .path()
        .join(std::path::Path::new(SERVER).file_name().unwrap());
    fs::hard_link(SERVER, &copy).unwrap();
    fs::write(
        home.path().join("vpod.toml"),
        "pods = 3\nfree-addresses = true",
    )
    .unwrap();
    fs::write(
        home.path().join("dialect.toml"),
        "[munga.states]\nwaiting-for-egg = 7",
    )
    .unwrap();
    let server = Server::launch(&home, program(copy, home.path()).arg("--ephemeral"));
    assert_has(&server.output(), "vpod.toml");
    assert_has(&server.output(), "dialect.toml");
    let mut console = server.console(3);
    console.write(&command("StateQuery"));
    assert_eq!(console.expect("StateResponse")[4], 7);
}

#[test]
fn a_bad_flag_or_config_is_refused_with_its_cause() {
    for (flags, config, cause) in [
        ("-net 70000", "", "70000"),
        ("-app chess", "", "chess"),
        ("--speed 0", "", "speed: must be from"),
        ("--pods 10001", "", "limits.pods"),
        (
            "--free-addresses --bind 127.0.0.9",
            "",
            "cannot go with --bind",
        ),
        ("--dialect absent.toml", "", "absent.toml"),
        ("", "\npds = 3", "line 2"),
        (
            "",
            "[settings.timings]\nloading = 'soon'",
            "settings.timings.loading",
        ),
        ("", "[[pod]]\nnumber = 1\n[[pod]]\nnumber = 1", "number 1"),
        ("", "data-dir = \"C:\\temp\"", "single quotes"),
        ("", "data-dir = \"C:\\Users\"", "single quotes"),
        (
            "",
            "game = 'bt'\n[settings]\ngame = 'rp'",
            "game is set both",
        ),
    ] {
        assert_has(&refusal(flags, config, 2), cause);
    }
    let variable = run(program(SERVER, new_home().path())
        .current_dir(".")
        .env("VPOD_PODS", "two"));
    assert_has(&variable.fails(2), "VPOD_PODS");
}

#[test]
fn a_mix_of_bound_and_unbound_pods_is_refused_before_anything_is_bound() {
    let mixed = "[[pod]]\nnumber = 1\n[[pod]]\nnumber = 2\naddress = '0.0.0.0'";
    assert_has(
        &refusal("--powered-off", mixed, 1),
        "would answer for every empty slot",
    );
    assert_has(
        &refusal("--powered-off --pods 2 --bind 0.0.0.0", "", 1),
        "every empty slot",
    );
    assert_has(
        &refusal("--powered-off --pods 2 --bind 127.255.255.255", "", 1),
        "too far past",
    );
    assert_has(
        &refusal("--powered-off --pods 2 --games-root g", "", 1),
        "lone pod",
    );

    let server = Server::start("");
    let wildcard = json!({"address": "0.0.0.0", "poweredOff": true});
    server
        .api
        .refused("FleetService/AddPods", wildcard, "ADDRESS_CONFLICT");
}

#[test]
fn pods_come_and_go_while_the_server_runs() {
    let server = Server::start("--pods 3");
    let (address, mut console) = (server.address(2, "munga"), server.console(2));
    console.state();
    server.ctl("remove --pod 2").ok();
    console.expect_close();
    assert!(refuses(address));
    server
        .api
        .refused("FleetService/GetPod", json!({"pod": 2}), "POD_NOT_FOUND");

    let added = server.api.ok(
        "FleetService/AddPods",
        json!({"count": 2, "settings": {"game": "GAME_BATTLETECH"}}),
    );
    let numbers: Vec<_> = items(&added["pods"])
        .iter()
        .map(|pod| &pod["number"])
        .collect();
    assert_eq!(numbers, [2, 4]);
    assert_eq!(Console::connect(address).query().game, 1);
    server
        .api
        .refused("FleetService/AddPods", json!({"number": 4}), "POD_EXISTS");
    server.api.refused(
        "FleetService/AddPods",
        json!({"count": 4_000_000_000_u32}),
        "LIMIT_REACHED",
    );
}

#[test]
fn pods_are_added_all_or_none() {
    let block = Block::claim();
    let _squatter = TcpListener::bind((block.address(2), 1501)).unwrap();
    block.holder.api.refused(
        "FleetService/AddPods",
        json!({"count": 3}),
        "PORT_UNAVAILABLE",
    );
    assert_eq!(
        items(&block.holder.api.ok("FleetService/ListPods", json!({}))["pods"]).len(),
        1
    );
    assert!(refuses((block.address(1), 1501).into()));
}

#[test]
fn a_command_reports_each_pod_and_one_failure_holds_back_no_other() {
    let server = Server::start("--pods 3");
    server
        .api
        .refused("PowerService/StopGame", json!({}), "SELECTION_NEEDED");
    server.api.refused(
        "PowerService/StopGame",
        json!({"pods": {"numbers": [1, 9]}}),
        "POD_NOT_FOUND",
    );
    server.ctl("power-off --pod 2").ok();
    server.ctl("stop-game --all").ok();

    let message = server.api.refused(
        "PowerService/StartGame",
        json!({"pods": {"all": true}}),
        "POWERED_OFF",
    );
    assert!(message.starts_with("pod 2: "), "{message}");
    assert_eq!(server.console(3).state(), "WaitingForEgg");

    let partial = json!({"pods": {"all": true}, "returnPartialSuccess": true});
    let response = server.api.ok("PowerService/StartGame", partial);
    let reasons: Vec<_> = items(&response["results"])
        .iter()
        .map(|r| r["error"]["reason"].as_str())
        .collect();
    assert_eq!(reasons, [None, Some("POWERED_OFF"), None]);
}

#[test]
fn pods_are_listed_in_pages() {
    let server = Server::start("--pods 5 --powered-off");
    let (mut numbers, mut token) = (Vec::new(), json!(""));
    for _ in 0..3 {
        let mut page = server.api.ok(
            "FleetService/ListPods",
            json!({"pageSize": 2, "pageToken": token}),
        );
        numbers.extend(items(&page["pods"]).iter().map(|pod| pod["number"].clone()));
        token = page["nextPageToken"].take();
    }
    assert_eq!((json!(numbers), token), (json!([1, 2, 3, 4, 5]), json!("")));
    server.api.refused(
        "FleetService/ListPods",
        json!({"pageToken": "x"}),
        "INVALID_FIELD",
    );
}

#[test]
fn an_ephemeral_server_ends_with_its_standard_input_and_leaves_nothing() {
    let mut server = Server::start("");
    let folder = std::path::PathBuf::from(server.ready["dataDir"].as_str().unwrap());
    assert!(folder.is_dir());
    drop(server.process.stdin.take());
    assert!(eventually("the exit", || server.process.try_wait().unwrap()).success());
    assert!(!folder.exists());
    assert_eq!(fs::read_dir(server.path("servers")).unwrap().count(), 0);
}

only_on!(unix, "it needs signals": sigterm_ends_the_server_despite_a_watch_a_frozen_client_and_silent_peers);
/// The server's own deadlines add up to under 2 s. Without them it would never end here.
#[cfg(unix)]
#[test]
fn sigterm_ends_the_server_despite_a_watch_a_frozen_client_and_silent_peers() {
    use rustix::process::{Pid, Signal, kill_process};
    let mut server = Server::start("");
    let mut watch = server
        .api
        .stream("JournalService/Watch", json!({}))
        .unwrap();
    watch.read().unwrap();
    let mut frozen = Console::connect(server.listen().parse().unwrap());
    frozen.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0");
    frozen.read(9);
    let _silent = (
        Console::connect(server.listen().parse().unwrap()),
        server.console(1),
    );

    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    assert!(eventually("the exit", || server.process.try_wait().unwrap()).success());
    let end = std::iter::repeat_with(|| watch.read())
        .find_map(Result::err)
        .unwrap();
    assert_eq!(end.code(), tonic::Code::Unavailable);
}
