//! Carries messages between the consoles and the pods in virtual time, and stands in for the
//! runtime. Messages keep their order on one connection, and overtake those on others.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::Duration;

use super::plan::{Plan, Random, Trouble};
use super::site::{Site, new_pod};
use crate::api::v1::{Direction, Link};
use crate::model::faults::{ByteCounts, Fault};
use crate::model::{ConnectionId, Effect, Outgoing, Pod, Sent};
use crate::wire::munga::{EggChunk, Message};

/// A message takes this many microseconds on a link with no fault.
const TRAVEL: Range<u64> = 20..400;
const FRAME: &[u8] = b"frame";

/// The index of a connection, among all of the day.
pub type Socket = usize;

pub enum Request {
    Connect,
    Message(Message<'static>),
    Egg(Vec<u8>),
    Close,
}

pub enum Reply {
    Connected,
    Message(Message<'static>),
    Closed,
}

/// What the network leaves to the day.
pub enum Input {
    Reply(Socket, Reply),
    /// The console of this index has a tick of its timer.
    Tick(usize),
    Trouble,
    Undo(usize, Trouble),
}

enum Step {
    /// The request has reached the server, where faults may hold it.
    Arrive(Socket, Request),
    Read(Socket, Request),
    /// The faults have let a pod's message go.
    Write(Socket, Message<'static>, Option<Sent>),
    Input(Input),
}

#[derive(Clone, Copy)]
enum Stage {
    ToServer,
    ToPod,
    FromPod,
    ToConsole,
}

struct Connection {
    pod: usize,
    /// This is set while the pod has the connection open.
    id: Option<ConnectionId>,
    /// The time at which the last message is through each `Stage`.
    busy_until: [Duration; 4],
}

pub struct Network {
    pub site: Site,
    pub random: Random,
    connections: Vec<Connection>,
    /// The steps to come, by their time and then by the order in which they were added.
    steps: BTreeMap<(Duration, u64), Step>,
    step_count: u64,
    fault_count: u32,
}

impl Network {
    pub fn new(plan: &Plan) -> Self {
        let mut random = Random::new(plan.seed);
        let mut network = Self {
            site: Site::new(plan, &mut random),
            random,
            connections: Vec::new(),
            steps: BTreeMap::new(),
            step_count: 0,
            fault_count: 0,
        };
        for pod in 0..plan.pod_count() {
            network.start_pod(pod);
        }
        network
    }

    pub fn now(&self) -> Duration {
        self.site.now
    }

    pub fn pod_of(&self, socket: Socket) -> usize {
        self.connections[socket].pod
    }

    pub fn schedule(&mut self, delay: Duration, input: Input) {
        self.add_step(self.now() + delay, Step::Input(input));
    }

    pub fn connect(&mut self, pod: usize) -> Socket {
        let socket = self.connections.len();
        self.connections.push(Connection {
            pod,
            id: None,
            busy_until: Default::default(),
        });
        self.send(socket, Request::Connect);
        socket
    }

    pub fn send(&mut self, socket: Socket, request: Request) {
        let delay = self.random.micros(TRAVEL);
        self.pass(
            socket,
            Stage::ToServer,
            delay,
            Step::Arrive(socket, request),
        );
    }

    /// Runs the servers up to the next input.
    pub fn next_input(&mut self) -> Option<Input> {
        loop {
            let ((time, _), step) = self.steps.pop_first()?;
            self.site.now = time;
            match step {
                Step::Input(input) => return Some(input),
                Step::Arrive(socket, Request::Connect) => self.accept(socket),
                Step::Arrive(socket, request) => self.arrive(socket, request),
                Step::Read(socket, request) => self.read(socket, request),
                Step::Write(socket, message, sent) => self.write_late(socket, message, sent),
            }
        }
    }

    /// Fires the pod's timers that are due.
    pub fn catch_up(&mut self, index: usize) {
        let place = &mut self.site.places[index];
        let elapsed = self.site.now - std::mem::replace(&mut place.updated, self.site.now);
        let until = place.pod.context.now() + elapsed;
        while self.site.places[index].pod.fire_next_timer(until) {
            self.settle(index);
        }
    }

