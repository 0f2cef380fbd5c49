//! The page of explore's findings, from the words that it prints.

use strum::{EnumMessage, IntoEnumIterator};
use vpod::client::{Cause, SymptomKind};

use super::{check_page, table};

const INTRODUCTION: &str = "\
The id of a finding of [explore](../explore.md) is a symptom and, after the dot, its cause.
A symptom that begins with `fails-on` names its cause already, and is a whole id.
`--accept` takes a whole id, or a symptom alone. `--skip-rule` turns a [rule](rules.md) off.

Explore derives its limits from the console's habits, and prints them. By default `--polled-within` is
10 polls and at least 1.5 s, and `--recover-within` 50 polls and at least 10 s. `--max-connections` is
twice the usual peak and two more; keeping two more open than before also counts. `--max-rate` is 250 to
1,000 a second or, while no button is pressed, ten times the habit and at least 100.

## Symptoms

";

const OTHER_CAUSES: &str = "
A case with more than one plain fault has another cause. `CAUSE` stands for that of its last fault.

| cause | the case |
|---|---|
| `no-fault` | The symptom shows on healthy pods. |
| `many-missions` | The symptom shows on healthy pods, once the console has done its work several times. |
| `long-outage` | A pod stays broken for a long time. |
| `CAUSE-at-start` | The console starts while the pod is broken. |
| `CAUSE-in-a-sequence` | Several outages follow each other. |
| `CAUSE-on-several-pods` | Several pods have the same fault at once. |
| `CAUSE-in-recovery` | A second fault strikes while the console deals with the first. |
";

#[test]
fn the_page_of_findings_is_current() {
    let symptoms = SymptomKind::all().into_iter().map(|kind| {
        let words = kind.words();
        [
            format!("`{}`", words.name),
            words.title,
            words.advice.to_owned(),
        ]
    });
    let causes = Cause::iter().map(|cause| {
        let meaning = cause
            .get_documentation()
            .expect("each cause has a doc comment");
        [format!("`{cause}`"), meaning.to_owned()]
    });
    let page = [
        INTRODUCTION,
        &table(["symptom", "what happens", "a correct console"], symptoms),
        "## Causes\n\n",
        &table(["cause", "the fault"], causes),
        OTHER_CAUSES,
    ];
    check_page("findings", "Findings", &page.concat());
}
