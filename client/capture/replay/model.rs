//! The server's own model of a pod, driven with no socket and no clock.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use parking_lot::Mutex;

use crate::api::v1::Link;
use crate::model::{
    Config, ConnectionId, Credentials, Effect, InitialState, Limits, Pod, PodSpec, PortNumbers,
    Settings,
};
use crate::wire::app::SessionKey;
use crate::wire::dialect::Dialect;
use crate::wire::mission::MissionState::{self, *};
use crate::wire::munga::{Codec, EggChunk, Message, Stamp};

/// Creates model pods in any mission state.
pub struct Model {
    codec: Arc<Codec>,
    config: Arc<Config>,
    spec: Arc<PodSpec>,
    /// One pod is kept for each state, since most frames are queries, after which a pod can be used
    /// again.
    cached_pods: Mutex<[Option<ModelPod>; MissionState::ALL.len()]>,
}

/// A pod that is on, with one console connected.
pub struct ModelPod {
    pod: Box<Pod>,
    connection: ConnectionId,
    codec: Arc<Codec>,
    frames_sent: u32,
}

/// The model pod's reaction to one frame.
pub struct Reaction {
    pub state: MissionState,
    pub sent: Vec<Vec<u8>>,
}

impl Model {
    pub fn new(dialect: &Dialect, egg_limit: usize) -> Self {
        let config = Config {
            adapted_links: Vec::new(),
            adapter_owns_provisioning: false,
            egg_format: dialect.egg.clone(),
            limits: Limits {
                egg: ByteSize::b(egg_limit as u64),
                ..Limits::default()
            },
            allow_exec: false,
            seed: 0,
        };
        let spec = PodSpec {
            number: 1,
            address: Ipv4Addr::LOCALHOST,
            ports: PortNumbers::STANDARD,
            managed: false,
            powered: true,
            speed: 1.0,
            key: None,
            // A mission ends in the same states with or without the watchdog, and without it the
            // connection stays open.
            settings: Settings {
                watchdog: false,
                ..Settings::default()
            },
        };
        Self {
            codec: Arc::new(dialect.munga.clone()),
            config: Arc::new(config),
            spec: Arc::new(spec),
            cached_pods: Mutex::default(),
        }
    }

    pub fn pod_in(&self, state: MissionState) -> ModelPod {
        let egg = Message::EggFile(EggChunk {
            index: 0,
            egg_length: 0,
            data: &[],
        });
        let (before, command) = match state {
            WaitingForEgg => return self.idle_pod(),
            LoadingMission => (WaitingForEgg, Some(egg)),
            WaitingForLaunch => (LoadingMission, None),
            LaunchingMission => (WaitingForLaunch, Some(Message::Run)),
            RunningMission => (LaunchingMission, None),
            SuspendingMission => (RunningMission, Some(Message::Suspend)),
            ResumingMission => (SuspendingMission, Some(Message::Resume)),
            EndingMission => (RunningMission, Some(Message::Stop { exit_code: 0 })),
            AbortingMission => (RunningMission, Some(Message::Abort)),
        };
        let mut pod = self.pod_in(before);
        if let Some(command) = command {
            let mut frame = Vec::new();
            self.codec.encode(&command, Stamp::default(), &mut frame);
            pod.receive(&frame);
        } else {
            pod.wait();
        }
        pod
    }

    /// Returns what a pod in `state` does with a frame that does not depend on earlier frames.
    pub fn react(&self, state: MissionState, frame: &[u8]) -> Reaction {
        let cached = &mut self.cached_pods.lock()[state as usize];
        let mut pod = cached.take().unwrap_or_else(|| self.pod_in(state));
        let reaction = pod.receive(frame);
        *cached = (reaction.state == state).then_some(pod);
        reaction
    }

    /// The states through which a pod in `state` goes if it is left alone, that one included.
    pub fn states_by_waiting(&self, state: MissionState) -> Vec<MissionState> {
        let mut pod = self.pod_in(state);
        let mut states = vec![state];
        while pod.wait() {
            states.push(pod.state());
        }
        states
    }

    fn idle_pod(&self) -> ModelPod {
        let stored = InitialState::empty(Credentials::Key(SessionKey([0; 32])));
        let pod = Pod::new(
            self.config.clone(),
            self.spec.clone(),
            stored,
            Instant::now(),
        );
        let mut model = ModelPod {
            pod: Box::new(pod),
            connection: 0,
            codec: self.codec.clone(),
            frames_sent: 0,
        };
        model.pod.power_on();
        model.apply_effects();
        let pod = &mut *model.pod;
        let peer = (Ipv4Addr::LOCALHOST, 0).into();
        let connection = pod
            .connections
            .accept(&mut pod.context, Link::Munga, peer, None);
        model.connection = connection.expect("a new pod takes its first connection");
        model
    }
}

impl ModelPod {
    pub fn receive(&mut self, frame: &[u8]) -> Reaction {
        if let Ok(message) = self.codec.decode(frame) {
            self.pod.receive(self.connection, message, frame);
        }
        let sent = self.apply_effects();
        let state = self.state();
        Reaction { state, sent }
    }

    fn state(&self) -> MissionState {
        let state = self.pod.game.state();
        state.expect("with no watchdog and no fault, the game never exits")
    }

    /// Lets the next timer fire, if there is one.
    fn wait(&mut self) -> bool {
        let fired = self
            .pod
            .busy_until()
            .is_some_and(|due| self.pod.fire_next_timer(due));
        self.apply_effects();
        fired
    }

    /// Carries out the pod's queued effects, and returns the frames that it sends.
    fn apply_effects(&mut self) -> Vec<Vec<u8>> {
        let mut sent = Vec::new();
        while let Some(effect) = self.pod.context.next_effect() {
            match effect {
                Effect::Open(port) => self.pod.port_opened(port),
                Effect::Send(outgoing) => {
                    let stamp = outgoing.stamp(self.frames_sent);
                    let mut frame = Vec::new();
                    self.frames_sent = self.frames_sent.wrapping_add(1);
                    self.codec.encode(&outgoing.message, stamp, &mut frame);
                    sent.push(frame);
                }
                _ => {}
            }
        }
        self.pod.context.take_events();
        sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_can_be_made_in_every_state() {
        let model = Model::new(&Dialect::builtin(), 1000);
        let made = MissionState::ALL.map(|state| model.pod_in(state).state());
        assert_eq!(made, MissionState::ALL);
    }
}
