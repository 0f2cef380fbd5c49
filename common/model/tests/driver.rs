//! Stands in for the runtime: it records effects, and has no socket or process.

use std::collections::{BTreeSet, HashSet};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::inputs::{Input, PEERS, identity};
use super::watcher::Watcher;
use crate::api::v1::{self, Direction, Link, Power};
use crate::model::faults::{ByteCounts, Fault, Shaping};
use crate::model::launcher::{InstallFault, LaunchId, LaunchKind};
use crate::model::*;
use crate::wire::app::App;
use crate::wire::launcher::{Method, Phase};
use crate::wire::munga::Message;

/// The externally visible results of one input or timer.
#[derive(Debug, Default)]
pub struct ObservedOutput {
    pub messages: Vec<Message<'static>>,
    pub beacons: usize,
    pub refused_connection: bool,
    pub failed_install: bool,
    pub call_error: Option<String>,
    pub shaping: Shaping,
}

type Unsent = (Outgoing, Option<Sent>);

pub struct Driver {
    pub pod: Pod,
    pub real: Instant,
    pub watcher: Watcher,
    pub observed: ObservedOutput,
    pub open: HashSet<Port>,
    pub connections: Vec<ConnectionId>,
    pub present: HashSet<Ipv4Addr>,
    pub processes: Vec<LaunchId>,
    /// Every frame that has left.
    pub wire: Vec<Message<'static>>,
    occupied: HashSet<Port>,
    /// Set while the consoles do not read.
    outbox: Option<Vec<Unsent>>,
    install: Option<Uuid>,
    last_id: u32,
    /// The kinds of fault that have fired.
    pub tried: BTreeSet<String>,
}

impl Driver {
    pub fn new(config: &Arc<Config>) -> Self {
        let spec = PodSpec {
            number: 1,
            address: Ipv4Addr::LOCALHOST,
            ports: PortNumbers::STANDARD,
            managed: true,
            powered: true,
            speed: 1.0,
            key: None,
            settings: Settings::default(),
        };
        let stored = InitialState::empty(Credentials::Waiting(identity()));
        let real = Instant::now();
        let mut pod = Pod::new(config.clone(), Arc::new(spec), stored, real);
        pod.announce();
        Self {
            pod,
            real,
            watcher: Watcher::new(),
            observed: ObservedOutput::default(),
            open: HashSet::new(),
            connections: Vec::new(),
            present: HashSet::new(),
            processes: Vec::new(),
            wire: Vec::new(),
            occupied: HashSet::new(),
            outbox: None,
            install: None,
            last_id: 0,
            tried: BTreeSet::new(),
        }
    }

    pub fn take(&mut self, input: Input) {
        let wait = match input {
            Input::Wait(millis) => Duration::from_millis(millis),
            _ => Duration::ZERO,
        };
        self.apply(input);
        let until = self.pod.context.now() + wait;
        self.settle();
        while self.pod.fire_next_timer(until) {
            self.settle();
        }
    }

