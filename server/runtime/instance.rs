//! One running pod, behind its lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::contact::Contact;
use super::net::connection::Handle;
use super::{Shared, Update, Wipe, jobs, links, listeners, peers, throttle, update};
use crate::api::v1;
use crate::model::{ConnectionId, Credentials, InitialState, Outgoing, Pod, PodSpec, StatusFacts};
use crate::server::journal::secrets;
use crate::server::journal::{Journal, Position};
use crate::server::storage::games::GamesRoot;
use crate::server::storage::store::Store;

const STORED_KEY_WINS: &str = "the pod keeps its stored key, which is not the configured one; \
    `vpodctl restore --wipe-key` gives it the configured key";

pub struct Instance {
    pub spec: Arc<PodSpec>,
    pub(super) shared: Arc<Shared>,
    locked: Mutex<(Pod, State)>,
    /// Wakes the tasks that wait on the model, after each update.
    pub(super) changed: Notify,
    pub(super) has_link_faults: AtomicBool,
    /// When this pod last answered a StateQuery. Other pods read the time, so it has its own lock.
    pub(super) last_answer: Mutex<Option<Instant>>,
    /// This lock is held from a write to disk until the model knows of the write, so that the disk
    /// and the model change in the same order.
    pub(super) store: Mutex<Store>,
    pub(super) games: GamesRoot,
}

/// The part of a pod's state that the model does not hold, such as its sockets, jobs and position
/// in the journal.
#[derive(Default)]
pub struct State {
    pub last_event: Position,
    /// The journal position at which the pod was added or last restored.
    pub history_start: Position,
    pub removed: bool,
    pub contact: Contact,
    /// The pod's facts after its last event, or `None` before its first event.
    pub(super) facts: Option<StatusFacts>,
    /// The number of restores that are under way.
    pub(super) restoring: usize,
    /// If the restore at the end of a lease failed, this is what it had to wipe.
    pub(super) failed_restore: Option<Wipe>,
    pub(super) ports: listeners::OpenPorts,
    pub(super) retrying_ports: bool,
    pub(super) datagram_queue: Option<Box<links::adapted::datagrams::Queue>>,
    pub(super) connections: Vec<Handle>,
    pub(super) jobs: jobs::Jobs,
    pub(super) timer: Option<update::TimerTask>,
    pub(super) throttle: throttle::Throttle,
    pub(super) presence: peers::Presence,
}

impl State {
    /// Finds a connection's handle. Returns `None` if power-off or a restore has cut it.
    pub(super) fn connection(&self, id: ConnectionId) -> Option<&Handle> {
        self.connections.iter().find(|each| each.id == id)
    }
}

impl Instance {
    /// Reads the pod's files, so it blocks. The pod is off, and not yet in the journal.
    pub fn load(
        shared: &Arc<Shared>,
        spec: PodSpec,
        folder: &Path,
        games_root: PathBuf,
    ) -> Arc<Self> {
        let store = Store::new(folder.to_owned());
        let games = GamesRoot::new(games_root, folder);
        let mut files = Default::default();
        if spec.managed {
            files = store.load();
            files.problems.extend(games.recover());
        }
        if let Some(configured) = spec.key.as_ref().filter(|_| spec.managed) {
            secrets::remember_permanent_key(configured);
            // The console has stored that key, and would lose the pod if the config replaced it.
            if files.key.get_or_insert_with(|| configured.clone()) != configured {
                files.problems.push(STORED_KEY_WINS.to_owned());
            }
        }
        if let Some(key) = &files.key {
            secrets::remember_key(spec.number, key);
        }
        let spec = Arc::new(spec);
        Arc::new_cyclic(|instance| {
            let new_identity = || {
                shared
                    .identities
                    .create(&shared.dialect, spec.number, instance.clone())
            };
            let stored = InitialState {
                credentials: match files.key {
                    Some(key) => Credentials::Key(key),
                    None => Credentials::Waiting(new_identity()),
                },
                network: files.network,
                apps: files.apps,
                games_root: games.path().display().to_string(),
                problems: files.problems,
            };
            let pod = Pod::new(shared.config.clone(), spec.clone(), stored, Instant::now());
            Self {
                spec,
                shared: shared.clone(),
                locked: Mutex::new((pod, State::default())),
                changed: Notify::new(),
                has_link_faults: AtomicBool::new(false),
                last_answer: Mutex::default(),
                store: Mutex::new(store),
                games,
            }
        })
    }

    pub fn number(&self) -> u32 {
        self.spec.number
    }

    /// Calls `inspect` under the pod's lock, and fires no timer.
    pub fn read<T>(&self, inspect: impl FnOnce(&Pod, &State) -> T) -> T {
        let (pod, state) = &*self.locked.lock();
        inspect(pod, state)
    }

    /// The one way to change a pod. Due timers fire, `change` gives the model its input, the
    /// effects are carried out, and the events go to the journal, all under the pod's lock.
    pub fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut Update) -> T) -> T {
        let _tokio = self.shared.tokio.enter();
        let (result, waiters) = {
            let (pod, state) = &mut *self.locked.lock();
            let mut update = Update::begin(self, pod, state);
            (change(&mut update), update.finish())
        };
        self.changed.notify_waiters();
        for waiter in waiters {
            peers::notify(&waiter, self.spec.address);
        }
        result
    }

    /// Tells the judge if this StateQuery shows that the console has read the pod's last answer.
    pub(super) fn note_query(&self, pod: &Pod, from: ConnectionId) {
        if pod.context.confirms_last_answer(from) {
            self.shared.journal.asked_again(self.number());
        }
    }

    /// Answers a StateQuery inside `read`, which is the hot path. Returns `None` if the query needs
    /// an update.
    pub(super) fn answer_query(&self, pod: &Pod, from: ConnectionId) -> Option<Outgoing> {
        let now = Instant::now();
        let answer = pod.answer_query(from, now)?;
        *self.last_answer.lock() = Some(now);
        Some(answer)
    }

    /// Reads the pod now and after each update, until `inspect` returns `Some`.
    pub(super) async fn read_until<T>(&self, inspect: impl Fn(&Pod) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = self.read(|pod, _| inspect(pod)) {
                return found;
            }
            changed.await;
        }
    }

    /// Reads pods, which must be in order of number, all at one position of the journal.
    pub fn read_all<T>(
        instances: &[Arc<Self>],
        journal: &Journal,
        inspect: impl Fn(&Pod) -> T,
    ) -> (Vec<T>, Position) {
        // The slow first pass holds one lock at a time. The second holds all the locks, and reads
        // again only the pods that changed meanwhile.
        let draft = |it: &Arc<Self>| it.read(|pod, state| (inspect(pod), state.last_event));
        let drafts = Vec::from_iter(instances.iter().map(draft));
        let guards = Vec::from_iter(instances.iter().map(|it| it.locked.lock()));
        let position = journal.head();
        let mut pods = Vec::with_capacity(drafts.len());
        for (guard, (draft, drafted_at)) in guards.into_iter().zip(drafts) {
            let (pod, state) = &*guard;
            if state.removed {
                continue;
            }
            if state.last_event == drafted_at {
                pods.push(draft);
            } else {
                pods.push(inspect(pod));
            }
        }
        (pods, position)
    }

    /// Returns the status without the registered apps, which explanations and counts do not need.
    pub fn status_without_apps(&self) -> v1::Pod {
        self.read(|pod, _| pod.status_without_apps(Instant::now()))
    }
}
