//! Variables that are empty, and files that are not UTF-8.

use std::fs;

use super::finish;
use crate::support::*;

#[test]
fn an_empty_variable_counts_as_unset() {
    let home = new_home();
    fs::write(home.path().join("config.toml"), "seed = 7").unwrap();
    let help = run(program(SERVER, home.path()).arg("--help")).ok();
    let words = help.split([' ', '\n', '[', ',']);
    let flags = Vec::from_iter(words.filter_map(|word| word.strip_prefix("--")));
    assert!(flags.contains(&"seed") && flags.contains(&"no-manage"));

    let mut command = program(SERVER, home.path());
    for flag in flags {
        command.env(
            format!("VPOD_{}", flag.replace('-', "_").to_uppercase()),
            "",
        );
    }
    command.args(["--ephemeral", "--free-addresses", "--config", "config.toml"]);
    let server = Server::launch(&home, &mut command);
    assert_eq!(
        server.api.ok("ServerService/GetServer", json!({}))["seed"],
        7
    );
}

#[test]
fn a_config_and_a_dialect_that_are_not_utf_8_open_with_a_warning() {
    let home = new_home();
    fs::write(home.path().join("a.toml"), b"pods = 2\n# Bah\xeda\n").unwrap();
    fs::write(home.path().join("b.toml"), b"[munga]\n\n# caf\xe9\n").unwrap();
    let mut server = Server::start_in(&home, "--config a.toml --dialect b.toml --log-file log");
    assert_eq!(items(&server.ready["pods"]).len(), 2);
    finish(&mut server);
    let log = fs::read_to_string(server.path("log")).unwrap();
    assert_has(&log, "WARN a.toml, line 2: ");
    assert_has(&log, "WARN b.toml, line 3: ");
    assert_eq!(log.matches("save the file as UTF-8").count(), 2, "{log}");
}

#[test]
fn a_path_that_was_misread_is_explained_beside_its_error() {
    let home = new_home();
    fs::write(home.path().join("a.toml"), b"token-file = 'caf\xe9'").unwrap();
    let said = run(program(SERVER, home.path()).args(["--config", "a.toml"])).fails(2);
    assert_has(&said, "cannot read --token-file");
    assert_has(&said, "warning: a.toml, line 1: ");
}

#[test]
fn an_adapters_path_with_spaces_and_no_quotes_gets_a_hint() {
    let home = new_home();
    std::fs::create_dir(home.path().join("My Tools")).unwrap();
    std::fs::write(home.path().join("My Tools/adapter"), "").unwrap();
    let refusal = |adapter: &str| {
        let mut command = program(SERVER, home.path());
        command.args(["--free-addresses", "--data-dir", "data"]);
        run(command.args(["--adapter", adapter])).fails(1)
    };
    for path in [r"C:\Program Files (x86)\My\a.exe", "./My Tools/adapter"] {
        let hint = format!("in quotes within it: \"{path}\"");
        assert_has(&refusal(&format!("{path} --verbose")), &hint);
    }
    assert!(!refusal("./missing --verbose").contains("quotes"));
}
