//! Reads a pcap or pcapng file, one packet at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use jiff::Timestamp;
use pcap_parser::traits::PcapReaderIterator;
use pcap_parser::{Block, Linktype, PcapBlockOwned, PcapError};

use crate::util::text::hex_dump;

/// The read buffer is four times as large as the largest packet that capture tools write.
const BUFFER_BYTES: usize = 1 << 20;

/// A packet's number and time in a capture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// The packet's number, counted from 1 as Wireshark does.
    pub packet: u64,
    pub time: Timestamp,
}

pub struct Packet<'a> {
    pub position: Position,
    pub link: Linktype,
    pub data: &'a [u8],
    /// How many more bytes the packet had than the capture kept.
    pub clipped: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is empty")]
    Empty,
    #[error("it is compressed; unpack it first")]
    Compressed,
    #[error("it is a zip that holds {0}; unpack it first")]
    Zipped(String),
    #[error(
        "it starts with {0}, which is no whole pcap or pcapng header; save it from Wireshark as pcapng"
    )]
    NoCapture(String),
}

#[derive(Clone, Copy)]
struct Interface {
    link: Linktype,
    ticks_per_second: u64,
    offset_seconds: i64,
}

pub struct CaptureFile {
    reader: Box<dyn PcapReaderIterator + Send>,
    interfaces: Vec<Interface>,
    last: Position,
}

impl CaptureFile {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::new(File::open(path)?)
    }

    pub fn new(mut file: impl Read + Send + 'static) -> Result<Self, OpenError> {
        // The start is buffered because the parser needs a whole header in its first read, and a
        // pipe may deliver less.
        let mut start = Vec::new();
        file.by_ref().take(64 * 1024).read_to_end(&mut start)?;
        let error_if_unparsed = match start[..] {
            [] => OpenError::Empty,
            [0x1f, 0x8b, ..] | [b'P', b'K', ..] | [0x28, 0xb5, ..] => OpenError::Compressed,
            _ => OpenError::NoCapture(hex_dump(&start[..start.len().min(8)])),
        };
        let reader = pcap_parser::create_reader(BUFFER_BYTES, io::Cursor::new(start).chain(file));
        let reader = reader.map_err(|_| error_if_unparsed)?;
        Ok(Self {
            reader,
            interfaces: Vec::new(),
            last: Position::default(),
        })
    }

    /// Visits packets for as long as `visit` returns true. Returns a warning if the file ends badly.
    pub fn read<E>(
        mut self,
        mut visit: impl FnMut(Packet) -> Result<bool, E>,
    ) -> Result<Option<String>, E> {
        let damage = loop {
            match self.reader.next() {
                Ok((size, block)) => {
                    if let Some(packet) = packet_in(&block, &mut self.interfaces, self.last) {
                        self.last = packet.position;
                        if !visit(packet)? {
                            return Ok(None);
                        }
                    }
                    self.reader.consume(size);
                }
                Err(PcapError::Eof) => return Ok(None),
                Err(PcapError::UnexpectedEof) => break "is truncated",
                Err(PcapError::Incomplete(_)) => {
                    if self.reader.refill().is_err() {
                        break "cannot be read";
                    }
                    if self.reader.data().len() == BUFFER_BYTES && self.reader.next().is_err() {
                        break "is damaged";
                    }
                }
                Err(_) => break "is damaged",
            }
        };
        let last = self.last.packet;
        Ok(Some(format!(
            "the capture {damage} after packet {last}, and was decoded that far"
        )))
    }
}

/// Returns the packet that a block holds, if any. Blocks that describe interfaces update
/// `interfaces`.
fn packet_in<'a>(
    block: &PcapBlockOwned<'a>,
    interfaces: &mut Vec<Interface>,
    last: Position,
) -> Option<Packet<'a>> {
    let (interface, ticks, data, original_length) = match block {
        PcapBlockOwned::LegacyHeader(header) => {
            let is_nanos = header.is_nanosecond_precision();
            interfaces.push(Interface {
                // The upper bits are masked out, because they only describe checksums at the end of
                // each frame.
                link: Linktype(header.network.0 & 0xffff),
                ticks_per_second: 10_u64.pow(if is_nanos { 9 } else { 6 }),
                offset_seconds: 0,
            });
            return None;
        }
        PcapBlockOwned::NG(Block::SectionHeader(_)) => {
            interfaces.clear();
            return None;
        }
        PcapBlockOwned::NG(Block::InterfaceDescription(description)) => {
            interfaces.push(Interface {
                link: description.linktype,
                ticks_per_second: description.ts_resolution().unwrap_or(1_000_000),
                offset_seconds: description.ts_offset(),
            });
            return None;
        }
        PcapBlockOwned::Legacy(packet) => {
            let interface = interfaces.first()?;
            let whole = u64::from(packet.ts_sec) * interface.ticks_per_second;
            let ticks = Some(whole + u64::from(packet.ts_usec));
            (interface, ticks, packet.data, packet.origlen)
        }
        PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
            let ticks = Some(u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low));
            let data = packet.data.get(..packet.caplen as usize)?;
            let interface = interfaces.get(packet.if_id as usize)?;
            (interface, ticks, data, packet.origlen)
        }
        PcapBlockOwned::NG(Block::SimplePacket(packet)) => {
            (interfaces.first()?, None, packet.data, packet.origlen)
        }
        PcapBlockOwned::NG(_) => return None,
    };
    let time = ticks.and_then(|ticks| {
        let nanos = i128::from(ticks) * 1_000_000_000 / i128::from(interface.ticks_per_second);
        let seconds = i64::try_from(nanos / 1_000_000_000).ok()?;
        let seconds = seconds.checked_add(interface.offset_seconds)?;
        Timestamp::new(seconds, (nanos % 1_000_000_000) as i32).ok()
    });
    Some(Packet {
        position: Position {
            packet: last.packet + 1,
            time: time.unwrap_or(last.time),
        },
        link: interface.link,
        clipped: (original_length as usize).saturating_sub(data.len()),
        data,
    })
}
