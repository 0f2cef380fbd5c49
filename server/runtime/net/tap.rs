//! Copies a socket's traffic to the recording. It sits below the link faults, and so sees what the
//! console sees.

use std::io::{self, Read};
use std::net::{SocketAddr, SocketAddrV4};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use socket2::SockRef;
use tokio::net::TcpStream;

use crate::server::journal::{Recording, records_outside_range};
use crate::trace::traffic::{Content, Flow, Record};

/// The most bytes of unread input that are recorded when the pod resets the connection.
const UNREAD_BYTES: usize = 16 << 10;

pub struct Tap {
    recording: Arc<Recording>,
    flow: Arc<Flow>,
    /// How many bytes each side has sent: the console at index 0, and the pod at index 1.
    sent: [u64; 2],
    has_ended: [bool; 2],
    /// What each side sent last.
    last_bytes: [Arc<[u8]>; 2],
    /// The range of the console's bytes that holds a package, which the recording leaves out.
    left_out: Range<u64>,
    /// The number of bytes that the console had sent when the pod last wrote.
    received_at_last_reply: u64,
}

fn flow(pod: u32, local: SocketAddr, peer: SocketAddr) -> Option<Arc<Flow>> {
    let (SocketAddr::V4(pod_address), SocketAddr::V4(peer)) = (local, peer) else {
        return None;
    };
    Some(Arc::new(Flow {
        pod,
        pod_address,
        peer,
        first_sequence: rand::random(),
    }))
}

/// Records a datagram. `local` is the address at the pod's end, and pod 0 stands for a broadcast.
pub fn record_datagram(
    recording: &Recording,
    (pod, local): (u32, SocketAddrV4),
    peer: SocketAddr,
    is_from_pod: bool,
    content: Content,
) {
    if let Some(flow) = flow(pod, local.into(), peer) {
        recording.push(Record {
            time: SystemTime::now(),
            flow,
            is_from_pod,
            sent: [0; 2],
            content,
        });
    }
}

impl Tap {
    pub fn open(
        recording: &Arc<Recording>,
        pod: u32,
        stream: &TcpStream,
        peer: SocketAddr,
    ) -> Option<Box<Self>> {
        let local = stream.local_addr().ok()?;
        let flow = flow(pod, local, peer)?;
        let tap = Self {
            recording: recording.clone(),
            flow,
            sent: [0; 2],
            has_ended: [false; 2],
            last_bytes: Default::default(),
            left_out: 0..0,
            received_at_last_reply: 0,
        };
        recording.push(tap.record(false, Content::Open));
        Some(Box::new(tap))
    }

    /// Records a read. An empty read is the end of the stream.
    pub fn received(&mut self, read: Result<&[u8], &io::Error>) {
        match read {
            Ok([]) => self.close(false),
            Ok(bytes) if self.left_out.is_empty() => self.record_data(false, bytes),
            Ok(bytes) => {
                let template = self.record(false, Content::Open);
                records_outside_range(&self.left_out, &template, bytes)
                    .for_each(|it| self.recording.push(it));
                self.sent[0] += bytes.len() as u64;
            }
            Err(_) => self.record_reset(false),
        }
    }

    pub fn wrote(&mut self, written: Result<&[u8], &io::Error>) {
        match written {
            Ok(bytes) => {
                self.record_data(true, bytes);
                self.received_at_last_reply = self.sent[0];
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) => self.record_reset(false),
        }
    }

    pub fn close(&mut self, by_pod: bool) {
        let side = usize::from(by_pod);
        if !std::mem::replace(&mut self.has_ended[side], true) {
            self.recording.push(self.record(by_pod, Content::Close));
            self.sent[side] += 1;
        }
    }

    /// Records the unread input and a reset. Call it just before the pod resets the connection.
    pub fn reset(&mut self, stream: &TcpStream) {
        let mut unread = [0; UNREAD_BYTES];
        let read = (&*SockRef::from(stream)).read(&mut unread);
        if !matches!(&read, Err(error) if error.kind() == io::ErrorKind::WouldBlock) {
            self.received(read.as_ref().map(|count| &unread[..*count]));
        }
        if let Ok(count @ 1..) = rustix::io::ioctl_fionread(stream) {
            self.recording
                .push(self.record(false, Content::LeftOut(count)));
            self.sent[0] += count;
        }
        self.record_reset(true);
    }

    /// Leaves a range of the console's bytes out of the recording, including any that a link fault
    /// or an adapter has read already.
    pub fn leave_out(&mut self, range: Range<u64>) {
        if range.start < self.sent[0] {
            self.recording.leave_out(&self.flow, &range);
        }
        self.left_out = range;
    }

    /// Only an adapter knows where a package begins, so during an upload all that the console has
    /// sent since the pod's last reply is left out.
    pub fn set_uploading(&mut self, is_uploading: bool) {
        if is_uploading {
            self.leave_out(self.received_at_last_reply..u64::MAX);
        } else {
            self.left_out = 0..0;
        }
    }

    /// Polls and their replies repeat. Their records share one copy, which spares an allocation,
    /// and a cache miss when a full recording drops them.
    fn record_data(&mut self, is_from_pod: bool, bytes: &[u8]) {
        let side = usize::from(is_from_pod);
        if *self.last_bytes[side] != *bytes {
            self.last_bytes[side] = bytes.into();
        }
        let content = Content::Data(self.last_bytes[side].clone());
        self.recording.push(self.record(is_from_pod, content));
        self.sent[side] += bytes.len() as u64;
    }

    fn record_reset(&mut self, by_pod: bool) {
        if std::mem::replace(&mut self.has_ended, [true; 2]) != [true; 2] {
            self.recording.push(self.record(by_pod, Content::Reset));
        }
    }

    fn record(&self, is_from_pod: bool, content: Content) -> Record {
        Record {
            time: SystemTime::now(),
            flow: self.flow.clone(),
            is_from_pod,
            sent: self.sent,
            content,
        }
    }
}
