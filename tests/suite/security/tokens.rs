//! Bearer tokens.

use std::fs;

use futures_util::stream;
use prost_reflect::{DescriptorPool, MethodDescriptor};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::{self, v1::ServerReflectionRequest};

use super::http::{bearer, get, request};
use super::{TOKEN, WRONG, guarded, home_with, refusal_to_start, remote_ctl, savings};
use crate::support::*;
use crate::web_support::{JSON, post};

const HEALTH: &str = "grpc.health.v1.Health";

fn authorized<T>(message: T, authorization: Option<&str>) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(value) = authorization {
        let metadata = request.metadata_mut();
        metadata.insert("authorization", value.parse().unwrap());
    }
    request
}

/// Every method on the port. A service that the server lists and the descriptors lack fails this.
fn methods(server: &Server) -> Vec<MethodDescriptor> {
    let mut pool: DescriptorPool = vpod::api::DESCRIPTORS.clone();
    let (v1, v1alpha) = (
        pb::v1::FILE_DESCRIPTOR_SET,
        pb::v1alpha::FILE_DESCRIPTOR_SET,
    );
    for set in [tonic_health::pb::FILE_DESCRIPTOR_SET, v1, v1alpha] {
        pool.decode_file_descriptor_set(set).unwrap();
    }
    let question = ServerReflectionRequest {
        message_request: Some(MessageRequest::ListServices(String::new())),
        ..Default::default()
    };
    let question = authorized(stream::iter([question]), Some(&format!("Bearer {TOKEN}")));
    let answer = patiently(async {
        let mut client = ServerReflectionClient::new(server.api.channel.clone());
        let answers = client.server_reflection_info(question).await.unwrap();
        answers.into_inner().message().await.unwrap().unwrap()
    });
    let Some(MessageResponse::ListServicesResponse(list)) = answer.message_response else {
        panic!("{answer:?} is no list of services");
    };
    assert!(list.service.len() > 10, "{list:?}");
    for service in list.service {
        let name = service.name;
        assert!(pool.get_service_by_name(&name).is_some(), "{name}");
    }
    let methods = pool.services().map(|each| Vec::from_iter(each.methods()));
    methods.flatten().collect()
}

fn path(method: &MethodDescriptor) -> String {
    format!("/{}/{}", method.parent_service().full_name(), method.name())
}

/// Calls with an empty message, and does not wait for a stream to end.
fn call(server: &Server, path: &str, authorization: Option<&str>) -> Result<(), Status> {
    patiently(async {
        let mut client = tonic::client::Grpc::new(server.api.channel.clone());
        client.ready().await.unwrap();
        let (request, codec) = (authorized((), authorization), ProstCodec::<(), ()>::new());
        let response = client.server_streaming(request, path.parse().unwrap(), codec);
        response.await.map(drop)
    })
}

#[test]
fn every_grpc_method_but_health_refuses_a_stranger() {
    let server = guarded("");
    let cursor = server.cursor();
    let near_misses = [
        format!("Bearer {WRONG}"),
        format!("Bearer {}", &TOKEN[..TOKEN.len() - 1]),
        format!("Bearer {TOKEN}x"),
        format!("Basic {TOKEN}"),
        "Bearer".to_owned(),
    ];
    for method in methods(&server) {
        let path = path(&method);
        if method.parent_service().full_name() == HEALTH {
            call(&server, &path, None).expect(&path);
            continue;
        }
        for offer in near_misses.iter().map(|it| Some(&**it)).chain([None]) {
            let status = call(&server, &path, offer).expect_err(&path);
            assert_eq!(status.code(), Code::Unauthenticated, "{path} {offer:?}");
            assert_eq!(reason_of(&status), "TOKEN_REFUSED");
        }
    }
    assert_eq!(server.cursor(), cursor, "a stranger changed something");
    let any_case = format!("bEARER {TOKEN}");
    call(&server, "/vpod.v1.ServerService/GetServer", Some(&any_case)).unwrap();
}

