//! Checks that an exploration can be judged at all, from its run without faults (the "sound" run),
//! its cases, and their results.

use super::cases::{self, Case};
use super::findings::CaseResult;
use super::symptoms::RunResult;
use crate::client::control::untold_lines;
use crate::client::run::plan::Plan;
use crate::client::testbed::process::End;
use crate::util::format::duration;
use crate::util::text;

const LINES_QUOTED: usize = 15;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the command fails on sound pods, so there is nothing to explore: {cause}{quote}")]
    FailsOnSoundPods { cause: String, quote: String },
    /// This holds why a rule cannot be judged even on sound pods.
    #[error("{0}")]
    RuleCannotTell(String),
    #[error("the command talked to no pod; it finds them in VPOD_LEASED_ADDRESSES{quote}")]
    NoPod { quote: String },
    #[error("no case is left of {total}; a case reads like `{example}`")]
    NoCaseLeft { total: usize, example: String },
    #[error("nothing was tried: the fault of no case fired")]
    NothingTried,
    #[error("no case could be judged: {0}")]
    NothingJudged(String),
}

/// The cases that the run on sound pods leads to, and that are wanted.
pub fn choose_cases(
    sound: &RunResult,
    plan: &Plan,
    is_wanted: impl Fn(&Case) -> bool,
) -> Result<Vec<Case>, Error> {
    check_sound(sound, plan)?;
    let mut cases = cases::derive(&sound.record);
    let total = cases.len();
    let Some(example) = cases.first().map(Case::line) else {
        let quote = quote_evidence(sound);
        return Err(Error::NoPod { quote });
    };
    cases.retain(is_wanted);
    if cases.is_empty() {
        return Err(Error::NoCaseLeft { total, example });
    }
    Ok(cases)
}

/// Fails unless the command met at least one case that could be judged, since an empty result would
/// then prove nothing.
pub fn check_something_was_tried(case_results: &[CaseResult]) -> Result<(), Error> {
    let cases = case_results.iter().filter(|it| it.case.is_some());
    let met = Vec::from_iter(cases.filter(|it| !it.never_fired()));
    let first = met.first().ok_or(Error::NothingTried)?;
    if met.iter().all(|it| !it.run.doubts.is_empty()) {
        return Err(Error::NothingJudged(first.run.doubts[0].clone()));
    }
    Ok(())
}

fn check_sound(sound: &RunResult, plan: &Plan) -> Result<(), Error> {
    let cause = match (sound.end, &sound.unmet) {
        (End::Exited(0), None) => {
            return match sound.doubts.first() {
                Some(doubt) => Err(Error::RuleCannotTell(doubt.clone())),
                None => Ok(()),
            };
        }
        (End::Exited(0), Some(unmet)) => unmet.replace('\n', "\n  "),
        (End::Exited(code), _) => format!("it exited with {code}"),
        (End::TimedOut, _) => format!("it outlasted --within {}", duration(plan.within())),
        _ => "it died of a signal".to_owned(),
    };
    let quote = quote_evidence(sound);
    Err(Error::FailsOnSoundPods { cause, quote })
}

/// The end of the command's output, the breaches that are not told yet, and the end of the server's
/// log, to follow a message.
fn quote_evidence(run: &RunResult) -> String {
    let lines = Vec::from_iter(run.evidence.output.lines());
    let mut quoted = String::new();
    for line in &lines[lines.len().saturating_sub(LINES_QUOTED)..] {
        quoted += &format!("\n  | {}", text::clip(line, 200));
    }
    let stories = run.breaches.iter().map(|(_, breach)| breach.story.as_str());
    let breaches = untold_lines(
        stories,
        &[&quoted, run.unmet.as_deref().unwrap_or_default()],
    );
    for line in breaches.iter().chain(&run.evidence.server_log) {
        quoted += &format!("\n  {line}");
    }
    quoted
}
