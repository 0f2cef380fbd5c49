//! Replays the console's Munga frames against the server's model, and compares what comes back.
//!
//! A real pod's timings are not ours, and a capture may begin anywhere. So `mission` keeps every
//! state that a pod may be in, each frame is played in all of them, and the pod's reports rule some
//! out. `connection` pairs the pod's frames with those that the model sent.

mod answers;
mod connection;
mod mission;
mod model;
mod states;

pub use self::connection::Replay;
pub use self::mission::MissionTracker;
use self::model::Model;
use self::states::States;
use crate::wire::dialect::Dialect;
use crate::wire::mission::MissionState;
use crate::wire::munga::Codec;

/// The size, in bytes, of the largest egg that is reassembled from a capture.
pub const MAX_EGG: usize = 16 << 20;

const NO_SETTING: &str = "no dialect setting can mend this";

/// The simulated server, using the dialect, that a capture is compared with.
pub struct ReferenceServer<'a> {
    codec: &'a Codec,
    model: Model,
    /// For each state, the states that a pod can reach from it just by waiting.
    reachable: [States; MissionState::ALL.len()],
}

impl<'a> ReferenceServer<'a> {
    pub fn new(dialect: &'a Dialect) -> Self {
        let model = Model::new(dialect, MAX_EGG);
        Self {
            codec: &dialect.munga,
            reachable: MissionState::ALL
                .map(|state| States::from_iter(model.states_by_waiting(state))),
            model,
        }
    }

    /// Returns the states that a pod can reach from any of these just by waiting, including these.
    fn reachable_from(&self, states: impl IntoIterator<Item = MissionState>) -> States {
        let each = states.into_iter().map(|it| self.reachable[it as usize]);
        each.fold(States::default(), |all, states| all | states)
    }

    /// The states that a report may stand for, since a dialect may give several one number.
    fn aliases(&self, reported: MissionState) -> States {
        let all = States::ALL.iter();
        all.filter(|&state| self.codec.reported_state(state) == reported)
            .collect()
    }
}
