//! Lets the servers of tests take turns on a site's fixed addresses.
//!
//! A server has an address while it listens on that address's `CLAIM_PORT`. The system ends that
//! claim however the server ends, and it holds between users too. A server that waits connects to
//! the port, so the holder learns that it is awaited, and the waiter learns when it has gone.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::bail;
use socket2::SockRef;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout};

use super::owner::{self, Message};
use crate::server::fleet::CLAIM_PORT;
use crate::server::runtime::listen_tcp;
use crate::util::format::duration;

const GREETING: &str = "vpod-server, process ";
const MAX_GREETING_BYTES: u64 = 64;
/// A port that is taken, and from which no greeting comes in this time, belongs to another program.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(5);
const WARN_AFTER: Duration = Duration::from_secs(10);
/// How long one holder is waited for. The count starts again with each new holder.
const MAX_TURN: Duration = Duration::from_secs(300);

/// Waits for each address, and then holds it until the runtime stops.
pub async fn take(mut addresses: Vec<Ipv4Addr>) -> anyhow::Result<()> {
    // All servers claim in the same order, so no two wait for each other.
    addresses.sort();
    for address in addresses {
        tokio::spawn(greet_waiters(claim(address).await?));
    }
    Ok(())
}

async fn claim(address: Ipv4Addr) -> anyhow::Result<TcpListener> {
    let port = SocketAddr::from((address, CLAIM_PORT));
    let mut deadline = Instant::now() + GREETING_TIMEOUT;
    loop {
        let error = match listen_tcp(port) {
            Ok(listener) => return Ok(listener),
            Err(error) => error,
        };
        let kinds = [ErrorKind::AddrInUse, ErrorKind::PermissionDenied];
        if !kinds.contains(&error.cause.kind()) || Instant::now() > deadline {
            bail!("the pods cannot have {address}: {error}");
        }
        match timeout(GREETING_TIMEOUT, meet_holder(port)).await {
            Ok(Some((process_id, connection))) => {
                wait_for_holder(address, process_id, connection).await?;
                deadline = Instant::now() + GREETING_TIMEOUT;
            }
            // The holder may have just gone.
            _ => sleep(RETRY_PAUSE).await,
        }
    }
}

/// Returns the holder's process id, and a connection that ends with it.
async fn meet_holder(port: SocketAddr) -> Option<(u32, TcpStream)> {
    let mut connection = TcpStream::connect(port).await.ok()?;
    let mut greeting = String::new();
    let mut reader = BufReader::new((&mut connection).take(MAX_GREETING_BYTES));
    reader.read_line(&mut greeting).await.ok()?;
    let process_id = greeting.strip_prefix(GREETING)?.trim().parse().ok()?;
    Some((process_id, connection))
}

async fn wait_for_holder(
    address: Ipv4Addr,
    process_id: u32,
    mut connection: TcpStream,
) -> anyhow::Result<()> {
    let holder = format!("another test or run, whose server is process {process_id}");
    if timeout(WARN_AFTER, connection.read_u8()).await.is_ok() {
        return Ok(());
    }
    let warning = format!("waiting for {address}, which is taken by {holder}");
    owner::tell(&Message::Warning(&warning));
    let rest_of_turn = MAX_TURN - WARN_AFTER;
    if timeout(rest_of_turn, connection.read_u8()).await.is_err() {
        bail!(
            "{address} has been taken for {} by {holder}; a test keeps its addresses until it ends",
            duration(MAX_TURN)
        );
    }
    Ok(())
}

async fn greet_waiters(listener: TcpListener) {
    let mut has_told_owner = false;
    loop {
        let Ok((mut waiter, _)) = listener.accept().await else {
            sleep(RETRY_PAUSE).await;
            continue;
        };
        if !std::mem::replace(&mut has_told_owner, true) {
            owner::tell(&Message::AddressesWanted(true));
        }
        tokio::spawn(async move {
            // Windows would not let the waiter bind the port while this connection lingers.
            let _ = SockRef::from(&waiter).set_linger(Some(Duration::ZERO));
            let greeting = format!("{GREETING}{}\n", std::process::id());
            if waiter.write_all(greeting.as_bytes()).await.is_ok() {
                let _ = waiter.read_u8().await;
            }
        });
    }
}
