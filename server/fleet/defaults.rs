//! Derives a pod's address, ports and settings from its number.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use crate::api::v1;
use crate::model::{Limits, PodSpec, PortNumbers, Refusal, Settings};
use crate::wire::app::SessionKey;

/// Open files that the server needs beside its pods' ports.
const SPARE_FILES: u64 = 64;

/// The settings that the flags and the config file give to every pod.
pub struct PodDefaults {
    /// This is the address of pod 1.
    pub first_address: Ipv4Addr,
    /// The highest number whose address is still in a claimed block.
    pub last_number: u32,
    pub ports: PortNumbers,
    pub managed: bool,
    pub powered: bool,
    pub speed: f64,
    /// The host id in these settings is that of pod 1.
    pub settings: v1::Settings,
    pub key: Option<SessionKey>,
    pub data_dir: PathBuf,
    pub games_root: Option<PathBuf>,
    pub open_file_limit: u64,
}

/// The settings in which one pod differs from `PodDefaults`.
#[derive(Clone, Default)]
pub struct PodOverrides {
    pub number: Option<u32>,
    pub address: Option<Ipv4Addr>,
    pub ports: Option<PortNumbers>,
    pub managed: Option<bool>,
    pub powered: Option<bool>,
    pub settings: Option<Box<v1::Settings>>,
    pub key: Option<SessionKey>,
}

pub fn check_pod_count(count: usize, limits: &Limits) -> Result<(), Refusal> {
    let limit = limits.pods;
    if count > limit {
        let message = format!("that makes {count} pods, and the limit is {limit} (limits.pods)");
        return Err(Refusal::limit(message));
    }
    Ok(())
}

impl PodDefaults {
    pub(super) fn spec(
        &self,
        number: u32,
        is_only_pod: bool,
        overrides: &PodOverrides,
    ) -> Result<PodSpec, Refusal> {
        let offset = number.checked_sub(1);
        let offset = offset.ok_or_else(|| Refusal::invalid("number", "pods count from 1"))?;
        let mut settings = Settings::default().patched(&self.settings)?;
        if self.settings.host_id.is_some() {
            let too_high = || Refusal::invalid("host-id", format!("leaves no id for pod {number}"));
            settings.host_id = settings.host_id.checked_add(offset).ok_or_else(too_high)?;
        } else if !is_only_pod {
            settings.host_id = number;
        }
        if let Some(own) = &overrides.settings {
            settings = settings.patched(own)?;
        }
        let address = match overrides.address {
            Some(address) => address,
            None => self.address_of(number)?,
        };
        if address.is_broadcast() || address.is_multicast() {
            let problem = format!("a pod cannot have {address}, which is for many receivers");
            return Err(Refusal::invalid("address", problem));
        }
        Ok(PodSpec {
            number,
            address,
            ports: overrides.ports.unwrap_or(self.ports),
            managed: overrides.managed.unwrap_or(self.managed),
            powered: overrides.powered.unwrap_or(self.powered),
            speed: self.speed,
            settings,
            key: overrides.key.as_ref().or(self.key.as_ref()).cloned(),
        })
    }

    fn address_of(&self, number: u32) -> Result<Ipv4Addr, Refusal> {
        let first = self.first_address;
        if first.is_unspecified() {
            return Ok(first);
        }
        let bits = first.to_bits().checked_add(number - 1);
        let address = bits.map(Ipv4Addr::from_bits);
        // Counting up from a loopback address must never open a pod to the network.
        let is_same_scope = |address: &Ipv4Addr| address.is_loopback() == first.is_loopback();
        let address =
            address.filter(|address| number <= self.last_number && is_same_scope(address));
        address.ok_or_else(|| {
            let problem =
                format!("pod {number} would lie too far past {first}; give it an address");
            Refusal::invalid("number", problem)
        })
    }

    pub(super) fn check_capacity<'a>(
        &self,
        pods: impl Iterator<Item = &'a PodSpec> + Clone,
    ) -> Result<(), Refusal> {
        if self.games_root.is_some() && pods.clone().nth(1).is_some() {
            return Err(Refusal::limit(
                "--games-root is for a lone pod, because pods would overwrite each other's games",
            ));
        }
        let needed = pods.map(|pod| if pod.managed { 3 } else { 1 }).sum::<u64>() + SPARE_FILES;
        let limit = self.open_file_limit;
        if needed > limit {
            return Err(Refusal::limit(format!(
                "these pods need {needed} open files, and the limit is {limit}; raise it \
                 (ulimit -n), or use -nomanage, which needs one a pod in place of three"
            )));
        }
        Ok(())
    }
}
