//! One number for each pod of several servers, so that what is written for one server serves a lab.
//! `web/page/core/names.js` counts the same way.

const STRIDE: u32 = 1_000_000;

/// With one server or none, a pod's id is its number.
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
            .and_then(|it| it.checked_mul(STRIDE));
        let fits = number < STRIDE || !self.is_lab();
        let id = first.filter(|_| fits).and_then(|it| it.checked_add(number));
        id.ok_or(NumberTooLarge(number))
    }

    /// The server's place, and the pod's number there.
    pub fn split(&self, id: u32) -> (usize, u32) {
        match self.is_lab() {
            true => ((id / STRIDE) as usize, id % STRIDE),
            false => (0, id),
        }
    }

    /// As `--pod` takes it.
    pub fn name(&self, id: u32) -> String {
        let (server, number) = self.split(id);
        match self.servers.get(server).filter(|_| self.is_lab()) {
            Some(server) => format!("{server}/{number}"),
            None => id.to_string(),
        }
    }
}
