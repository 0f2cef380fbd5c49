//! A console that flies whole missions over kept connections, as fast as the pods answer.

use serde_json::json;

use super::{Console, Server, command, egg_frames, eventually, items};

/// A pod whose timer is due usually shows that within so many polls, so they need no pause.
const QUICK_POLLS: usize = 20;

pub struct Operator {
    pub consoles: Vec<Console>,
    /// Each pod's address, in the order of `consoles`.
    pub pilots: Vec<String>,
    /// The map of the next egg.
    pub map: String,
}

/// An egg of one chunk, if it has few pilots. `fields` are the lines of its mission's section.
pub fn egg_with(fields: &[&str], pilots: &[String]) -> Vec<u8> {
    let mut text = format!("[mission]\0{}\0[pilots]\0", fields.join("\0"));
    text.extend(pilots.iter().map(|pilot| format!("pilot={pilot}\0")));
    text.into_bytes()
}

impl Operator {
    /// Connects to every pod that the server started with.
    pub fn of(server: &Server) -> Self {
        Self::across(std::slice::from_ref(server))
    }

    pub fn across(servers: &[Server]) -> Self {
        let mut pods = Vec::new();
        for server in servers {
            let numbers = items(&server.ready["pods"]).iter();
            pods.extend(numbers.map(|pod| (server, pod["number"].as_u64().unwrap() as u32)));
        }
        Self::connect(&pods)
    }

    /// The pods' states then take no time, and their games outlast a mission. A restore undoes that.
    pub fn connect(pods: &[(&Server, u32)]) -> Self {
        let timings = json!({"loading": "0s", "launching": "0s", "ending": "0s", "aborting": "0s"});
        let settings = json!({"watchdog": false, "timings": timings});
        let mut consoles = Vec::new();
        let mut pilots = Vec::new();
        for (server, pod) in pods {
            let request = json!({"pods": {"numbers": [pod]}, "settings": settings});
            server.api.ok("FleetService/UpdateSettings", request);
            let address = server.address(*pod, "munga");
            consoles.push(Console::connect(address));
            pilots.push(address.ip().to_string());
        }
        Self {
            consoles,
            pilots,
            map: "canal".to_owned(),
        }
    }

    pub fn egg(&self) -> Vec<u8> {
        egg_with(&[&format!("map={}", self.map)], &self.pilots)
    }

    /// Polls until every pod has answered with this state.
    #[track_caller]
    pub fn await_all(&mut self, state: &str) {
        await_state(&mut self.consoles, state);
    }

    /// Polls only the pod of this index.
    #[track_caller]
    pub fn await_one(&mut self, index: usize, state: &str) {
        await_state(&mut self.consoles[index..=index], state);
    }

    pub fn send_to_all(&mut self, name: &str) {
        let frame = command(name);
        for console in &mut self.consoles {
            console.write(&frame);
        }
    }

    /// Sees that every pod is idle, and gives each the egg.
    pub fn load(&mut self) {
        self.await_all("WaitingForEgg");
        let frames = egg_frames(&self.egg()).concat();
        for console in &mut self.consoles {
            console.write(&frames);
        }
        for console in &mut self.consoles {
            console.expect("EggAck");
        }
    }

    /// Flies the loaded mission to its end, and keeps every rule.
    pub fn launch_and_stop(&mut self) {
        self.await_all("WaitingForLaunch");
        self.send_to_all("Run");
        self.await_all("RunningMission");
        self.send_to_all("Stop");
        self.await_all("WaitingForEgg");
    }

    pub fn fly(&mut self, mission_count: u32) {
        for _ in 0..mission_count {
            self.load();
            self.launch_and_stop();
        }
    }

    /// Breaks launch-barrier: the first pod flies, and the others are never asked if they have loaded.
    pub fn launch_early(&mut self) {
        self.load();
        self.await_one(0, "WaitingForLaunch");
        self.consoles[0].write(&command("Run"));
        self.await_one(0, "RunningMission");
        self.abort();
    }

    pub fn abort(&mut self) {
        self.send_to_all("Abort");
        self.await_all("WaitingForEgg");
    }
}

#[track_caller]
fn await_state(consoles: &mut [Console], state: &str) {
    let query = command("StateQuery");
    let mut pending = Vec::from_iter(consoles);
    let mut poll = || {
        for console in &mut pending {
            console.write(&query);
        }
        pending.retain_mut(|console| console.read_report().state != state);
        pending.is_empty()
    };
    if !(0..QUICK_POLLS).any(|_| poll()) {
        eventually(state, || poll().then_some(()));
    }
}
