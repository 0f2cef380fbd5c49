//! The commands that the API gives to a pod. Each command returns once its effects hold.

use std::sync::Arc;
use std::time::Duration;

use super::jobs::{wait_for_jobs, with_store};
use super::site::stored;
use super::{Instance, Update, peers, run_to_completion};
use crate::api::Reason;
use crate::model::launcher::Apps;
use crate::model::{Outcome, Refusal};
use crate::wire::app::{App, SessionKey};

/// One advance of the clock fires at most this many timers in a run, which bounds its work.
const MAX_TIMERS: usize = 1000;

/// Who gives a command.
#[derive(Clone, Copy, Debug)]
pub enum Caller {
    /// A client of the API, with the id of its lease if it has one.
    Client(Option<u32>),
    /// The server itself, which leases do not restrict.
    Server,
}

#[derive(Clone, Copy, Debug)]
pub enum Advance {
    By(Duration),
    UntilIdle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wipe {
    pub key: bool,
    pub apps: bool,
    pub games: bool,
}

impl Wipe {
    pub const ALL: Self = Self {
        key: true,
        apps: true,
        games: true,
    };
    /// Reprovision and ClearStore wipe the key and the apps, and keep the games.
    pub const STORE: Self = Self {
        games: false,
        ..Self::ALL
    };

