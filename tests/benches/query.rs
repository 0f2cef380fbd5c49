//! StateQuery, the hot path, against a bare epoll responder.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};

use crate::baselines::Baseline;
use crate::figures::{Samples, compare, millis};
use crate::support::*;

pub const PODS: u32 = 64;
const ROUND: Duration = Duration::from_millis(500);
pub const REPLY_LENGTH: usize = 40;

pub fn measure() {
    let (server, baseline) = (
        Server::start(&format!("--pods {PODS}")),
        Baseline::start("epoll"),
    );
    let mut watch = server
        .api
        .stream("JournalService/Watch", json!({}))
        .unwrap();
    std::thread::spawn(move || while watch.read().is_ok() {});

    let mut ours = Load::new((1..=PODS).map(|pod| server.address(pod, "munga")));
    let mut bare = Load::new((1..=PODS).map(|_| baseline.address));
    compare(
        "replies a second, 64 pods",
        11,
        || ours.rate(),
        || bare.rate(),
    );

    let (mut ours, mut bare) = (server.console(1), Console::connect(baseline.address));
    let median =
        |console: &mut Console| Samples::take(3000, || round_trip(console)).median() * 1000.0;
    compare(
        "median round trip, µs",
        11,
        || median(&mut ours),
        || median(&mut bare),
    );
}

/// In milliseconds.
pub fn round_trip(console: &mut Console) -> f64 {
    let (query, mut reply) = (command("StateQuery"), [0; REPLY_LENGTH]);
    millis(|| {
        console.write(&query);
        console.0.read_exact(&mut reply).unwrap();
    })
}

/// One query in flight on each connection.
pub struct Load {
    poll: Poll,
    streams: Vec<mio::net::TcpStream>,
}

impl Load {
    pub fn new(addresses: impl Iterator<Item = SocketAddr>) -> Self {
        let poll = Poll::new().unwrap();
        let streams = addresses.enumerate().map(|(index, address)| {
            let Console(stream) = Console::connect(address);
            stream.set_nonblocking(true).unwrap();
            let mut stream = mio::net::TcpStream::from_std(stream);
            poll.registry()
                .register(&mut stream, Token(index), Interest::READABLE)
                .unwrap();
            stream
        });
        let streams = streams.collect();
        Self { poll, streams }
    }

    pub fn rate(&mut self) -> f64 {
        let (query, mut buffer) = (command("StateQuery"), [0; 256]);
        let mut events = Events::with_capacity(256);
        let (start, mut replies, mut in_flight) = (Instant::now(), 0, self.streams.len());
        self.streams
            .iter_mut()
            .for_each(|stream| stream.write_all(&query).unwrap());
        while in_flight > 0 {
            self.poll.poll(&mut events, Some(PATIENCE)).unwrap();
            assert!(!events.is_empty(), "a reply is missing");
            let goes_on = start.elapsed() < ROUND;
            for event in &events {
                let stream = &mut self.streams[event.token().0];
                assert_eq!(stream.read(&mut buffer).unwrap(), REPLY_LENGTH);
                replies += 1;
                if goes_on {
                    stream.write_all(&query).unwrap();
                } else {
                    in_flight -= 1;
                }
            }
        }
        f64::from(replies) / start.elapsed().as_secs_f64()
    }
}
