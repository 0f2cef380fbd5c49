//! The fixed table from a roster's slots to pods.

use std::collections::BTreeMap;

use crate::api::client::{PodAddress, PodNumber, PodRef, slot_number};
use crate::client::cli::selection::FoundPods;
use crate::client::cli::{Context, Failure, Outcome};
use crate::client::console::Pod;
use crate::wire::roster::SLOTS;

fn assignment(text: &str) -> Result<(u8, PodRef), String> {
    let (slot, pod) = text
        .split_once('=')
        .ok_or("write SLOT=POD, as in 1=3 or 2=127.0.0.9")?;
    Ok((slot_number(slot)?, pod.parse()?))
}

#[derive(Clone, clap::Args)]
pub struct SlotFlags {
    /// Which pod a slot is, such as 1=3,2=127.0.0.9 [default: as in the lab, or the pod of its number]
    #[arg(long, value_name = "SLOT=POD", value_delimiter = ',', value_parser = assignment)]
    slots: Vec<(u8, PodRef)>,
}

pub struct SlotTable {
    slots: BTreeMap<u8, PodRef>,
    /// Every pod that a slot could stand for.
    pub found: FoundPods,
}

impl SlotFlags {
    /// Pods that are given by address fill the slots in their order.
    pub fn table(
        &self,
        context: &Context,
        addresses: &[PodAddress],
        found: FoundPods,
    ) -> Outcome<SlotTable> {
        let mut slots = BTreeMap::new();
        if addresses.is_empty() {
            let same_number = |slot: u8| PodRef::Pod {
                server: None,
                number: slot.into(),
            };
            slots.extend((1..=SLOTS).map(|slot| (slot, same_number(slot))));
            slots.extend(context.lab()?.into_iter().flat_map(|lab| lab.slots.clone()));
        }
        slots.extend((1..=SLOTS).zip(addresses.iter().copied().map(PodRef::Address)));
        let mut given = BTreeMap::new();
        for (slot, pod) in &self.slots {
            if given.insert(*slot, pod.clone()).is_some() {
                return Err(Failure::usage(format!("--slots names slot {slot} twice")));
            }
        }
        slots.extend(given);
        Ok(SlotTable { slots, found })
    }
}

impl SlotTable {
    /// A slot's pod. One that is given by address need not have been found.
    pub fn pod(&self, context: &Context, slot: u8) -> Outcome<Pod> {
        let no_pod = |why: String| Failure::usage(format!("slot {slot} has no pod: {why}"));
        let advice = "say which it is with --slots, or in the lab's [slots]";
        let mut pods = self.found.pods.iter();
        match self.slots.get(&slot) {
            None => Err(no_pod(advice.to_owned())),
            Some(&PodRef::Address(address)) => match pods.find(|it| it.is_at(address)) {
                Some(pod) => Ok(pod.clone()),
                None => Ok(Pod::at(address, self.found.dialect(context)?)),
            },
            Some(&PodRef::Pod { ref server, number }) => {
                let number = PodNumber(number);
                let called = context.server_called(server.as_deref());
                let server = called.map_err(|error| match server {
                    Some(_) => no_pod(error.message),
                    None => no_pod(format!("there are several servers; {advice}")),
                })?;
                let pod = pods.find(|it| context.locate(it) == Some((server, number)));
                let missing = || no_pod(format!("{} was not found", server.pods_label(&[number])));
                pod.cloned().ok_or_else(missing)
            }
        }
    }
}
