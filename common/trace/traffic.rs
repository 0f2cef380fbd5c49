//! The recorded traffic of the pods' ports, and the packets that represent it in a capture.
//!
//! The server sees streams and not packets, so the headers, the handshake and the sequence numbers
//! are made up. Addresses, ports, bytes and their order are real.

use std::collections::HashSet;
use std::io::{self, Write};
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::SystemTime;

use etherparse::{IpNumber, Ipv4Header, TcpHeader, TcpOptionElement, UdpHeader};
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;
use pcap_file::pcapng::blocks::opt_common::CommonOption;

/// The most payload bytes in a TCP segment, so that it fits an IPv4 packet with its headers.
const MAX_SEGMENT: usize = 65_000;
const TTL: u8 = 64;

/// One connection, or the two ends of one datagram.
pub struct Flow {
    /// The pod's number, or 0 for a broadcast.
    pub pod: u32,
    pub pod_address: SocketAddrV4,
    pub peer: SocketAddrV4,
    /// The first TCP sequence number is random, so that two connections between the same ports can
    /// be told apart.
    pub first_sequence: u32,
}

#[derive(Clone)]
pub struct Record {
    pub time: SystemTime,
    pub flow: Arc<Flow>,
    pub is_from_pod: bool,
    /// How many bytes the console and the pod had each sent before this record. A close counts as a
    /// byte.
    pub sent: [u64; 2],
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Open,
    Data(Arc<[u8]>),
    /// This many bytes passed, and were not kept.
    LeftOut(u64),
    Close,
    Reset,
    Datagram {
        bytes: Arc<[u8]>,
        may_be_cut: bool,
    },
}

/// `records` are in order of time.
pub fn write_pcapng(out: impl Write, records: &[Record]) -> io::Result<()> {
    let mut writer = PcapNgWriter::new(out).map_err(io::Error::other)?;
    let interface = InterfaceDescriptionBlock::new(DataLink::RAW, 0);
    (writer.write_pcapng_block(interface)).map_err(io::Error::other)?;
    let mut begun = HashSet::new();
    for record in records {
        let is_first = begun.insert(Arc::as_ptr(&record.flow));
        let mut comment = match record.content {
            Content::Datagram { may_be_cut, .. } => {
                may_be_cut.then_some("vPOD read no more of this datagram than is here")
            }
            Content::Open => None,
            _ if is_first => Some("the start of this connection is gone (limits.recording)"),
            Content::LeftOut(_) => {
                Some("left out: a package's body, or bytes that were never read")
            }
            _ => None,
        };
        record.each_packet(|data, left_out| {
            let comment = comment
                .take()
                .map(|text| CommonOption::Comment(text.into()));
            let packet = EnhancedPacketBlock {
                interface_id: 0,
                timestamp: (record.time.duration_since(SystemTime::UNIX_EPOCH)).unwrap_or_default(),
                original_len: (data.len() + left_out) as u32,
                data: data.into(),
                options: Vec::from_iter(comment.map(EnhancedPacketOption::Common)),
            };
            (writer.write_pcapng_block(packet).map(drop)).map_err(io::Error::other)
        })?;
    }
    Ok(())
}

