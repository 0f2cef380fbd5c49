//! The server's side of the adapters' contract. Each test is the adapter, and the console too.

mod judge;
mod launcher;
mod loss;
mod munga;
mod own_sockets;
mod process;
mod provisioning;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use crate::helper;
use crate::support::*;

/// Hands its endpoint to the test, and stays until it is killed.
const STAND_IN: &str = "echo started ; note-pid pids ; copy $VPOD_ADAPTER_FILE endpoint ; hang";

const OWN_SOCKETS: &str = "provisioning, on its own sockets";

struct Socket(BufReader<TcpStream>);

impl Socket {
    fn open(endpoint: &Value, first: Value) -> Self {
        let Console(stream) = Console::connect(text(&endpoint["address"]).parse().unwrap());
        let mut socket = Self(BufReader::new(stream));
        socket.send(first);
        socket
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    fn send(&mut self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    /// Null at the end.
    #[track_caller]
    fn next(&mut self) -> Value {
        let mut line = String::new();
        if let Err(error) = self.0.read_line(&mut line) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
        }
        serde_json::from_str(&line).unwrap_or_default()
    }

    #[track_caller]
    fn ask(&mut self, request: Value) -> Value {
        self.send(request);
        let mut answer = self.next();
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    #[track_caller]
    fn read(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }
}

struct Session {
    start: Value,
    pod: Socket,
    bytes: Option<Socket>,
}

impl Session {
    fn bytes(&mut self) -> &mut Socket {
        self.bytes.as_mut().unwrap()
    }
}

struct Adapter {
    endpoint: Value,
    control: Socket,
}

fn take_endpoint(home: &Path) -> Value {
    let file = home.join("endpoint");
    let endpoint = eventually("the endpoint", || fs::read(&file).ok());
    fs::remove_file(file).unwrap();
    serde_json::from_slice(&endpoint).unwrap()
}

impl Adapter {
    fn hello(home: &Path, link: &str) -> Self {
        Self::hello_at(take_endpoint(home), link)
    }

    /// `link` is such as "MUNGA", or `OWN_SOCKETS`.
    fn hello_at(endpoint: Value, link: &str) -> Self {
        let owns_sockets = link == OWN_SOCKETS;
        let link = if owns_sockets { "PROVISIONING" } else { link };
        let hello = json!({
            "version": 1,
            "secret": endpoint["secret"],
            "links": [format!("LINK_{link}")],
            "ownsProvisioningSockets": owns_sockets,
        });
        let control = Socket::open(&endpoint, json!({ "hello": hello }));
        Self { endpoint, control }
    }

    fn session(&mut self) -> Session {
        let open = self.control.next()["open"].take();
        let socket = |name| Socket::open(&self.endpoint, json!({"ticket": open[name]}));
        let mut pod = socket("messageTicket");
        let bytes = (open["byteTicket"] != "").then(|| socket("byteTicket"));
        let start = pod.next()["start"].take();
        Session { start, pod, bytes }
    }

    fn connect(&mut self, server: &Server, pod: u32, port: &str) -> (Console, Session) {
        (Console::connect(server.address(pod, port)), self.session())
    }
}

/// The helper program's adapter, which takes no session.
pub fn say_hello_and_stay() {
    let file = fs::read(std::env::var("VPOD_ADAPTER_FILE").unwrap()).unwrap();
    let mut adapter = Adapter::hello_at(serde_json::from_slice(&file).unwrap(), "MUNGA");
    let _ = std::io::copy(&mut adapter.control.0, &mut std::io::sink());
}

/// Two pods with paused clocks. An adapter that the server starts has time limits.
fn started(link: &str, config: &str) -> (Server, Adapter) {
    let config = format!("{}\n{config}", helper::as_adapter(STAND_IN));
    launch(link, &config)
}

/// An attached one has none, and so gets no sync that the test did not bring about.
fn attached(link: &str, config: &str) -> (Server, Adapter) {
    launch(link, &format!("attach-adapter = 'endpoint'\n{config}"))
}

fn launch(link: &str, config: &str) -> (Server, Adapter) {
    let home = new_home();
    fs::write(home.path().join("config.toml"), config).unwrap();
    let (server, adapter) = std::thread::scope(|scope| {
        let adapter = scope.spawn(|| Adapter::hello(home.path(), link));
        let server = Server::start_in(&home, "--pods 2 --config config.toml");
        (server, adapter.join().unwrap())
    });
    (server.api).ok("ClockService/PauseClock", json!({"pods": {"all": true}}));
    (server, adapter)
}

fn base64(bytes: &[u8]) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
}