    fn covers(self, other: Self) -> bool {
        self.key >= other.key && self.apps >= other.apps && self.games >= other.games
    }
}

/// Applies `change` unless the pod's lease forbids the caller, and waits until the jobs that it
/// cancels are over.
pub async fn run(
    instance: &Arc<Instance>,
    caller: Caller,
    change: impl FnOnce(&mut Update) -> Outcome,
) -> Outcome {
    let (changed, jobs) = instance.update(|it| {
        check_access(it, caller)?;
        let changed = change(it);
        it.apply_effects()?;
        it.catch_up();
        let changed = changed?;
        Ok::<_, Refusal>((changed, it.state.jobs.finishing()))
    })?;
    jobs.await;
    Ok(changed)
}

/// Enters the pod in the journal, and powers it on if its spec says so.
pub fn add(instance: &Arc<Instance>) -> Result<(), Refusal> {
    instance.update(|it| {
        peers::register(instance);
        it.pod.announce();
        sync_adapter_warning(it);
        power_as_specified(it)
    })
}

/// Copies the adapter's current warning to the pod, or clears it if the adapter is running.
pub fn sync_adapter_warning(update: &mut Update) {
    if let Some(adapter) = update.instance.shared.adapter() {
        let warning = adapter.down_reason.borrow().clone();
        update.pod.set_adapter_warning(warning);
    }
}

pub async fn remove(instance: &Arc<Instance>, caller: Caller) -> Outcome {
    let remove = |it: &mut Update| {
        // A pod that was never announced gets no event for its removal either.
        it.state.removed = it.state.last_event == 0;
        it.mark_gap();
        it.pod.remove();
        it.apply_effects()?;
        it.publish();
        it.state.removed = true;
        instance.shared.identities.remove(it.pod);
        peers::unregister(instance);
        Ok(true)
    };
    run(instance, caller, remove).await
}

pub async fn advance(instance: &Arc<Instance>, caller: Caller, amount: Advance) -> Outcome {
    let advance = |it: &mut Update| {
        let from = it.pod.context.now();
        let finished = match amount {
            Advance::By(duration) => it.run_timers(from + duration, MAX_TIMERS),
            Advance::UntilIdle => run_until_idle(it),
        };
        let changed = it.pod.clock.finish_advance(&mut it.pod.context, from);
        if !finished {
            return Err(Refusal::limit(format!(
                "{MAX_TIMERS} timers fired and more are due; is the game in a loop of crashes?"
            )));
        }
        Ok(changed)
    };
    run(instance, caller, advance).await
}

/// Wipes what `what` names, and puts the pod back in its starting state. Returns a warning that
/// names the pod, if the wipe left something in the games root.
pub async fn restore(
    instance: &Arc<Instance>,
    caller: Caller,
    what: Wipe,
) -> Result<Option<String>, Refusal> {
    instance.update(|it| {
        check_access(it, caller)?;
        it.state.restoring += 1;
        Ok::<_, Refusal>(())
    })?;
    let instance = instance.clone();
    // A caller that goes away must not leave the pod half restored.
    let restoring = run_to_completion(async move {
        let restored = wipe_and_restore(&instance, what).await;
        instance.update(|it| {
            it.state.restoring -= 1;
            let is_repaired = |failed: &mut Wipe| restored.is_ok() && what.covers(*failed);
            if it.state.failed_restore.take_if(is_repaired).is_some() {
                it.pod.lease.set_unrestored(&mut it.pod.context, None);
            }
        });
        instance.shared.freed.notify_waiters();
        restored
    });
    restoring.await
}

async fn wipe_and_restore(instance: &Arc<Instance>, what: Wipe) -> Result<Option<String>, Refusal> {
    let caller = Caller::Server;
    run(instance, caller, |it| Ok(it.pod.power_off())).await?;
    let wiped = if what != Wipe::default() && instance.spec.managed {
        wipe(instance, caller, what, instance.spec.key.clone()).await
    } else {
        Ok(WipeOutcome::default())
    };
    let warning = wiped.map(|wiped| wiped.warning);
    let restored = run(instance, caller, |it| {
        it.mark_gap();
        it.state.throttle = Default::default();
        *instance.last_answer.lock() = None;
        it.pod.restore();
        power_as_specified(it)?;
        it.pod.mark_restored();
        start_history(it);
        // The pod's log starts at the restore, so the wipe's warning is logged after that point.
        if let Ok(Some(text)) = &warning {
            it.pod.context.warn(text.clone());
        }
        Ok(true)
    });
    let restored = restored.await;
    let warning = warning?;
    restored?;
    Ok(warning.map(|text| format!("pod {}: {text}", instance.number())))
}

/// Provisions the pod. If apps are given, they replace the registered ones.
pub async fn provision(
    instance: &Arc<Instance>,
    caller: Caller,
    key: SessionKey,
    apps: Option<Vec<App>>,
) -> Outcome {
    let fits = Apps::check_fit(&instance.shared.config, apps.as_deref().unwrap_or_default());
    fits.map_err(Refusal::limit)?;
    let changed = with_store(instance, move |instance, store| {
        check_site_access(instance, caller)?;
        let saved = apps.map(|apps| stored::save_apps(instance, store, apps));
        let new_apps = saved.transpose().map_err(Refusal::storage)? == Some(true);
        let new_key = instance.read(|pod, _| pod.provisioning.session_key() != Some(&key));
        if new_key {
            stored::save_key(instance, store, key, None, None).map_err(Refusal::storage)?;
        }
        Ok(new_apps || new_key)
    });
    let changed = changed.await;
    wait_for_jobs(instance).await;
    changed
}

/// Drops the key and the apps.
pub async fn reprovision(instance: &Arc<Instance>, caller: Caller) -> Outcome {
    let wiped = wipe(instance, caller, Wipe::STORE, None).await?;
    Ok(wiped.changed)
}

#[derive(Default)]
struct WipeOutcome {
    /// Whether a key or apps were dropped.
    changed: bool,
    /// Tells what was left in the games root.
    warning: Option<String>,
}

async fn wipe(
    instance: &Arc<Instance>,
    caller: Caller,
    what: Wipe,
    next_key: Option<SessionKey>,
) -> Result<WipeOutcome, Refusal> {
    let wiped = with_store(instance, move |instance, store| {
        check_site_access(instance, caller)?;
        let changed = stored::wipe(instance, store, what, next_key, None);
        let mut warning = None;
        if what.games {
            warning = instance.games.wipe().map_err(Refusal::storage)?;
        }
        let changed = changed.map_err(Refusal::storage)?;
        Ok(WipeOutcome { changed, warning })
    });
    let wiped = wiped.await;
    wait_for_jobs(instance).await;
    wiped
}

fn check_access(update: &Update, caller: Caller) -> Result<(), Refusal> {
    match caller {
        _ if update.state.removed => Err(Refusal::new(Reason::PodNotFound, "it was removed")),
        Caller::Client(lease) => update.pod.lease.admit(lease),
        Caller::Server => Ok(()),
    }
}

fn check_site_access(instance: &Arc<Instance>, caller: Caller) -> Result<(), Refusal> {
    instance.update(|it| check_access(it, caller))?;
    let message = "it has no site management, because of -nomanage";
    if instance.spec.managed {
        Ok(())
    } else {
        Err(Refusal::new(Reason::NotManaged, message))
    }
}

/// Returns false if the timers do not come to an end.
fn run_until_idle(update: &mut Update) -> bool {
    for _ in 0..MAX_TIMERS {
        let Some(due) = update.pod.busy_until() else {
            return true;
        };
        if !update.run_timers(due, MAX_TIMERS) {
            break;
        }
    }
    false
}

fn power_as_specified(update: &mut Update) -> Result<(), Refusal> {
    update.apply_effects()?;
    if update.instance.spec.powered {
        update.pod.power_on();
    }
    let started = update.apply_effects();
    start_history(update);
    started
}

fn start_history(update: &mut Update) {
    update.publish();
    update.state.history_start = update.state.last_event;
}