    pub fn cause(&mut self, index: usize, trouble: Trouble) {
        if self.site.places[index].is_removed != matches!(trouble, Trouble::Add) {
            return;
        }
        match trouble {
            Trouble::Fault(fault) => {
                self.fault_count += 1;
                let fault = Fault::parse(*fault, self.fault_count).unwrap();
                self.update(index, |pod| pod.add_fault(fault).unwrap());
            }
            // A pod that is off refuses these commands, and nothing changes.
            Trouble::Repair => {
                self.update(index, |pod| pod.remove_faults(|_| true));
                _ = self.update(index, Pod::start_game);
            }
            Trouble::Reset => _ = self.update(index, Pod::reset_game),
            Trouble::Reboot => _ = self.update(index, Pod::reboot),
            Trouble::PowerOff => _ = self.update(index, Pod::power_off),
            Trouble::PowerOn => _ = self.update(index, Pod::power_on),
            Trouble::Restore => {
                self.update(index, Pod::power_off);
                self.update(index, Pod::restore);
                self.update(index, Pod::power_on);
                self.update(index, Pod::mark_restored);
            }
            Trouble::RestoreAll => {
                for pod in 0..self.site.places.len() {
                    self.cause(pod, Trouble::Restore);
                }
            }
            Trouble::Remove => {
                self.update(index, Pod::remove);
                self.site.places[index].is_removed = true;
            }
            Trouble::Add => {
                let place = &mut self.site.places[index];
                place.pod = new_pod(&place.spec);
                place.is_removed = false;
                self.start_pod(index);
            }
            Trouble::SetGame(game) => self.update(index, |pod| {
                let mut settings = pod.context.settings().clone();
                settings.game = game.known().unwrap();
                pod.update_settings(settings).unwrap();
            }),
        }
    }

    fn start_pod(&mut self, index: usize) {
        self.update(index, Pod::announce);
        self.update(index, Pod::power_on);
    }

    fn add_step(&mut self, time: Duration, step: Step) {
        self.step_count += 1;
        self.steps.insert((time, self.step_count), step);
    }

    /// Takes a step after a delay, and after the connection's earlier steps of that stage.
    fn pass(&mut self, socket: Socket, stage: Stage, delay: Duration, step: Step) {
        let busy_until = &mut self.connections[socket].busy_until[stage as usize];
        let time = (self.site.now + delay).max(*busy_until);
        *busy_until = time;
        self.add_step(time, step);
    }

    fn reply(&mut self, socket: Socket, reply: Reply) {
        let delay = self.random.micros(TRAVEL);
        let step = Step::Input(Input::Reply(socket, reply));
        self.pass(socket, Stage::ToConsole, delay, step);
    }

    fn accept(&mut self, socket: Socket) {
        let index = self.pod_of(socket);
        self.catch_up(index);
        if self.site.places[index].is_listening {
            self.connections[socket].id = self.update(index, |pod| {
                let peer = (Ipv4Addr::LOCALHOST, 1).into();
                pod.connections
                    .accept(&mut pod.context, Link::Munga, peer, None)
            });
        }
        match self.connections[socket].id {
            Some(_) => self.reply(socket, Reply::Connected),
            None => self.reply(socket, Reply::Closed),
        }
    }

    fn arrive(&mut self, socket: Socket, request: Request) {
        let index = self.pod_of(socket);
        self.catch_up(index);
        if self.connections[socket].id.is_none() {
            return;
        }
        if let Some(delay) = self.meet_faults(socket, Direction::ToPod) {
            self.pass(socket, Stage::ToPod, delay, Step::Read(socket, request));
        }
        self.settle(index);
    }