#[test]
fn every_json_method_refuses_a_stranger() {
    let server = guarded("");
    for method in methods(&server) {
        let (service, line) = (method.parent_service(), format!("POST {}", path(&method)));
        if service.full_name() == HEALTH {
            continue;
        }
        let (kind, body): (_, &[u8]) = if method.is_server_streaming() {
            ("connect+json", b"\0\0\0\0\x02{}")
        } else {
            ("json", b"{}")
        };
        for offer in [String::new(), bearer(WRONG)] {
            let headers = format!("content-type: application/{kind}\r\n{offer}");
            let response = request(&server, &line, &headers, body);
            // Reflection streams both ways, which JSON does not offer to anyone.
            let code = match service.package_name() {
                "vpod.v1" => "unauthenticated",
                _ => "unimplemented",
            };
            assert_has(&response, &format!(r#""code":"{code}""#));
        }
    }
    let headers = format!("content-type: application/json\r\n{}", bearer(TOKEN));
    let line = "POST /vpod.v1.ServerService/GetServer";
    assert_has(&request(&server, line, &headers, b"{}"), "bootId");
}

#[test]
fn the_open_health_path_leads_nowhere_else() {
    let server = guarded("");
    let detour = format!("/{HEALTH}/../vpod.v1.ServerService/GetServer");
    let status = call(&server, &detour, None).unwrap_err();
    assert_eq!(status.code(), Code::Unimplemented);
    let response = get(&server, &format!("/{HEALTH}/../metrics"), "");
    assert_has(&response, "404 Not Found");
}

#[test]
fn metrics_need_the_token_and_the_pages_files_tell_nothing() {
    let server = guarded("");
    for offer in [String::new(), bearer(WRONG)] {
        let response = get(&server, "/metrics", &offer);
        assert_has(&response, "401 Unauthorized");
        assert_has(&response, "www-authenticate: Bearer");
    }
    assert_has(&get(&server, "/metrics", &bearer(TOKEN)), "vpod_pods");

    let body = |server: &Server| {
        let response = get(server, "/", "");
        assert_has(&response, "200 OK");
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    };
    assert_eq!(body(&server), body(&Server::start("--pods 3")));
}

#[test]
fn vpodctl_says_whether_the_token_is_missing_or_wrong() {
    let server = guarded("");
    let missing = remote_ctl(&server, "status").fails(1);
    assert_has(&missing, "needs a token; name its file with --token-file");
    let wrong = remote_ctl(&server, "status --token-file wrong").fails(1);
    assert_has(&wrong, "refused the token in wrong; copy the file");
    remote_ctl(&server, "status --token-file right").ok();
    // On the server's own machine, its user needs no flag.
    server.ctl("status").ok();
}

#[test]
fn a_token_file_works_however_it_was_saved() {
    let plain = guarded("");
    for saved in savings(TOKEN) {
        fs::write(plain.path("saved"), saved).unwrap();
        remote_ctl(&plain, "status --token-file saved").ok();
        let server = Server::start_in(&plain.home, "--token-file saved");
        remote_ctl(&server, "status --token-file right").ok();
    }
}

#[test]
fn a_file_that_is_no_token_is_named_and_not_quoted() {
    let server = guarded("");
    for text in [
        "",
        " \r\n",
        "hunter2 hunter3",
        "hunter2\nhunter3",
        "hunter2é",
    ] {
        fs::write(server.path("bad"), text).unwrap();
        let from_server = refusal_to_start(&server.home, "--token-file bad");
        assert_has(&from_server, "--token-file bad must hold one token");
        let from_client = remote_ctl(&server, "status --token-file bad").fails(2);
        assert_has(&from_client, "the token file bad");
        assert!(!(from_server + &from_client).contains("hunter"));
    }
    let missing = refusal_to_start(&server.home, "--token-file absent");
    assert_has(&missing, "cannot read --token-file absent");
}

#[test]
fn an_api_beyond_loopback_needs_credentials_to_start() {
    // Addresses for documentation, which no machine has, so that not even a fault could bind one.
    for address in ["192.0.2.1:7501", "[2001:db8::1]:7501"] {
        let said = refusal_to_start(&new_home(), &format!("--listen {address}"));
        assert_has(&said, "would let anyone on the network");
        assert_has(&said, "vpod-server --make-token");
    }
}

#[test]
fn a_made_token_is_random_private_and_never_overwritten() {
    let home = new_home();
    let make = |name| run(program(SERVER, home.path()).args(["--make-token", name]));
    let read = |name| fs::read_to_string(home.path().join(name)).unwrap();
    assert_eq!(make("one").ok() + &make("two").ok(), "");
    let token = read("one");
    assert_eq!(hex::decode(token.trim()).unwrap().len(), 32);
    assert_ne!(token, read("two"));
    assert_has(&make("one").fails(2), "one exists");
    assert_eq!(read("one"), token);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let mode = fs::metadata(home.path().join("one")).unwrap().mode();
        assert_eq!(mode & 0o077, 0);
    }
}

#[test]
fn a_server_that_runs_programs_makes_itself_a_token() {
    let server = Server::start("--allow-exec");
    assert_has(&remote_ctl(&server, "status").fails(1), "needs a token");
    server.ctl("set --real-launch on").ok();
}

#[test]
fn no_token_is_in_any_output_even_at_debug() {
    let server = guarded("--log-level debug");
    let mut seen = remote_ctl(&server, "status --token-file wrong").fails(1);
    seen += &get(&server, "/metrics", &bearer(WRONG));
    seen += &get(&server, "/metrics", &bearer(TOKEN));
    for line in ["power-off", "status --json", "log --json"] {
        seen += &remote_ctl(&server, &format!("{line} --token-file right")).ok();
    }
    server.ctl("power-on").ok();
    seen += &eventually("the restart in the log", || {
        Some(server.output()).filter(|log| log.matches("game started").count() == 2)
    });
    seen += &server.ready.to_string();
    assert!(!seen.contains(TOKEN) && !seen.contains(WRONG), "{seen}");
}

#[test]
fn a_stranger_is_refused_before_its_body_is_read() {
    // A server that waited for the body would outlast this test.
    let config = b"limits.stalled-upload-timeout = '1h'";
    let home = home_with(&[("right", TOKEN.as_bytes()), ("config.toml", config)]);
    let server = Server::start_in(&home, "--token-file right --config config.toml");
    let head = [JSON, "Content-Length: 2"];
    let mut reply = post(&server, "ServerService/GetServer", &head, "");
    assert_eq!(reply.status, 401);
    reply.write("{}");
    assert_has(&reply.refusal(401), "needs its token");
}

#[test]
fn thousands_of_refused_calls_leave_their_connection_open() {
    let server = guarded("");
    let mut watch = server
        .api
        .stream("JournalService/Watch", json!({}))
        .unwrap();
    let stranger = server.api.with("authorization", "Bearer wrong");
    for _ in 0..3000 {
        stranger.refused("ServerService/GetServer", json!({}), "TOKEN_REFUSED");
    }
    server.api.ok("PowerService/PowerOff", json!({}));
    while watch.read().unwrap().get("batch").is_none() {}
}
