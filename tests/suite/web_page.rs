//! The page's files, and what keeps other sites out. `tests/browser/` drives the page itself.

use std::fs;
use std::path::{Path, PathBuf};

use tonic::transport::Endpoint;

use crate::support::{Server, assert_has, json, patiently};
use crate::web_support::{JSON, get, post, send};

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let expand = |path: PathBuf| {
        if path.is_dir() {
            files_under(&path)
        } else {
            vec![path]
        }
    };
    paths.flat_map(expand).collect()
}

#[test]
fn every_file_of_the_page_is_served_under_the_content_policy() {
    let server = Server::start("");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("common/web/page");
    for file in files_under(&folder) {
        let name = file.strip_prefix(&folder).unwrap().to_str().unwrap();
        let reply = get(&server, &format!("/{}", name.replace('\\', "/")), &[]);
        let content_type = match file.extension().unwrap().to_str().unwrap() {
            "html" => "text/html",
            "css" => "text/css",
            "js" => "text/javascript",
            "svg" => "image/svg+xml",
            _ => {
                assert_eq!(reply.status, 404, "{name} is for the type checker alone");
                continue;
            }
        };
        assert_eq!(reply.status, 200, "{name} is not listed in assets.rs");
        assert_has(&reply.headers, &format!("content-type: {content_type}"));
        assert_has(
            &reply.headers,
            "content-security-policy: default-src 'none'",
        );
        assert_has(&reply.headers, "x-content-type-options: nosniff");
        assert_eq!(reply.text(), fs::read_to_string(&file).unwrap());
    }
    assert_has(&get(&server, "/", &[]).text(), "<title>vPOD</title>");
    assert_eq!(get(&server, "/../mod.rs", &[]).status, 404);
}

#[test]
fn without_a_token_only_loopback_names_pass() {
    let server = Server::start("");
    for (host, status) in [
        ("localhost:7501", 200),
        ("LOCALHOST", 200),
        ("127.0.0.9:7501", 200),
        ("[::1]:7501", 200),
        ("other.test:7501", 403),
        ("localhost.other.test", 403),
        ("127.0.0.1.other.test", 403),
        ("0.0.0.0:7501", 403),
        ("not a host", 400),
    ] {
        let header = format!("Host: {host}");
        let call = post(&server, "FleetService/GetPod", &[JSON, &header], "");
        let pages = ["/", "/metrics"].map(|path| get(&server, path, &[&header]).status);
        assert_eq!((call.status, pages), (status, [status; 2]), "{host}");
    }
}

#[test]
fn only_the_servers_own_origin_may_call() {
    let server = Server::start("");
    let power_off = |origin: &str| {
        let headers = [JSON, &format!("Origin: {origin}")];
        post(&server, "PowerService/PowerOff", &headers, "{}")
    };
    for origin in ["http://other.test", "http://127.0.0.1:1", "null", ""] {
        assert_has(&power_off(origin).refusal(403), "Origin");
    }
    assert_eq!(server.pod(1)["power"], "POWER_ON");
    power_off(&format!("http://{}", server.listen())).json(200);
}

#[test]
fn what_a_form_can_send_is_refused_and_no_preflight_is_granted() {
    let server = Server::start("");
    for content_type in ["", "text/plain", "multipart/form-data", "application/grpc"] {
        let header = format!("Content-Type: {content_type}");
        let reply = post(&server, "PowerService/PowerOff", &[&header], "{}");
        assert_has(&reply.refusal(415), "application/json");
    }
    let asking = [
        "Origin: http://other.test",
        "Access-Control-Request-Method: POST",
    ];
    let start = "OPTIONS /vpod.v1.PowerService/PowerOff HTTP/1.1";
    let preflight = send(&server, start, &asking, b"");
    assert_eq!(preflight.status, 403);
    assert!(!preflight.headers.contains("access-control"));
    assert_eq!(server.pod(1)["power"], "POWER_ON");
}

#[test]
fn grpc_may_use_any_name_unless_it_comes_from_a_browser() {
    let server = Server::start("");
    let endpoint = Endpoint::from_shared(format!("http://{}", server.listen())).unwrap();
    let endpoint = endpoint.origin("http://other.test".parse().unwrap());
    let mut api = server.api.clone();
    api.channel = patiently(endpoint.connect()).unwrap();

    let browser = api.with("origin", "http://other.test");
    browser
        .call("PowerService/PowerOff", json!({}))
        .unwrap_err();
    let reply = api.ok("FleetService/GetPod", json!({}));
    assert_eq!(reply["pod"]["power"], "POWER_ON");
}
