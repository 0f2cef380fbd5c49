//! Finds the TCP segment or UDP datagram in a captured packet.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use pcap_parser::Linktype;

use super::tcp::Segment;

pub struct Transfer<'a> {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub payload: Payload<'a>,
}

pub enum Payload<'a> {
    Tcp(Segment<'a>),
    Udp(&'a [u8]),
}

pub struct UnknownLink;

/// Finds the segment or datagram in a packet. Parsing is lenient, because a network card that
/// segments TCP itself leaves IP lengths unset.
pub fn transfer(link: Linktype, data: &[u8]) -> Result<Option<Transfer<'_>>, UnknownLink> {
    let ip_after = |header: usize| LaxSlicedPacket::from_ip(data.get(header..)?).ok();
    let linux_cooked = |type_at: usize, header: usize| {
        let type_bytes: [u8; 2] = *data.get(type_at..)?.first_chunk()?;
        let payload = data.get(header..)?;
        let kind = EtherType(u16::from_be_bytes(type_bytes));
        Some(LaxSlicedPacket::from_ether_type(kind, payload))
    };
    let sliced = match link {
        Linktype::ETHERNET => LaxSlicedPacket::from_ethernet(data).ok(),
        Linktype::NULL | Linktype::LOOP => ip_after(4),
        Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 => ip_after(0),
        Linktype::LINUX_SLL => linux_cooked(14, 16),
        Linktype::LINUX_SLL2 => linux_cooked(0, 20),
        _ => return Err(UnknownLink),
    };
    Ok(sliced.and_then(transfer_in))
}

fn transfer_in(sliced: LaxSlicedPacket<'_>) -> Option<Transfer<'_>> {
    let [from, to]: [IpAddr; 2] = match sliced.net? {
        LaxNetSlice::Ipv4(ip) => [ip.header().source(), ip.header().destination()].map(Into::into),
        LaxNetSlice::Ipv6(ip) => [ip.header().source(), ip.header().destination()].map(Into::into),
        LaxNetSlice::Arp(_) => return None,
    };
    let (from_port, to_port, payload) = match sliced.transport? {
        TransportSlice::Udp(udp) => {
            let payload = Payload::Udp(udp.payload());
            (udp.source_port(), udp.destination_port(), payload)
        }
        TransportSlice::Tcp(tcp) => {
            let payload = Payload::Tcp(Segment {
                sequence: tcp.sequence_number(),
                acknowledges: tcp.ack().then(|| tcp.acknowledgment_number()),
                syn: tcp.syn(),
                fin: tcp.fin(),
                reset: tcp.rst(),
                data: tcp.payload(),
            });
            (tcp.source_port(), tcp.destination_port(), payload)
        }
        _ => return None,
    };
    let from = (from, from_port).into();
    let to = (to, to_port).into();
    Some(Transfer { from, to, payload })
}
