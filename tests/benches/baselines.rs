//! The floors: servers that do next to nothing, each in a process of its own as vPOD is.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::process::{Child, Command, Stdio};

use mio::{Events, Interest, Poll, Token};
use tonic::transport::server::TcpIncoming;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::figures::millis;
use crate::support::{Api, RUNTIME, command, frame, patiently};

const FLAG: &str = "--baseline";

pub struct Baseline {
    pub address: SocketAddr,
    process: Child,
}

impl Baseline {
    /// `kind` is "epoll" or "tonic".
    pub fn start(kind: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args([FLAG, kind])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next();
        let address = line.unwrap().unwrap().parse().unwrap();
        Self { address, process }
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        // Waiting closes its standard input, on which it exits.
        self.process.wait().unwrap();
    }
}

/// Starts the tonic baseline. Each call of the result gives the milliseconds of one call to it.
pub fn empty_call() -> impl Fn() -> f64 {
    let baseline = Baseline::start("tonic");
    let health = HealthClient::new(Api::new(&baseline.address.to_string()).channel);
    move || {
        let _running = &baseline;
        millis(|| patiently(health.clone().check(HealthCheckRequest::default())).unwrap())
    }
}

pub fn serve_if_asked() {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, flag, kind] = &arguments[..] else {
        return;
    };
    if flag != FLAG {
        return;
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    println!("{}", listener.local_addr().unwrap());
    let serve = if kind == "epoll" {
        answer_queries
    } else {
        answer_health_checks
    };
    std::thread::spawn(move || serve(listener));
    let _ = std::io::stdin().read(&mut [0]);
    std::process::exit(0);
}

/// One read and one write for each query, with nothing decoded.
fn answer_queries(listener: TcpListener) {
    const LISTENER: Token = Token(usize::MAX);
    let (query_length, reply) = (
        command("StateQuery").len(),
        frame("StateResponse", &[1; 12]),
    );
    let mut listener = mio::net::TcpListener::from_std(listener);
    let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(1024));
    poll.registry()
        .register(&mut listener, LISTENER, Interest::READABLE)
        .unwrap();
    let (mut streams, mut buffer) = (Vec::new(), [0; 4096]);
    while poll.poll(&mut events, None).is_ok() {
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((mut stream, _)) = listener.accept() {
                    stream.set_nodelay(true).unwrap();
                    let token = Token(streams.len());
                    poll.registry()
                        .register(&mut stream, token, Interest::READABLE)
                        .unwrap();
                    streams.push(stream);
                }
                continue;
            }
            let stream = &mut streams[event.token().0];
            if stream
                .read(&mut buffer)
                .is_ok_and(|count| count == query_length)
            {
                stream.write_all(&reply).unwrap();
            }
        }
    }
}

fn answer_health_checks(listener: TcpListener) {
    let serving = RUNTIME.spawn(async {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let (_reporter, health) = tonic_health::server::health_reporter();
        tonic::transport::Server::builder()
            .serve_with_incoming(health, incoming)
            .await
    });
    RUNTIME.block_on(serving).unwrap().unwrap();
}

/// The sockets of an unprovisioned pod.
pub fn bind_like_a_pod(address: Ipv4Addr) -> (TcpListener, TcpListener, UdpSocket) {
    let listen = |port| TcpListener::bind((address, port)).unwrap();
    (
        listen(1501),
        listen(53292),
        UdpSocket::bind((address, 53292)).unwrap(),
    )
}
