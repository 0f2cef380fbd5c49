//! Assertions over a pod's kept egg.

use std::collections::BTreeSet;

use super::history::History;
use crate::api::v1::{self, event::Detail};
use crate::util::text::{excerpt, short_list};
use crate::wire::egg::{Field, Format};

impl History<'_> {
    /// `judge` gets the egg's bytes, and says what it has in place of what is `expected`.
    fn check_egg(
        &self,
        expected: String,
        judge: impl FnOnce(&Format, &[u8]) -> Option<String>,
    ) -> Option<String> {
        let expected = format!("expected the egg to have {expected}");
        if let Some(unknown) = self.unread {
            return Some(format!("{expected}, and cannot tell: {unknown}"));
        }
        let mut details = self.entries.iter().map(|entry| &entry.detail);
        if !details.any(|it| matches!(it, Detail::Egg(egg) if egg.summary.is_some())) {
            return Some(format!("{expected}, but no egg came"));
        }
        let Some(egg) = self.instance.read(|pod, _| pod.game.eggs.last().cloned()) else {
            return Some(format!("{expected}, but the egg has been cleared"));
        };
        let found = judge(&self.fleet.shared.dialect.egg, &egg.bytes)?;
        Some(format!("{expected}, but it has {found}"))
    }

    pub(super) fn egg_field(&self, wanted: &v1::EggFieldExpectation) -> Option<String> {
        let field = Field {
            section: &wanted.section,
            key: &wanted.key,
            value: wanted.value.as_deref().unwrap_or("..."),
        };
        let no = if wanted.absent { "no " } else { "" };
        self.check_egg(format!("{no}{field}"), |format, egg| {
            let text = format.text(egg);
            let fields = || format.fields(&text);
            let (section, key) = (wanted.section.trim(), wanted.key.trim());
            let in_section =
                |it: &Field| section.is_empty() || it.section.eq_ignore_ascii_case(section);
            let has_key = |it: &Field| it.key.eq_ignore_ascii_case(key);
            let has_value =
                |it: &Field| wanted.value.as_ref().is_none_or(|value| value == it.value);
            let found = fields().find(|it| has_key(it) && in_section(it) && has_value(it));
            if found.is_some() || wanted.absent {
                return found.filter(|_| wanted.absent).map(|it| it.to_string());
            }
            let ever_wider: [&dyn Fn(&Field) -> bool; 3] = [&has_key, &in_section, &|_| true];
            let mut near = ever_wider
                .iter()
                .map(|is_near| short_list(fields().filter(is_near)));
            Some(
                near.find(|list| !list.is_empty())
                    .unwrap_or("no fields".to_owned()),
            )
        })
    }

    pub(super) fn egg_pilots(&self, wanted: &BTreeSet<String>) -> Option<String> {
        let list = |pilots: Vec<&String>| short_list(pilots.into_iter().map(|it| excerpt(it)));
        let expected = format!("the pilots {}", list(wanted.iter().collect()));
        self.check_egg(expected, |format, egg| {
            let mut pilots = format.summary(egg).pilots;
            pilots.sort();
            (!pilots.iter().eq(wanted)).then(|| match pilots.is_empty() {
                true => "no readable pilots".to_owned(),
                false => list(pilots.iter().collect()),
            })
        })
    }
}
