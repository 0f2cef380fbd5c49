//! Sorts a capture's packets into conversations, in bounded memory.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::net::SocketAddr;

use super::explain::{self, Conversation, Decoder};
use super::file::{Packet, Position};
use super::finding::{Endpoints, Finding, Protocol, Reading, Side};
use super::length_field::Samples;
use super::packet::{Payload, Transfer, UnknownLink, transfer};
use super::replay::MissionTracker;
use super::tcp::{Content, Delivery, Reassembler, Segment};

/// With more connections than this, the half that have been idle longest are treated as ended.
const MAX_CONNECTIONS: usize = 32 * 1024;
/// When more than this many bytes wait behind gaps, a gap is reported as missing bytes.
const MAX_WAITING_BYTES: usize = 8 << 20;
/// The most warnings, and the most other ports, that an `Overview` keeps.
const MAX_LISTED: usize = 8;
/// The lowest ephemeral port. Linux assigns client ports from here up, and Windows from 49152.
const FIRST_CLIENT_PORT: u16 = 32768;

/// Which protocols to decode, and which ports carry them.
pub struct Filter {
    pub protocols: Vec<Protocol>,
    pub munga_ports: Vec<u16>,
    pub launcher_ports: Vec<u16>,
    pub provisioning_ports: Vec<u16>,
    pub beacon_port: u16,
    /// Whether the capture is a trace's, whose packets are in order and are clipped only on
    /// purpose.
    pub is_trace: bool,
}

impl Filter {
    fn listening_on(&self, port: u16) -> Option<Protocol> {
        match port {
            _ if self.munga_ports.contains(&port) => Some(Protocol::Munga),
            _ if self.launcher_ports.contains(&port) => Some(Protocol::Launcher),
            _ if self.provisioning_ports.contains(&port) => Some(Protocol::Provisioning),
            _ => None,
        }
    }

    fn includes(&self, protocol: Protocol) -> bool {
        self.protocols.is_empty() || self.protocols.contains(&protocol)
    }
}

/// Summary information about a whole capture, apart from its findings.
#[derive(Default)]
pub struct Overview {
    pub packets: u64,
    pub warnings: BTreeSet<String>,
    /// A warning, if the file is truncated or damaged.
    pub damage: Option<String>,
    /// Some of the TCP ports that were connected to, and are no pod's.
    pub other_ports: BTreeSet<u16>,
    pub munga_samples: Samples,
}

struct Connection {
    protocol: Protocol,
    last: Position,
    tcp: Reassembler,
    /// This is `None` if the connection has ended or is not a pod's. The entry stays, so that late
    /// packets do not start another connection.
    conversation: Option<Box<Conversation>>,
}

pub struct Traffic<'a> {
    filter: &'a Filter,
    connections: HashMap<Endpoints, Connection>,
    /// The connection of the last segment that was read.
    latest: Option<Endpoints>,
    waiting_bytes: usize,
    reader: Reader<'a>,
}

struct Reader<'a> {
    decoder: &'a Decoder<'a>,
    is_trace: bool,
    /// Each pod's mission, with the position and the connection of the pod's last bytes.
    missions: HashMap<SocketAddr, (MissionTracker, Position, Endpoints)>,
    findings: Vec<Finding>,
    overview: Overview,
}

impl<'a> Traffic<'a> {
    pub fn new(decoder: &'a Decoder, filter: &'a Filter) -> Self {
        Self {
            filter,
            connections: HashMap::new(),
            latest: None,
            waiting_bytes: 0,
            reader: Reader {
                decoder,
                is_trace: filter.is_trace,
                missions: HashMap::new(),
                findings: Vec::new(),
                overview: Overview::default(),
            },
        }
    }

    pub fn read(&mut self, packet: Packet) -> Vec<Finding> {
        let overview = &mut self.reader.overview;
        overview.packets += 1;
        if packet.clipped > 0 && !self.filter.is_trace {
            overview.warn(
                "some packets were captured only in part; capture with no snap length (-s 0)",
            );
        }
        match transfer(packet.link, packet.data) {
            Ok(Some(Transfer { from, to, payload })) => match payload {
                Payload::Tcp(segment) => self.segment(&packet, from, to, segment),
                Payload::Udp(datagram) => self.datagram(packet.position, from, to, datagram),
            },
            Ok(None) => {}
            Err(UnknownLink) => overview.warn(format!(
                "packets of link type {} were skipped; capture on Ethernet or loopback",
                packet.link.0
            )),
        }
        mem::take(&mut self.reader.findings)
    }

    pub fn finish(mut self) -> (Vec<Finding>, Overview) {
        self.end_idle_since(u64::MAX);
        (self.reader.findings, self.reader.overview)
    }

