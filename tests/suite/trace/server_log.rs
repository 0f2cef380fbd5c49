//! The server's own log, in GetServerLog and in a trace.

use std::fs;
use std::net::TcpStream;

use super::*;

/// The first run hands its endpoint to the test, prints the file `words` once that exists, and
/// fails. Later runs never say hello, so the adapter stays down.
const ADAPTER: &str = "exists words && hang ; cat $VPOD_ADAPTER_FILE ; \
    copy $VPOD_ADAPTER_FILE endpoint ; wait-for words ; cat words ; exit 3";

struct Adapted {
    server: Server,
    secret: String,
    _control: TcpStream,
}

impl Adapted {
    fn start(flags: &str) -> Self {
        let home = new_home();
        let config = crate::helper::as_adapter(ADAPTER) + "\nlimits.adapter-timeout = '10m'";
        fs::write(home.path().join("config.toml"), config).unwrap();
        let say_hello = || {
            let file = eventually("the endpoint", || {
                fs::read(home.path().join("endpoint")).ok()
            });
            let endpoint: Value = serde_json::from_slice(&file).unwrap();
            let secret = text(&endpoint["secret"]).to_owned();
            let hello = json!({"hello": {"version": 1, "secret": secret, "links": ["LINK_MUNGA"]}});
            let mut control = TcpStream::connect(text(&endpoint["address"])).unwrap();
            writeln!(control, "{hello}").unwrap();
            (secret, control)
        };
        std::thread::scope(|scope| {
            let greeting = scope.spawn(say_hello);
            let server = Server::start_in(&home, &format!("--config config.toml {flags}"));
            let (secret, _control) = greeting.join().unwrap();
            Self {
                server,
                secret,
                _control,
            }
        })
    }

    fn fail_with(&self, words: &str) {
        fs::write(self.server.path("part"), words).unwrap();
        fs::rename(self.server.path("part"), self.server.path("words")).unwrap();
        self.server.wait_for_log(1, "exited with code 3");
    }

    fn log_after(&self, cursor: Value) -> String {
        let request = json!({ "afterCursor": cursor });
        let log = self.server.api.ok("ServerService/GetServerLog", request);
        assert_eq!(log["droppedLineCount"], "0");
        Vec::from_iter(items(&log["lines"]).iter().map(text)).join("\n")
    }
}

#[test]
fn an_adapters_last_words_are_kept_at_any_log_level_and_after_a_later_cursor() {
    let adapted = Adapted::start("--log-level error");
    let server = &adapted.server;
    eventually("the first line", || {
        adapted.log_after(json!("")).find("INFO adapter: {")
    });
    server.ctl("power-off").ok();
    assert_eq!(adapted.log_after(server.cursor()), "");

    adapted.fail_with("Munga Net.dll is missing");
    server.ctl("set --game bt").ok();
    let cursor = server.cursor();
    let log = adapted.log_after(cursor.clone());
    assert_has(&log, "INFO adapter: Munga Net.dll is missing");
    // The pod's warning about it is an event, and is not repeated.
    assert_eq!(log.matches("exited with code 3").count(), 1, "{log}");
    let trace = Unpacked::save(server, &format!("--after {}", text(&cursor)));
    assert_eq!(trace.text("server.log"), log + "\n");
    assert!(!server.output().contains("Munga Net.dll"));
}

#[test]
fn secrets_that_an_adapter_prints_reach_no_log_no_warning_and_no_trace() {
    let adapted = Adapted::start("");
    let server = &adapted.server;
    let key = hex::encode(provision(server, 1));
    adapted.fail_with(&format!("bad key {key}"));
    eventually("the log", || server.output().find("exited with code 3"));

    let trace = Unpacked::save(server, "");
    for shown in [
        server.output(),
        adapted.log_after(json!("")),
        server.pod(1).to_string(),
        trace.text("server.log"),
        trace.text("events.jsonl"),
        trace.text("server.json"),
    ] {
        assert_has(&shown, "bad key <hidden>");
        assert!(
            !shown.contains(&key) && !shown.contains(&adapted.secret),
            "{shown}"
        );
    }
}

#[test]
fn a_labs_trace_hides_another_servers_key_in_a_log() {
    let adapted = Adapted::start("");
    let other = Server::start("");
    adapted.fail_with(&format!("bad key {}", hex::encode(provision(&other, 1))));
    let servers = [adapted.server, other];
    write_lab_file(&servers);
    offline(servers[0].home.path(), "--lab lab.toml trace save t.zip").ok();
    let log = Unpacked::of(&servers[0].path("t.zip")).text("servers/1/server.log");
    assert_has(&log, "adapter: bad key <hidden>");
}
