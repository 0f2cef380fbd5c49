//! The rules of a console, by name.

use std::time::Duration;

use strum::VariantArray;

use crate::api::v1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    LaunchBarrier,
    LivePilots,
    OneGame,
    NoneStranded,
    OneEgg,
    CheckedWithin(Duration),
}

impl Rule {
    /// The number of values of `v1::Rule`, without Unspecified and All.
    const COUNT: usize = v1::Rule::VARIANTS.len() - 2;

    /// Every rule that `v1::Rule` names, in its order. The list is computed from that enum, so that
    /// a rule added to `proto/` cannot be left out.
    pub const ALL: [Self; Self::COUNT] = {
        let mut all = [Self::LaunchBarrier; Self::COUNT];
        let mut filled = 0;
        let mut values = v1::Rule::VARIANTS;
        while let [value, rest @ ..] = values {
            if let [rule] = Self::single(*value) {
                all[filled] = *rule;
                filled += 1;
            }
            values = rest;
        }
        assert!(filled == Self::COUNT, "a value of v1::Rule has no rule");
        all
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::LaunchBarrier => "launch-barrier",
            Self::LivePilots => "live-pilots",
            Self::OneGame => "one-game",
            Self::NoneStranded => "none-stranded",
            Self::OneEgg => "one-egg",
            Self::CheckedWithin(_) => "checked-within",
        }
    }

    /// What a console that breaks the rule of this name has done, in a few words.
    pub fn mistake_of(name: &str) -> String {
        let rule = Self::ALL.into_iter().find(|rule| rule.name() == name);
        let words = match rule {
            Some(Self::LaunchBarrier) => "launched too early",
            Some(Self::LivePilots) => "named a pilot that it had not seen idle",
            Some(Self::OneGame) => "mixed two games in one mission",
            Some(Self::NoneStranded) => "left a pod waiting in a mission",
            Some(Self::OneEgg) => "sent inconsistent eggs",
            Some(Self::CheckedWithin(_)) | None => return format!("broke {name}"),
        };
        words.to_owned()
    }

    /// The story of a rule that the console broke.
    pub fn broken(self, what: &str) -> String {
        format!("{} is broken: {what}", self.name())
    }

    /// The story of a rule that cannot be judged.
    pub fn cannot_tell(self, cause: &str) -> String {
        format!("cannot tell whether {} holds: {cause}", self.name())
    }

    /// The rules that a value of the API stands for. Unspecified stands for none.
    pub fn of(rule: v1::Rule) -> &'static [Self] {
        if rule == v1::Rule::All {
            &Self::ALL
        } else {
            Self::single(rule)
        }
    }

    /// The one rule that a value names. The slice is empty for Unspecified and All.
    const fn single(rule: v1::Rule) -> &'static [Self] {
        match rule {
            v1::Rule::Unspecified | v1::Rule::All => &[],
            v1::Rule::LaunchBarrier => &[Self::LaunchBarrier],
            v1::Rule::LivePilots => &[Self::LivePilots],
            v1::Rule::OneGame => &[Self::OneGame],
            v1::Rule::OneEgg => &[Self::OneEgg],
            v1::Rule::NoneStranded => &[Self::NoneStranded],
        }
    }
}
