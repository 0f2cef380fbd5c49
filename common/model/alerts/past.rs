//! Works out from events the alerts that outlast what caused them.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use super::{add_past, new_alert, of_breach};
use crate::api::position_of;
use crate::api::v1::fault_event::Change;
use crate::api::v1::{self, MungaMessage, alert::Cause, alert::Kind, event::Detail, fault::Effect};
use crate::model::health::link_name;
use crate::model::{classify, describe};
use crate::util::format::duration;
use crate::util::text::clip;
use crate::wire::mission::MissionState;

/// A console that polls has noticed a dead pod after this many polls, and this long.
const POLLS_TO_NOTICE: u32 = 4;
const MIN_TIME_TO_NOTICE: Duration = Duration::from_millis(1500);
/// A console with no steady polls should have looked again after this long.
const TIME_TO_NOTICE_UNPOLLED: Duration = Duration::from_secs(10);
/// The eggs of one load come within this time, and count as one mistake.
const LOAD_TIME: Duration = Duration::from_secs(2);
/// A command may be on its way for this long after the answer that should have stopped it.
const REACTION_TIME: Duration = Duration::from_secs(1);
/// A console may time out and try again for this long after a fault has fired or was removed.
const FAULT_AFTERMATH: Duration = Duration::from_secs(10);
const MIN_LONG_DELAY: Duration = Duration::from_millis(250);
const MAX_DETAILS_BYTES: usize = 300;

#[derive(Clone, Default)]
pub struct PastAlerts {
    pods: HashMap<u32, PodRecord>,
    /// In a lab's trace, an event names its pod by a lab id, and an egg's pilots by their numbers.
    /// This is then the number of ids that each server has.
    ids_per_server: Option<u32>,
}

#[derive(Clone, Default)]
struct PodRecord {
    alerts: Vec<v1::Alert>,
    /// When the pod was added or last restored.
    start_time: Option<SystemTime>,
    /// The cursor of that moment, or of the last dismissal if that was later.
    clear_cursor: String,
    has_other_pilots: bool,
    state: Option<MissionState>,
    game_down_since: Option<SystemTime>,
    news: News,
    last_fault_time: Option<SystemTime>,
    /// When each fault, by its id, last let go of bytes that it may have held for long. That may lie
    /// ahead.
    delay_ends: BTreeMap<u32, SystemTime>,
    /// The stalls with no duration that have fired, and may let go of the console's bytes at any time.
    stall_ids: Vec<u32>,
}

/// Whether the console can know that the pod's last mission was cut short.
#[derive(Clone, Copy, Default)]
enum News {
    #[default]
    None,
    Untold,
    ToldAt(SystemTime),
}

fn elapsed(since: SystemTime, now: SystemTime) -> Duration {
    now.duration_since(since).unwrap_or_default()
}

/// Returns `None` unless the fault can make an egg much later than it was sent. It is zero if the
/// fault's delay is not known.
fn long_delay(effect: &Effect) -> Option<Duration> {
    match effect {
        Effect::Stall(stall) => Duration::try_from(stall.duration.unwrap_or_default()).ok(),
        Effect::Bandwidth(_) => Some(Duration::ZERO),
        Effect::Latency(latency) => {
            let parts = [latency.delay, latency.jitter].into_iter().flatten();
            let delay: Duration = parts.filter_map(|it| Duration::try_from(it).ok()).sum();
            (delay >= MIN_LONG_DELAY).then_some(delay)
        }
        _ => None,
    }
}

impl PastAlerts {
    pub fn new(ids_per_server: Option<u32>) -> Self {
        Self {
            pods: HashMap::new(),
            ids_per_server,
        }
    }

    pub fn of(&self, pod: u32) -> &[v1::Alert] {
        self.pods.get(&pod).map_or(&[], |record| &record.alerts)
    }

    pub fn pods_with_any(&self) -> impl Iterator<Item = u32> {
        let with_any = self.pods.iter().filter(|(_, it)| !it.alerts.is_empty());
        with_any.map(|(pod, _)| *pod)
    }

    /// The value of `Pod.lab_alerts_cursor`.
    pub fn lab_cursor(&self, pod: u32) -> &str {
        let record = self.pods.get(&pod).filter(|it| it.has_other_pilots);
        record.map_or("", |it| &it.clear_cursor)
    }