    fn read(&mut self, socket: Socket, request: Request) {
        let index = self.pod_of(socket);
        self.catch_up(index);
        let Some(id) = self.connections[socket].id else {
            return;
        };
        if matches!(request, Request::Message(Message::StateQuery)) {
            self.site.note_query(index, id);
        }
        let pod = &mut self.site.places[index].pod;
        match request {
            Request::Message(message) => pod.receive(id, message, FRAME),
            Request::Egg(bytes) => {
                let chunk = EggChunk {
                    index: 0,
                    egg_length: bytes.len() as u32,
                    data: &bytes,
                };
                pod.receive(id, Message::EggFile(chunk), FRAME);
            }
            Request::Close => self.close(socket, "closed by the console"),
            Request::Connect => unreachable!("a connect is accepted, not read"),
        }
        self.settle(index);
    }

    /// Returns how long the faults hold a message, or `None` if one resets the connection.
    fn meet_faults(&mut self, socket: Socket, direction: Direction) -> Option<Duration> {
        let path = (Link::Munga, direction);
        let context = &mut self.site.places[self.connections[socket].pod].pod.context;
        if !context.faults().apply_to(path) {
            return Some(Duration::ZERO);
        }
        let latencies = context.with_faults(|it| it.latency(path));
        let stalls = context.with_faults(|it| it.stalls(path));
        let counts = &mut ByteCounts::default();
        if context
            .with_faults(|it| it.shape(path, FRAME.len(), counts))
            .reset
        {
            self.close(socket, "reset by a fault");
            return None;
        }
        let latencies = latencies.iter().map(|(_, delay)| *delay);
        let stalls = stalls.iter().map(|(_, duration)| duration.unwrap());
        Some(latencies.chain(stalls).sum())
    }

    fn close(&mut self, socket: Socket, cause: &str) {
        let connection = &mut self.connections[socket];
        if let Some(id) = connection.id.take() {
            self.site.places[connection.pod].pod.disconnected(id, cause);
            self.reply(socket, Reply::Closed);
        }
    }

    fn update<T>(&mut self, index: usize, change: impl FnOnce(&mut Pod) -> T) -> T {
        self.catch_up(index);
        let result = change(&mut self.site.places[index].pod);
        self.settle(index);
        result
    }

    /// Carries out the pod's effects, and publishes its events.
    fn settle(&mut self, index: usize) {
        while let Some(effect) = self.site.places[index].pod.context.next_effect() {
            let place = &mut self.site.places[index];
            match effect {
                Effect::Open(port) => {
                    place.is_listening = true;
                    place.pod.port_opened(port);
                }
                Effect::Close(_) => place.is_listening = false,
                Effect::Send(outgoing) => self.write(index, outgoing),
                Effect::Disconnect(id) => {
                    if let Some(socket) = self.socket_of(index, id) {
                        self.connections[socket].id = None;
                        self.reply(socket, Reply::Closed);
                    }
                }
                _ => {}
            }
        }
        self.site.publish_events(index);
    }

    fn socket_of(&self, pod: usize, id: ConnectionId) -> Option<Socket> {
        let mut connections = self.connections.iter();
        connections.rposition(|it| it.pod == pod && it.id == Some(id))
    }

    fn write(&mut self, index: usize, outgoing: Outgoing) {
        let socket = self.socket_of(index, outgoing.connection);
        let delay = socket.and_then(|it| self.meet_faults(it, Direction::FromPod));
        let context = &mut self.site.places[index].pod.context;
        let (Some(socket), Some(delay)) = (socket, delay) else {
            context.retract_sent(&outgoing, FRAME);
            return;
        };
        let busy_until = self.connections[socket].busy_until[Stage::FromPod as usize];
        if delay.is_zero() && busy_until < self.site.now {
            context.confirm_sent(&outgoing, FRAME);
            return self.reply(socket, Reply::Message(outgoing.message));
        }
        let sent = context.retract_sent(&outgoing, FRAME);
        let step = Step::Write(socket, outgoing.message, sent);
        self.pass(socket, Stage::FromPod, delay, step);
    }

    fn write_late(&mut self, socket: Socket, message: Message<'static>, sent: Option<Sent>) {
        let index = self.pod_of(socket);
        self.catch_up(index);
        if self.connections[socket].id.is_none() {
            return;
        }
        if let Some(sent) = sent {
            self.update(index, |pod| pod.context.record_delayed_send(sent));
        }
        self.reply(socket, Reply::Message(message));
    }
}
