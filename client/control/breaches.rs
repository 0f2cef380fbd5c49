//! The breaches in the report of a failure.
//!
//! A breach is in its mission's record, in the events and in the server's log, and often in the
//! failure too. A report tells it once.

use std::collections::HashSet;

use super::missions::MissionQuery;
use super::targets::Targets;
use crate::util::format::count;

/// A report tells the first stories, which are the likeliest to be the cause, and counts the rest.
const SHOWN_STORIES: usize = 5;

/// Whether a line of the server's log is its warning of a breach: `mission N: RULE is broken`.
pub(super) fn is_breach_warning(line: &str) -> bool {
    let Some((_, rest)) = line.split_once("mission ") else {
        return false;
    };
    let Some((number, story)) = rest.split_once(": ") else {
        return false;
    };
    let after_rule = story.split_once(' ').map_or("", |(_, after)| after);
    number.parse::<u32>().is_ok() && after_rule.starts_with("is broken")
}

/// The lines of a report for those stories that are in none of the texts that the user gets anyway.
pub fn untold_lines<'a>(stories: impl IntoIterator<Item = &'a str>, told: &[&str]) -> Vec<String> {
    // Verify lists a breach again for each pod on which it is the first of its rule.
    let mut seen = HashSet::new();
    let distinct = stories.into_iter().filter(|story| seen.insert(*story));
    let untold = Vec::from_iter(distinct.filter_map(|story| untold_part(story, told)));
    if untold.is_empty() {
        return Vec::new();
    }
    let mut lines = vec!["The rules that the console broke:".to_owned()];
    for story in untold.iter().take(SHOWN_STORIES) {
        lines.extend(story.lines().map(|line| format!("  {line}")));
    }
    if untold.len() > SHOWN_STORIES {
        let rest = count(untold.len() - SHOWN_STORIES, "more time");
        lines.push(format!(
            "  It broke a rule {rest}; `vpodctl missions --broken --full TRACE` tells them all."
        ));
    }
    lines
}

/// Returns the whole story, or its rest if a text has cut it short, or `None` if a text has it all.
fn untold_part(story: &str, told: &[&str]) -> Option<String> {
    let lines = Vec::from_iter(story.lines());
    let counts = told.iter().map(|text| told_line_count(text, &lines));
    let told_count = counts.max().unwrap_or(0);
    if told_count == lines.len() {
        return None;
    }
    if told_count == 0 {
        return Some(story.to_owned());
    }
    let (rule, _) = story.split_once(' ').unwrap_or_default();
    let rest = lines[told_count..].join("\n");
    Some(format!(
        "{rule}, from where the failure's message is cut:\n{rest}"
    ))
}

/// Counts the first lines of a story that a text has, each perhaps after an indent or a label. A
/// part counts only if the text is cut there, since the stories of two missions can begin alike.
fn told_line_count(text: &str, story: &[&str]) -> usize {
    let lines = Vec::from_iter(text.lines().map(str::trim_end));
    let counts = (0..lines.len()).map(|start| {
        let pairs = lines[start..].iter().zip(story);
        let count = pairs
            .take_while(|(line, wanted)| line.ends_with(wanted.trim()))
            .count();
        let is_cut = lines
            .get(start + count)
            .is_some_and(|it| it.ends_with("..."));
        if count == story.len() || is_cut {
            count
        } else {
            0
        }
    });
    counts.max().unwrap_or(0)
}

impl Targets {
    /// The lines of a report for the breaches since `after` that are in none of the `told` texts.
    /// They may hold secrets.
    pub async fn untold_breaches(&self, after: Option<&str>, told: &[&str]) -> Vec<String> {
        let query = MissionQuery {
            after,
            only_broken: true,
            limit: usize::MAX,
        };
        // A server that does not answer is named elsewhere in the report.
        let list = self.missions(&query).await.list;
        let breaches = list.missions.iter().flat_map(|mission| &mission.breaches);
        untold_lines(breaches.map(|it| it.story.as_str()), told)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn story(mission: u32) -> String {
        format!("one-game is broken: why\n  in mission {mission}")
    }

    #[test]
    fn only_the_servers_warning_of_a_breach_is_taken_for_one() {
        assert!(is_breach_warning(
            "WARN pod 2: mission 12: one-egg is broken: why"
        ));
        assert!(!is_breach_warning(
            "adapter: mission 12: the link is broken"
        ));
        assert!(!is_breach_warning("adapter: mission control: it is broken"));
    }

    #[test]
    fn a_story_is_told_once_unless_the_failure_has_that_of_the_same_mission() {
        let failure = "E  pod 2: one-game is broken: why\nE    in mission 11";
        let stories = [story(1), story(11), story(1)];
        let expected = [
            "The rules that the console broke:",
            "  one-game is broken: why",
            "    in mission 1",
        ];
        assert_eq!(
            untold_lines(stories.iter().map(String::as_str), &[failure]),
            expected
        );
        assert!(untold_lines([story(11).as_str()], &[failure]).is_empty());
    }

    #[test]
    fn a_story_that_the_failure_cuts_short_is_told_from_there() {
        let failure = "pod 2: one-game is broken: why\n  in mis...";
        let expected = [
            "The rules that the console broke:",
            "  one-game, from where the failure's message is cut:",
            "    in mission 1",
        ];
        assert_eq!(untold_lines([story(1).as_str()], &[failure]), expected);
    }

    #[test]
    fn stories_past_the_first_few_are_counted() {
        let stories = Vec::from_iter((1..=7).map(story));
        let lines = untold_lines(stories.iter().map(String::as_str), &[]);
        assert_eq!(lines.len(), 2 + 2 * SHOWN_STORIES);
        assert!(lines.last().unwrap().contains("2 more times"));
    }
}
