//! Each kind of symptom: its name, what the console does, and what a correct one would do.

use std::time::Duration;

use strum::IntoEnumIterator;

use crate::api::v1::{Link, MungaMessage};
use crate::client::explore::cases::{Cause, Class};
use crate::client::explore::record::Stage;
use crate::model::judge::Rule;
use crate::util::text::kebab_case;

/// A part of a console's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Work {
    Mission,
    Provisioning,
    Install,
    AppChange,
    AppLaunch,
    VolumeChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Hangs(Stage),
    Dies(Stage),
    Exits,
    BreaksRule(Rule),
    FailsOn(Cause),
    UnmetExpectation,
    HidesFailed(Work),
    FailsTheNext(Work),
    LeavesOutAHealthyPod,
    LeavesAPilotBehind,
    SendsADifferentEgg,
    LeavesAHealthyPodInAMission,
    LeavesTheFaultyPodInAMission,
    EndsInTheWrongState,
    Repeats(MungaMessage),
    SendsABrokenEgg,
    SendsAWrongKey,
    LoadsABusyPod,
    LoadsADeadPod,
    LaunchesAnAppTwice,
    LeavesAnAppRunning,
    UsesAFailedInstall,
    NeglectsOtherPods,
    StopsPolling(Link),
    PollsTooOften(Link),
    Floods(Link),
    PilesUpConnections(Link),
}

/// The commands that a pod refuses the second time, and that a console has no need to repeat blindly.
/// To repeat a Stop or an Abort is the safe thing to do.
pub const UNREPEATABLE: [MungaMessage; 4] = [
    MungaMessage::EggFile,
    MungaMessage::Run,
    MungaMessage::Suspend,
    MungaMessage::Resume,
];

pub struct Words {
    pub name: String,
    /// What the console does.
    pub title: String,
    /// This continues "a correct console".
    pub advice: &'static str,
}

fn words(name: impl Into<String>, title: impl Into<String>, advice: &'static str) -> Words {
    Words {
        name: name.into(),
        title: title.into(),
        advice,
    }
}

impl Kind {
    pub fn all() -> Vec<Self> {
        use MungaMessage::{Abort, Stop};
        let messages = UNREPEATABLE.into_iter().chain([Stop, Abort]);
        let others = [
            Stage::Start,
            Stage::Launcher,
            Stage::Install,
            Stage::Provisioning,
        ];
        let stages = || messages.clone().map(Stage::After).chain(others);
        let harmless = Cause::iter().filter(|it| it.class() == Class::Harmless);
        let rules = Rule::ALL
            .into_iter()
            .chain([Rule::CheckedWithin(Duration::ZERO)]);

        let mut all = Vec::from_iter(stages().map(Self::Hangs).chain(stages().map(Self::Dies)));
        all.extend(rules.map(Self::BreaksRule));
        all.extend(harmless.map(Self::FailsOn));
        all.extend(Work::iter().map(Self::HidesFailed));
        all.extend(Work::iter().map(Self::FailsTheNext));
        all.extend(UNREPEATABLE.map(Self::Repeats));
        all.extend([
            Self::Exits,
            Self::UnmetExpectation,
            Self::LeavesOutAHealthyPod,
            Self::LeavesAPilotBehind,
            Self::SendsADifferentEgg,
            Self::LeavesAHealthyPodInAMission,
            Self::LeavesTheFaultyPodInAMission,
            Self::EndsInTheWrongState,
            Self::SendsABrokenEgg,
            Self::SendsAWrongKey,
            Self::LoadsABusyPod,
            Self::LoadsADeadPod,
            Self::LaunchesAnAppTwice,
            Self::LeavesAnAppRunning,
            Self::UsesAFailedInstall,
            Self::NeglectsOtherPods,
        ]);
        for link in [Link::Munga, Link::Launcher] {
            all.extend([Self::StopsPolling(link), Self::PollsTooOften(link)]);
        }
        for link in [Link::Munga, Link::Launcher, Link::Provisioning] {
            all.extend([Self::Floods(link), Self::PilesUpConnections(link)]);
        }
        all
    }

    /// The first half of a finding's id.
    pub fn name(self) -> String {
        self.words().name
    }

    /// Whether it says that a mission, or a pod's part in one, was not flown.
    pub fn is_about_missions(self) -> bool {
        matches!(
            self,
            Self::HidesFailed(Work::Mission)
                | Self::FailsTheNext(Work::Mission)
                | Self::LeavesOutAHealthyPod
        )
    }

    /// Whether it could be a choice that the console makes otherwise from time to time.
    pub fn may_be_a_choice(self) -> bool {
        match self {
            Self::HidesFailed(work) | Self::FailsTheNext(work) => {
                matches!(work, Work::AppChange | Work::AppLaunch | Work::VolumeChange)
            }
            _ => matches!(
                self,
                Self::SendsADifferentEgg | Self::LeavesAnAppRunning | Self::EndsInTheWrongState
            ),
        }
    }

