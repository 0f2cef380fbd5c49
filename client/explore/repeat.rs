//! The scenario that repeats a finding.

use super::cases::Class;
use super::findings::Finding;
use super::symptoms::Check;
use super::words::time;
use crate::client::run::scenario::Scenario;

/// Returns the user's scenario with the finding's case and checks added, so that it fails until the
/// bug is fixed.
pub fn scenario(
    base: &Scenario,
    finding: &Finding,
    checked_within: Option<prost_types::Duration>,
) -> Scenario {
    let (case_result, symptom) = finding.example;
    let mut scenario = base.clone();
    scenario
        .setup
        .extend(case_result.case.iter().map(|case| case.line().into()));
    scenario.may_fail = case_result
        .case
        .as_ref()
        .is_some_and(|case| case.class() != Class::Harmless);
    if scenario.may_fail && !base.may_fail {
        scenario.expect.clear();
    }
    // Without this, the scenario would pass for a command that never meets its case.
    if let Some(case) = &case_result.case {
        let pod = case.pod;
        if case.is_fault() {
            let line = format!("verify --pod {pod} --faults-fired");
            scenario.expect.push(line.into());
        } else if !scenario.may_fail {
            let line = format!("verify --pod {pod} --kind connection");
            scenario.expect.push(line.into());
        }
    }
    match (&symptom.check, checked_within) {
        (Check::Rule(rule), Some(limit)) if rule == "checked-within" => {
            let limit = time(Some(limit));
            let line = format!("verify --all --checked-within {limit}");
            scenario.expect.push(line.into());
        }
        (Check::Rule(rule), _) => {
            let line = format!("verify --all --rule {rule}");
            scenario.expect.push(line.into());
        }
        (Check::Flew { pod }, _) => {
            let line = format!("verify --pod {pod} --state running-mission");
            scenario.expect_if_success.push(line.into());
        }
        (Check::Installed { pod, count }, _) => {
            let line = format!("verify --pod {pod} --install-phase complete --at-least {count}");
            scenario.expect_if_success.push(line.into());
        }
        (Check::Nothing, _) => {}
    }
    scenario
}
