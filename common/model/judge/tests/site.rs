//! The servers of a simulated day, each with its clock, its judge and its real model pods.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use super::plan::{Mistake, Plan, Random};
use crate::api::v1::{self, MissionState, event::Detail};
use crate::model::judge::{Judge, Moment};
use crate::model::*;
use crate::wire::dialect::Dialect;
use crate::wire::mission::Role;

/// Each clock is off by up to this rate, so that two stay within the drift that a lab allows.
const MAX_DRIFT: f64 = 95e-6;

static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    Arc::new(Config {
        adapted_links: Vec::new(),
        adapter_owns_provisioning: false,
        egg_format: Dialect::builtin().egg,
        limits: Limits::default(),
        allow_exec: false,
        seed: 1,
    })
});

pub struct Server {
    pub name: String,
    pub judge: Judge,
    /// The breaches that the judge has announced.
    pub announced: Vec<v1::BreachEvent>,
    position: u64,
    first_uptime: Duration,
    rate: f64,
}

impl Server {
    pub fn uptime(&self, now: Duration) -> Duration {
        self.first_uptime + now.mul_f64(self.rate)
    }
}

/// A pod, and what outlives its removal.
pub struct Place {
    pub pod: Pod,
    pub server: usize,
    pub spec: Arc<PodSpec>,
    pub is_removed: bool,
    pub is_listening: bool,
    /// The time up to which the pod's timers have fired.
    pub updated: Duration,
    /// How often the pod has reached RunningMission since it was added or restored.
    pub flights: u32,
}

pub struct Site {
    pub now: Duration,
    pub servers: Vec<Server>,
    pub places: Vec<Place>,
    /// The last line of each egg that a pod has taken, which names the console's load.
    pub loads: BTreeSet<Vec<u8>>,
    /// Each event, with its time and the index of its pod.
    log: Vec<(Duration, usize, Detail)>,
}

pub fn address(pod: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, pod as u8 + 1)
}

pub fn new_pod(spec: &Arc<PodSpec>) -> Pod {
    let identity = Identity {
        request_id: "ABCD".to_owned(),
        passphrase: "ABCDEFGH".to_owned(),
        passphrase_key: Default::default(),
    };
    let stored = InitialState::empty(Credentials::Waiting(Arc::new(identity)));
    Pod::new(CONFIG.clone(), spec.clone(), stored, Instant::now())
}

fn settings(plan: &Plan, pod: usize, random: &mut Random) -> Settings {
    let mut settings = Settings {
        watchdog: plan.has_watchdog,
        ..Settings::default()
    };
    if plan.is_camera(pod) {
        settings.role = Role::LiveCamera;
    }
    let timings = &mut settings.timings;
    timings.loading = random.millis(0..25);
    timings.launching = random.millis(0..8);
    timings.ending = random.millis(0..8);
    timings.aborting = random.millis(0..8);
    timings.game_restart = random.millis(1..15);
    timings.reboot = random.millis(5..40);
    // A Run is early only if some pod is late.
    if plan
        .planted
        .is_some_and(|it| it.mistake == Mistake::EarlyRun && it.victim == pod)
    {
        timings.loading = Duration::from_millis(90);
    }
    settings
}

impl Site {
    /// The pods are off, and have not been announced.
    pub fn new(plan: &Plan, random: &mut Random) -> Self {
        let drift = if plan.has_drift { MAX_DRIFT } else { 0.0 };
        let servers = Vec::from_iter((1..=plan.servers).map(|number| Server {
            name: format!("bay{number}"),
            judge: Judge::new(plan.capacity),
            announced: Vec::new(),
            position: 0,
            first_uptime: random.millis(1_000..100_000),
            rate: 1.0 + drift * random.signed(),
        }));
        let places = Vec::from_iter((0..plan.pod_count()).map(|index| {
            let spec = Arc::new(PodSpec {
                number: index as u32 + 1,
                address: address(index),
                ports: PortNumbers::STANDARD,
                managed: false,
                powered: true,
                speed: 1.0,
                key: None,
                settings: settings(plan, index, random),
            });
            Place {
                pod: new_pod(&spec),
                server: random.below(plan.servers),
                spec,
                is_removed: false,
                is_listening: false,
                updated: Duration::ZERO,
                flights: 0,
            }
        }));
        Self {
            now: Duration::ZERO,
            servers,
            places,
            loads: BTreeSet::new(),
            log: Vec::new(),
        }
    }

    /// Gives the pod's new events to its server's judge, as the journal does.
    pub fn publish_events(&mut self, index: usize) {
        for event in self.places[index].pod.context.take_events().0 {
            let mut detail = event.detail;
            if let Detail::Egg(egg) = &mut detail {
                self.identify_pilots(index, &mut egg.pilots);
            }
            self.count(index, &detail);
            let place = &self.places[index];
            let server = &mut self.servers[place.server];
            server.position += 1;
            let at = Moment {
                position: server.position,
                uptime: server.uptime(self.now),
            };
            let time = SystemTime::UNIX_EPOCH + at.uptime;
            let breaches = server.judge.observe(place.spec.number, at, time, &detail);
            server.announced.extend(breaches);
            self.log.push((self.now, index, detail));
        }
    }

    pub fn note_query(&mut self, index: usize, from: ConnectionId) {
        let place = &self.places[index];
        if place.pod.context.confirms_last_answer(from) {
            let server = &mut self.servers[place.server];
            let uptime = server.uptime(self.now);
            server.judge.asked_again(place.spec.number, uptime);
            self.note(index, "the console asks again".to_owned());
        }
    }

    /// Adds a line to the story.
    pub fn note(&mut self, index: usize, text: String) {
        let warning = false;
        let notice = Detail::Notice(v1::NoticeEvent {
            text,
            warning,
            ..Default::default()
        });
        self.log.push((self.now, index, notice));
    }

    /// Keeps the true counts, with which the judge's are compared.
    fn count(&mut self, index: usize, detail: &Detail) {
        let place = &mut self.places[index];
        match detail {
            Detail::State(it) if it.state() == MissionState::RunningMission => place.flights += 1,
            Detail::Fleet(it) if it.change() != v1::fleet_event::Change::Removed => {
                place.flights = 0;
            }
            Detail::Egg(it) if it.summary.is_some() => {
                let egg = place.pod.game.eggs.last().unwrap();
                let last_line = egg.bytes.rsplit(|byte| *byte == 0).nth(1).unwrap();
                self.loads.insert(last_line.to_vec());
            }
            _ => {}
        }
    }

    fn identify_pilots(&self, index: usize, pilots: &mut [v1::EggPilot]) {
        for pilot in pilots {
            let (address, _) = pilot_address(&pilot.address).unwrap();
            let mut present = self.places.iter().filter(|it| !it.is_removed);
            let Some(owner) = present.find(|it| it.spec.address == address) else {
                continue;
            };
            if owner.server == self.places[index].server {
                pilot.pod = owner.spec.number;
            } else {
                pilot.other_server = self.servers[owner.server].name.clone();
            }
        }
    }

    /// Tells the day, one event a line.
    pub fn story(&self) -> String {
        let lines = self.log.iter().map(|(time, index, detail)| {
            let server = &self.servers[self.places[*index].server].name;
            let millis = time.as_secs_f64() * 1e3;
            let words = describe::event(detail);
            format!("{millis:9.3}ms {server}/{} {words}\n", index + 1)
        });
        lines.collect()
    }
}
