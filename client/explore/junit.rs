//! An exploration as JUnit XML: a test for each case.

use quick_xml::escape::escape;

use super::cases::Case;
use super::findings::{Finding, Status, Tried, of_case};
use crate::util::text::printable;

pub fn to_xml(tried: &[Tried], not_run: &[Case], findings: &[Finding]) -> String {
    let (mut tests, mut failures, mut skipped) = (String::new(), 0, not_run.len());
    for case in tried {
        let own = of_case(findings, case);
        let body = match own.first() {
            Some(finding) if finding.status == Status::Repeated => {
                failures += 1;
                let details = Vec::from_iter(case.symptoms.iter().map(|(it, _)| text(&it.details)));
                let (id, title, details) =
                    (text(&finding.id), text(&finding.title), details.join("\n"));
                format!(r#"<failure type="{id}" message="{title}">{details}</failure>"#)
            }
            Some(finding) => format!(
                "<system-out>{}: {}</system-out>",
                finding.status,
                text(&finding.id)
            ),
            None if case.never_fired() => {
                skipped += 1;
                r#"<skipped message="its fault never fired"/>"#.to_owned()
            }
            None if !case.trial.doubts.is_empty() => {
                skipped += 1;
                format!(r#"<skipped message="{}"/>"#, text(&case.trial.doubts[0]))
            }
            None => String::new(),
        };
        tests += &test(&case.name(), case.trial.seconds, &body);
    }
    for case in not_run {
        tests += &test(&case.line(), 0.0, r#"<skipped message="it was not run"/>"#);
    }
    let count = tried.len() + not_run.len();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"vpodctl explore\" \
         tests=\"{count}\" failures=\"{failures}\" skipped=\"{skipped}\">\n{tests}</testsuite>\n</testsuites>\n"
    )
}

fn test(name: &str, seconds: f64, body: &str) -> String {
    let name = text(name);
    format!(
        "<testcase classname=\"explore\" name=\"{name}\" time=\"{seconds:.3}\">{body}</testcase>\n"
    )
}

/// XML has no way to write most control characters.
fn text(text: &str) -> String {
    Vec::from_iter(
        text.lines()
            .map(|line| escape(printable(line)).into_owned()),
    )
    .join("\n")
}
