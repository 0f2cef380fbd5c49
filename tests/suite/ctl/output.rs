//! JSON, pipes, and text that came from a peer.

use std::process::Stdio;

use vpod::api::v1;

use super::rig::*;
use crate::support::*;

#[test]
fn json_is_the_apis_message_with_defaults_and_the_server() {
    let server = Server::start("--pods 2");
    let status = server.ctl("status --json").json();
    assert_eq!(status["server"], server.listen());
    assert_eq!(status["cursor"], server.cursor());
    assert_eq!(
        status["pods"][1]["provisioning"],
        server.pod(2)["provisioning"]
    );
    assert_eq!(status["pods"][1]["hung"], false);

    server.ctl("power-off --pod 2").ok();
    let ran = server.ctl("--json start-game --all");
    let results = &json_lines(&ran.stdout)[0]["results"];
    assert_eq!(results[0], json!({"pod": 1, "changed": false}));
    assert_eq!(results[1]["error"]["reason"], "POWERED_OFF");
    ran.fails(1);
}

#[test]
fn status_joins_all_pages() {
    let server = Server::start("--pods 1001 --powered-off -nomanage");
    let table = server.ctl("status").ok();
    assert_eq!(table.lines().count(), 1002);
    assert!(table.lines().last().unwrap().starts_with("1001 "));
}

#[test]
fn a_closed_pipe_is_no_error_and_cuts_no_mission_short() {
    let server = Server::start("");
    for line in [
        "status",
        "watch",
        "log --follow",
        "completions bash",
        "console mission --drive-clock",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let json = if line == "watch" { "--json" } else { "" };
        let mut command = server.ctl_command(&format!("{line} {json}"));
        let ran = run(command.stdout(writer).stderr(Stdio::piped()));
        assert_eq!((ran.code, &*ran.stderr), (Some(0), ""), "{line}");
    }
    server.ctl("verify --order run,stop,waiting-for-egg").ok();
}

only_on!(unix, "it needs a pipe that reports its reader's end": a_quiet_stream_ends_when_its_reader_leaves);
#[cfg(unix)]
#[test]
fn a_quiet_stream_ends_when_its_reader_leaves() {
    use std::io::{BufRead, BufReader};
    let server = Server::paused("");
    // So many lines are all that will come.
    for (line, lines) in [
        ("watch --snapshot", 2),
        ("log --follow --limit 1", 1),
        ("log --polls --limit 1", 1),
        ("console discover --within 2m --beacon-port 0", 0),
    ] {
        let mut command = server.ctl_command(line);
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = piped.spawn().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        assert_eq!(stdout.lines().take(lines).count(), lines);
        eventually(line, || process.try_wait().unwrap());
        assert_eq!(process.wait().unwrap().code(), Some(0), "{line}");
    }
}

only_on!(target_os = "linux", "it needs /dev/full": output_that_cannot_be_written_is_a_failure);
#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let server = Server::start("");
    for line in [
        "status",
        "status --json",
        "watch --snapshot",
        "--help",
        "--version",
    ] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let ran = run(server.ctl_command(line).stdout(full));
        assert_has(&ran.fails(1), "cannot write the output");
    }
}

#[test]
fn an_answer_that_json_cannot_hold_is_a_failure() {
    let clock = v1::Clock {
        elapsed: Some(prost_types::Duration {
            seconds: i64::MAX,
            nanos: 0,
        }),
        ..Default::default()
    };
    let pod = v1::Pod {
        clock: Some(clock),
        ..Default::default()
    };
    let answer = v1::ListPodsResponse {
        pods: vec![pod],
        ..Default::default()
    };
    let line = format!("status --json --server {}", answering_once(&answer));
    let ran = run(&mut bare(new_home().path(), &line));
    assert_output!(ran, @r"
    [stderr]
    error: cannot print the answer as JSON: duration out of range
    [exit 1]
    ");
}

/// A message as gRPC sends it: uncompressed, after its length.
fn grpc_frame(message: &impl prost::Message) -> bytes::Bytes {
    let length = (message.encoded_len() as u32).to_be_bytes();
    [&[0], &length[..], &message.encode_to_vec()]
        .concat()
        .into()
}

/// A gRPC server for one connection. It tells its version, and gives this answer to any other call.
fn answering_once(answer: &impl prost::Message) -> std::net::SocketAddr {
    use http_body_util::{BodyExt, Full};
    use hyper_util::rt::{TokioExecutor, TokioIo};

    let answer = grpc_frame(answer);
    let about = grpc_frame(&v1::GetServerResponse {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        ..Default::default()
    });
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let service =
        hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
            let asks_version = request.uri().path().ends_with("/GetServer");
            let frame = if asks_version { &about } else { &answer };
            let mut trailers = http::HeaderMap::new();
            trailers.insert("grpc-status", 0.into());
            let body =
                Full::new(frame.clone()).with_trailers(std::future::ready(Some(Ok(trailers))));
            let response = http::Response::builder().header("content-type", "application/grpc");
            std::future::ready(response.body(body))
        });
    std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        stream.set_nonblocking(true).unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let stream = TokioIo::new(tokio::net::TcpStream::from_std(stream).unwrap());
            let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            let _ = server.serve_connection(stream, service).await;
        });
    });
    address
}

