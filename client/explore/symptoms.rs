//! Judges one run: finds what the user's command did wrong, given how the pods behaved.

use std::ffi::OsString;
use std::time::Duration;

use super::cases::{Case, Class};
use super::record::{Record, Stage};
use crate::api::v1::{self, MungaMessage, fault::Effect};
use crate::client::testbed::PodIndex;
use crate::client::testbed::process::End;
use crate::model::describe;
use crate::model::judge::Rule;
use crate::util::text::kebab_case;

/// A run that has ended.
pub struct RunResult {
    pub end: End,
    pub record: Record,
    /// The rules that were broken, each with its pod's name as output shows it.
    pub breaches: Vec<(String, v1::Breach)>,
    /// The reasons that some rules could not be judged.
    pub doubts: Vec<String>,
    /// Why the scenario's own expectations did not hold.
    pub unmet: Option<String>,
    pub seconds: f64,
    /// Whether the command connected to any pod.
    pub has_connected: bool,
    /// The evidence is empty unless something went wrong.
    pub evidence: Evidence,
}

/// The details of a run that a report shows. They hold no secrets.
#[derive(Default)]
pub struct Evidence {
    pub output: String,
    pub trace: Vec<u8>,
    /// The end of the server's log, with its heading.
    pub server_log: Vec<String>,
    /// The words of the command.
    pub command: Vec<OsString>,
    /// The scenario that repeats the run needs a secret, so its file must be private.
    pub scenario_has_secret: bool,
}

#[derive(Clone, Debug)]
pub struct Symptom {
    /// Symptoms that seem to have one cause share this id.
    pub id: String,
    pub title: String,
    pub details: String,
    pub check: Check,
}

/// The check that a scenario needs, besides its fault, to reproduce a symptom.
#[derive(Clone, Debug)]
pub enum Check {
    Nothing,
    Rule(String),
    /// If the command exits with 0, this pod must have flown.
    Flew {
        pod: PodIndex,
    },
    /// If the command exits with 0, this pod must have completed `count` installs.
    Installed {
        pod: PodIndex,
        count: usize,
    },
}

pub const HANGS: &str = "hangs";

/// Returns the symptoms of one run. `case` is `None` for a run on sound pods.
pub fn judge(case: Option<&Case>, run: &RunResult, sound: &Record) -> Vec<Symptom> {
    let class = case.map_or(Class::Harmless, Case::class);
    let mut found = Vec::from_iter(bad_end(run));
    let has_ended_badly = !found.is_empty();
    let mut breaches = Vec::from_iter(run.breaches.iter().filter(|_| class != Class::Lie));
    // A command that died or was killed could not end its missions, so stranded pods are no
    // separate finding.
    breaches.retain(|(_, breach)| !(has_ended_badly && breach.rule == "none-stranded"));
    for (pod, breach) in breaches {
        if found.iter().all(|symptom| symptom.id != breach.rule) {
            found.push(broken_rule(pod, breach));
        }
    }
    match (class, case, run.end) {
        (Class::Harmless, Some(case), End::Exited(1..)) if found.is_empty() => {
            found.push(needless_failure(case, run))
        }
        (Class::Harmful, _, End::Exited(0)) => found.extend(false_success(&run.record, sound)),
        _ => {}
    }
    found.extend(
        run.unmet
            .clone()
            .filter(|_| found.is_empty())
            .map(|details| Symptom {
                id: "unmet-expectation".to_owned(),
                title: "an expectation of the scenario does not hold".to_owned(),
                details,
                check: Check::Nothing,
            }),
    );
    found
}

fn bad_end(run: &RunResult) -> Option<Symptom> {
    let (verb, what) = match run.end {
        End::TimedOut => (HANGS, "outlasts --within"),
        End::Died(_) => ("dies", "dies of a signal"),
        _ => return None,
    };
    let (stage, when) = match run.record.stage {
        Stage::Start => (
            "before-the-egg".to_owned(),
            "before it has sent a pod anything but polls".to_owned(),
        ),
        Stage::After(MungaMessage::EggFile) => (
            "after-the-egg".to_owned(),
            "after the egg, as it waits for the pods to load".to_owned(),
        ),
        Stage::After(message) => (
            kebab_case(&format!("After{message:?}")),
            format!("after {message:?}"),
        ),
        Stage::Launcher => (
            "in-a-launcher-call".to_owned(),
            "as it talks to a launcher".to_owned(),
        ),
        Stage::Install => (
            "in-an-install".to_owned(),
            "as it waits for an install".to_owned(),
        ),
        Stage::Provisioning => (
            "in-provisioning".to_owned(),
            "in the key exchange".to_owned(),
        ),
    };
    Some(Symptom {
        id: format!("{verb}-{stage}"),
        title: format!("the command {what} {when}"),
        details: pods_at_the_end(&run.record),
        check: Check::Nothing,
    })
}

