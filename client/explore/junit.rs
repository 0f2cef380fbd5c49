//! Test results as JUnit XML, in the form of Jenkins' `junit-10.xsd`.

use serde::Serialize;

use crate::util::text::printable;

const SUITE_NAME: &str = "vpodctl explore";

pub struct Test {
    pub name: String,
    pub seconds: f64,
    pub verdict: Verdict,
}

/// The result of a test. Each variant is written as the XML element inside its test case.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The test passed, and this text is its output.
    SystemOut(String),
    /// The test found something.
    Failure(Problem),
    /// The test could not be carried out.
    Error(Problem),
    Skipped {
        #[serde(rename = "@message")]
        reason: String,
    },
    #[serde(skip)]
    Passed,
}

#[derive(Serialize)]
pub struct Problem {
    #[serde(rename = "@type")]
    kind: String,
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "$text")]
    details: String,
}

impl Problem {
    pub fn new(kind: &str, message: &str, details: &str) -> Self {
        Self {
            kind: xml_text(kind),
            message: xml_text(message),
            details: xml_text(details),
        }
    }
}

impl Verdict {
    pub fn passed_with(remark: &str) -> Self {
        Self::SystemOut(xml_text(remark))
    }

    pub fn skipped(reason: &str) -> Self {
        Self::Skipped {
            reason: xml_text(reason),
        }
    }
}

#[derive(Serialize)]
#[serde(rename = "testsuites")]
struct Suites<'a> {
    testsuite: Suite<'a>,
}

#[derive(Serialize)]
struct Suite<'a> {
    #[serde(rename = "@name")]
    name: &'a str,
    #[serde(rename = "@tests")]
    tests: usize,
    #[serde(rename = "@failures")]
    failures: usize,
    #[serde(rename = "@errors")]
    errors: usize,
    #[serde(rename = "@skipped")]
    skipped: usize,
    #[serde(rename = "@time")]
    time: String,
    testcase: Vec<Case<'a>>,
}

#[derive(Serialize)]
struct Case<'a> {
    #[serde(rename = "@classname")]
    class_name: &'a str,
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@time")]
    time: String,
    #[serde(rename = "$value", skip_serializing_if = "Option::is_none")]
    verdict: Option<&'a Verdict>,
}

pub fn to_xml(tests: &[Test]) -> String {
    let count = |is_counted: fn(&Verdict) -> bool| {
        let counted = tests.iter().filter(|test| is_counted(&test.verdict));
        counted.count()
    };
    let cases = tests.iter().map(|test| Case {
        class_name: "explore",
        name: xml_text(&test.name),
        time: format!("{:.3}", test.seconds),
        verdict: Some(&test.verdict).filter(|it| !matches!(it, Verdict::Passed)),
    });
    let seconds: f64 = tests.iter().map(|test| test.seconds).sum();
    let testsuite = Suite {
        name: SUITE_NAME,
        tests: tests.len(),
        failures: count(|it| matches!(it, Verdict::Failure(_))),
        errors: count(|it| matches!(it, Verdict::Error(_))),
        skipped: count(|it| matches!(it, Verdict::Skipped { .. })),
        time: format!("{seconds:.3}"),
        testcase: cases.collect(),
    };
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned();
    let mut serializer = quick_xml::se::Serializer::new(&mut xml);
    serializer.indent(' ', 2);
    let written = Suites { testsuite }.serialize(serializer);
    written.expect("all the names are valid in XML");
    xml + "\n"
}

/// Escapes or replaces what XML cannot hold: most control characters, U+FFFE and U+FFFF.
fn xml_text(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(printable));
    lines
        .join("\n")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