    /// Takes one event, and returns the alerts that it has raised, each with its pod. Breaches come
    /// through `add_breach` instead, since their events name only one pod.
    pub fn observe(
        &mut self,
        pod: u32,
        time: SystemTime,
        cursor: impl Fn() -> String,
        detail: &Detail,
    ) -> Vec<(u32, v1::Alert)> {
        let record = self.pods.entry(pod).or_default();
        let mut raised = match detail {
            Detail::Fleet(event) if event.change() == v1::fleet_event::Change::Removed => {
                self.pods.remove(&pod);
                Vec::new()
            }
            Detail::Fleet(_) => {
                record.restart(time, cursor());
                Vec::new()
            }
            Detail::Egg(egg) if egg.summary.is_some() => self.egg_arrived(pod, time, egg),
            _ => Vec::from_iter(record.observe(time, detail).map(|alert| (pod, alert))),
        };
        for (pod, alert) in &mut raised {
            alert.time = Some(time.into());
            alert.cursor = cursor();
            add_past(
                &mut self.pods.entry(*pod).or_default().alerts,
                alert.clone(),
            );
        }
        raised
    }

    /// Adds a breach that showed on a pod, unless the pod has been restored or removed since.
    pub fn add_breach(&mut self, pod: u32, breach: &v1::Breach, time: SystemTime) {
        let record = self.pods.entry(pod).or_default();
        if record.start_time.is_none_or(|start| start <= time) {
            add_past(&mut record.alerts, of_breach(breach, time));
        }
    }

    /// Drops the pod's alerts that last happened up to `cursor`.
    /// Returns false if nothing can have been dropped.
    pub fn dismiss(&mut self, pod: u32, cursor: &str) -> bool {
        let Some(record) = self.pods.get_mut(&pod) else {
            return false;
        };
        let until = position_of(cursor);
        let count = record.alerts.len();
        record.alerts.retain(|it| position_of(&it.cursor) > until);
        if until > position_of(&record.clear_cursor) {
            record.clear_cursor = cursor.to_owned();
        }
        record.alerts.len() < count || record.has_other_pilots
    }

    /// The rules let a dead pod's last answer stand, but a console has had time to notice such a pod.
    fn egg_arrived(
        &mut self,
        pod: u32,
        time: SystemTime,
        egg: &v1::EggEvent,
    ) -> Vec<(u32, v1::Alert)> {
        let record = self.pods.entry(pod).or_default();
        let mut pilots = egg.pilots.iter();
        record.has_other_pilots |= pilots.any(|it| it.pod == 0 && !it.assumed && !it.ambiguous);
        // The console may have sent this egg long ago.
        if record.may_have_held_bytes(time) {
            return Vec::new();
        }
        let first_id = self.ids_per_server.map_or(0, |count| pod - pod % count);
        let dead_pilot = |pilot: &v1::EggPilot| {
            let id = first_id.checked_add(pilot.pod)?;
            let alert = self.pods.get(&id)?.named_in_egg(time, pilot)?;
            Some((id, alert))
        };
        egg.pilots.iter().filter_map(dead_pilot).collect()
    }
}

impl PodRecord {
    fn restart(&mut self, time: SystemTime, cursor: String) {
        *self = Self {
            start_time: Some(time),
            clear_cursor: cursor,
            // A restore's own events have come before this one, and the console has yet to learn of it.
            game_down_since: self.game_down_since,
            news: self.news,
            ..Self::default()
        };
    }

    fn observe(&mut self, time: SystemTime, detail: &Detail) -> Option<v1::Alert> {
        match detail {
            Detail::Game(game) => {
                self.game_down_since = (!game.running).then_some(time);
                self.state_entered(None);
            }
            Detail::State(change) => self.state_entered(change.state().known()),
            Detail::Report(_) if matches!(self.news, News::Untold) => {
                self.news = News::ToldAt(time)
            }
            Detail::Fault(event) => return self.fault_changed(time, event),
            Detail::Notice(notice) if notice.frozen_link() != v1::Link::Unspecified => {
                let title = format!(
                    "console froze on the {} link",
                    link_name(notice.frozen_link())
                );
                return Some(new_alert(
                    Kind::Freeze,
                    Cause::Console,
                    title,
                    notice.text.clone(),
                ));
            }
            _ if classify::is_unexpected(detail) => return self.unexpected(time, detail),
            _ => {}
        }
        None
    }

    /// `state` is `None` if the game has started or exited.
    fn state_entered(&mut self, state: Option<MissionState>) {
        let is_idle = matches!(state, None | Some(MissionState::WaitingForEgg));
        if is_idle && self.state.is_some_and(MissionState::can_be_stopped) {
            self.news = News::Untold;
        }
        self.state = state;
    }

