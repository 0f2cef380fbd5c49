//! The page of rules, from the comments of `check_service.proto`.

use prost_reflect::ReflectMessage;
use vpod::api::{json, v1};

use super::{check_page, proto_comment, table};

const INTRODUCTION: &str = "\
A rule is something that every correct console does. The server judges each mission by them as it happens.
A broken rule, or *breach*, is an event, an alert in the display, and a part of the mission's record.
`vpodctl verify --all --rule all` fails if there has been one since the last restore, or since `--after`.

";

const ENDING: &str = "\
`--checked-within 250ms` is one more rule: each pilot had answered that recently, in real time, when its
egg came, or the mission's first egg if it got none. It finds a console that does not check its pods again
when the operator presses Load.

A rule never blames a console for what it could not know. [Checks](checks.md#what-the-console-knew) has the details.
";

#[test]
fn the_page_of_rules_is_current() {
    let expectation = json::reflect(&v1::Expectation::default()).descriptor();
    let rules = expectation.get_field_by_name("rule").unwrap().kind();
    let rules = rules
        .as_enum()
        .unwrap()
        .values()
        .filter(|it| it.number() > 0);
    let mut rules = Vec::from_iter(rules);
    rules.sort_by_key(|rule| rule.name() == "RULE_ALL");
    let rows = rules.iter().map(|rule| {
        let name = rule
            .name()
            .trim_start_matches("RULE_")
            .to_lowercase()
            .replace('_', "-");
        [
            format!("`{name}`"),
            proto_comment(&rule.parent_file(), rule.path()),
        ]
    });
    let page = [
        INTRODUCTION,
        &table(["`--rule`", "it holds when"], rows),
        ENDING,
    ];
    check_page("rules", "Rules", &page.concat());
}
