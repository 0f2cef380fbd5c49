use super::*;
use crate::support::site::{KEY, managed, package};

#[test]
fn polls_provisioning_and_an_install_are_all_explained_in_the_traces_own_dialect() {
    let dialect = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/suite/dialect/other.toml"
    );
    let server = Server::start(&format!(
        "--record --munga-port 1502 --provisioning-port 5329 --speed 10 --dialect {dialect}"
    ));
    let passphrase = server.pod(1)["provisioning"]["passphrase"].take();
    let (key, home) = (hex::encode(KEY), server.home.path());
    std::fs::write(server.path("p.zip"), package(&[("Demo/a.exe", "game")])).unwrap();
    server.ctl(&format!("console configure --key {key}")).ok();
    server.ctl("console install p.zip --exe Demo/a.exe").ok();
    // A query that meets the game's exit is recorded, but the pod never reads or counts it.
    server.ctl("set --watchdog off").ok();
    server.ctl("console mission").ok();
    Unpacked::save(&server, "");

    let secrets = format!("t.zip --key {key} --passphrase {}", text(&passphrase));
    let decoded = offline(home, &format!("decode {secrets}")).ok();
    for wanted in [
        "beacon",
        "sealed session key",
        "are left out",
        "StateQuery",
        "/ 1 pilot",
    ] {
        assert_has(&decoded, wanted);
    }
    let queries = server.pod(1)["polls"]["stateQueries"].take();
    assert_eq!(
        decoded.matches("munga StateQuery").count().to_string(),
        text(&queries)
    );

    server.ctl("set --watchdog on").ok();
    server.ctl("console mission").ok();
    Unpacked::save(&server, "");
    assert_has(
        &offline(home, &format!("dialect check {secrets}")).ok(),
        "explains all of it",
    );
}

#[test]
fn a_packages_body_is_left_out_though_a_link_fault_reads_ahead() {
    let server = Server::start("--record");
    let launcher = managed(&server, 1);
    server
        .ctl("fault add latency --delay 30ms --link launcher --direction to-pod")
        .ok();
    let package = package(&[("a", &"x".repeat(1 << 20))]);
    let (job, mut connection) = launcher.begin_install(package.len());
    connection.stream.write(&package);
    assert_eq!(connection.verdict(&job), "Complete");

    assert!(Unpacked::save(&server, "").size("traffic.pcapng") < 64 << 10);
    let decoded = offline(
        server.home.path(),
        &format!("decode t.zip --key {}", hex::encode(KEY)),
    )
    .ok();
    assert_has(
        &decoded,
        &format!("of which {} are left out", package.len() - 4),
    );
    assert_has(&decoded, "GetInstallProgress reply");
}

#[test]
fn it_has_what_the_console_saw_and_sent_whatever_the_pod_made_of_it() {
    let server = Server::start("--record --pods 2");
    server.ctl("fault add --pod 1 corrupt --offset 30").ok();
    let mut console = server.console(1);
    console.write(&command("StateQuery"));
    let damaged = console.read(40);

    server.ctl("fault add --pod 2 stall").ok();
    let mut console = server.console(2);
    console.write(&command("Run"));
    server.wait_for_log(2, "fired");
    console.write(b"never read by the pod");
    server.ctl("power-off --pod 2").ok();

    let stranger = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    stranger
        .send_to(
            b"no reply of any dialect",
            server.address(1, "provisioning"),
        )
        .unwrap();
    let trace = Unpacked::save(&server, "");
    for bytes in [
        &damaged[..],
        b"never read by the pod",
        b"no reply of any dialect",
    ] {
        assert!(trace.has(bytes), "{bytes:?}");
    }
}