#[test]
fn control_codes_in_an_egg_never_reach_the_terminal() {
    let server = Server::paused("");
    let egg = "[mission]\0map=\x1b[2J\u{9b}31m\x07\u{202e}\x7fend\0".as_bytes();
    server.console(1).load(egg);
    for line in [
        "egg",
        "status",
        "log",
        "egg --json",
        "status --json",
        "log --json",
    ] {
        let mut command = server.ctl_command(line);
        let shown = run(&mut command).ok();
        assert_has(&shown, "31m");
        let is_obeyed =
            |letter: char| (letter.is_control() && letter != '\n') || letter == '\u{202e}';
        assert!(!shown.contains(is_obeyed), "{line}: {shown:?}");
    }
    let map = &server.ctl("egg --json").json()["summary"]["map"];
    assert_eq!(map, "\x1b[2J\u{9b}31m\x07\u{202e}\x7fend");
}

#[test]
fn the_largest_egg_is_saved_byte_for_byte() {
    let server = Server::paused("");
    let line = [b"key=\xff", &[b'v'; 1018][..], b"\0"].concat();
    let egg = line.repeat(4096);
    std::fs::write(server.path("big.egg"), &egg).unwrap();
    server.ctl("console load --egg big.egg --drive-clock").ok();
    let saved = server.ctl_command("egg --raw").output().unwrap();
    assert!(saved.stdout == egg, "{:?}", Ran::from(saved).stderr);
    let shown = server.ctl("egg --output saved.egg").ok();
    assert!(shown.ends_with("bytes)\nsaved in saved.egg\n"), "{shown}");
    assert!(std::fs::read(server.path("saved.egg")).unwrap() == egg);
    let shown = server.transcript(&["egg --output gone/saved.egg", "egg --clear", "egg"]);
    assert_output!(shown, @r"
    $ vpodctl egg --output gone/saved.egg
    [stderr]
    error: cannot write gone/saved.egg: [OS ERROR]
    [exit 1]

    $ vpodctl egg --clear
    pod 1: egg cleared
    [exit 0]

    $ vpodctl egg
    [stderr]
    error: pod 1 has no egg: none has come, or it was cleared
    [exit 1]
    ");
}

#[test]
fn an_egg_is_shown_under_its_summary() {
    let server = Server::paused("");
    let egg =
        b"[mission]\0adventure=Red Planet\0map=canal\0scenario=race\0[pilots]\0pilot=10.0.0.1\0";
    server.console(1).load(egg);
    assert_output!(server.transcript(&["egg", "egg --output saved.egg"]), @r"
    $ vpodctl egg
    Red Planet / canal / race / 1 pilot (79 bytes)
    [mission]
    adventure=Red Planet
    map=canal
    scenario=race
    [pilots]
    pilot=10.0.0.1
    [exit 0]

    $ vpodctl egg --output saved.egg
    Red Planet / canal / race / 1 pilot (79 bytes)
    saved in saved.egg
    [exit 0]
    ");
}

#[test]
fn the_log_is_newest_first_and_can_show_bytes() {
    let server = Server::paused("");
    let mut console = server.console(1);
    console.load(&egg(&[]));
    server.advance(1, "1s");
    let shown = server.transcript(&[
        "log --kind state --limit 2",
        "log --kind frame",
        "log --kind frame --hex --limit 1",
    ]);
    assert_output!(shown, @r"
    $ vpodctl log --kind state --limit 2
    hh:mm:ss.sss  pod 1  at [TIME]  state         LoadingMission -> WaitingForLaunch
    hh:mm:ss.sss  pod 1  at [TIME]  state         WaitingForEgg -> LoadingMission
    [stderr]
    There may be older events. `--limit all` shows them.
    [exit 0]

    $ vpodctl log --kind frame
    hh:mm:ss.sss  pod 1  at [TIME]  frame         sent EggAck
    hh:mm:ss.sss  pod 1  at [TIME]  frame         received EggFile (chunk 2, 277 of 2277 bytes)
    hh:mm:ss.sss  pod 1  at [TIME]  frame         received EggFile (chunk 1, 1000 of 2277 bytes)
    hh:mm:ss.sss  pod 1  at [TIME]  frame         received EggFile (chunk 0, 1000 of 2277 bytes)
    [exit 0]

    $ vpodctl log --kind frame --hex --limit 1
    hh:mm:ss.sss  pod 1  at [TIME]  frame         sent EggAck
        0000  00 00 00 00 00 00 00 00 01 00 00 00 tt tt tt tt
        0010  0c 00 00 00 04 00 00 00 01 00 00 00
    [stderr]
    There may be older events. `--limit all` shows them.
    [exit 0]
    ");
}