impl Record {
    /// Calls `visit` with each packet's bytes, and the number of its bytes that were left out.
    fn each_packet(
        &self,
        mut visit: impl FnMut(Vec<u8>, usize) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut segment = |is_from_pod, header, data: &[u8], left_out| {
            visit(self.segment(is_from_pod, header, data, left_out)?, left_out)
        };
        let own = |offset: u64| {
            let mut header = self.tcp_header(self.is_from_pod);
            header.sequence_number = header.sequence_number.wrapping_add(offset as u32);
            header
        };
        match &self.content {
            Content::Open => {
                for is_from_pod in [false, true] {
                    segment(is_from_pod, self.opening(is_from_pod)?, &[], 0)?;
                }
                segment(false, self.tcp_header(false), &[], 0)
            }
            Content::Data(bytes) => (0..)
                .step_by(MAX_SEGMENT)
                .zip(bytes.chunks(MAX_SEGMENT))
                .try_for_each(|(offset, data)| segment(self.is_from_pod, own(offset), data, 0)),
            Content::LeftOut(count) => (0..*count).step_by(MAX_SEGMENT).try_for_each(|offset| {
                let size = (count - offset).min(MAX_SEGMENT as u64) as usize;
                segment(self.is_from_pod, own(offset), &[], size)
            }),
            Content::Close | Content::Reset => {
                let mut header = own(0);
                header.rst = matches!(self.content, Content::Reset);
                header.fin = !header.rst;
                let mut answer = self.tcp_header(!self.is_from_pod);
                answer.acknowledgment_number = header.sequence_number.wrapping_add(1);
                let is_answered = header.fin;
                segment(self.is_from_pod, header, &[], 0)?;
                if is_answered {
                    segment(!self.is_from_pod, answer, &[], 0)?;
                }
                Ok(())
            }
            Content::Datagram { bytes, .. } => visit(self.datagram(bytes)?, 0),
        }
    }

    fn ends(&self, is_from_pod: bool) -> (SocketAddrV4, SocketAddrV4) {
        if is_from_pod {
            (self.flow.pod_address, self.flow.peer)
        } else {
            (self.flow.peer, self.flow.pod_address)
        }
    }

    fn ip_header(&self, is_from_pod: bool, kind: IpNumber, size: usize) -> io::Result<Ipv4Header> {
        let (from, to) = self.ends(is_from_pod);
        let size = u16::try_from(size).map_err(io::Error::other)?;
        let header = Ipv4Header::new(size, TTL, kind, from.ip().octets(), to.ip().octets());
        let mut header = header.map_err(io::Error::other)?;
        header.header_checksum = header.calc_header_checksum();
        Ok(header)
    }

    fn tcp_header(&self, is_from_pod: bool) -> TcpHeader {
        let next = |of_pod: bool| {
            let sent = self.sent[usize::from(of_pod)] as u32;
            self.flow.first_sequence.wrapping_add(sent)
        };
        let (from, to) = self.ends(is_from_pod);
        let mut header = TcpHeader::new(from.port(), to.port(), next(is_from_pod), u16::MAX);
        header.ack = true;
        header.acknowledgment_number = next(!is_from_pod);
        header
    }

    fn opening(&self, is_from_pod: bool) -> io::Result<TcpHeader> {
        let mut header = self.tcp_header(is_from_pod);
        header.sequence_number = header.sequence_number.wrapping_sub(1);
        header.syn = true;
        header.ack = is_from_pod;
        header.acknowledgment_number *= u32::from(is_from_pod);
        // The largest window, so that Wireshark never reports a full one.
        let options = [
            TcpOptionElement::MaximumSegmentSize(MAX_SEGMENT as u16),
            TcpOptionElement::WindowScale(14),
        ];
        header.set_options(&options).map_err(io::Error::other)?;
        Ok(header)
    }

    fn segment(
        &self,
        is_from_pod: bool,
        mut tcp: TcpHeader,
        data: &[u8],
        left_out: usize,
    ) -> io::Result<Vec<u8>> {
        let size = data.len() + left_out;
        let ip = self.ip_header(is_from_pod, IpNumber::TCP, tcp.header_len() + size)?;
        tcp.psh = size > 0;
        tcp.checksum = (tcp.calc_checksum_ipv4(&ip, data)).map_err(io::Error::other)?;
        Ok([&ip.to_bytes()[..], &tcp.to_bytes(), data].concat())
    }

    fn datagram(&self, data: &[u8]) -> io::Result<Vec<u8>> {
        let (from, to) = self.ends(self.is_from_pod);
        let ip = self.ip_header(self.is_from_pod, IpNumber::UDP, UdpHeader::LEN + data.len())?;
        let udp = UdpHeader::with_ipv4_checksum(from.port(), to.port(), &ip, data);
        let udp = udp.map_err(io::Error::other)?;
        Ok([&ip.to_bytes()[..], &udp.to_bytes(), data].concat())
    }
}
