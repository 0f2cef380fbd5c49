//! The set of pods in a server.

mod addresses;
mod alerts;
mod condition;
mod defaults;
mod lab;
mod leases;
mod trace;
mod verify;
mod wait;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::sync::mpsc;

pub use addresses::{AddressBlock, CLAIM_PORT};
pub use condition::Condition;
pub use defaults::{PodDefaults, PodOverrides, check_pod_count};
pub use lab::follow;
pub use leases::{Lease, LeaseRequest, WantedPods};
pub use trace::TraceRequest;
pub use verify::{Expectation, Verdicts};
pub use wait::WaitError;

use crate::api::Reason;
use crate::model::alerts::Pollers;
use crate::model::{Outcome, PodSpec, Refusal};
use crate::server::journal::{Journal, secrets};
use crate::server::runtime::{Caller, Instance, Shared, commands, run_blocking, run_to_completion};
use crate::server::storage::games;
use crate::util::text::short_list;

pub struct Fleet {
    pub shared: Arc<Shared>,
    pub defaults: PodDefaults,
    pods: RwLock<BTreeMap<u32, Arc<Instance>>>,
    /// The numbers of removed pods, whose events may still be in the journal.
    removed: Mutex<BTreeSet<u32>>,
    /// Held while pods are added or removed, so that a number's files have one owner at a time.
    membership_lock: tokio::sync::Mutex<()>,
    leases: Mutex<leases::LeaseTable>,
    reported_breaches: Mutex<trace::ReportedBreaches>,
    recent_pollers: Mutex<Option<(Instant, Arc<Pollers>)>>,
}

impl Fleet {
    pub fn new(shared: Shared, defaults: PodDefaults) -> Arc<Self> {
        Arc::new(Self {
            shared: Arc::new(shared),
            defaults,
            pods: RwLock::default(),
            removed: Mutex::default(),
            membership_lock: tokio::sync::Mutex::default(),
            leases: Mutex::default(),
            reported_breaches: Mutex::default(),
            recent_pollers: Mutex::default(),
        })
    }

    pub fn journal(&self) -> &Journal {
        &self.shared.journal
    }

    /// Returns every pod, sorted by number.
    pub fn all(&self) -> Vec<Arc<Instance>> {
        self.pods.read().values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.pods.read().len()
    }

    pub fn find(&self, number: u32) -> Option<Arc<Instance>> {
        self.pods.read().get(&number).cloned()
    }

    pub fn get(&self, number: u32) -> Result<Arc<Instance>, Refusal> {
        self.find(number).ok_or_else(|| {
            let numbers: Vec<u32> = self.pods.read().keys().copied().collect();
            let known = match numbers.as_slice() {
                [] => "no pods".to_owned(),
                [lone] => format!("only pod {lone}"),
                numbers => format!("pods {}", short_list(numbers)),
            };
            let message = format!("there is no pod {number}; this server has {known}");
            Refusal::new(Reason::PodNotFound, message)
        })
    }

    /// Refuses a number that no pod of this server has, or has had.
    pub fn check_known(&self, number: u32) -> Result<(), Refusal> {
        match self.get(number) {
            Err(_) if self.removed.lock().contains(&number) => Ok(()),
            found => found.map(drop),
        }
    }

    /// Adds all of the pods, or none. It runs to its end even if the caller goes away.
    pub async fn add(
        self: &Arc<Self>,
        pods: Vec<PodOverrides>,
    ) -> Result<Vec<Arc<Instance>>, Refusal> {
        let fleet = self.clone();
        let adding = run_to_completion(async move {
            let _membership = fleet.membership_lock.lock().await;
            let specs = fleet.make_specs(pods)?;
            // The first pods bind their ports while another thread still reads the others' files.
            let (sender, loaded) = mpsc::unbounded_channel();
            let loader = fleet.clone();
            let loading = run_blocking(move || {
                for spec in specs {
                    let _ = sender.send(loader.load(spec));
                }
            });
            tokio::join!(loading, fleet.start_all(loaded)).1
        });
        let instances = adding.await;
        self.wake_queue();
        instances
    }

