//! A pod's number on its server, and its id among the pods of several servers.
//!
//! Both are a plain `u32` in the API's messages and in stored files. The ids let what is written
//! for one server serve a lab. `web/page/core/names.js` counts the same way.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::v1::PodSelector;

/// Each server has a range of this many ids.
const IDS_PER_SERVER: u32 = 1_000_000;

/// A pod's number on its own server. Another server may have a pod of the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodNumber(pub u32);

impl PodNumber {
    /// Reads a message's list of pod numbers.
    pub fn list(numbers: &[u32]) -> Vec<Self> {
        numbers.iter().copied().map(Self).collect()
    }
}

impl fmt::Display for PodNumber {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl FromIterator<PodNumber> for PodSelector {
    fn from_iter<I: IntoIterator<Item = PodNumber>>(numbers: I) -> Self {
        Self::of(numbers.into_iter().map(|number| number.0).collect())
    }
}

/// A pod's id among all the pods of a lab. It has no `Display`, because users know a pod only by
/// the name that `PodIds::name` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(transparent)]
pub struct LabPodId(pub u32);

/// Converts between pod numbers and lab ids. With one server or none, a pod's id has the value of
/// its number.
#[derive(Clone, Default)]
pub struct PodIds {
    pub servers: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "pod {0} cannot be told from those of other servers; in a lab, number pods below 1,000,000"
)]
pub struct NumberTooLarge(PodNumber);

impl PodIds {
    pub fn is_lab(&self) -> bool {
        self.servers.len() > 1
    }

    /// This is `None` outside a lab, where ids are plain numbers.
    pub fn ids_per_server(&self) -> Option<u32> {
        self.is_lab().then_some(IDS_PER_SERVER)
    }

    pub fn id(&self, server_index: usize, number: PodNumber) -> Result<LabPodId, NumberTooLarge> {
        if self.is_lab() && number.0 >= IDS_PER_SERVER {
            return Err(NumberTooLarge(number));
        }
        let id = u32::try_from(server_index)
            .ok()
            .and_then(|index| index.checked_mul(IDS_PER_SERVER))
            .and_then(|first| first.checked_add(number.0));
        id.map(LabPodId).ok_or(NumberTooLarge(number))
    }

    /// Replaces the pod number in a field of a server's message with that pod's id. A field that is
    /// 0 names no pod, and stays 0.
    pub fn convert_field(
        &self,
        server_index: usize,
        field: &mut u32,
    ) -> Result<(), NumberTooLarge> {
        if *field != 0 {
            *field = self.id(server_index, PodNumber(*field))?.0;
        }
        Ok(())
    }

    pub fn server_index(&self, id: LabPodId) -> usize {
        if self.is_lab() {
            (id.0 / IDS_PER_SERVER) as usize
        } else {
            0
        }
    }

    pub fn number(&self, id: LabPodId) -> PodNumber {
        if self.is_lab() {
            PodNumber(id.0 % IDS_PER_SERVER)
        } else {
            PodNumber(id.0)
        }
    }

    /// Returns the pod's name in the form that `--pod` takes.
    pub fn name(&self, id: LabPodId) -> String {
        match self.servers.get(self.server_index(id)) {
            Some(server) if self.is_lab() => format!("{server}/{}", self.number(id)),
            _ => id.0.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids_of(servers: &[&str]) -> PodIds {
        let servers = servers.iter().map(|name| name.to_string()).collect();
        PodIds { servers }
    }

    #[test]
    fn an_id_leads_back_to_its_server_and_number() {
        let ids = ids_of(&["bay1", "bay2"]);
        let id = ids.id(1, PodNumber(3)).unwrap();
        assert_eq!(id, LabPodId(1_000_003));
        assert_eq!(ids.server_index(id), 1);
        assert_eq!(ids.number(id), PodNumber(3));
        assert_eq!(ids.name(id), "bay2/3");
    }

    #[test]
    fn only_a_lab_limits_the_numbers() {
        let large = PodNumber(1_000_000);
        assert!(ids_of(&["bay1", "bay2"]).id(0, large).is_err());
        let alone = ids_of(&["bay1"]);
        let id = alone.id(0, large).unwrap();
        assert_eq!(alone.number(id), large);
        assert_eq!(alone.name(id), "1000000");
    }

    #[test]
    fn a_field_that_names_no_pod_is_not_converted() {
        let ids = ids_of(&["bay1", "bay2"]);
        let mut fields = [0, 3];
        for field in &mut fields {
            ids.convert_field(1, field).unwrap();
        }
        assert_eq!(fields, [0, 1_000_003]);
    }
}
