//! Makes a finding of a symptom: shrinks its case to the fewest faults, and sees it again.

use super::Search;
use crate::client::explore::baseline::Baseline;
use crate::client::explore::cases::{Case, Round};
use crate::client::explore::findings::{Finding, Status, accepts, id_of};
use crate::client::explore::runner::{RunResult, Worker};
use crate::client::explore::symptoms::{Kind, Symptom};
use crate::client::testbed::process::End;
use crate::client::testbed::{Error, Result};

/// A difference from the baseline counts only if none of this many runs with no fault has it too.
const CONTROL_RUNS: usize = 8;

/// A run that has shown symptoms.
pub struct Suspect<'r> {
    /// This is `None` for the run with no fault.
    case: Option<&'r Case>,
    /// The rounds that its console had been through before.
    history: Vec<Round>,
    run: &'r RunResult,
    baseline: &'r Baseline,
    /// The last run that was made to confirm a symptom, with its case. It serves the others too.
    second_run: Option<(Option<Case>, RunResult)>,
}

impl<'r> Suspect<'r> {
    pub fn new(
        case: Option<&'r Case>,
        history: Vec<Round>,
        run: &'r RunResult,
        baseline: &'r Baseline,
    ) -> Self {
        Self {
            case,
            history,
            run,
            baseline,
            second_run: None,
        }
    }
}

/// Whether the run has the symptom, and its case is to blame for it.
fn shows(run: &RunResult, kind: Kind) -> bool {
    run.symptom(kind).is_some() && run.fired.first() != Some(&false)
}

