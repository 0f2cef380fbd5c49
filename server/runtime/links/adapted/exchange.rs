//! Starts the session of a key exchange, after the datagrams that came before it.

use std::time::Duration;

use super::session::SessionKind;
use super::{datagrams, provisioning};
use crate::api::adapter::v1::{Start, start::Kind};
use crate::server::runtime::links::LinkError;
use crate::server::runtime::net::connection::Connection;

/// How long an exchange waits for the datagrams that came before it.
const DATAGRAM_GRACE: Duration = Duration::from_secs(1);

pub(super) async fn build_session_start(
    connection: &Connection,
) -> Result<(SessionKind, Start), LinkError> {
    // No API call should wait for the exchange, since the exchange itself waits for a datagram
    // and for the console's cryptography.
    connection.set_exempt(true);
    let instance = &connection.instance;
    let this_pod = std::slice::from_ref(instance);
    instance.shared.drain_input(this_pod, DATAGRAM_GRACE).await;
    let _ = tokio::time::timeout(DATAGRAM_GRACE, datagrams::flush(instance)).await;
    provisioning::build_session_start(instance, Kind::KeyExchange, None).ok_or(LinkError::HasKey)
}