    fn fault_changed(&mut self, time: SystemTime, event: &v1::FaultEvent) -> Option<v1::Alert> {
        let fault = event.fault.as_deref()?;
        if fault.fire_count == 0 {
            return None;
        }
        self.last_fault_time = Some(time);
        self.record_delay(time, event.change(), fault);
        self.stall_ids.retain(|id| *id != fault.id);
        let title = || format!("fault fired: {}", fault.description);
        match (event.change(), fault.effect.as_ref()?) {
            (Change::Fired, Effect::Stall(stall)) if stall.duration.is_none() => {
                self.stall_ids.push(fault.id)
            }
            (Change::Fired, Effect::Crash(_) | Effect::PowerCut(_)) => {
                return Some(new_alert(
                    Kind::Outage,
                    Cause::Fault,
                    title(),
                    String::new(),
                ));
            }
            (Change::Removed, _) => self.alerts.retain(|alert| alert.title != title()),
            _ => {}
        }
        None
    }

    fn record_delay(&mut self, time: SystemTime, change: Change, fault: &v1::Fault) {
        let Some(delay) = fault.effect.as_ref().and_then(long_delay) else {
            return;
        };
        self.delay_ends
            .retain(|_, end| elapsed(*end, time) < FAULT_AFTERMATH);
        let start = match fault.effect {
            // Stalls are waited out one after another.
            Some(Effect::Stall(_)) => self.delay_ends.values().copied().fold(time, Ord::max),
            _ => time,
        };
        let end = self.delay_ends.entry(fault.id).or_insert(time);
        *end = match change {
            Change::Fired => start.checked_add(delay).unwrap_or(start).max(*end),
            // A fault that is removed lets go of its bytes at once.
            Change::Removed => time,
            _ => time.max(*end),
        };
    }

    fn unexpected(&self, time: SystemTime, detail: &Detail) -> Option<v1::Alert> {
        let what = match detail {
            Detail::Frame(frame) => match frame.message() {
                MungaMessage::Unspecified => "bytes that are no message".to_owned(),
                // A console does well to send these when in doubt.
                MungaMessage::Stop | MungaMessage::Abort => return None,
                // The rule launch-barrier judges this one.
                MungaMessage::Run if self.state == Some(MissionState::LoadingMission) => {
                    return None;
                }
                _ if !self.has_told_console(time) => return None,
                message => format!("{message:?} {}", frame.note),
            },
            Detail::Call(_) => "a launcher call that the pod does not know".to_owned(),
            Detail::Egg(_) => "an egg that the pod had to drop".to_owned(),
            // The events that a marker counts have each been here already.
            _ => return None,
        };
        let details = match detail {
            Detail::Frame(frame) if frame.message() != MungaMessage::Unspecified => String::new(),
            _ => clip(&describe::event(detail), MAX_DETAILS_BYTES).into_owned(),
        };
        let is_recent = |fired: SystemTime| elapsed(fired, time) < FAULT_AFTERMATH;
        if self.last_fault_time.is_some_and(is_recent) || self.may_have_held_bytes(time) {
            let title = format!("after a fault, the pod got {what}");
            return Some(new_alert(Kind::Unexpected, Cause::Fault, title, details));
        }
        let title = format!("console sent {what}");
        Some(new_alert(Kind::Unexpected, Cause::Console, title, details))
    }

    fn may_have_held_bytes(&self, now: SystemTime) -> bool {
        let is_recent = |end: &SystemTime| elapsed(*end, now) < FAULT_AFTERMATH;
        !self.stall_ids.is_empty() || self.delay_ends.values().any(is_recent)
    }

    fn has_told_console(&self, now: SystemTime) -> bool {
        match self.news {
            News::None => true,
            News::Untold => false,
            News::ToldAt(time) => elapsed(time, now) > REACTION_TIME,
        }
    }

    fn named_in_egg(&self, time: SystemTime, pilot: &v1::EggPilot) -> Option<v1::Alert> {
        let downtime = elapsed(self.game_down_since?, time);
        let could_have_noticed = match pilot.missed_polls {
            Some(polls) => polls >= POLLS_TO_NOTICE && downtime > MIN_TIME_TO_NOTICE,
            None => downtime > TIME_TO_NOTICE_UNPOLLED,
        };
        let is_of_this_load = |alert: &v1::Alert| {
            let raised = SystemTime::try_from(alert.time.unwrap_or_default());
            alert.kind() == Kind::DeadPilot && raised.is_ok_and(|it| elapsed(it, time) < LOAD_TIME)
        };
        if !could_have_noticed || self.alerts.iter().any(is_of_this_load) {
            return None;
        }
        let title = "console put a dead pod in the egg".to_owned();
        let details = format!(
            "the egg names pod {}, whose game had been down for {}",
            pilot.pod,
            duration(downtime)
        );
        Some(new_alert(Kind::DeadPilot, Cause::Console, title, details))
    }
}
