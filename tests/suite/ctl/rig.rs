//! A `vpodctl` that runs beside the test, and links that fail.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::support::*;

/// `vpodctl` with no flags but those in `line`.
pub fn bare(home: &Path, line: &str) -> Command {
    let mut command = program(VPODCTL, home);
    command.args(line.split_whitespace());
    command
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let lines = text.lines().map(serde_json::from_str);
    lines.collect::<Result<_, _>>().expect("a JSON text a line")
}

pub struct Running {
    pub process: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        let mut read = BufReader::new(pipe).lines().map_while(Result::ok);
        read.try_for_each(|line| sender.send(line))
    });
    lines
}

#[track_caller]
fn line_with(lines: &Receiver<String>, part: &str) -> String {
    let mut passed = Vec::new();
    while let Ok(line) = lines.recv_timeout(PATIENCE) {
        if line.contains(part) {
            return line;
        }
        passed.push(line);
    }
    panic!("no line had {part:?}; these came: {passed:#?}");
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = piped.stdin(Stdio::piped()).spawn().unwrap();
        Self {
            stdout: lines_of(process.stdout.take().unwrap()),
            stderr: lines_of(process.stderr.take().unwrap()),
            process,
        }
    }

    /// The next line of standard output that has `part`.
    #[track_caller]
    pub fn prints(&self, part: &str) -> String {
        line_with(&self.stdout, part)
    }

    #[track_caller]
    pub fn remarks(&self, part: &str) -> String {
        line_with(&self.stderr, part)
    }

    /// Waits for its end, and returns the output that has not been looked at.
    pub fn ended(mut self) -> Ran {
        let status = eventually("vpodctl to end", || self.process.try_wait().unwrap());
        let rest = |lines: &Receiver<String>| lines.iter().map(|line| line + "\n").collect();
        Ran {
            code: status.code(),
            stdout: rest(&self.stdout),
            stderr: rest(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A port that nobody else can take, and where no server is.
pub struct Void {
    socket: Socket,
    pub address: SocketAddr,
}

impl Void {
    pub fn refusing() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket
            .bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into())
            .unwrap();
        Self {
            address: socket.local_addr().unwrap().as_socket().unwrap(),
            socket,
        }
    }

    /// It takes connections, and never says a word.
    pub fn silent() -> Self {
        let void = Self::refusing();
        void.socket.listen(128).unwrap();
        void
    }
}

#[derive(Default)]
struct Route {
    /// While there is none, connections are dropped.
    upstream: Option<String>,
    is_frozen: bool,
    delay: Duration,
    sockets: Vec<TcpStream>,
    bytes_relayed: usize,
}

/// A link to a server that can be cut or go silent.
pub struct Relay {
    pub address: SocketAddr,
    route: Arc<Mutex<Route>>,
}

impl Relay {
    pub fn to(server: &Server) -> Self {
        let relay = Self::cut_off();
        relay.lead_to(server);
        relay
    }

    pub fn cut_off() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            address: listener.local_addr().unwrap(),
            route: Arc::default(),
        };
        let route = relay.route.clone();
        thread::spawn(move || {
            for near in listener.incoming().map_while(Result::ok) {
                let mut locked = route.lock().unwrap();
                let Some(Ok(far)) = locked.upstream.as_ref().map(TcpStream::connect) else {
                    continue;
                };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    to.set_nodelay(true).unwrap();
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let route = route.clone();
                    thread::spawn(move || pump(from, to, &route));
                }
                locked.sockets.extend([near, far]);
            }
        });
        relay
    }

    pub fn lead_to(&self, server: &Server) {
        self.route.lock().unwrap().upstream = Some(server.listen().to_owned());
    }

    pub fn cut(&self) {
        let mut route = self.route.lock().unwrap();
        route.upstream = None;
        for socket in route.sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Keeps the connections, and loses all that is sent on them.
    pub fn freeze(&self) {
        self.route.lock().unwrap().is_frozen = true;
    }

    /// Each way.
    pub fn delay(&self, delay: Duration) {
        self.route.lock().unwrap().delay = delay;
    }

    pub fn has_carried_bytes(&self) -> bool {
        self.route.lock().unwrap().bytes_relayed > 0
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, route: &Mutex<Route>) {
    let mut bytes = [0; 4096];
    while let Ok(count @ 1..) = from.read(&mut bytes) {
        let mut route = route.lock().unwrap();
        if !route.is_frozen {
            route.bytes_relayed += count;
            let delay = route.delay;
            drop(route);
            thread::sleep(delay);
            let _ = to.write_all(&bytes[..count]);
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
