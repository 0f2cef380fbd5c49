//! Why an exploration has nothing to judge.

use super::runner::RunResult;
use crate::client::control::untold_lines;
use crate::util::text;

const LINES_QUOTED: usize = 15;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the command fails on healthy pods, so there is nothing to explore: {cause}{quote}")]
    FailsOnHealthyPods { cause: String, quote: String },
    /// This holds why a rule cannot be judged even with no fault.
    #[error("{0}")]
    RuleCannotTell(String),
    #[error("the command talked to no pod; it finds them in VPOD_LEASED_ADDRESSES{quote}")]
    NoPod { quote: String },
    #[error("{cause}{quote}")]
    Unfit { cause: String, quote: String },
    #[error("no case is left of {total}; a case reads like `{example}`")]
    NoCaseLeft { total: usize, example: String },
    #[error("nothing was tried: the fault of no case fired")]
    NothingTried,
    #[error("nothing was tried: the time of --for was over before the first case")]
    NoTime,
    #[error("no case was run, since the console does not get through its work even with no fault")]
    BlockedByAFinding,
    #[error("the attached console has not recovered, so the search has ended; start it again")]
    AttachedConsoleLost,
    #[error("no case could be judged: {0}")]
    NothingJudged(String),
}

/// The end of the console's output, the breaches that are not told yet, and the end of the server's
/// log, to follow a message. `told` is the rest of that message.
pub fn quote_evidence(run: &RunResult, told: &str) -> String {
    let lines = Vec::from_iter(run.evidence.output.lines());
    let mut quoted = String::new();
    if lines.len() > LINES_QUOTED {
        quoted += "\n  (earlier lines are left out)";
    }
    for line in &lines[lines.len().saturating_sub(LINES_QUOTED)..] {
        quoted += &format!("\n  | {}", text::clip(line, 200));
    }
    let stories = run
        .seen
        .breaches
        .iter()
        .map(|(_, breach)| breach.story.as_str());
    let breaches = untold_lines(stories, &[&quoted, told]);
    for line in breaches.iter().chain(&run.evidence.server_log) {
        quoted += &format!("\n  {line}");
    }
    quoted
}
