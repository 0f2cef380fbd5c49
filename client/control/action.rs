//! Each action, and the call that carries it out.

use std::time::Duration;

use prost_types::FieldMask;

use super::answer::{ActionOutcome, Answer, Problem};
use super::targets::{Replies, Targets};
use super::verify::Verify;
use crate::api::client::{Client, PodNumber};
use crate::api::duration_to_proto;
use crate::api::v1::{self, PodSelector, advance_clock_request::Amount, provision_request::Source};
use crate::client::console::keys;
use crate::client::lab::Error;
use crate::util::format;
use crate::wire::app::SessionKey;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    PowerOn,
    PowerOff,
    Reboot,
    StartGame,
    StopGame,
    Reset,
    /// Switches the pods off and forgets them. Their files stay.
    Remove,
    /// Drops the session key and the registered apps.
    Reprovision,
    ClearEgg,
    DismissAlerts,
    /// Changes those of the settings that the paths name, as in a field mask.
    Set {
        settings: Box<v1::Settings>,
        paths: Vec<String>,
    },
    Restore {
        wipe_key: bool,
        wipe_apps: bool,
        wipe_games: bool,
    },
    AddFault(v1::Fault),
    RemoveFault {
        id: u32,
    },
    ClearFaults,
    PauseClock,
    ResumeClock,
    SetClockSpeed(f64),
    AdvanceClock(Amount),
    Wait(Wait),
    Verify(Verify),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub condition: v1::Condition,
    /// Any moment since this cursor counts too.
    pub after: Option<String>,
    pub within: Duration,
    /// One of the pods is enough.
    pub any: bool,
}

/// Sends one request to each server, with its pods and these further fields, and words the results.
macro_rules! command {
    ($targets:expr, $service:ident . $method:ident, $request:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $targets.ask(async |server: &Client, pods: &PodSelector| {
            let request = v1::$request {
                pods: Some(pods.clone()),
                return_partial_success: true,
                $($field: $value),*
            };
            Ok(server.call(server.$service().$method(request)).await?)
        })
        .await
    };
}

/// Turns a response that has a result for each pod into an `Answer`.
macro_rules! answer {
    ($response:expr, $changed:expr, $unchanged:expr) => {{
        let response = $response;
        let cursor = response.cursor.clone();
        Answer::new(
            cursor,
            response.results.clone(),
            response,
            [$changed, $unchanged],
        )
    }};
}

impl Action {
    /// Whether the action drops a pod's key, apps or games.
    pub fn destroys_stored_data(&self) -> bool {
        match self {
            Self::Restore {
                wipe_key,
                wipe_apps,
                wipe_games,
            } => *wipe_key || *wipe_apps || *wipe_games,
            Self::Reprovision => true,
            _ => false,
        }
    }

    pub async fn apply(&self, targets: &Targets) -> ActionOutcome {
        ActionOutcome::new(targets, Box::pin(self.call(targets)).await)
    }