    fn apply(&mut self, input: Input) {
        let pod = &mut self.pod;
        match input {
            Input::Frame(from, message) => {
                if let Some(connection) = self.connections.iter().rev().nth(from) {
                    pod.receive(*connection, message, b"frame");
                }
            }
            Input::Bytes(from, bytes) => {
                if let Some(connection) = self.connections.iter().rev().nth(from) {
                    pod.receive_garbage(*connection, &bytes, "no message");
                }
            }
            Input::Command(command) => {
                let was_hung = pod.game.hung_by().to_vec();
                if command(pod) != Ok(true) {
                    assert!(pod.context.events.is_empty(), "no change, but events");
                }
                // A reset may move a hung game.
                if pod.game.hung_by() != was_hung {
                    self.watcher.hangs.clear();
                }
            }
            Input::Restore => self.restore(),
            Input::Connect if self.open.contains(&Port::Munga) => {
                let id = pod.connections.accept(
                    &mut pod.context,
                    Link::Munga,
                    (Ipv4Addr::LOCALHOST, 1).into(),
                    None,
                );
                self.observed.refused_connection = id.is_none();
                self.connections.extend(id);
            }
            Input::Congest => match self.outbox.take() {
                None => self.outbox = Some(Vec::new()),
                Some(outbox) => {
                    for (outgoing, event) in outbox {
                        if self.connections.contains(&outgoing.connection) {
                            self.wire.push(outgoing.message);
                            event
                                .into_iter()
                                .for_each(|it| pod.context.record_delayed_send(it));
                        }
                    }
                }
            },
            Input::Faults(faults) => {
                for (effect, once) in faults {
                    let times = once.then_some(1);
                    self.add_fault(
                        effect,
                        v1::Trigger {
                            times,
                            ..Default::default()
                        },
                    );
                }
            }
            Input::Moment(effect, message, delay) => {
                let trigger = v1::Trigger {
                    on: Some(v1::trigger::On::OnMessage(message.into())),
                    delay: Duration::from_millis(delay).try_into().ok(),
                    ..Default::default()
                };
                self.add_fault(effect, trigger);
            }
            Input::RemoveFault(index) => {
                if let Some(fault) = pod.context.faults.status().get(index) {
                    assert!(pod.remove_faults(|id| id == fault.id));
                }
            }
            Input::Switch(
                [
                    watchdog,
                    exit_on_abort,
                    wait_for_peers,
                    real_launch,
                    assumes,
                ],
            ) => {
                let settings = Settings {
                    watchdog,
                    exit_on_abort,
                    wait_for_peers,
                    real_launch,
                    assumed_peers: Vec::from_iter(assumes.then(|| PEERS[0].to_string())),
                    ..Settings::default()
                };
                pod.update_settings(settings).unwrap();
            }
            Input::Peer(address) => {
                let is_present = !self.present.remove(&address) && self.present.insert(address);
                pod.with_game(|game, cx| game.peer_changed(cx, address, is_present));
            }
            Input::Occupy(port) if self.occupied.remove(&port) => pod.ports.retry(&mut pod.context),
            Input::Occupy(port) => drop(self.occupied.insert(port)),
            Input::Transfer(length) => {
                let path = (Link::Munga, Direction::FromPod);
                let counts = &mut ByteCounts::default();
                self.observed.shaping =
                    pod.context.with_faults(|it| it.shape(path, length, counts));
            }
            launcher if pod.power() == Power::On => self.apply_to_launcher(launcher),
            _ => {}
        }
    }

    fn add_fault(&mut self, effect: v1::fault::Effect, trigger: v1::Trigger) {
        let fault = v1::Fault {
            effect: Some(effect),
            trigger: Some(trigger),
            ..Default::default()
        };
        self.last_id += 1;
        self.pod
            .add_fault(Fault::parse(fault, self.last_id).unwrap())
            .unwrap();
    }

