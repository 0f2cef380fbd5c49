//! Limits on the API's connections, streams and messages.

use std::io::Read;

use tonic::Code;

use super::http::{get, last_words, send};
use super::http2::{EMPTY_SETTINGS, PREFACE};
use crate::support::*;

const MESSAGE_LIMIT: usize = 4 << 20;

fn post_announcing(length: usize) -> String {
    format!(
        "POST /vpod.v1.ServerService/GetServer HTTP/1.1\r\nhost: localhost\r\n\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
}

#[test]
fn a_connection_past_the_limit_is_told_the_limit_until_one_leaves() {
    let server = Server::configured(
        "",
        "[limits]\napi-connections = 2\nhandshake-timeout = '1h'",
    );
    server.cursor();
    let second = send(&server, b"");

    let limit = "the limit is 2 connections (limits.api-connections)";
    let page = get(&server, "/", "");
    assert_has(&page, "503 Service Unavailable");
    assert_has(&page, limit);
    assert_has(&server.ctl("status").fails(1), limit);
    assert_eq!(server.pod(1)["power"], "POWER_ON");

    drop(second);
    let is_served = || (server.ctl("status").code == Some(0)).then_some(());
    eventually("the free place", is_served);
}

#[test]
fn the_limit_is_named_however_many_idle_connections_a_peer_holds() {
    let config = "[limits]\napi-connections = 2\nhandshake-timeout = '1h'";
    let server = Server::configured("", config);
    let _idle = Vec::from_iter((0..100).map(|_| send(&server, b"")));
    assert_has(&server.ctl("status").fails(1), "limits.api-connections");
    assert_has(&get(&server, "/", ""), "limits.api-connections");
}

only_on!(target_os = "linux", "it needs a limit on open files": the_limit_on_open_files_is_named_though_idle_connections_ask_for_all_of_them);
#[cfg(target_os = "linux")]
#[test]
fn the_limit_on_open_files_is_named_though_idle_connections_ask_for_all_of_them() {
    let server = Server::configured("", "limits.handshake-timeout = '1h'");
    let process = server.process.id().try_into().unwrap();
    rlimit::prlimit(process, rlimit::Resource::NOFILE, Some((50, 50)), None).unwrap();
    let _idle = Vec::from_iter((0..100).map(|_| send(&server, b"")));
    assert_has(&server.ctl("status").fails(1), "50 open files");
}

#[test]
fn a_peer_that_stalls_before_its_first_request_loses_its_place() {
    let server = Server::impatient("");
    let settled = [PREFACE, EMPTY_SETTINGS].concat();
    let openings = [b"", &PREFACE[..1], PREFACE, &settled, b"GET / HT"];
    for peer in openings.map(|opening| send(&server, opening)) {
        last_words(peer);
    }
}

#[test]
fn a_peer_that_stalls_in_a_later_request_or_a_body_loses_its_place() {
    let server = Server::configured("", "limits.stalled-upload-timeout = '250ms'");
    let in_a_body = send(&server, (post_announcing(2) + "{").as_bytes());
    let in_a_head = send(&server, (post_announcing(2) + "{}GET / HT").as_bytes());
    assert_has(&last_words(in_a_body), "limits.stalled-upload-timeout");
    assert_has(&last_words(in_a_head), "200 OK");
}

#[test]
fn a_watch_outlives_the_deadlines_for_silent_peers() {
    let config = "[limits]\nhandshake-timeout = '500ms'\nstalled-upload-timeout = '500ms'";
    let server = Server::configured("", config);
    let mut watch = eventually("a watch", || {
        server.api.stream("JournalService/Watch", json!({})).ok()
    });
    watch.read().unwrap();
    // This one came later, and goes only when every deadline has passed.
    last_words(send(&server, PREFACE));
    server.api.ok("PowerService/PowerOff", json!({}));
    while watch.read().unwrap().get("batch").is_none() {}
}

#[test]
fn the_limit_on_streams_is_announced_and_a_call_past_it_waits_its_turn() {
    let server = Server::configured("", "limits.api-streams = 2");
    let mut peer = send(&server, PREFACE);
    let mut head = [0; 9];
    peer.read_exact(&mut head).unwrap();
    let mut settings = vec![0; head[2].into()];
    peer.read_exact(&mut settings).unwrap();
    let two_streams_at_most = [0, 3, 0, 0, 0, 2];
    assert!(settings.chunks(6).any(|it| it == two_streams_at_most));

    let watch = || server.api.stream("JournalService/Watch", json!({}));
    let (first, _second) = (watch().unwrap(), watch().unwrap());
    std::thread::scope(|scope| {
        let third = scope.spawn(|| server.cursor());
        server.ctl("status").ok();
        assert!(!third.is_finished());
        drop(first);
    });
}

#[test]
fn a_message_past_the_limit_is_refused_by_its_announced_length() {
    let server = Server::start("");
    let request = json!({"pageToken": "x".repeat(MESSAGE_LIMIT)});
    let status = server.api.call("FleetService/ListPods", request);
    let status = status.unwrap_err();
    assert_eq!(status.code(), Code::OutOfRange, "{status}");
    assert_has(status.message(), &MESSAGE_LIMIT.to_string());

    let peer = send(&server, post_announcing(MESSAGE_LIMIT + 1).as_bytes());
    assert_has(&last_words(peer), "over the limit of 4 MiB");
    assert_eq!(server.pod(1)["power"], "POWER_ON");
}