    async fn call(&self, targets: &Targets) -> Replies<Answer> {
        match self {
            Self::PowerOn => command!(targets, power.power_on, PowerOnRequest {})
                .map(|it| answer!(it, "powered on", "already on")),
            Self::PowerOff => command!(targets, power.power_off, PowerOffRequest {})
                .map(|it| answer!(it, "powered off", "already off")),
            Self::Reboot => command!(targets, power.reboot, RebootRequest {})
                .map(|it| answer!(it, "rebooting", "already rebooting")),
            Self::StartGame => command!(targets, power.start_game, StartGameRequest {})
                .map(|it| answer!(it, "game started", "game already running")),
            Self::StopGame => command!(targets, power.stop_game, StopGameRequest {})
                .map(|it| answer!(it, "game stopped", "game already stopped")),
            Self::Reset => command!(targets, power.reset_game, ResetGameRequest {})
                .map(|it| answer!(it, "reset", "already in WaitingForEgg")),
            Self::Remove => command!(targets, fleet.remove_pods, RemovePodsRequest {})
                .map(|it| answer!(it, "removed", "already removed")),
            Self::Reprovision => command!(targets, site.reprovision, ReprovisionRequest {})
                .map(|it| answer!(it, "key and apps dropped", "had no key and no apps")),
            Self::ClearEgg => command!(targets, eggs.clear_egg, ClearEggRequest {})
                .map(|it| answer!(it, "egg cleared", "no egg to clear")),
            Self::DismissAlerts => {
                let replies = command!(
                    targets,
                    fleet.dismiss_alerts,
                    DismissAlertsRequest {
                        until_cursor: String::new()
                    }
                );
                replies.map(|it| answer!(it, "alerts dismissed", "no alert to dismiss"))
            }
            Self::Set { settings, paths } => {
                let replies = command!(
                    targets,
                    fleet.update_settings,
                    UpdateSettingsRequest {
                        settings: Some(v1::Settings::clone(settings)),
                        update_mask: Some(FieldMask {
                            paths: paths.clone()
                        }),
                    }
                );
                replies.map(|it| answer!(it, "settings changed", "already set so"))
            }
            Self::Restore {
                wipe_key,
                wipe_apps,
                wipe_games,
            } => {
                let replies = command!(
                    targets,
                    fleet.restore,
                    RestoreRequest {
                        wipe_key: *wipe_key,
                        wipe_apps: *wipe_apps,
                        wipe_games: *wipe_games,
                    }
                );
                replies.map(|it| Answer {
                    warnings: it.warnings.clone(),
                    ..answer!(it, "restored", "restored")
                })
            }
            Self::AddFault(fault) => {
                let add = async |server: &Client, pods: &PodSelector| {
                    add_fault(server, pods, fault).await
                };
                targets.ask(add).await
            }
            Self::RemoveFault { id } => {
                let removed = format!("removed fault {id}");
                let missing = format!("had no fault {id}");
                command!(targets, faults.remove_fault, RemoveFaultRequest { id: *id })
                    .map(|it| answer!(it, &removed, &missing))
            }
            Self::ClearFaults => command!(targets, faults.clear_faults, ClearFaultsRequest {})
                .map(|it| answer!(it, "faults cleared", "had no faults")),
            Self::PauseClock => command!(targets, clocks.pause_clock, PauseClockRequest {})
                .map(|it| answer!(it, "clock paused", "clock already paused")),
            Self::ResumeClock => command!(targets, clocks.resume_clock, ResumeClockRequest {})
                .map(|it| answer!(it, "clock running", "clock already running")),
            Self::SetClockSpeed(speed) => {
                let done = format!("clock speed is {speed}");
                command!(
                    targets,
                    clocks.set_clock_speed,
                    SetClockSpeedRequest { speed: *speed }
                )
                .map(|it| answer!(it, &done, &done))
            }
            Self::AdvanceClock(amount) => {
                let done = match amount {
                    Amount::Duration(time) => {
                        format!("clock advanced by {}", format::duration(*time))
                    }
                    Amount::UntilIdle(_) => "clock advanced until idle".to_owned(),
                };
                command!(
                    targets,
                    clocks.advance_clock,
                    AdvanceClockRequest {
                        amount: Some(*amount)
                    }
                )
                .map(|it| answer!(it, &done, "clock not moved"))
            }
            Self::Wait(wait) => wait.call(targets).await,
            Self::Verify(verify) => {
                let replies = verify.call(targets).await;
                replies.map(|response| {
                    let words = verified_words(&response);
                    answer!(response, &words, &words)
                })
            }
        }
    }
}

/// A pass of the rules says how many missions they were judged on, since that may be none.
fn verified_words(response: &v1::VerifyResponse) -> String {
    let Some(mission_count) = response.mission_count else {
        return "verified".to_owned();
    };
    let missions = format::count(mission_count as usize, "mission");
    format!("verified ({missions} judged)")
}

impl Targets {
    /// Gives the pods the key that `source` holds, and saves it for the stand-in console.
    ///
    /// This is no `Action`, because an action can be printed and a key is a secret.
    pub async fn provision(&self, source: Source, key: &SessionKey) -> ActionOutcome {
        let replies = command!(
            self,
            site.provision,
            ProvisionRequest {
                source: Some(source.clone())
            }
        );
        let replies = replies.map(|it| answer!(it, "provisioned", "already has this key"));
        let mut applied = ActionOutcome::new(self, replies);
        for (server_index, answer) in &applied.answers {
            let successes = answer.results.iter().filter(|it| it.error.is_none());
            let pods = Vec::from_iter(successes.map(|it| PodNumber(it.pod)));
            if let Err(error) = keys::save_for_pods(&self.servers[*server_index], &pods, key).await
            {
                applied.problems.push(Problem::KeyNotSaved(Box::new(error)));
            }
        }
        applied
    }
}

async fn add_fault(
    server: &Client,
    pods: &PodSelector,
    fault: &v1::Fault,
) -> Result<Answer, Error> {
    let request = v1::AddFaultRequest {
        pods: Some(pods.clone()),
        return_partial_success: true,
        fault: Some(fault.clone()),
    };
    let response = server.call(server.faults().add_fault(request)).await?;
    let added = response.fault.clone().unwrap_or_default();
    let done = format!("added fault {}: {}", added.id, added.description);
    Ok(answer!(response, &done, &done))
}

impl Wait {
    async fn call(&self, targets: &Targets) -> Replies<Answer> {
        let wait = async |server: &Client, pods: &PodSelector| {
            let request = v1::WaitRequest {
                pods: Some(pods.clone()),
                condition: Some(self.condition.clone()),
                after_cursor: targets.position(self.after.as_deref(), server)?,
                timeout: Some(duration_to_proto(self.within)),
                any: self.any,
            };
            let mut checks = server.checks();
            let response = server.long_call(self.within, checks.wait(request)).await?;
            let results = response.pod_numbers.iter().map(|pod| v1::PodResult {
                pod: *pod,
                ..Default::default()
            });
            let results = results.collect();
            let words = ["the condition held"; 2];
            Ok(Answer::new(
                response.cursor.clone(),
                results,
                response,
                words,
            ))
        };
        if self.any {
            targets.first_answer(wait).await
        } else {
            targets.ask(wait).await
        }
    }
}
