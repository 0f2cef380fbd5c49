//! What a seed decides about a day: its servers, its consoles, and what goes wrong.

use std::ops::Range;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use strum::VariantArray;

use crate::api::v1::fault::Effect;
use crate::api::v1::{self, Direction, MissionState, MungaMessage};
use crate::model::judge::Rule;

/// Each console has this many cockpits, and may have a camera too.
pub const COCKPITS: usize = 3;

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn micros(&mut self, range: Range<u64>) -> Duration {
        Duration::from_micros(self.0.random_range(range))
    }

    pub fn millis(&mut self, range: Range<u64>) -> Duration {
        self.micros(range.start * 1000..range.end * 1000)
    }

    /// Returns a number from -1 to 1.
    pub fn signed(&mut self) -> f64 {
        self.0.random_range(-1.0..1.0)
    }
}

/// A sound way to run missions.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Policy {
    /// It talks to one pod at a time, and gives a mission up at the first trouble.
    Strict,
    /// It flies without the pods that are not ready, and sometimes without one that is.
    SitsOut,
    /// It loads a pod again that has lost its egg, while the others wait.
    Retries,
    /// It has up to one query on its way to each pod.
    Parallel,
    /// It asks every pod at each tick, whether or not the last answer has come.
    Timer,
}

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Mistake {
    EarlyRun,
    RunAfterBadNews,
    StalePilot,
    DeadPilot,
    MixedGames,
    DifferentEggs,
    ListedTwice,
    UnlistedCockpit,
    StrandedPod,
}

impl Mistake {
    pub fn rule(self) -> Rule {
        match self {
            Self::EarlyRun | Self::RunAfterBadNews => Rule::LaunchBarrier,
            Self::StalePilot | Self::DeadPilot => Rule::LivePilots,
            Self::MixedGames => Rule::OneGame,
            Self::DifferentEggs | Self::ListedTwice | Self::UnlistedCockpit => Rule::OneEgg,
            Self::StrandedPod => Rule::NoneStranded,
        }
    }
}

/// The first console makes this mistake once, with the pod of this index.
#[derive(Clone, Copy, Debug)]
pub struct Planted {
    pub mistake: Mistake,
    pub round: u32,
    pub victim: usize,
}

/// Something that a tester does to a pod.
#[derive(Clone, Debug)]
pub enum Trouble {
    Fault(Box<v1::Fault>),
    /// It clears the faults, and starts a game that has crashed.
    Repair,
    Reset,
    Reboot,
    Restore,
    RestoreAll,
    Remove,
    Add,
    PowerOff,
    PowerOn,
    SetGame(v1::Game),
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub servers: usize,
    /// There is one console for each policy, with pods of its own.
    pub policies: Vec<Policy>,
    pub has_camera: bool,
    pub has_watchdog: bool,
    /// Each console tries this many missions.
    pub rounds: u32,
    pub has_trouble: bool,
    pub has_drift: bool,
    pub planted: Option<Planted>,
    /// Each judge keeps this many bytes of missions.
    pub capacity: usize,
}

impl Plan {
    /// A day with no trouble, no drift and no mistake.
    pub fn calm(seed: u64) -> Self {
        let mut random = Random::new(seed ^ 0x706c_616e);
        let mut policies = vec![Policy::VARIANTS[seed as usize % Policy::VARIANTS.len()]];
        if random.one_in(3) {
            policies.push(random.pick(Policy::VARIANTS));
        }
        Self {
            seed,
            servers: random.pick(&[1, 1, 2, 3]),
            policies,
            has_camera: random.one_in(2),
            has_watchdog: random.one_in(2),
            rounds: 4,
            has_trouble: false,
            has_drift: false,
            planted: None,
            capacity: usize::MAX,
        }
    }

    pub fn troubled(seed: u64) -> Self {
        Self {
            rounds: 6,
            has_trouble: true,
            has_drift: true,
            ..Self::calm(seed)
        }
    }

    pub fn with_mistake(seed: u64, mistake: Mistake) -> Self {
        let mut random = Random::new(seed ^ 0x6d69_7374);
        let planted = Planted {
            mistake,
            round: random.pick(&[1, 2]),
            victim: random.below(COCKPITS),
        };
        Self {
            has_drift: random.one_in(2),
            planted: Some(planted),
            ..Self::calm(seed)
        }
    }

    pub fn pods_per_console(&self) -> usize {
        COCKPITS + usize::from(self.has_camera)
    }

    pub fn pod_count(&self) -> usize {
        self.pods_per_console() * self.policies.len()
    }

    pub fn is_camera(&self, pod: usize) -> bool {
        pod % self.pods_per_console() == COCKPITS
    }
}

/// Returns a trouble, and what undoes it if it would last.
pub fn random_trouble(random: &mut Random) -> (Trouble, Option<Trouble>) {
    match random.below(16) {
        0 | 1 => (Trouble::Reset, None),
        2 => (Trouble::Reboot, None),
        3 => (Trouble::Restore, None),
        4 => (Trouble::RestoreAll, None),
        5 => (Trouble::Remove, Some(Trouble::Add)),
        6 => (
            Trouble::SetGame(v1::Game::Battletech),
            Some(Trouble::SetGame(v1::Game::RedPlanet)),
        ),
        _ => (
            Trouble::Fault(Box::new(random_fault(random))),
            Some(Trouble::Repair),
        ),
    }
}

fn random_fault(random: &mut Random) -> v1::Fault {
    use MissionState::{LaunchingMission, LoadingMission, RunningMission, WaitingForLaunch};
    use MungaMessage::{Abort, EggFile, Run, Stop};
    let states = [
        LoadingMission,
        WaitingForLaunch,
        LaunchingMission,
        RunningMission,
    ];
    let state = random.pick(&states).into();
    let message = random.pick(&[EggFile, Run, Stop, Abort]).into();
    let way = random.pick(&[Direction::ToPod, Direction::FromPod, Direction::Both]);
    let short = random.millis(1..40).try_into().ok();
    let long = random.millis(10..250).try_into().ok();
    let mut trigger = v1::Trigger {
        times: random.one_in(2).then_some(1),
        ..Default::default()
    };
    let mut direction = Direction::Unspecified;
    let effect = match random.below(13) {
        0..=2 => {
            direction = way;
            let jitter = random.millis(1..10).try_into().ok();
            Effect::Latency(v1::LatencyFault {
                delay: short,
                jitter: jitter.filter(|_| random.one_in(2)),
            })
        }
        3 | 4 => {
            direction = way;
            trigger.times = Some(1);
            Effect::Stall(v1::StallFault { duration: long })
        }
        5 => {
            direction = way;
            trigger.probability = Some(0.3);
            Effect::ResetConnection(Default::default())
        }
        6 => Effect::Refuse(Default::default()),
        7 => Effect::Hang(v1::HangFault { state }),
        8 => Effect::Crash(v1::CrashFault { state }),
        9 => {
            trigger.on = Some(v1::trigger::On::OnMessage(message));
            Effect::PowerCut(v1::PowerCutFault { duration: short })
        }
        10 => Effect::Ignore(v1::IgnoreFault { message }),
        11 => Effect::DropEggAck(Default::default()),
        _ => Effect::DelayEggAck(v1::DelayEggAckFault { delay: short }),
    };
    v1::Fault {
        effect: Some(effect),
        trigger: Some(trigger),
        direction: direction.into(),
        ..Default::default()
    }
}