    fn datagram(&mut self, position: Position, from: SocketAddr, to: SocketAddr, datagram: &[u8]) {
        let decoder = self.reader.decoder;
        let protocol = Protocol::Provisioning;
        // Datagrams from well-known ports are skipped, because a client of a service such as DNS
        // may have a provisioning port number by chance.
        if !self.filter.includes(protocol) || from.port() < 1024 {
            return;
        }
        let (console, pod, readings) = match to.port() {
            port if port == self.filter.beacon_port => {
                (to, from, explain::beacon(decoder.dialect, datagram))
            }
            port if self.filter.provisioning_ports.contains(&port) => {
                (from, to, vec![explain::reply(decoder, datagram)])
            }
            _ => return,
        };
        self.reader
            .record(position, protocol, Endpoints { console, pod }, readings);
    }

    fn segment(&mut self, packet: &Packet, from: SocketAddr, to: SocketAddr, segment: Segment) {
        let position = packet.position;
        let Some((ends, sender)) = self.locate(from, to, &segment) else {
            return;
        };
        let Some(connection) = self.connections.get_mut(&ends) else {
            return;
        };
        connection.last = position;
        if connection.conversation.is_some() {
            // The previous connection's first bytes are delivered now, so that they stay ahead of
            // this connection's.
            if let Some(other) = self.latest.replace(ends).filter(|&it| it != ends) {
                self.advance(other, Reassembler::fix_starts);
            }
            self.advance(ends, |tcp, out| tcp.push(position, sender, segment, out));
            if self.filter.is_trace && packet.clipped > 0 {
                let count = packet.clipped as u64;
                self.advance(ends, |tcp, out| {
                    tcp.report_missing_bytes(position, sender, count, out)
                });
            }
        }
        if self.connections.len() > MAX_CONNECTIONS {
            let mut last_packets: Vec<_> =
                self.connections.values().map(|it| it.last.packet).collect();
            let (_, median, _) = last_packets.select_nth_unstable(MAX_CONNECTIONS / 2);
            self.end_idle_since(*median);
        }
    }

    /// Gives a connection's reassembler an input, and reads what that delivers.
    fn advance(
        &mut self,
        ends: Endpoints,
        input: impl FnOnce(&mut Reassembler, &mut Vec<Delivery>),
    ) {
        let Some(connection) = self.connections.get_mut(&ends) else {
            return;
        };
        let mut deliveries = Vec::new();
        self.waiting_bytes -= connection.tcp.waiting_bytes();
        input(&mut connection.tcp, &mut deliveries);
        let allowed = MAX_WAITING_BYTES.saturating_sub(self.waiting_bytes);
        connection
            .tcp
            .skip_gaps_over_limit(allowed, &mut deliveries);
        self.waiting_bytes += connection.tcp.waiting_bytes();
        self.reader.deliver(ends, connection, deliveries);
        if connection.tcp.is_over() {
            self.reader.end(ends, connection);
        }
    }

    /// Finds a segment's connection and its sender, and starts the connection if it is new.
    fn locate(
        &mut self,
        from: SocketAddr,
        to: SocketAddr,
        segment: &Segment,
    ) -> Option<(Endpoints, Side)> {
        let between = |console, pod| Endpoints { console, pod };
        let forward = (between(from, to), Side::Console);
        let backward = (between(to, from), Side::Pod);
        let opens = segment.syn && segment.acknowledges.is_none();
        let other_ports = &mut self.reader.overview.other_ports;
        if opens && self.filter.listening_on(to.port()).is_none() && other_ports.len() < MAX_LISTED
        {
            other_ports.insert(to.port());
        }
        let if_pod_port = |(ends, side): (Endpoints, Side)| {
            let protocol = self.filter.listening_on(ends.pod.port())?;
            Some((protocol, ends, side))
        };
        let candidates = [forward, backward].into_iter().filter_map(if_pod_port);
        let (protocol, ends, sender) = candidates.min()?;
        // A client may have a pod's port number by chance, so a SYN, which shows who listens,
        // overrides the guess from the ports.
        let (protocol, ends, sender) = if !segment.syn {
            (Some(protocol), ends, sender)
        } else if opens {
            (if_pod_port(forward).map(|it| it.0), forward.0, forward.1)
        } else {
            (if_pod_port(backward).map(|it| it.0), backward.0, backward.1)
        };
        if let Some(old) = self.connections.get_mut(&forward.0) {
            if !opens {
                return Some(forward);
            }
            if old.tcp.began_with(segment) {
                if old.conversation.is_none() && old.tcp.is_over() {
                    let warning = "a connection was captured twice, as from two interfaces, and \
                        is decoded once";
                    self.reader.overview.warn(warning);
                }
                return Some(forward);
            }
            self.waiting_bytes -= old.tcp.waiting_bytes();
            self.reader.end(forward.0, old);
        } else if !opens && self.connections.contains_key(&backward.0) {
            return Some(backward);
        }
        let mut wanted = protocol.filter(|&protocol| self.filter.includes(protocol));
        // Without the SYN, only the client's port hints that this is a console, since encrypted
        // bytes show nothing.
        let is_encrypted = wanted.is_some_and(|it| it != Protocol::Munga);
        if is_encrypted && !segment.syn && ends.console.port() < FIRST_CLIENT_PORT {
            wanted = None;
            self.reader.overview.warn(format!(
                "the connection between {} and {} began before the capture, and was skipped as \
                 another program's, since port {} is unlikely to be a console's",
                ends.pod,
                ends.console,
                ends.console.port()
            ));
        }
        let connection = Connection {
            protocol: protocol.unwrap_or(Protocol::Munga),
            last: Position::default(),
            tcp: Reassembler::default(),
            conversation: wanted.map(|it| Box::new(Conversation::new(it, segment.syn))),
        };
        self.connections.insert(ends, connection);
        Some((ends, sender))
    }

