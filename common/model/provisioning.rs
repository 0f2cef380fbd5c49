//! A pod's provisioning state: it sends beacons until a console gives it a key, and again if that
//! key is cleared.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::faults::FaultKind;
use super::timers::Timer;
use super::{Context, Effect};
use crate::api::v1::provisioning_event::Step;
use crate::api::v1::{self, Power, event::Detail};
use crate::util::text::clip;
use crate::wire::app::SessionKey;
use crate::wire::provisioning::{Beacon, Network};

const LOGGED_NAME: usize = 200;

/// What an unprovisioned pod shows on its screen.
pub struct Identity {
    pub request_id: String,
    pub passphrase: String,
    /// The key that is derived from the passphrase. Deriving it is slow, so that waits until a
    /// console needs it.
    pub passphrase_key: OnceLock<[u8; 32]>,
}

pub enum Credentials {
    Waiting(Arc<Identity>),
    Key(SessionKey),
}

pub struct Provisioning {
    credentials: Credentials,
    network: Option<Box<Network>>,
    /// A valid reply has come, so the key exchange may go on.
    assigned: bool,
}

impl Provisioning {
    pub(super) fn new(credentials: Credentials, network: Option<Network>) -> Self {
        Self {
            credentials,
            network: network.map(Box::new),
            assigned: false,
        }
    }

    pub fn session_key(&self) -> Option<&SessionKey> {
        match &self.credentials {
            Credentials::Key(key) => Some(key),
            Credentials::Waiting(_) => None,
        }
    }

    pub fn identity(&self) -> Option<&Arc<Identity>> {
        match &self.credentials {
            Credentials::Waiting(identity) => Some(identity),
            Credentials::Key(_) => None,
        }
    }

    /// The network of a valid reply, once one has come.
    pub fn assignment(&self) -> Option<&Network> {
        self.network.as_deref().filter(|_| self.assigned)
    }

    /// Handles a console's reply to the beacon of `identity`. `reply` has the network in it, or why
    /// it could not be read.
    pub fn receive_reply(
        &mut self,
        cx: &mut Context,
        identity: &Arc<Identity>,
        reply: Result<Network, impl Display>,
    ) {
        let current = self.identity();
        let is_current = current.is_some_and(|current| Arc::ptr_eq(current, identity));
        if !is_current || cx.facts.power != Power::On || !cx.spec.managed {
            return;
        }
        match reply {
            Ok(network) if self.assignment() == Some(&network) => {}
            Ok(network) => {
                self.network = Some(Box::new(network));
                self.assigned = true;
                self.emit(cx, Step::Assigned, String::new());
            }
            Err(cause) => self.emit(cx, Step::Rejected, cause.to_string()),
        }
    }

    /// Replaces the credentials and the network. The caller emits the event, with `announce`.
    pub(super) fn replace(&mut self, cx: &mut Context, new: Credentials, network: Option<Network>) {
        *self = Self::new(new, network);
        cx.facts.provisioned = self.session_key().is_some();
        cx.timers.cancel(|timer| timer == Timer::Beacon);
    }

    pub(super) fn announce(&self, cx: &mut Context) {
        let step = match self.credentials {
            Credentials::Key(_) => Step::Provisioned,
            Credentials::Waiting(_) => Step::Waiting,
        };
        self.emit(cx, step, String::new());
    }

    pub(super) fn forget_assignment(&mut self) {
        if std::mem::take(&mut self.assigned) {
            self.network = None;
        }
    }

    /// A clock that jumps to `until` gets one beacon, and not one for each interval that it skips.
    pub(super) fn send_beacon(&self, cx: &mut Context, until: Duration) {
        let Some(identity) = self.identity() else {
            return;
        };
        if !cx.with_faults(|faults| faults.fires(&FaultKind::LoseBeacons)) {
            cx.effect(Effect::Broadcast(Beacon {
                mac: cx.spec.mac_address(),
                request_id: identity.request_id.clone(),
            }));
        }
        let interval = cx.settings.timings.beacon;
        let late = (until - cx.now).as_nanos() % interval.as_nanos();
        let due = until + interval - Duration::from_nanos(late as u64);
        cx.timers.start(Timer::Beacon, due);
    }

    pub fn status(&self, cx: &Context) -> v1::Provisioning {
        let identity = self.identity();
        let mac = cx.spec.mac_address().map(|byte| format!("{byte:02x}"));
        v1::Provisioning {
            provisioned: identity.is_none(),
            request_id: self.request_id(),
            passphrase: identity.map_or_else(String::new, |own| own.passphrase.clone()),
            network: self.network_status(),
            mac_address: mac.join(":"),
        }
    }

    fn network_status(&self) -> Option<v1::Network> {
        self.network.as_ref().map(|network| v1::Network {
            name: clip(&network.name, LOGGED_NAME).into_owned(),
            address: network.address.to_string(),
            mask: network.mask.to_string(),
            gateway: network.gateway.to_string(),
            dns: network.dns.to_string(),
        })
    }

    fn request_id(&self) -> String {
        let identity = self.identity();
        identity.map_or_else(String::new, |own| own.request_id.clone())
    }

    fn emit(&self, cx: &mut Context, step: Step, cause: String) {
        cx.emit(Detail::Provisioning(v1::ProvisioningEvent {
            step: step.into(),
            request_id: self.request_id(),
            network: self.network_status().map(Box::new),
            cause,
        }));
    }
}
