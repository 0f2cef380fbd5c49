//! The console's end of a launcher connection.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::result::Result as StdResult;
use std::time::Duration;

use super::tcp::Tcp;
use super::{Error, Pod, Result, keys, tcp};
use crate::api::v1::Link;
use crate::util::text::excerpt;
use crate::wire::app::{App, SessionKey};
use crate::wire::launcher::{Codec, Reply, Request};
use crate::wire::secure::{SecureStream, StreamError, Transport};

const MAX_FRAME: usize = 4 << 20;

pub struct LauncherConnection<'a, T = Tcp> {
    pub stream: SecureStream<T>,
    pub codec: &'a Codec,
    pub address: SocketAddr,
}

pub(super) fn address(pod: &Pod) -> Result<SocketAddr> {
    if pod.launcher.port() == 0 {
        return Err(Error::NoLauncher);
    }
    Ok(pod.launcher)
}

pub(super) async fn open_stream(
    pod: &Pod,
    address: SocketAddr,
    key: &[u8; 32],
    timeout: Duration,
) -> Result<SecureStream<Tcp>> {
    let tcp = Tcp::connect(address, timeout).await;
    let tcp = tcp.map_err(|error| Error::Connection(address, error))?;
    let stream = SecureStream::connect(tcp, key, &pod.dialect.secure).await;
    stream.map_err(|error| {
        if error.suggests_wrong_key() {
            Error::WrongKey(address)
        } else {
            Error::stream(address, error)
        }
    })
}

/// Reads a frame. The end of the stream is an error.
pub(super) async fn read_frame(
    stream: &mut SecureStream<impl Transport>,
) -> StdResult<Vec<u8>, StreamError> {
    let frame = stream.read_frame(MAX_FRAME).await?;
    frame.ok_or_else(|| StreamError::Io(io::Error::from(ErrorKind::UnexpectedEof)))
}

impl<T: Transport> LauncherConnection<'_, T> {
    /// Sends a request, and returns the bytes of its reply.
    pub async fn exchange(&mut self, request: &Request) -> StdResult<Vec<u8>, StreamError> {
        let frame = self.codec.encode_request(request);
        self.stream.write_frame(&frame).await?;
        read_frame(&mut self.stream).await
    }
}

impl<'a> LauncherConnection<'a> {
    /// Connects to the pod's launcher. With no `key`, it uses the key that this console gave the
    /// pod.
    pub async fn open(pod: &'a Pod, key: Option<&SessionKey>, timeout: Duration) -> Result<Self> {
        pod.check_dialect(Link::Launcher)?;
        let address = address(pod)?;
        let provisioning = pod.status().and_then(|pod| pod.provisioning.as_ref());
        if provisioning.is_some_and(|it| !it.provisioned) {
            return Err(Error::NotProvisioned);
        }
        let key = keys::load(address, key)?.ok_or(Error::NoKey)?;
        let stream = open_stream(pod, address, &key.0, timeout).await?;
        Ok(Self {
            stream,
            codec: &pod.dialect.launcher,
            address,
        })
    }

    pub async fn call(&mut self, request: Request) -> Result<Reply> {
        let frame = self.exchange(&request).await;
        let frame = frame.map_err(|error| Error::stream(self.address, error))?;
        let reply = self.codec.decode_reply(&request, &frame);
        let reply = reply.map_err(|error| Error::BadReply(request.name().into(), error))?;
        reply.map_err(|refusal| Error::CallFailed(request.name().into(), refusal))
    }

    /// Makes a call after which the pod hangs up, and waits until it has.
    pub async fn call_and_await_hang_up(mut self, request: Request) -> Result {
        let name = request.name().to_owned();
        self.call(request).await?;
        match read_frame(&mut self.stream).await {
            Err(StreamError::Io(error)) if tcp::is_hang_up(&error) => Ok(()),
            _ => Err(Error::StillOpen(name)),
        }
    }

    /// Finds the app with this name or launch key. With no name, it finds the pod's only app.
    pub async fn find_app(&mut self, name: Option<&str>) -> Result<App> {
        let apps = match self.call(Request::GetInstalledApps).await? {
            Reply::Apps(apps) => apps,
            other => return Err(Error::WrongReply(other)),
        };
        let is_requested = |app: &&App| {
            name.map(str::trim).is_none_or(|name| {
                name.parse() == Ok(app.launch_key)
                    || name.to_lowercase() == app.display_name.to_lowercase()
            })
        };
        let describe = |app: &App| format!("{} ({})", excerpt(&app.display_name), app.launch_key);
        let choices = || Vec::from_iter(apps.iter().map(describe)).join(", ");
        let matching = Vec::from_iter(apps.iter().filter(is_requested));
        match (&matching[..], name) {
            ([app], _) => Ok((*app).clone()),
            _ if apps.is_empty() => Err(Error::NoApps),
            ([], Some(name)) => Err(Error::UnknownApp(name.to_owned(), choices())),
            _ => Err(Error::AmbiguousApp(choices())),
        }
    }
}
