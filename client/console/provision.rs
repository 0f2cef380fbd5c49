//! The reply to a pod's beacon, and the exchange that gives it a key.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::net::UdpSocket;

use super::launcher::{open_stream, read_frame};
use super::{Error, Options, Pod, Result, beacons, keys, launcher};
use crate::api::v1::Link;
use crate::wire::app::SessionKey;
use crate::wire::ports;
use crate::wire::provisioning::Network;
use crate::wire::secure::random_iv;

const LOOPBACK_BROADCAST: Ipv4Addr = Ipv4Addr::new(127, 255, 255, 255);
/// A network may lose the reply, so it is repeated until the pod shows that it has one.
const REPEAT_REPLY: Duration = Duration::from_secs(2);

/// The values for provisioning one pod. A missing passphrase or request ID comes from the pod's
/// server or its beacon.
pub struct Provisioning<'a> {
    pub pod: &'a Pod,
    pub passphrase: Option<&'a String>,
    pub request_id: Option<&'a String>,
    pub key: Option<&'a SessionKey>,
    pub network: Network,
    pub broadcast: bool,
    pub beacon_port: u16,
    pub options: Options,
}

impl Provisioning<'_> {
    /// Provisions the pod. Returns false if the pod had its key already.
    pub async fn run(&self) -> Result<bool> {
        let pod = self.pod;
        pod.check_dialect(Link::Provisioning)?;
        let launcher = match pod.server {
            Some(_) => launcher::address(pod)?,
            // A port in the pod's address is the provisioning port, so the launcher is on its
            // standard port.
            None => (pod.ip, ports::LAUNCHER).into(),
        };
        let status = pod.status().and_then(|pod| pod.provisioning.as_ref());
        if status.is_some_and(|status| status.provisioned) {
            return self.confirm_key(launcher).await.map(|()| false);
        }
        let passphrase = self.passphrase.or(status.map(|it| &it.passphrase));
        let passphrase = passphrase.ok_or(Error::NoPassphrase)?;
        let request_id = match self.request_id.or(status.map(|it| &it.request_id)) {
            Some(id) => id.trim().to_owned(),
            None => beacons::request_id(self.beacon_port, pod, self.options.within).await?,
        };
        let format = &pod.dialect.provisioning;
        let secret = format.passphrase_key(passphrase);
        let reply = format.encode_reply(&request_id, &secret, &random_iv(), &self.network);
        self.send_reply(&reply).await.map_err(Error::ReplyNotSent)?;
        let mut exchange = std::pin::pin!(self.exchange(launcher, &secret));
        loop {
            match tokio::time::timeout(REPEAT_REPLY, &mut exchange).await {
                Ok(result) => return result.map(|()| true),
                Err(_) if pod.ip.is_loopback() => {}
                Err(_) => self.send_reply(&reply).await.map_err(Error::ReplyNotSent)?,
            }
        }
    }

    /// Checks with a handshake that an already provisioned pod has the given or saved key, and
    /// saves that key.
    async fn confirm_key(&self, launcher: SocketAddr) -> Result {
        let key = keys::load(launcher, self.key)?.ok_or(Error::ProvisionedElsewhere)?;
        let opened = open_stream(self.pod, launcher, &key.0, self.options.timeout).await;
        opened.map_err(|error| Error::KeyNotConfirmed(error.into()))?;
        keys::save(launcher, &key)
    }

    async fn send_reply(&self, datagram: &[u8]) -> io::Result<()> {
        let pod = self.pod;
        let (local_ip, broadcast) = if pod.ip.is_loopback() {
            (Ipv4Addr::LOCALHOST, LOOPBACK_BROADCAST)
        } else {
            (Ipv4Addr::UNSPECIFIED, Ipv4Addr::BROADCAST)
        };
        let ip = if self.broadcast { broadcast } else { pod.ip };
        let socket = UdpSocket::bind((local_ip, 0)).await?;
        socket.set_broadcast(true)?;
        let to = (ip, pod.provisioning.port());
        socket.send_to(datagram, to).await.map(drop)
    }

    async fn exchange(&self, launcher: SocketAddr, secret: &[u8; 32]) -> Result {
        let address = self.pod.provisioning;
        let format = &self.pod.dialect.provisioning;
        let stream_error = |error| Error::stream(address, error);
        let mut stream = match open_stream(self.pod, address, secret, self.options.timeout).await {
            Err(Error::WrongKey(_)) => return Err(Error::WrongPassphrase(address)),
            opened => opened?,
        };
        // The timeout is raised, because the pod is silent while it generates its RSA key.
        stream.transport().timeout = self.options.within.max(self.options.timeout);
        let public_key = read_frame(&mut stream).await;
        let public_key =
            public_key.map_err(|error| Error::NoPublicKey(stream_error(error).into()))?;
        let key = self.key.cloned().unwrap_or_else(SessionKey::random);
        let sealed = format.seal_session_key(&public_key, &key);
        let sealed = sealed.map_err(|error| Error::Unencodable(error.to_string()))?;
        // The key is saved before it is sent, because a pod whose key is lost could not be reached
        // again.
        keys::save(launcher, &key)?;
        stream.write_frame(&sealed).await.map_err(stream_error)?;
        let answer = read_frame(&mut stream).await.map_err(stream_error)?;
        if answer != format.confirmation() {
            return Err(Error::NoConfirmation);
        }
        Ok(())
    }
}