    pub async fn remove(self: &Arc<Self>, instance: &Arc<Instance>, caller: Caller) -> Outcome {
        let fleet = self.clone();
        let instance = instance.clone();
        let removing = run_to_completion(async move {
            let _membership = fleet.membership_lock.lock().await;
            commands::remove(&instance, caller).await?;
            secrets::pod_removed(instance.number());
            fleet.removed.lock().insert(instance.number());
            fleet.pods.write().remove(&instance.number());
            fleet.wake_queue();
            Ok(true)
        });
        removing.await
    }

    /// Powers every pod off for good, which ends their processes.
    pub async fn shut_down(&self) {
        let remove = |instance| commands::remove(instance, Caller::Server);
        join_all(self.all().iter().map(remove)).await;
        if let Some(adapter) = self.shared.adapter() {
            adapter.stop().await;
        }
    }

    /// Keeps the adapter's warning up to date on every pod, until the adapter is stopped.
    pub async fn follow_adapter(self: Arc<Self>) {
        let Some(adapter) = self.shared.adapter() else {
            return;
        };
        let mut down_reason = adapter.down_reason.clone();
        while down_reason.changed().await.is_ok() {
            for instance in self.all() {
                instance.update(commands::sync_adapter_warning);
                tokio::task::consume_budget().await;
            }
        }
    }

    fn make_specs(&self, pods: Vec<PodOverrides>) -> Result<Vec<PodSpec>, Refusal> {
        let instances = self.all();
        let config = &self.shared.config;
        let total = instances.len() + pods.len();
        defaults::check_pod_count(total, &config.limits)?;
        let mut numbers: BTreeSet<u32> = self.pods.read().keys().copied().collect();
        let mut lowest_free = 1..;
        let mut specs = Vec::with_capacity(pods.len());
        for overrides in pods {
            let next_free = || lowest_free.find(|n| !numbers.contains(n));
            let number = overrides.number.or_else(next_free).unwrap_or_default();
            if !numbers.insert(number) {
                let message = format!("there is a pod {number} already");
                return Err(Refusal::new(Reason::PodExists, message));
            }
            let spec = self.defaults.spec(number, total == 1, &overrides)?;
            spec.settings.check_exec(config.allow_exec)?;
            specs.push(spec);
        }
        let all_specs = instances.iter().map(|it| &*it.spec).chain(&specs);
        addresses::check_conflicts(all_specs.clone())?;
        self.defaults.check_capacity(all_specs)?;
        Ok(specs)
    }

    fn load(&self, spec: PodSpec) -> Arc<Instance> {
        let pods = self.defaults.data_dir.join("pods");
        let folder = pods.join(spec.number.to_string());
        let games_root = self.defaults.games_root.clone();
        let games_root = games_root.unwrap_or_else(|| folder.join(games::FOLDER_NAME));
        Instance::load(&self.shared, spec, &folder, games_root)
    }

    /// Starts the pods as they come. If one fails, all of them are removed.
    async fn start_all(
        &self,
        mut loaded: mpsc::UnboundedReceiver<Arc<Instance>>,
    ) -> Result<Vec<Arc<Instance>>, Refusal> {
        let mut instances = Vec::new();
        let mut outcome = Ok(());
        while let Some(instance) = loaded.recv().await {
            outcome = outcome.and_then(|()| self.start(&instance));
            instances.push(instance);
        }
        if outcome.is_err() {
            for instance in &instances {
                let _ = commands::remove(instance, Caller::Server).await;
                self.pods.write().remove(&instance.number());
            }
        }
        outcome.map(|()| instances)
    }

    fn start(&self, instance: &Arc<Instance>) -> Result<(), Refusal> {
        // The pod is listed first, so that whoever sees its first event can look it up.
        let number = instance.number();
        self.pods.write().insert(number, instance.clone());
        commands::add(instance).map_err(|mut refusal| {
            refusal.message = format!("pod {number}: {}", refusal.message);
            refusal
        })
    }
}