fn title_of(rule: Rule) -> &'static str {
    match rule {
        Rule::LaunchBarrier => "the console sends Run before every pilot has loaded",
        Rule::LivePilots => "the console puts a pod in the egg that has not said that it is ready",
        Rule::OneGame => "the console mixes pods of two games in one egg",
        Rule::OneEgg => "the console sends eggs that do not describe one and the same mission",
        Rule::NoneStranded => {
            "the console leaves sound pods waiting in a mission that it has given up"
        }
        Rule::CheckedWithin(_) => "the console does not check its pods again just before it loads",
    }
}

fn broken_rule(pod: &str, breach: &v1::Breach) -> Symptom {
    let mut rules = Rule::ALL
        .into_iter()
        .chain([Rule::CheckedWithin(Duration::ZERO)]);
    let rule = rules.find(|rule| rule.name() == breach.rule);
    // A later server may know a rule that this program does not.
    let title = rule.map_or("the console breaks a rule", title_of);
    Symptom {
        id: breach.rule.clone(),
        title: title.to_owned(),
        details: format!("{pod}: {}", breach.story),
        check: Check::Rule(breach.rule.clone()),
    }
}

fn needless_failure(case: &Case, run: &RunResult) -> Symptom {
    let (id, cause) = match case.effect() {
        Some(Effect::Latency(_)) => ("latency", "replies are 20 ms late"),
        Some(Effect::Slice(_)) => ("sliced-writes", "a reply comes in several pieces"),
        Some(Effect::SlowExtract(_)) => ("a-slow-install", "an install takes a second longer"),
        _ => ("a-slow-load", "one pod loads twice as long"),
    };
    Symptom {
        id: format!("fails-on-{id}"),
        title: format!("the command fails merely because {cause}"),
        details: pods_at_the_end(&run.record),
        check: Check::Nothing,
    }
}

fn false_success(record: &Record, sound: &Record) -> Vec<Symptom> {
    let symptom = |what: &str, title: &str, details, check| Symptom {
        id: format!("hides-a-failed-{what}"),
        title: format!("the command exits with 0 though {title}"),
        details,
        check,
    };
    let has_any_flown = record.pods.values().any(|pod| pod.has_flown);
    let pairs = || {
        record
            .pods
            .iter()
            .filter_map(|(index, pod)| Some((index, pod, sound.pods.get(index)?)))
    };
    let grounded = pairs().find(|(index, pod, sound)| {
        sound.has_flown && !pod.has_flown && (record.pilots.contains(index) || !has_any_flown)
    });
    let grounded = grounded.map(|(index, ..)| {
        let details = format!("pod {index} never flew\n{}", pods_at_the_end(record));
        symptom(
            "mission",
            "a pilot never reached RunningMission",
            details,
            Check::Flew { pod: *index },
        )
    });
    let bare = pairs().find(|(_, pod, sound)| pod.installs_completed < sound.installs_completed);
    let bare = bare.map(|(index, pod, sound)| {
        let done = pod.installs_completed;
        let due = sound.installs_completed;
        let check = Check::Installed {
            pod: *index,
            count: due,
        };
        let details = format!("pod {index} completed {done} of {due} installs");
        symptom("install", "an install never completed", details, check)
    });
    grounded.into_iter().chain(bare).collect()
}

fn pods_at_the_end(record: &Record) -> String {
    const SHOWN: usize = 8;
    let mut pods = Vec::from_iter(record.pods.iter());
    pods.sort_by_key(|(_, pod)| pod.status.faults.is_empty());
    let lines = pods
        .iter()
        .take(SHOWN)
        .map(|(index, pod)| format!("at the end, pod {index} {}", describe::pod(&pod.status)));
    Vec::from_iter(lines).join("\n")
}