    /// Whether a machine that is too busy could bring the symptom about in a correct console.
    pub fn depends_on_timing(self) -> bool {
        !matches!(
            self,
            Self::Dies(_)
                | Self::Exits
                | Self::Floods(_)
                | Self::SendsADifferentEgg
                | Self::UsesAFailedInstall
                | Self::BreaksRule(
                    Rule::LaunchBarrier | Rule::LivePilots | Rule::OneGame | Rule::OneEgg
                )
        )
    }

    pub fn words(self) -> Words {
        match self {
            Self::Hangs(stage) => {
                let (name, when) = stage_words(stage);
                let title = format!("the command outlasts --within {when}");
                let advice = "puts a timeout on every read and every wait";
                words(format!("hangs-{name}"), title, advice)
            }
            Self::Dies(stage) => {
                let (name, when) = stage_words(stage);
                let title = format!("the command dies of a signal {when}");
                words(
                    format!("dies-{name}"),
                    title,
                    "handles the error, and cleans up",
                )
            }
            Self::Exits => words(
                "exits",
                "the console exits or dies",
                "stays open, whatever becomes of a pod",
            ),
            Self::BreaksRule(rule) => {
                let (title, advice) = rule_words(rule);
                words(rule.name(), title, advice)
            }
            Self::FailsOn(cause) => {
                let (name, reason) = match cause {
                    Cause::Latency => ("latency", "replies are 20 ms late"),
                    Cause::SlicedWrites => ("sliced-writes", "a reply comes in several pieces"),
                    Cause::SlowInstall => ("a-slow-install", "an install takes a second longer"),
                    Cause::SlowRestart => (
                        "a-slow-restart",
                        "one pod's game takes twice as long to restart",
                    ),
                    _ => ("a-slow-load", "one pod loads twice as long"),
                };
                let title = format!("the console fails merely because {reason}");
                let advice = "waits for the whole answer, and for the state that it needs";
                words(format!("fails-on-{name}"), title, advice)
            }
            Self::UnmetExpectation => words(
                "unmet-expectation",
                "an expectation of the scenario does not hold",
                "meets it",
            ),
            Self::HidesFailed(work) => words(
                format!("hides-a-failed-{work}"),
                format!("the command exits with 0 though {}", shortfall(work)),
                "tries again until the work is done, or exits with an error",
            ),
            Self::FailsTheNext(work) => words(
                format!("fails-the-next-{work}"),
                format!(
                    "with all pods healthy, the buttons are pressed again and {}",
                    shortfall(work)
                ),
                "starts each job afresh, whatever became of the last",
            ),
            Self::LeavesOutAHealthyPod => words(
                "leaves-out-a-healthy-pod",
                "the console runs a mission without a pod that has nothing wrong with it",
                "leaves a pod out only while that pod is faulty",
            ),
            Self::LeavesAPilotBehind => words(
                "leaves-a-pilot-behind",
                "the command exits with 0 though a pilot never reached RunningMission",
                "checks that each pod has launched, and aborts one that has not",
            ),
            Self::SendsADifferentEgg => words(
                "sends-a-different-egg",
                "the console sends an egg that differs from the one that it sends with no fault",
                "builds each egg afresh",
            ),
            Self::LeavesAHealthyPodInAMission => words(
                "leaves-a-healthy-pod-in-a-mission",
                "the console leaves a healthy pod in a mission",
                "stops or aborts every pod, also after an error with one of them",
            ),
            Self::LeavesTheFaultyPodInAMission => words(
                "leaves-the-faulty-pod-in-a-mission",
                "the console leaves the faulty pod in a mission, though it could still free it",
                "checks that its Stop or Abort has worked, and else sends it again on a new connection",
            ),
            Self::EndsInTheWrongState => words(
                "ends-in-the-wrong-state",
                "the command exits with 0 though a pod is not in the state that it should be in",
                "checks that the pod has reached the state",
            ),
            Self::Repeats(message) => words(
                format!("repeats-{}", message_name(message)),
                format!("the console sends {message:?} again to a pod that has taken it"),
                "asks for the pod's state before it repeats a command",
            ),
            Self::SendsABrokenEgg => words(
                "sends-a-broken-egg",
                "the console sends an egg whose chunks do not fit together",
                "sends each egg whole, from its first chunk, on one connection",
            ),
            Self::SendsAWrongKey => words(
                "sends-a-wrong-key",
                "the console fails the launcher's handshake, which it passes with no fault",
                "starts each connection with new ciphers and an empty buffer",
            ),
            Self::LoadsABusyPod => words(
                "loads-a-busy-pod",
                "the console sends an egg to a pod that is still in a mission",
                "waits until the pod says WaitingForEgg",
            ),
            Self::LoadsADeadPod => words(
                "loads-a-dead-pod",
                "the console names a pilot that has long been gone",
                "forgets a pod's last answer when it loses that pod",
            ),
            Self::LaunchesAnAppTwice => words(
                "launches-an-app-twice",
                "the console starts an app that is already running",
                "asks what runs before it repeats a launch, and checks that a kill has worked",
            ),
            Self::LeavesAnAppRunning => words(
                "leaves-an-app-running",
                "the console leaves an app running that it ends when there is no fault",
                "checks that a kill has worked",
            ),
            Self::UsesAFailedInstall => words(
                "uses-a-failed-install",
                "the console goes on with an app whose install has not completed",
                "waits for the status Complete, and stops at any other",
            ),
            Self::NeglectsOtherPods => words(
                "stops-polling-other-pods",
                "one faulty pod stops the console's polls of the healthy ones",
                "polls each pod by itself, with a timeout, and holds no shared lock meanwhile",
            ),
            Self::StopsPolling(link) => words(
                format!("stops-polling-{}", port_name(link)),
                format!(
                    "the console does not go back to polling {}",
                    port_words(link)
                ),
                "closes a silent connection, and reconnects for as long as it takes, with a bounded pause",
            ),
            Self::PollsTooOften(link) => words(
                format!("polls-{}-too-often", port_name(link)),
                format!(
                    "the console goes on polling {} faster than before",
                    port_words(link)
                ),
                "keeps one timer for each link",
            ),
            Self::Floods(link) => words(
                format!("floods-{}", port_name(link)),
                format!(
                    "the console polls or connects to {} with no pause",
                    port_words(link)
                ),
                "pauses in every loop, also after an error",
            ),
            Self::PilesUpConnections(link) => words(
                format!("piles-up-connections-to-{}", port_name(link)),
                format!("the console's connections to {} pile up", port_words(link)),
                "closes each connection that it gives up",
            ),
        }
    }
}