    fn end_idle_since(&mut self, packet: u64) {
        let mut idle = Vec::from_iter(
            self.connections
                .extract_if(|_, it| it.last.packet <= packet),
        );
        idle.sort_by_key(|(_, connection)| connection.last.packet);
        for (ends, mut connection) in idle {
            self.waiting_bytes -= connection.tcp.waiting_bytes();
            self.reader.end(ends, &mut connection);
        }
        let mut missions = Vec::from_iter(mem::take(&mut self.reader.missions).into_values());
        missions.sort_by_key(|(_, last, _)| last.packet);
        for (mut mission, last, ends) in missions {
            let reading = mission
                .finish_command()
                .map(|it| Reading::new(Side::Pod, &[], it));
            self.reader
                .record(last, Protocol::Munga, ends, Vec::from_iter(reading));
        }
    }
}

impl Reader<'_> {
    fn deliver(&mut self, ends: Endpoints, connection: &mut Connection, deliveries: Vec<Delivery>) {
        let Some(conversation) = &mut connection.conversation else {
            return;
        };
        for delivery in deliveries {
            let position = delivery.position;
            let sender = delivery.sender;
            let new = (MissionTracker::default(), position, ends);
            let (mission, last, last_ends) = self.missions.entry(ends.pod).or_insert(new);
            *last = position;
            *last_ends = ends;
            let readings = match delivery.content {
                Content::Bytes(bytes) => {
                    if connection.protocol == Protocol::Munga {
                        self.overview.munga_samples.add(&bytes);
                    }
                    conversation.read(self.decoder, mission, sender, bytes)
                }
                Content::Missing { count, .. }
                    if self.is_trace
                        && let Some(readings) = conversation.skip_package(sender, count) =>
                {
                    readings
                }
                Content::Missing { offset, count } => {
                    let size = count + conversation.skip(mission, sender, count) as u64;
                    let reason = format!(
                        "{count} bytes are missing from the capture, at offset {offset} of the {sender}'s stream"
                    );
                    vec![Reading::unchecked(sender, size, reason)]
                }
                Content::Earlier { count } => {
                    let reason = format!(
                        "{count} bytes at the start of the {sender}'s stream were captured too late \
                         to be put in order"
                    );
                    vec![Reading::unchecked(sender, count, reason)]
                }
            };
            self.record(position, connection.protocol, ends, readings);
        }
    }

    fn end(&mut self, ends: Endpoints, connection: &mut Connection) {
        let mut deliveries = Vec::new();
        connection.tcp.finish(&mut deliveries);
        self.deliver(ends, connection, deliveries);
        if let Some(conversation) = connection.conversation.take() {
            let readings = conversation.finish(self.decoder);
            self.record(connection.last, connection.protocol, ends, readings);
        }
    }

    fn record(
        &mut self,
        position: Position,
        protocol: Protocol,
        ends: Endpoints,
        readings: Vec<Reading>,
    ) {
        let locate = |reading| Finding {
            position,
            protocol,
            ends,
            reading,
        };
        self.findings.extend(readings.into_iter().map(locate));
    }
}

impl Overview {
    /// Says why a capture gave no findings.
    pub fn explain_no_findings(&self) -> String {
        let ports: Vec<_> = self.other_ports.iter().map(u16::to_string).collect();
        let ports = ports.join(", ");
        let advice = if ports.is_empty() {
            "check the interface and the capture filter".to_owned()
        } else {
            format!(
                "it has connections to port {ports}; if one is a pod's, give --munga-port or --launcher-port"
            )
        };
        format!(
            "none of the capture's {} packets carries the chosen protocols; {advice}",
            self.packets
        )
    }

    fn warn(&mut self, warning: impl Into<String>) {
        if self.warnings.len() < MAX_LISTED {
            self.warnings.insert(warning.into());
        }
    }
}
