//! The scenario that repeats a finding, and the run of such a scenario.

use super::cases::{Case, Class, Injection, Round};
use super::error::Error;
use super::findings::{Finding, Status, symptom_name};
use super::runner::{RunResult, Runner, Worker};
use super::symptoms::Kind;
use crate::api::{enum_words, v1};
use crate::client::run::plan::Plan;
use crate::client::run::scenario::{self, GivenLimits, Line, Scenario};
use crate::client::testbed::{self, Work};
use crate::model::judge::Rule;
use crate::util::format::duration;

/// Returns the user's scenario with the finding's case and checks added, so that it fails until the
/// bug is fixed.
pub fn scenario(
    plan: &Plan,
    finding: &Finding,
    limits: GivenLimits,
    skipped_rules: &[v1::Rule],
) -> Scenario {
    let injections = Vec::from_iter(finding.case.iter().flat_map(Case::injections));
    let needs_no_baseline = matches!(
        finding.symptom.kind,
        Kind::Hangs(_)
            | Kind::Dies(_)
            | Kind::BreaksRule(_)
            | Kind::FailsOn(_)
            | Kind::UnmetExpectation
    );
    if plan.console.is_none() && needs_no_baseline && injections.len() <= 1 {
        return with_checks(
            &plan.scenario,
            finding.symptom.kind,
            injections.first().copied(),
            limits,
        );
    }
    let to_lines = |round: &Round| scenario::Round {
        break_lines: round.injections.iter().map(|it| it.line().into()).collect(),
        restart_console: round.restart_console,
        watch_time: plan.console.as_ref().map(|_| round.watch_time),
        ..Default::default()
    };
    let rounds = finding.case.iter().flat_map(|case| &case.rounds);
    Scenario {
        rounds: rounds.map(to_lines).collect(),
        finding: Some(scenario::Finding {
            id: finding.id.clone(),
            skip_rule: skipped_rules.iter().map(rule_name).collect(),
            limits,
        }),
        ..plan.scenario.clone()
    }
}

fn rule_name(rule: &v1::Rule) -> String {
    enum_words(rule).replace(' ', "-")
}

/// The rules that a scenario's `[finding]` turns off.
pub fn skipped_rules(finding: &scenario::Finding) -> Result<Vec<v1::Rule>, ScenarioError> {
    let find = |name: &String| {
        let mut rules = <v1::Rule as strum::VariantArray>::VARIANTS.iter();
        let rule = rules.find(|it| rule_name(it).eq_ignore_ascii_case(name));
        rule.copied()
            .ok_or_else(|| ScenarioError::UnknownRule(name.clone()))
    };
    finding.skip_rule.iter().map(find).collect()
}

/// A finding that `verify` or the exit code can show needs only plain lines.
fn with_checks(
    base: &Scenario,
    kind: Kind,
    injection: Option<&Injection>,
    limits: GivenLimits,
) -> Scenario {
    let mut scenario = base.clone();
    scenario
        .setup
        .extend(injection.map(|it| Line::from(it.line())));
    // The scenario keeps only the expectations that an exploration checks in such a case.
    let class = injection.map_or(Class::Harmless, |it| it.cause().class());
    scenario.may_fail = class != Class::Harmless;
    if class == Class::Lie || (scenario.may_fail && !base.may_fail) {
        scenario.expect.clear();
    }
    if class == Class::Lie {
        scenario.expect_if_success.clear();
    }
    let mut checks = Vec::new();
    // Without this, the scenario would pass for a command that never meets its case.
    match injection {
        Some(it) if it.fault().is_some() => checks.push(format!("--pod {} --faults-fired", it.pod)),
        Some(it) if !scenario.may_fail => {
            checks.push(format!("--pod {} --kind connection", it.pod))
        }
        _ => {}
    }
    match (kind, limits.checked_within) {
        (Kind::BreaksRule(Rule::CheckedWithin(_)), Some(limit)) => {
            checks.push(format!(
                "--all --checked-within {}",
                duration(limit).replace(' ', "")
            ));
        }
        (Kind::BreaksRule(rule), _) => checks.push(format!("--all --rule {}", rule.name())),
        _ => {}
    }
    let lines = checks
        .into_iter()
        .map(|flags| Line::from(format!("verify {flags}")));
    scenario.expect.extend(lines);
    scenario
}

/// A scenario's `[finding]`, with the case that its rounds make.
pub struct Repeat {
    kind: Kind,
    case: Option<Case>,
}

