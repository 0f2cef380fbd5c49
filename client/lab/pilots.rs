//! Gives the pilots of an egg their ids in a lab.

use std::collections::HashMap;

use crate::api::client::{LabPodId, PodIds, PodNumber};
use crate::api::v1;

/// Replaces the pod number of each pilot with its lab id, or with 0 if the pilot is no known pod.
/// The egg came to the server of `server_index`.
pub fn assign_pilot_ids(
    egg: &mut v1::EggEvent,
    server_index: usize,
    ids: &PodIds,
    ids_by_address: &HashMap<String, LabPodId>,
) {
    for pilot in &mut egg.pilots {
        if pilot.pod != 0
            && let Ok(id) = ids.id(server_index, PodNumber(pilot.pod))
        {
            pilot.pod = id.0;
        } else if let Some(&id) = ids_by_address.get(&pilot.address)
            && ids.server_index(id) != server_index
        {
            pilot.pod = id.0;
            pilot
                .other_server
                .clone_from(&ids.servers[ids.server_index(id)]);
        } else {
            pilot.pod = 0;
        }
    }
}
