//! Tokens and TLS, from a user who has no record of the server.

use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use crate::support::*;

/// Writes `NAME.pem` and `NAME.key`: a certificate that signs itself.
fn certificate(home: &Path, name: &str, host: &str, change: impl FnOnce(&mut CertificateParams)) {
    let (key, mut params) = (
        KeyPair::generate().unwrap(),
        CertificateParams::new([host.to_owned()]).unwrap(),
    );
    change(&mut params);
    fs::write(
        home.join(format!("{name}.pem")),
        params.self_signed(&key).unwrap().pem(),
    )
    .unwrap();
    fs::write(home.join(format!("{name}.key")), key.serialize_pem()).unwrap();
}

fn tls_server(host: &str, change: impl FnOnce(&mut CertificateParams), flags: &str) -> Server {
    let home = new_home();
    certificate(home.path(), "server", host, change);
    certificate(home.path(), "other", "127.0.0.1", |_| {});
    Server::start_in(
        &home,
        &format!("--tls-cert server.pem --tls-key server.key {flags}"),
    )
}

fn from_afar(server: &Server, line: &str) -> Ran {
    run(server
        .ctl_command(line)
        .env("VPOD_HOME", server.path("elsewhere")))
}

#[test]
fn a_token_is_read_as_editors_save_it_and_a_wrong_one_is_explained() {
    let home = new_home();
    let token = "0123456789abcdef0123456789abcdef";
    let files = [
        ("right", token),
        ("windows", &format!("\u{feff}{token}\r\n")),
        ("wrong", "other"),
        ("empty", "\n"),
    ];
    for (name, text) in files {
        fs::write(home.path().join(name), text).unwrap();
    }
    let server = Server::start_in(&home, "--token-file right");
    server.ctl("status").ok();
    from_afar(&server, "status --token-file windows").ok();
    let lines = [
        "status",
        "status --token-file wrong",
        "status --token-file empty",
    ];
    assert_output!(transcript(&lines, |line| from_afar(&server, line)), @r"
    $ vpodctl status
    [stderr]
    error: 127.0.0.1:[PORT] needs a token; name its file with --token-file
    [exit 1]

    $ vpodctl status --token-file wrong
    [stderr]
    error: 127.0.0.1:[PORT] refused the token in wrong; copy the file that the server's --token-file names
    [exit 1]

    $ vpodctl status --token-file empty
    [stderr]
    error: the token file empty is empty; copy the file that the server's --token-file names
    [exit 2]
    ");
}

#[test]
fn a_server_is_believed_only_with_its_certificate() {
    let as_openssl_makes_it =
        |params: &mut CertificateParams| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let server = tls_server("127.0.0.1", as_openssl_makes_it, "");
    from_afar(&server, "status --ca server.pem").ok();
    let lines = ["status --ca other.pem", "status --ca server.key", "status"];
    assert_output!(transcript(&lines, |line| from_afar(&server, line)), @r"
    $ vpodctl status --ca other.pem
    [stderr]
    error: TLS to 127.0.0.1:[PORT] failed: invalid peer certificate: Other(OtherError(CaUsedAsEndEntity)); --ca must name the server's certificate, or that of its issuer
    [exit 1]

    $ vpodctl status --ca server.key
    [stderr]
    error: server.key holds no certificate; --ca takes PEM, which has a BEGIN CERTIFICATE line
    [exit 2]

    $ vpodctl status
    [stderr]
    error: the call to 127.0.0.1:[PORT] failed: this port speaks TLS; use https://, or add --ca FILE to vpodctl
    [exit 4]
    ");
}

#[test]
fn a_certificate_that_is_expired_or_for_another_name_is_explained() {
    let expired = |params: &mut CertificateParams| {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    };
    let server = tls_server("127.0.0.1", expired, "");
    assert_has(
        &from_afar(&server, "status --ca server.pem").fails(1),
        "expired",
    );
    let server = tls_server("bay1.example", |_| {}, "");
    assert_has(
        &from_afar(&server, "status --ca server.pem").fails(1),
        "bay1.example",
    );
    // Its own user knows the very certificate, whatever names are in it.
    server.ctl("status").ok();
}

#[test]
fn a_client_certificate_is_shown_and_its_absence_is_explained() {
    let server = tls_server("127.0.0.1", |_| {}, "--tls-client-ca other.pem");
    from_afar(
        &server,
        "status --ca server.pem --client-cert other.pem --client-key other.key",
    )
    .ok();
    let ran = from_afar(&server, "status --ca server.pem");
    assert_ne!(ran.code, Some(0));
    assert_has(&ran.stderr, "--client-cert");
}

#[test]
fn tls_to_a_plain_server_is_explained() {
    let server = Server::start("");
    certificate(server.home.path(), "any", "127.0.0.1", |_| {});
    let ran = from_afar(&server, "status --ca any.pem");
    assert_ne!(ran.code, Some(0));
    assert_has(&ran.stderr, "--tls-cert");
}
