//! Both ends of a secure stream, over any transport. It never reads ahead, and has no timeouts.

use std::io::{self, ErrorKind};

use subtle::ConstantTimeEq;

use super::{Cipher, Format, FrameError, IV_LENGTH, random_iv};

/// The first allocation for a frame. It doubles as bytes arrive, whatever length was announced.
const FIRST_READ: usize = 4096;

pub trait Transport {
    /// Reads some bytes, or none at the end of the stream.
    fn receive(&mut self, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> + Send;
    /// Writes all of `data`.
    fn send(&mut self, data: &[u8]) -> impl Future<Output = io::Result<()>> + Send;
}

/// A stage of the handshake.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Stage {
    #[error("sending the IV")]
    SendIv,
    #[error("waiting for the peer's 16-byte IV")]
    ReadIv,
    #[error("sending the proof")]
    SendProof,
    #[error("waiting for the console's proof (its length is that of secure.proof)")]
    ReadConsoleProof,
    #[error(
        "waiting for the pod's proof, which a pod withholds when the key or passphrase is wrong, \
         or secure.proof or provisioning.key-derivation differs"
    )]
    ReadPodProof,
}

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error("the handshake failed while {stage}: {cause}")]
    Handshake { stage: Stage, cause: io::Error },
    #[error(
        "the handshake failed at the peer's proof: the key or passphrase is wrong, or secure.proof \
         or provisioning.key-derivation differs"
    )]
    WrongProof,
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl StreamError {
    /// Whether the peer seems to hold another key.
    pub fn suggests_wrong_key(&self) -> bool {
        match self {
            Self::Handshake { stage, cause } => {
                *stage == Stage::ReadPodProof && cause.kind() != ErrorKind::TimedOut
            }
            other => matches!(other, Self::WrongProof),
        }
    }
}

fn failed_at(stage: Stage) -> impl FnOnce(io::Error) -> StreamError {
    move |cause| StreamError::Handshake { stage, cause }
}

pub struct SecureStream<T> {
    transport: T,
    format: Format,
    inbound: Box<Cipher>,
    outbound: Box<Cipher>,
}

impl<T: Transport> SecureStream<T> {
    /// Does the pod's side of the handshake. The pod's proof comes last, so that a peer without the
    /// key cannot echo it.
    pub async fn accept(
        transport: T,
        key: &[u8; 32],
        format: &Format,
    ) -> Result<Self, StreamError> {
        let mut stream = Self::exchange_ivs(transport, key, format, &[]).await?;
        stream.check_proof(Stage::ReadConsoleProof).await?;
        let sent = stream.write_raw(&mut format.proof().to_vec()).await;
        sent.map_err(failed_at(Stage::SendProof))?;
        Ok(stream)
    }

    /// Does the console's side of the handshake.
    pub async fn connect(
        transport: T,
        key: &[u8; 32],
        format: &Format,
    ) -> Result<Self, StreamError> {
        let mut stream = Self::exchange_ivs(transport, key, format, format.proof()).await?;
        stream.check_proof(Stage::ReadPodProof).await?;
        Ok(stream)
    }

    async fn exchange_ivs(
        mut transport: T,
        key: &[u8; 32],
        format: &Format,
        proof: &[u8],
    ) -> Result<Self, StreamError> {
        let mut iv = random_iv();
        let mut outbound = Box::new(Cipher::new(key, &iv));
        let mut greeting = [&iv, proof].concat();
        outbound.apply(&mut greeting[IV_LENGTH..]);
        let sent = transport.send(&greeting).await;
        sent.map_err(failed_at(Stage::SendIv))?;
        let received = receive_exact(&mut transport, &mut iv).await;
        received.map_err(failed_at(Stage::ReadIv))?;
        Ok(Self {
            transport,
            format: format.clone(),
            inbound: Box::new(Cipher::new(key, &iv)),
            outbound,
        })
    }

    async fn check_proof(&mut self, stage: Stage) -> Result<(), StreamError> {
        let mut proof = vec![0; self.format.proof().len()];
        let read = self.read_exact(&mut proof).await;
        read.map_err(failed_at(stage))?;
        let is_right = bool::from(proof.ct_eq(self.format.proof()));
        if !is_right {
            return Err(StreamError::WrongProof);
        }
        Ok(())
    }

    /// The next frame's payload, or `None` if the stream ends between frames. Not cancel-safe.
    pub async fn read_frame(&mut self, limit: usize) -> Result<Option<Vec<u8>>, StreamError> {
        let mut prefix = [0; 8];
        let prefix = &mut prefix[..self.format.prefix_length()];
        let first = self.transport.receive(prefix).await?;
        if first == 0 {
            return Ok(None);
        }
        self.inbound.apply(&mut prefix[..first]);
        self.read_exact(&mut prefix[first..]).await?;
        let length = self.format.frame_length(prefix, limit)?;
        let mut payload = Vec::new();
        while payload.len() < length {
            let filled = payload.len();
            payload.resize(length.min(FIRST_READ.max(2 * filled)), 0);
            self.read_exact(&mut payload[filled..]).await?;
        }
        Ok(Some(payload))
    }

    pub async fn write_frame(&mut self, payload: &[u8]) -> Result<(), StreamError> {
        let mut frame = self.format.frame(payload)?;
        Ok(self.write_raw(&mut frame).await?)
    }

    pub async fn read_exact(&mut self, buf: &mut [u8]) -> io::Result<()> {
        receive_exact(&mut self.transport, buf).await?;
        self.inbound.apply(buf);
        Ok(())
    }

    /// Encrypts unframed bytes in place, and sends them.
    pub async fn write_raw(&mut self, data: &mut [u8]) -> io::Result<()> {
        self.outbound.apply(data);
        self.transport.send(data).await
    }

    pub fn transport(&mut self) -> &mut T {
        &mut self.transport
    }

    /// Returns the cipher for incoming bytes, for a reader that takes them from the transport
    /// itself.
    pub fn inbound_cipher(&mut self) -> &mut Cipher {
        &mut self.inbound
    }
}

async fn receive_exact(transport: &mut impl Transport, mut buf: &mut [u8]) -> io::Result<()> {
    while !buf.is_empty() {
        let count = transport.receive(buf).await?;
        if count == 0 {
            let reason = "the peer closed the connection early";
            return Err(io::Error::new(ErrorKind::UnexpectedEof, reason));
        }
        buf = &mut buf[count..];
    }
    Ok(())
}