    fn apply_to_launcher(&mut self, input: Input) {
        let pod = &mut self.pod;
        match input {
            Input::Register(mut apps) => {
                apps.sort_unstable();
                apps.dedup_by_key(|(key, _)| *key);
                let apps = apps.into_iter().map(|(key, name)| App {
                    launch_key: Uuid::from_u128(key),
                    display_name: name.to_owned(),
                    exe_file: "game.exe".to_owned(),
                    working_directory: String::new(),
                    arguments: String::new(),
                    auto_restart: true,
                });
                pod.launcher.apps.replace(&mut pod.context, apps.collect());
            }
            Input::Launch(key) => {
                if let Ok(LaunchKind::Real(id, app)) = pod
                    .launcher
                    .apps
                    .launch(&mut pod.context, Uuid::from_u128(key))
                {
                    pod.context.effect(Effect::Launch(id, app));
                }
            }
            Input::Kill(key) => pod
                .launcher
                .apps
                .kill(&mut pod.context, |each, _| each.as_u128() == key),
            Input::Exit if !self.processes.is_empty() => {
                pod.launcher
                    .apps
                    .exited(&mut pod.context, self.processes.remove(0), Some(0));
            }
            Input::Install(percent) => {
                let job = *self.install.get_or_insert_with(|| {
                    self.last_id += 1;
                    let job = Uuid::from_u128(self.last_id.into());
                    pod.launcher
                        .installs
                        .begin(&mut pod.context, job)
                        .map(|()| job)
                        .unwrap()
                });
                let failure = match pod.launcher.installs.advance(
                    &mut pod.context,
                    job,
                    &Phase::Extracting,
                    percent,
                ) {
                    Some(InstallFault::Fail) => Some("a fault"),
                    None if percent == 95 => None,
                    _ => return,
                };
                self.observed.failed_install = failure.is_some();
                pod.launcher.installs.finish(&mut pod.context, job, failure);
                self.install = None;
            }
            Input::Call => {
                self.observed.call_error =
                    pod.context.with_faults(|it| it.call_failure(Method::Ping));
            }
            _ => {}
        }
    }

    fn restore(&mut self) {
        self.pod.power_off();
        self.settle();
        self.pod.restore();
        self.pod.mark_restored();
        self.settle();
        let status = self.pod.status(self.real);
        let launcher = status.launcher.unwrap();
        assert!(status.faults.is_empty() && status.egg.is_none() && !status.hung);
        assert!(launcher.installs.is_empty() && launcher.running_apps.is_empty());
        assert_eq!(self.pod.context.settings, Settings::default());
        self.pod.power_on();
    }

    fn settle(&mut self) {
        let mut sends = Vec::new();
        loop {
            while let Some(effect) = self.pod.context.next_effect() {
                self.perform(effect, &mut sends);
            }
            if !self.pod.game.must_scan_peers(&self.pod.context) {
                break;
            }
            let is_present = |address| self.present.contains(&address);
            self.pod
                .with_game(|game, cx| game.scan_peers(cx, is_present));
        }
        for outgoing in sends {
            self.observed.messages.push(outgoing.message);
            if self.connections.contains(&outgoing.connection) && self.outbox.is_none() {
                self.pod.context.confirm_sent(&outgoing, b"frame");
                self.wire.push(outgoing.message);
            } else {
                let event = self.pod.context.retract_sent(&outgoing, b"frame");
                if let Some(outbox) = &mut self.outbox {
                    outbox.push((outgoing, event));
                }
            }
        }
        for event in self.pod.context.take_events().0 {
            self.watcher.see(event);
        }
        super::check_state(self);
        super::check_fired(self);
    }

    fn perform(&mut self, effect: Effect, sends: &mut Vec<Outgoing>) {
        let pod = &mut self.pod;
        match effect {
            Effect::Open(port) if self.occupied.contains(&port) => {
                // Only a command is refused, and the checks cover what follows from that.
                let _ = pod.port_failed(port, "taken");
            }
            Effect::Open(port) => {
                assert!(self.open.insert(port), "{port:?} was opened twice");
                pod.port_opened(port);
            }
            Effect::Close(port) => drop(self.open.remove(&port)),
            Effect::Send(outgoing) => sends.push(outgoing),
            Effect::Disconnect(id) => self.connections.retain(|each| *each != id),
            Effect::Broadcast(_) => {
                assert!(self.open.contains(&Port::Datagrams));
                self.observed.beacons += 1;
            }
            Effect::Launch(id, _) => {
                assert!(pod.launcher.apps.started(&mut pod.context, id, id as u32));
                self.processes.push(id);
            }
            Effect::Kill(id) => self.processes.retain(|each| *each != id),
            Effect::CancelJobs => {
                if let Some(job) = self.install.take() {
                    self.watcher.stalls.clear();
                    pod.launcher
                        .installs
                        .finish(&mut pod.context, job, Some("power off"));
                }
            }
            Effect::RetryPorts => {}
        }
    }
}