fn message_name(message: MungaMessage) -> String {
    match message {
        MungaMessage::EggFile => "the-egg".to_owned(),
        other => kebab_case(&format!("{other:?}")),
    }
}

fn port_words(link: Link) -> &'static str {
    match link {
        Link::Munga => "the game",
        Link::Launcher => "the launcher",
        _ => "provisioning",
    }
}

fn port_name(link: Link) -> String {
    port_words(link).replace(' ', "-")
}

fn shortfall(work: Work) -> &'static str {
    match work {
        Work::Mission => "a mission does not run",
        Work::Provisioning => "a pod does not get its key",
        Work::Install => "an install does not complete",
        Work::AppChange => "a pod does not have the apps that it should",
        Work::AppLaunch => "an app is not launched",
        Work::VolumeChange => "a pod's volume is not set",
    }
}

fn stage_words(stage: Stage) -> (String, String) {
    let (name, when) = match stage {
        Stage::Start => (
            "before-the-egg",
            "before it has sent a pod anything but polls",
        ),
        Stage::After(MungaMessage::EggFile) => (
            "after-the-egg",
            "after the egg, as it waits for the pods to load",
        ),
        Stage::After(message) => {
            return (
                format!("after-{}", message_name(message)),
                format!("after {message:?}"),
            );
        }
        Stage::Launcher => ("in-a-launcher-call", "as it talks to a launcher"),
        Stage::Install => ("in-an-install", "as it waits for an install"),
        Stage::Provisioning => ("in-provisioning", "in the key exchange"),
    };
    (name.to_owned(), when.to_owned())
}

fn rule_words(rule: Rule) -> (&'static str, &'static str) {
    match rule {
        Rule::LaunchBarrier => (
            "the console sends Run before every pilot has loaded",
            "waits until each pilot has answered WaitingForLaunch for this egg",
        ),
        Rule::LivePilots => (
            "the console puts a pod in the egg that has not said that it is ready",
            "names only pods that have answered WaitingForEgg since their last mission",
        ),
        Rule::OneGame => (
            "the console mixes pods of two games in one egg",
            "compares the game in each pod's answer",
        ),
        Rule::OneEgg => (
            "the console sends eggs that do not describe one and the same mission",
            "builds one egg for each load, and names each of its pods once",
        ),
        Rule::NoneStranded => (
            "the console leaves healthy pods waiting in a mission that it has given up",
            "puts a timeout on the load, and then aborts every pod that got the egg",
        ),
        Rule::CheckedWithin(_) => (
            "the console does not check its pods again just before it loads",
            "asks each pilot once more when Load is pressed",
        ),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The dot divides an id into the symptom and its cause.
    #[test]
    fn each_kind_has_a_name_of_its_own_with_no_dot() {
        let names = Vec::from_iter(Kind::all().into_iter().map(Kind::name));
        assert_eq!(BTreeSet::from_iter(&names).len(), names.len());
        assert!(names.iter().all(|name| !name.contains('.')));
    }
}
