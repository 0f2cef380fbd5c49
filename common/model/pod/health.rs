//! Tells the console's health what the other parts of the pod know, and reads its figures.

use std::time::{Duration, Instant};

use super::Pod;
use crate::api::v1::{self, Link};
use crate::model::Port;
use crate::model::health::{Conditions, Figures};
use crate::wire::mission::MissionState;

impl Pod {
    /// Call this after each input, once its effects have been carried out.
    pub fn sync_health(&mut self) {
        for port in Port::ALL {
            if let Some(link) = port.link()
                && self.context.health.has_seen(link)
            {
                self.sync_link_health(port, link);
            }
        }
    }

    fn sync_link_health(&mut self, port: Port, link: Link) {
        let cx = &mut self.context;
        let in_use = Vec::from_iter(self.connections.in_use(link));
        let can_connect = self.ports.is_open(port) && !cx.faults.refuses_all(link);
        let is_adapter_down =
            self.adapter_warning.is_some() && cx.config.adapted_links.contains(&link);
        let conditions = Conditions {
            is_reachable: (can_connect || !in_use.is_empty()) && !is_adapter_down,
            has_link_fault: cx.faults.has_fault_on(link),
            is_game_idle: self.game.state() == Some(MissionState::WaitingForEgg),
            faults: &cx.faults.ids(),
            in_use: &in_use,
        };
        cx.health.sync(link, &conditions);
    }

    pub fn link_health(&self, real: Instant) -> Vec<v1::LinkHealth> {
        self.context.health.status(self.clock.age(real))
    }

    /// The console's figures from `start`, or else from the last restore, until `real`.
    pub fn health_figures(&self, start: Option<Instant>, real: Instant) -> Vec<Figures> {
        let start = start.map_or(Duration::ZERO, |start| self.clock.age(start));
        self.context.health.figures(start, self.clock.age(real))
    }
}
