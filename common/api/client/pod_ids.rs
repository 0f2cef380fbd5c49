//! One number for each pod of several servers, so that what is written for one server serves a lab.
//! `web/page/core/names.js` counts the same way.

/// Each server has a range of this many ids.
const IDS_PER_SERVER: u32 = 1_000_000;

/// Maps the pods of several servers to unique ids. With one server or none, a pod's id is its
/// number.
#[derive(Clone, Default)]
pub struct PodIds {
    pub servers: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "pod {0} cannot be told from those of other servers; in a lab, number pods below 1,000,000"
)]
pub struct NumberTooLarge(u32);

impl PodIds {
    pub fn is_lab(&self) -> bool {
        self.servers.len() > 1
    }

    pub fn id(&self, server: usize, number: u32) -> Result<u32, NumberTooLarge> {
        let first = u32::try_from(server)
            .ok()
            .and_then(|it| it.checked_mul(IDS_PER_SERVER));
        let fits = number < IDS_PER_SERVER || !self.is_lab();
        let id = first.filter(|_| fits).and_then(|it| it.checked_add(number));
        id.ok_or(NumberTooLarge(number))
    }

    /// Returns the server's index, and the pod's number on that server.
    pub fn split(&self, id: u32) -> (usize, u32) {
        if self.is_lab() {
            ((id / IDS_PER_SERVER) as usize, id % IDS_PER_SERVER)
        } else {
            (0, id)
        }
    }

    /// Returns the pod's name in the form that `--pod` takes.
    pub fn name(&self, id: u32) -> String {
        let (server, number) = self.split(id);
        match self.servers.get(server).filter(|_| self.is_lab()) {
            Some(server) => format!("{server}/{number}"),
            None => id.to_string(),
        }
    }
}
