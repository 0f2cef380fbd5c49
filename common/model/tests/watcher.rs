//! A watcher that works out a pod's state from its events alone.

use std::collections::HashSet;

use crate::api::v1::fault_event::Change;
use crate::api::v1::{self, Direction, Power, event::Detail, fault::Effect};
use crate::model::{AppList, Event, RebuiltStatus};
use crate::wire::mission::MissionState::{self, *};

pub struct Watcher {
    pub power: Power,
    pub state: Option<MissionState>,
    /// The keys and names on each `AppList`.
    pub apps: [HashSet<String>; 2],
    /// The hangs and the stalls of installs that have fired, and that nothing has ended.
    pub hangs: HashSet<u32>,
    pub stalls: HashSet<u32>,
    pub frames_sent: usize,
    pub rebuilt: Option<RebuiltStatus>,
    /// Since the last check.
    pub fired: Vec<v1::Fault>,
    pub details: Vec<Detail>,
}

impl Watcher {
    pub fn new() -> Self {
        Self {
            power: Power::Off,
            state: None,
            apps: Default::default(),
            hangs: HashSet::new(),
            stalls: HashSet::new(),
            frames_sent: 0,
            rebuilt: None,
            fired: Vec::new(),
            details: Vec::new(),
        }
    }

    pub fn apps(&self, list: AppList) -> &HashSet<String> {
        &self.apps[list as usize]
    }

    pub fn see(&mut self, event: Event) {
        let time = std::time::SystemTime::UNIX_EPOCH;
        RebuiltStatus::apply(&mut self.rebuilt, &event.detail, time, event.clock_elapsed);
        for change in event.app_changes {
            let names = &mut self.apps[change.list as usize];
            let has_changed = if change.listed {
                names.insert(change.name)
            } else {
                names.remove(&change.name)
            };
            assert!(has_changed);
        }
        match &event.detail {
            Detail::Power(event) => {
                assert_ne!(self.power, event.power());
                self.power = event.power();
            }
            Detail::Game(event) => {
                assert_eq!(self.state.is_some(), !event.running);
                self.state = None;
                self.hangs.clear();
            }
            Detail::State(event) => self.see_state(event),
            Detail::Frame(frame) if frame.direction() == Direction::FromPod => {
                self.frames_sent += 1
            }
            Detail::Frame(frame) if frame.note != "ignored by a fault" => {
                use v1::MungaMessage::{Abort, Stop};
                if matches!(frame.message(), Stop | Abort) {
                    self.hangs.clear();
                }
            }
            Detail::Install(_) => assert!(self.stalls.is_empty(), "a stalled install moved"),
            Detail::Fault(event) => self.see_fault(event.change(), event.fault.as_ref().unwrap()),
            _ => {}
        }
        self.details.push(event.detail);
    }

    fn see_state(&mut self, event: &v1::StateEvent) {
        assert!(self.hangs.is_empty(), "a hung game moved");
        let from = event.previous().known();
        let to = event.state().known().unwrap();
        assert_eq!(from, self.state);
        let is_allowed = match to {
            WaitingForEgg | EndingMission | AbortingMission => from != Some(to),
            LoadingMission => from == Some(WaitingForEgg),
            WaitingForLaunch => from == Some(LoadingMission),
            LaunchingMission => from == Some(WaitingForLaunch),
            RunningMission => matches!(from, Some(LaunchingMission | ResumingMission)),
            SuspendingMission => from == Some(RunningMission),
            ResumingMission => from == Some(SuspendingMission),
        };
        assert!(is_allowed, "{from:?} to {to:?}");
        self.state = Some(to);
    }

    fn see_fault(&mut self, change: Change, fault: &v1::Fault) {
        if change == Change::Fired {
            match fault.effect {
                Some(Effect::Hang(_)) => drop(self.hangs.insert(fault.id)),
                Some(Effect::StallInstall(_)) => drop(self.stalls.insert(fault.id)),
                _ => {}
            }
            self.fired.push(fault.clone());
        } else {
            self.hangs.remove(&fault.id);
            self.stalls.remove(&fault.id);
        }
    }
}
