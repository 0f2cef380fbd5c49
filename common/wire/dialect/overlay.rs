//! Merges a user's dialect file into the built-in one, as text, so that the result keeps its
//! comments.

use std::collections::HashMap;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::util::text::same_name;
use crate::util::toml_file::{TomlError, line_at};
use crate::wire::setting::SettingError;

pub struct Overlay {
    base: &'static str,
    /// Spans of the base, and the values that replace them.
    edits: Vec<(Range<usize>, String)>,
    /// The user's line for each key that they gave.
    lines: HashMap<String, usize>,
}

impl Overlay {
    pub fn new(base: &'static str, user: &str) -> Result<Self, TomlError> {
        let parse = |source| DeTable::parse(source).map_err(|it| TomlError::syntax(source, &it));
        let mut overlay = Self {
            base,
            edits: Vec::new(),
            lines: HashMap::new(),
        };
        overlay.merge_table("", parse(base)?.get_ref(), parse(user)?.get_ref(), user)?;
        overlay.edits.sort_by_key(|(span, _)| span.start);
        Ok(overlay)
    }

    pub fn merged(&self) -> String {
        let mut merged = self.base.to_owned();
        for (span, value) in self.edits.iter().rev() {
            merged.replace_range(span.clone(), value);
        }
        merged
    }

    /// Points an error at the line of the user's file that most likely caused it.
    pub fn locate(&self, error: SettingError) -> TomlError {
        let SettingError { key, other, reason } = error;
        let own_line = self.lines.get(&key).copied();
        let conflicting = other.and_then(|other| self.lines.get(&other).copied());
        let enclosing = key
            .rmatch_indices(['.', '['])
            .find_map(|(end, _)| self.lines.get(&key[..end]));
        let reason = match (own_line, conflicting) {
            (None, Some(_)) => format!("{reason} (your file leaves this key as it is built in)"),
            _ => reason,
        };
        let line = own_line.or(conflicting).or(enclosing.copied());
        TomlError { key, line, reason }
    }

    fn merge_table(
        &mut self,
        section: &str,
        base: &DeTable,
        given: &DeTable,
        source: &str,
    ) -> Result<(), TomlError> {
        for (name, value) in in_written_order(given) {
            let line = line_at(source, name.span().start);
            let refuse = |name: &str, reason| TomlError {
                key: join(section, name),
                line: Some(line),
                reason,
            };
            let name = name.get_ref();
            let Some((name, old)) = base.iter().find(|(it, _)| same_name(it.get_ref(), name))
            else {
                return Err(refuse(name, format!("unknown key; {}", choices(base))));
            };
            let name = name.get_ref();
            let key = join(section, name);
            if let Some(first) = self.lines.insert(key.clone(), line) {
                return Err(refuse(name, format!("line {first} already sets this")));
            }
            match (old.get_ref(), value.get_ref()) {
                (DeValue::Table(old), DeValue::Table(new)) => {
                    self.merge_table(&key, old, new, source)?
                }
                (DeValue::Table(old), _) => {
                    return Err(refuse(name, format!("this is a section; {}", choices(old))));
                }
                _ => {
                    self.record_lines(&key, value, source);
                    self.edits.push((old.span(), render(value, source, true)));
                }
            }
        }
        Ok(())
    }

    fn record_lines(&mut self, key: &str, value: &Spanned<DeValue>, source: &str) {
        let parts: Vec<_> = match value.get_ref() {
            DeValue::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (format!("{key}[{index}]"), item))
                .collect(),
            DeValue::Table(table) => table
                .iter()
                .map(|(name, item)| (join(key, name.get_ref()), item))
                .collect(),
            _ => Vec::new(),
        };
        for (key, part) in parts {
            self.record_lines(&key, part, source);
            self.lines.insert(key, line_at(source, part.span().start));
        }
    }
}

type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

fn in_written_order<'a>(table: &'a DeTable) -> Vec<Entry<'a>> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(name, _)| name.span().start);
    entries
}

fn join(section: &str, name: &str) -> String {
    match section {
        "" => name.to_owned(),
        _ => format!("{section}.{name}"),
    }
}

fn choices(table: &DeTable) -> String {
    let entries = in_written_order(table).into_iter();
    let names: Vec<&str> = entries.map(|(name, _)| &**name.get_ref()).collect();
    format!("the keys here are {}", names.join(", "))
}

/// Writes a value inline, with its numbers and texts as the user spelled them.
fn render(value: &Spanned<DeValue>, source: &str, outermost: bool) -> String {
    match value.get_ref() {
        DeValue::Array(items) => {
            let rendered: Vec<_> = items.iter().map(|it| render(it, source, false)).collect();
            if outermost && items.len() > 1 && items[0].get_ref().is_table() {
                format!("[\n  {},\n]", rendered.join(",\n  "))
            } else {
                format!("[{}]", rendered.join(", "))
            }
        }
        DeValue::Table(table) => {
            let entries = in_written_order(table).into_iter().map(|(name, value)| {
                let name = &source[name.span()];
                format!("{name} = {}", render(value, source, false))
            });
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        _ => source[value.span()].to_owned(),
    }
}
