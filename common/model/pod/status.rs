//! Builds a pod's status message for the API.

use std::time::Instant;

use super::Pod;
use crate::api::v1::{self, Link};
use crate::model::Port;
use crate::wire::app::App;

impl Pod {
    pub fn status(&self, real: Instant) -> v1::Pod {
        with_apps(
            self.status_without_apps(real),
            self.launcher.apps.registered(),
        )
    }

    /// The status without the passphrase, so that it can be passed on to others.
    pub fn public_status(&self, real: Instant) -> v1::Pod {
        let mut status = self.status(real);
        if let Some(provisioning) = &mut status.provisioning {
            provisioning.passphrase = String::new();
        }
        status
    }

    /// The status without the registered apps, which can be far larger than all the rest.
    pub fn status_without_apps(&self, real: Instant) -> v1::Pod {
        let cx = &self.context;
        let game = &self.game;
        let launcher = || v1::Launcher {
            listening: self.ports.is_open(Port::Launcher),
            connection_count: self.connections.count(Link::Launcher) as u32,
            ..self.launcher.status()
        };
        v1::Pod {
            number: cx.spec.number,
            address: cx.spec.address.to_string(),
            ports: Some(cx.spec.ports_to_proto()),
            power: self.power().into(),
            game_running: game.state().is_some(),
            state: game.state().map_or(0, i32::from),
            state_time: Some(cx.state_time.into()),
            settings: Some(cx.settings.to_proto()),
            munga_connection_count: self.connections.count(Link::Munga) as u32,
            egg: game.eggs.last().map(|egg| egg.summary.clone()),
            missing_peers: game.missing_peers(),
            provisioning: cx.spec.managed.then(|| self.provisioning.status(cx)),
            launcher: cx.spec.managed.then(launcher),
            clock: Some(self.clock.to_proto(real)),
            faults: cx.faults.status(),
            hung: game.is_hung(),
            lease_holder: self.lease.holder().unwrap_or_default().to_owned(),
            warnings: self.warnings(),
            adapted_links: Vec::from_iter(cx.config.adapted_links.iter().map(|it| *it as i32)),
            health: self.link_health(real),
            // The server fills these in, since they depend on other pods.
            alerts: Vec::new(),
            lab_alerts_cursor: String::new(),
            polls: Some(v1::PollCounts {
                state_queries: game.query_count(),
                launcher_polls: self.launcher.poll_count(),
            }),
        }
    }

    /// Whether a console can connect to the game.
    pub fn is_listening(&self) -> bool {
        self.ports.is_open(Port::Munga)
    }

    pub fn warnings(&self) -> Vec<String> {
        let others = self.storage_problems.iter().chain(self.lease.warning());
        let others = others
            .chain(&self.adapter_warning)
            .chain(&self.adapter_failure)
            .chain(&self.lab_warnings);
        let full_ports = self.connections.warnings(&self.context);
        let ports = self.ports.warnings().chain(full_ports);
        ports.chain(others.cloned()).collect()
    }

    /// Records that the adapter failed on this pod while it kept running. The warning stays in the
    /// status until a restore.
    pub fn report_adapter_failure(&mut self, warning: String) {
        self.context.warn(warning.clone());
        self.adapter_failure = Some(warning);
    }

    /// Sets the warnings that say why peers on other servers may not be seen, and logs the new
    /// ones.
    pub fn set_lab_warnings(&mut self, warnings: Vec<String>) {
        for new in warnings.iter().filter(|it| !self.lab_warnings.contains(it)) {
            self.context.warn(new.clone());
        }
        self.lab_warnings = warnings;
    }

    /// Sets the warning that says why the adapter is down. `None` means that it is back.
    pub fn set_adapter_warning(&mut self, warning: Option<String>) {
        if self.adapter_warning != warning {
            match warning.clone() {
                Some(text) => self.context.warn(text),
                None => self.context.note("the adapter is back".to_owned()),
            }
            self.adapter_warning = warning;
        }
    }
}

pub fn with_apps(mut status: v1::Pod, apps: &[App]) -> v1::Pod {
    if let Some(launcher) = &mut status.launcher {
        launcher.apps = apps.iter().map(v1::App::from).collect();
    }
    status
}
