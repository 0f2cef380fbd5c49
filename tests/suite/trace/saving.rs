//! A `trace save` that fails leaves the trace that was there.

use std::fs;
use std::net::{Shutdown, TcpListener, TcpStream};

use super::*;

const SAVE_LARGE: &str = "trace save t.zip --command-output noise.txt";

/// Leaves a good `t.zip`, and output that makes the next trace larger than 400 KB.
fn save_good_trace(server: &Server) -> Vec<u8> {
    let noise = Vec::from_iter((0..450_000).map(|_| rand::random::<u8>()));
    fs::write(server.path("noise.txt"), hex::encode(noise)).unwrap();
    Unpacked::save(server, "");
    fs::read(server.path("t.zip")).unwrap()
}

only_on!(unix, "it needs ulimit": a_write_that_fails_leaves_the_old_trace_and_no_draft);
#[cfg(unix)]
#[test]
fn a_write_that_fails_leaves_the_old_trace_and_no_draft() {
    let server = Server::start("");
    let good = save_good_trace(&server);
    let file_count = || fs::read_dir(server.home.path()).unwrap().count();
    let files_before = file_count();

    // With the signal ignored, a write past the limit fails as it does on a full disk.
    let mut limited = program("sh", server.home.path());
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 1; exec \"$@\"",
        "sh",
        VPODCTL,
    ]);
    limited.args([
        "--server",
        server.listen(),
        "--timeout",
        "60s",
        "trace",
        "save",
        "t.zip",
    ]);
    assert_has(&run(&mut limited).fails(1), "cannot write t.zip");

    assert!(fs::read(server.path("t.zip")).unwrap() == good);
    assert_eq!(file_count(), files_before);
}

#[test]
fn a_server_that_is_lost_half_way_leaves_the_old_trace() {
    const PASSED_BYTES: u64 = 300_000;
    let server = Server::start("");
    let good = save_good_trace(&server);

    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = relay.local_addr().unwrap();
    let upstream = TcpStream::connect(server.listen()).unwrap();
    let relaying = std::thread::spawn(move || {
        let (client, _) = relay.accept().unwrap();
        drop(relay);
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &client, &mut &upstream));
            let passed = std::io::copy(&mut (&upstream).take(PASSED_BYTES), &mut &client);
            let _ = client.shutdown(Shutdown::Both);
            passed.unwrap()
        })
    });
    let line = format!("--server {address} --timeout 60s {SAVE_LARGE}");
    let ran = offline(server.home.path(), &line);

    ran.fails(4);
    assert_eq!(relaying.join().unwrap(), PASSED_BYTES);
    assert!(fs::read(server.path("t.zip")).unwrap() == good);
}
