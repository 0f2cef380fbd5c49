//! The pod's side of the exchange that delivers its session key.

use super::{LinkError, TimeLimit, handshake, passphrase_key};
use crate::server::journal::secrets;
use crate::server::runtime::jobs::with_store;
use crate::server::runtime::net::connection::Connection;
use crate::server::runtime::site::{CallError, check_connected, stored};
use crate::server::runtime::{Instance, run_blocking};
use crate::wire::app::SessionKey;
use crate::wire::provisioning::Network;

/// This limit is far above the size of a session key sealed with an RSA key of any size.
const MAX_SEALED_KEY_BYTES: usize = 8192;

pub(super) async fn serve(connection: &mut Connection) -> Result<(), LinkError> {
    // The exchange waits for a datagram and for RSA, which is too long for an API call to wait.
    connection.set_exempt(true);
    let instance = connection.instance.clone();
    let limit = TimeLimit::handshake(&instance.shared.config.limits);
    let identity = instance.read(|pod, _| pod.provisioning.identity().cloned());
    let identity = identity.ok_or(LinkError::HasKey)?;
    let key = passphrase_key(&instance, &identity).await;
    let mut stream = handshake(connection, &key).await?;

    let what = "no valid reply datagram (provisioning.reply) came";
    let network = await_assignment(&instance, what).await?;

    // The key pair is made only after the console has proved the passphrase, and is used once.
    let shared = instance.shared.clone();
    let pair = run_blocking(move || shared.dialect.provisioning.generate_key_pair()).await?;
    let sealed = limit.run("the session key did not come", async {
        stream.write_frame(&pair.public_key_frame()).await?;
        stream.read_frame(MAX_SEALED_KEY_BYTES).await
    });
    let Some(sealed) = sealed.await?? else {
        return Err(LinkError::KeyNotSent);
    };

    store_key(stream.transport(), network, move || Ok(pair.open(&sealed)?)).await?;
    let confirmation = instance.shared.dialect.provisioning.confirmation();
    Ok(stream.write_frame(confirmation).await?)
}

/// Waits until the pod has been assigned its network settings. `what` says what failed to happen,
/// if the time runs out.
pub(super) async fn await_assignment(
    instance: &Instance,
    what: &'static str,
) -> Result<Network, LinkError> {
    let assignment = instance.read_until(|pod| pod.provisioning.assignment().cloned());
    let limit = TimeLimit::handshake(&instance.shared.config.limits);
    limit.run(what, assignment).await
}

/// Saves the session key that `open_key` returns. `open_key` may block.
pub(super) async fn store_key(
    connection: &Connection,
    network: Network,
    open_key: impl FnOnce() -> Result<SessionKey, LinkError> + Send + 'static,
) -> Result<(), LinkError> {
    let id = connection.id;
    let saved = with_store(&connection.instance, move |instance, store| {
        let key = open_key()?;
        secrets::remember_sent_key(&key);
        instance.read(|pod, _| check_connected(pod, id))?;
        let saved = stored::save_key(instance, store, key, Some(network), Some(id));
        Ok(saved.map_err(CallError::from)?)
    });
    saved.await
}