#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    #[error("explore has no finding with the id {0:?}")]
    UnknownId(String),
    #[error("there is no rule {0:?}")]
    UnknownRule(String),
    #[error(
        "with a [finding], a round has only `break`, `for` and `restart-console`, and each line of `break` acts on one pod"
    )]
    NoCase,
}

pub enum Verdict {
    Gone(Box<RunResult>),
    Found(Box<Finding>),
    /// The console did not get as far as the case's fault.
    NotReached(Box<RunResult>),
    NothingToJudge(Error, Box<RunResult>),
}

impl Repeat {
    pub fn new(plan: &Plan, id: &str) -> Result<Self, ScenarioError> {
        let is_named = |kind: &Kind| kind.name().eq_ignore_ascii_case(symptom_name(id.trim()));
        let kind = Kind::all().into_iter().find(is_named);
        let kind = kind.ok_or_else(|| ScenarioError::UnknownId(id.to_owned()))?;
        let mut rounds = Vec::new();
        for round in &plan.rounds {
            let to_injection = |step: &testbed::Step| match &step.work {
                Work::Action(action, pods) if pods.len() == 1 => Some(Injection {
                    pod: pods[0],
                    action: action.as_ref().clone(),
                }),
                _ => None,
            };
            let injections: Option<Vec<_>> = round.break_steps.iter().map(to_injection).collect();
            let injections =
                injections.filter(|_| round.expect.is_empty() && round.mend.is_empty());
            rounds.push(Round {
                injections: injections.ok_or(ScenarioError::NoCase)?,
                watch_time: round.watch_time.unwrap_or_default(),
                restart_console: round.restart_console,
                is_long: false,
            });
        }
        let case = (!rounds.is_empty()).then_some(Case { rounds });
        Ok(Self { kind, case })
    }

    /// Runs the console with no fault and then through the case, exactly as an exploration does.
    pub async fn run<'a>(
        &self,
        runner: &Runner<'a>,
        worker: &mut Worker<'a>,
    ) -> testbed::Result<Verdict> {
        let mut healthy = runner.run_healthy(worker).await?;
        match (healthy.obstacle, self.finding_in(None, &healthy.run)) {
            (None | Some(Error::BlockedByAFinding), Some(found)) => {
                return Ok(Verdict::Found(found));
            }
            (Some(obstacle), _) => {
                return Ok(Verdict::NothingToJudge(obstacle, Box::new(healthy.run)));
            }
            (None, None) => {}
        }
        let Some(case) = &self.case else {
            return Ok(Verdict::Gone(Box::new(healthy.run)));
        };
        let baseline = &mut healthy.baseline;
        let known = healthy.run.symptoms.iter().map(|it| it.kind.name());
        baseline.known_symptoms.extend(known);
        runner
            .try_together(std::slice::from_mut(worker), baseline)
            .await?;

        let run = runner.run_afresh(worker, case, baseline).await?;
        if let Some(found) = self.finding_in(Some(case), &run) {
            return Ok(Verdict::Found(found));
        }
        // A fix may do away with the point of a second fault, but not with that of the first.
        if run.fired.first() == Some(&false) {
            return Ok(Verdict::NotReached(Box::new(run)));
        }
        if let Some(doubt) = self.doubt_in(&run) {
            let error = Error::NothingJudged(doubt.clone());
            return Ok(Verdict::NothingToJudge(error, Box::new(run)));
        }
        Ok(Verdict::Gone(Box::new(run)))
    }

    /// A console that hangs, dies or stops polling cannot show the symptom, and is not fixed either.
    pub fn fails_on(&self, kind: Kind) -> bool {
        let is_fatal = matches!(
            kind,
            Kind::Hangs(_) | Kind::Dies(_) | Kind::Exits | Kind::StopsPolling(_)
        );
        kind == self.kind || is_fatal
    }

    fn finding_in(&self, case: Option<&Case>, run: &RunResult) -> Option<Box<Finding>> {
        let fatal = run.symptoms.iter().find(|it| self.fails_on(it.kind));
        // A console that has not recovered was not taken through the rest of the case.
        let cause_of_loss = run.symptoms.last();
        let cause_of_loss = cause_of_loss.filter(|_| case.is_some() && run.is_console_lost);
        let symptom = run.symptom(self.kind).or(fatal).or(cause_of_loss)?;
        Some(Box::new(Finding::new(Status::Repeated, case, run, symptom)))
    }

    /// Returns why the finding's rule could not be judged, if that is so.
    fn doubt_in<'r>(&self, run: &'r RunResult) -> Option<&'r String> {
        let Kind::BreaksRule(rule) = self.kind else {
            return None;
        };
        run.seen.doubts.iter().find(|it| it.contains(rule.name()))
    }
}
