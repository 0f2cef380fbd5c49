//! Runs a planned day to its end.

use std::time::Duration;

use super::console::Console;
use super::network::{Input, Network};
use super::plan::{Plan, random_trouble};
use super::site::Site;

/// The consoles go on for this long after the last trouble, so that no message is still held.
const QUIET_TIME: Duration = Duration::from_millis(300);
/// A console that has not freed its pods by this time after its last round has a bug.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Day {
    pub plan: Plan,
    pub site: Site,
}

impl Day {
    pub fn run(plan: Plan) -> Self {
        let mut network = Network::new(&plan);
        let indexes = 0..plan.policies.len();
        let mut consoles = Vec::from_iter(indexes.map(|it| Console::new(&plan, it, &mut network)));
        for (index, console) in consoles.iter().enumerate() {
            network.schedule(console.period, Input::Tick(index));
        }
        if plan.has_trouble {
            network.schedule(Duration::ZERO, Input::Trouble);
        }
        let mut earliest_end = Duration::ZERO;
        let mut last_busy = Duration::ZERO;
        while let Some(input) = network.next_input() {
            let is_closing = consoles.iter().all(Console::has_finished_rounds);
            match input {
                Input::Reply(socket, reply) => {
                    let index = network.pod_of(socket) / plan.pods_per_console();
                    consoles[index].receive(&mut network, socket, reply);
                }
                Input::Tick(index) => {
                    consoles[index].tick(&mut network);
                    network.schedule(consoles[index].period, Input::Tick(index));
                }
                Input::Trouble if is_closing => {}
                Input::Trouble => {
                    cause_trouble(&mut network, &plan);
                    earliest_end = network.now() + QUIET_TIME;
                }
                Input::Undo(pod, trouble) => network.cause(pod, trouble),
            }
            if !is_closing {
                last_busy = network.now();
            } else if network.now() > earliest_end && consoles.iter().all(Console::knows_all_idle) {
                break;
            }
            let is_in_time = network.now() < last_busy + CLOSING_TIMEOUT;
            assert!(is_in_time, "{}{plan:?} never ends", network.site.story());
        }
        let site = network.site;
        Self { plan, site }
    }

    /// Fails the test with the day's story and its plan, which has the seed.
    #[track_caller]
    pub fn require(&self, holds: bool, problem: impl FnOnce() -> String) {
        assert!(holds, "{}{:?}\n{}", self.site.story(), self.plan, problem());
    }
}

/// Troubles one pod, and schedules the end of that and the next trouble.
fn cause_trouble(network: &mut Network, plan: &Plan) {
    let pod = network.random.below(plan.pod_count());
    let (trouble, undo) = random_trouble(&mut network.random);
    network.cause(pod, trouble);
    if let Some(undo) = undo {
        let duration = network.random.millis(5..200);
        network.schedule(duration, Input::Undo(pod, undo));
    }
    let pause = network.random.millis(0..90);
    network.schedule(pause, Input::Trouble);
}
