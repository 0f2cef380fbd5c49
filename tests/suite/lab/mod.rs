//! One session on several servers. `tests/full/lab-faults.sh` does the same across namespaces.

mod leases;
mod peers;
mod rules;

use std::fs;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use crate::ctl::rig::*;
use crate::support::*;

/// Two servers of two pods that wait for their peers. All that the lab file names is behind a relay.
struct Lab {
    home: Arc<TempDir>,
    bays: [Server; 2],
    links: [Relay; 2],
}

impl Lab {
    fn start() -> Self {
        let (home, links) = (new_home(), [Relay::cut_off(), Relay::cut_off()]);
        let [first, second] = links.each_ref().map(|link| link.address);
        let lab = format!("[servers]\nbay1.address = '{first}'\nbay2.address = '{second}'\n");
        fs::write(home.path().join("lab.toml"), lab).unwrap();
        let config = "pods = 2\nlab = 'lab.toml'\nsettings.wait-for-peers = true\n";
        fs::write(home.path().join("vpod.toml"), config).unwrap();
        let bays = links.each_ref().map(|link| Self::start_bay(&home, link));
        let lab = Self { home, bays, links };
        lab.wait_until_whole();
        lab
    }

    fn start_bay(home: &Arc<TempDir>, link: &Relay) -> Server {
        let server = Server::start_in(home, "--config vpod.toml --record");
        link.lead_to(&server);
        server
    }

    fn wait_until_whole(&self) {
        for (bay, other) in self.bays.iter().zip(["bay2", "bay1"]) {
            let whole = json!([{"name": other, "problem": ""}]);
            eventually("the other bay", || (followed(bay) == whole).then_some(()));
        }
    }

    /// In `line`, VPODCTL is the program.
    fn command(&self, line: &str) -> Command {
        let mut command = program(VPODCTL, self.home.path());
        let words = line.split_whitespace();
        command.args(["--timeout", "60s"]);
        for word in words {
            match word {
                "VPODCTL" => command.arg(VPODCTL),
                "HELPER" => command.args(crate::helper::words("")),
                word => command.arg(word),
            };
        }
        command.env("VPOD_LAB", "lab.toml");
        command
    }

    fn ctl(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    /// Of a pod of the first or the second bay.
    fn address(&self, bay: usize, pod: u32) -> String {
        self.bays[bay].address(pod, "munga").ip().to_string()
    }

    /// An egg for the first pod of each bay.
    fn egg(&self) -> Vec<u8> {
        egg(&[&self.address(0, 1), &self.address(1, 1)])
    }

    /// The holders on each bay.
    fn holders(&self) -> [Vec<String>; 2] {
        self.bays.each_ref().map(|bay| {
            let list = bay.api.ok("LeaseService/ListLeases", json!({}));
            Vec::from_iter(
                items(&list["leases"])
                    .iter()
                    .map(|it| text(&it["holder"]).to_owned()),
            )
        })
    }
}

fn followed(server: &Server) -> Value {
    server.api.ok("ServerService/GetServer", json!({}))["labServers"].take()
}