impl<'a> Search<'_, 'a> {
    /// Returns whether the symptom is a choice of the console's, which it also makes with no fault. A few
    /// runs can miss that it varies its maps, for example.
    pub(super) async fn is_a_choice(
        &self,
        worker: &mut Worker<'a>,
        kind: Kind,
        baseline: &Baseline,
    ) -> Result<bool> {
        if !kind.may_be_a_choice() || self.is_attached_console_lost.get() {
            return Ok(false);
        }
        let _turn = self.investigation.lock().await;
        let verdict = self.choices.borrow().get(&kind.name()).copied();
        if let Some(is_a_choice) = verdict {
            return Ok(is_a_choice);
        }
        let no_fault = Case::from(Round::default());
        let mut shown_count = 0;
        for _ in 0..CONTROL_RUNS {
            let run = self.run_case(worker, &no_fault, baseline).await?;
            self.note_attached_console(&run);
            shown_count += usize::from(run.symptom(kind).is_some());
            if self.is_attached_console_lost.get() {
                return Ok(false);
            }
        }
        // An attached console is never restarted, so the harm of a fault may show in every later run.
        let is_lasting = baseline.is_attached && shown_count == CONTROL_RUNS;
        let is_a_choice = shown_count > 0 && !is_lasting;
        self.choices.borrow_mut().insert(kind.name(), is_a_choice);
        if is_a_choice {
            self.results
                .borrow_mut()
                .unjudged_symptoms
                .push(kind.name());
        }
        Ok(is_a_choice)
    }

    /// Returns the id of the finding that the symptom belongs to. That finding exists even if the
    /// investigation has failed.
    pub(super) async fn investigate(
        &self,
        worker: &mut Worker<'a>,
        suspect: &mut Suspect<'_>,
        symptom: &Symptom,
    ) -> (String, Result) {
        if let Some(id) = self.known_id(symptom.kind, suspect.case, suspect.run) {
            return (id, Ok(()));
        }
        let _turn = self.investigation.lock().await;
        let as_seen = |status| Finding::new(status, suspect.case, suspect.run, symptom);
        if let Some(id) = self.known_id(symptom.kind, suspect.case, suspect.run) {
            return (id, Ok(()));
        } else if self.is_accepted(&id_of(symptom.kind, suspect.case)) {
            return (self.record(as_seen(Status::Accepted)), Ok(()));
        } else if self.is_attached_console_lost.get() {
            return (self.record(as_seen(Status::Unrecovered)), Ok(()));
        }
        let confirmed = Box::pin(self.confirm(worker, suspect, symptom.kind)).await;
        let as_seen = |status| Finding::new(status, suspect.case, suspect.run, symptom);
        match confirmed {
            Ok(Some(id)) => (id, Ok(())),
            Ok(None) => (self.record(as_seen(Status::Flaky)), Ok(())),
            Err(error) => (self.record(as_seen(Status::Unconfirmed)), Err(error)),
        }
    }

    fn is_accepted(&self, id: &str) -> bool {
        self.options.accepted.iter().any(|it| accepts(it, id))
    }

    /// Returns the id of a settled finding that explains the symptom.
    fn known_id(&self, kind: Kind, case: Option<&Case>, run: &RunResult) -> Option<String> {
        let results = self.results.borrow();
        // A run that reached a pod makes a better example than one that did not.
        let is_settled =
            |it: &&Finding| it.is_certain() && (it.has_connected || !run.seen.has_connected);
        if let Some(same) = results.finding(&id_of(kind, case)).filter(is_settled) {
            return Some(same.id.clone());
        }
        // To shrink a long history takes too long to do it twice for one symptom.
        if case?.rounds.len() > 1 {
            let mut failures = results.findings.iter().filter(|it| it.status.is_failure());
            return failures
                .find(|it| it.symptom.kind == kind)
                .map(|it| it.id.clone());
        }
        // One of several faults may be enough. An accepted finding does not count here, since it would
        // hide a bug that needs them all.
        let mut parts = case?
            .injections()
            .map(|it| Case::from(Round::of(it.clone())));
        parts.find_map(|part| {
            let finding = results.finding(&id_of(kind, Some(&part)))?;
            let explains_it = finding.status.is_failure() && is_settled(&finding);
            explains_it.then(|| finding.id.clone())
        })
    }

    fn record(&self, mut finding: Finding) -> String {
        let id = finding.id.clone();
        if self.is_accepted(&id) {
            finding.status = Status::Accepted;
        }
        let has_changed = self.results.borrow_mut().add_finding(finding);
        if has_changed {
            self.observer.found(&self.results.borrow(), &id);
        }
        id
    }

    /// Returns the id of the finding, or `None` if the symptom does not come again.
    async fn confirm(
        &self,
        worker: &mut Worker<'a>,
        suspect: &mut Suspect<'_>,
        kind: Kind,
    ) -> Result<Option<String>> {
        if self.runner.interrupt.is_set() {
            return Err(Error::Interrupted);
        }
        let Some(case) = suspect.case else {
            return self.repeat(worker, suspect, None, kind).await;
        };
        let smallest = self
            .shrink(worker, case.clone(), kind, suspect.baseline)
            .await?;
        let repeated = self.repeat(worker, suspect, Some(smallest), kind).await?;
        let has_history = !suspect.history.is_empty() && !suspect.baseline.is_attached;
        if repeated.is_none() && has_history && case.rounds.len() == 1 {
            // The console may carry something over from its earlier rounds.
            let rounds = [&std::mem::take(&mut suspect.history)[..], &case.rounds[..]].concat();
            self.queue.borrow_mut().extend([Case { rounds }]);
        }
        Ok(repeated)
    }

    /// Drops each round and each fault without which the symptom still shows.
    async fn shrink(
        &self,
        worker: &mut Worker<'a>,
        mut case: Case,
        kind: Kind,
        baseline: &Baseline,
    ) -> Result<Case> {
        let mut position = 0;
        while let Some(smaller) = case.smaller().into_iter().nth(position) {
            if self.is_attached_console_lost.get() {
                break;
            }
            let is_tried_already = smaller == case || self.has_passed(&smaller);
            if !is_tried_already && self.try_case(worker, &smaller, kind, baseline).await? {
                case = smaller;
            } else {
                position += 1;
            }
        }
        Ok(case)
    }

    fn has_passed(&self, case: &Case) -> bool {
        let name = case.name();
        let results = self.results.borrow();
        results
            .cases
            .iter()
            .any(|it| it.name == name && it.findings.is_empty())
    }

    async fn try_case(
        &self,
        worker: &mut Worker<'a>,
        case: &Case,
        kind: Kind,
        baseline: &Baseline,
    ) -> Result<bool> {
        let _shared = self.machine.read().await;
        let run = match self.runner.run_afresh(worker, case, baseline).await {
            // The machine may be too busy for the console's start.
            Err(Error::Unfit(_)) => return Ok(false),
            run => run?,
        };
        self.note_attached_console(&run);
        Ok(shows(&run, kind))
    }

    /// Runs the case again, and records its finding if the symptom shows.
    async fn repeat(
        &self,
        worker: &mut Worker<'a>,
        suspect: &mut Suspect<'_>,
        case: Option<Case>,
        kind: Kind,
    ) -> Result<Option<String>> {
        if let Some(id) = self.known_id(kind, case.as_ref(), suspect.run) {
            return Ok(Some(id));
        }
        if self.is_attached_console_lost.get() {
            let symptom = suspect
                .run
                .symptom(kind)
                .expect("it is the suspect's symptom");
            let finding = Finding::new(Status::Unrecovered, case.as_ref(), suspect.run, symptom);
            return Ok(Some(self.record(finding)));
        }
        if suspect
            .second_run
            .as_ref()
            .is_none_or(|(run_case, _)| *run_case != case)
        {
            let run = self.run_again(worker, suspect, case.as_ref()).await?;
            self.note_attached_console(&run);
            suspect.second_run = Some((case.clone(), run));
        }
        let (_, run) = suspect.second_run.as_ref().expect("it was just made");
        let symptom = run.symptom(kind).filter(|_| shows(run, kind));
        let finding = symptom.map(|it| Finding::new(Status::Repeated, case.as_ref(), run, it));
        Ok(finding.map(|it| self.record(it)))
    }

    /// A symptom that a busy machine could cause is looked for with no other case running.
    async fn run_again(
        &self,
        worker: &mut Worker<'a>,
        suspect: &Suspect<'_>,
        case: Option<&Case>,
    ) -> Result<RunResult> {
        let mut symptoms = suspect.run.symptoms.iter();
        let needs_quiet = symptoms.any(|it| it.kind.depends_on_timing());
        let (_alone, _shared);
        if needs_quiet {
            _alone = self.take_machine().await;
        } else {
            _shared = self.machine.read().await;
        }
        let Some(case) = case else {
            return Ok(self.runner.run_healthy(worker).await?.run);
        };
        let mut run = self
            .runner
            .run_afresh(worker, case, suspect.baseline)
            .await?;

        // Other programs may keep the machine busy too, and then the command fails with no fault at all.
        if needs_quiet && !run.symptoms.is_empty() && suspect.baseline.habits.is_none() {
            let no_fault = Case::from(Round::default());
            let control = self.runner.run(worker, &no_fault, suspect.baseline).await?;
            if control.end != Some(End::Exited(0)) || !control.symptoms.is_empty() {
                run.symptoms.retain(|it| !it.kind.depends_on_timing());
            }
        }
        Ok(run)
    }
}
