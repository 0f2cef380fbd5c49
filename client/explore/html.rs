//! The report as one page, which needs no server and runs no script.

use std::fmt::Write;
use std::path::Path;

use quick_xml::escape::escape;

use crate::util::text::printable;

const STYLE: &str = include_str!("report.css");

pub struct Page<'a> {
    pub summary: &'a str,
    /// Why the exploration has ended early, or that it has not ended yet.
    pub remark: Option<&'a str>,
    /// What the console was held to.
    pub limits: &'a [String],
    pub findings: Vec<FindingCard<'a>>,
    /// Each row has a case, how it ended, and its result.
    pub cases: Vec<[String; 3]>,
}

pub struct FindingCard<'a> {
    pub id: &'a str,
    pub title: String,
    /// This is `None` for a finding that fails the exploration.
    pub status: Option<String>,
    /// Each entry has a label, its text, and whether that text is a command to paste.
    pub facts: Vec<(&'static str, String, bool)>,
    /// These paths are relative to the page.
    pub files: Vec<&'a Path>,
}

fn text(raw: &str) -> String {
    let lines = Vec::from_iter(raw.lines().map(printable));
    escape(lines.join("\n")).into_owned()
}

impl Page<'_> {
    pub fn to_html(&self) -> String {
        let mut html = String::new();
        self.write(&mut html).expect("a string takes any text");
        html
    }

    fn write(&self, out: &mut String) -> std::fmt::Result {
        let summary = text(self.summary);
        writeln!(
            out,
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">"
        )?;
        writeln!(
            out,
            r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#
        )?;
        writeln!(
            out,
            r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#
        )?;
        writeln!(
            out,
            "<title>vPOD explore: {summary}</title>\n<style>\n{STYLE}</style>"
        )?;
        writeln!(
            out,
            "<main>\n<p class=\"muted\">vpodctl explore</p>\n<h1>{summary}</h1>"
        )?;
        if let Some(remark) = self.remark {
            writeln!(out, "<p class=\"remark\">{}</p>", text(remark))?;
        }
        for finding in &self.findings {
            finding.write(out)?;
        }
        for line in self.limits {
            writeln!(out, "<p class=\"muted\">{}</p>", text(line))?;
        }
        if !self.cases.is_empty() {
            writeln!(out, "<details>\n<summary>All cases</summary>\n<table>")?;
            writeln!(out, "<tr><th>Case<th>End<th>Result")?;
            for row in &self.cases {
                let [case, end, result] = row.each_ref().map(|cell| text(cell));
                writeln!(out, "<tr><td><code>{case}</code><td>{end}<td>{result}")?;
            }
            writeln!(out, "</table>\n</details>")?;
        }
        writeln!(out, "</main>\n</html>")
    }
}

impl FindingCard<'_> {
    fn write(&self, out: &mut String) -> std::fmt::Result {
        let id = text(self.id);
        let (class, status) = match &self.status {
            Some(status) => ("finding", format!(" ({})", text(status))),
            None => ("finding failure", String::new()),
        };
        let mut title = self.title.clone();
        title[..1].make_ascii_uppercase();
        writeln!(out, "<section class=\"{class}\" id=\"{id}\">")?;
        writeln!(
            out,
            "<h2>{}</h2>\n<p><code>{id}</code>{status}</p>\n<dl>",
            text(&title)
        )?;
        for (label, value, is_command) in &self.facts {
            let class = if *is_command {
                " class=\"command\""
            } else {
                ""
            };
            writeln!(out, "<dt>{label}<dd{class}>{}", text(value))?;
        }
        write!(out, "<dt>files<dd>")?;
        for path in &self.files {
            // These names are made of ids, so they need no escaping in a URL.
            let parts = Vec::from_iter(path.iter().map(|part| part.to_string_lossy()));
            let name = text(parts.last().map_or("", |it| it));
            write!(out, "<a href=\"{}\">{name}</a> ", text(&parts.join("/")))?;
        }
        writeln!(out, "</dl>\n</section>")
    }
}
